package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8sruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth/bench/shape"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// A result is one shape at one size.
type result struct {
	shape   string
	engine  float64 // µs a decision
	planned float64 // µs a pod, by the binary's plan --timing
	peer    outcome
	served  *outcome // berth serve's, if it ran
	ceiling float64  // bindings a second that the API server takes with no scheduler at work
}

// A track is a control plane that holds one scenario.
type track struct {
	*kubetest.Cluster
	*shape.Scenario
	placeable int
}

// race gives each shape a new control plane, so that none inherits another's load.
func race(ctx context.Context, s shape.Shape, nodes int, berth string, serve bool) (r result, err error) {
	dir, err := os.MkdirTemp("", "berth-race-")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(dir)
	t := &track{Scenario: s.Build(shape.Size{Nodes: nodes})}
	if r.planned, err = timePlan(ctx, berth, dir, t.Scenario); err != nil {
		return r, err
	}
	if t.Cluster, err = kubetest.Start(ctx, dir); err != nil {
		return r, err
	}
	defer t.Stop()
	if err := t.Cluster.Load(ctx, t.Scenario.Cluster...); err != nil {
		return r, err
	}

	r.shape = s.Name
	peer, served := contender{path: filepath.Join(t.Bin, "kube-scheduler")}, contender{path: berth, args: []string{"serve"}}
	endToEnd := serve && s.Core
	if endToEnd {
		for _, c := range []*contender{&peer, &served} {
			if c.startup, err = t.idleCPU(ctx, *c); err != nil {
				return r, err
			}
		}
	}
	if err := t.queue(ctx); err != nil {
		return r, err
	}
	stored, err := t.stored(ctx)
	if err != nil {
		return r, err
	}
	// The machine's speed drifts, so the engine runs on both sides of its peer.
	before, err := t.timeEngine(stored)
	if err != nil {
		return r, err
	}
	if r.peer, err = t.schedule(ctx, peer, endToEnd); err != nil {
		return r, err
	}
	after, err := t.timeEngine(stored)
	if err != nil {
		return r, err
	}
	times := slices.Sorted(slices.Values(append(before, after...)))
	if r.engine = times[len(times)/2]; !endToEnd {
		return r, nil
	}
	if err := t.requeue(ctx); err != nil {
		return r, err
	}
	outcome, err := t.schedule(ctx, served, endToEnd)
	if r.served = &outcome; err != nil {
		return r, err
	}
	if err := t.requeue(ctx); err != nil {
		return r, err
	}
	r.ceiling, err = t.bindDirectly(ctx)
	return r, err
}

func (t *track) queue(ctx context.Context) error {
	// Creating a few at a time keeps the backlog close to its order.
	return t.eachPod(ctx, 4, func(ctx context.Context, i int, pod *v1.Pod) error {
		if len(t.Claims) > 0 {
			if _, err := t.Client.ResourceV1().ResourceClaims(pod.Namespace).Create(ctx, t.Claims[i], metav1.CreateOptions{}); err != nil {
				return err
			}
		}
		_, err := t.Client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
}

func (t *track) requeue(ctx context.Context) error {
	err := t.eachPod(ctx, 32, func(ctx context.Context, i int, pod *v1.Pod) error {
		if len(t.Claims) > 0 {
			claims, name := t.Client.ResourceV1().ResourceClaims(pod.Namespace), t.Claims[i].Name
			_, err := claims.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`), metav1.PatchOptions{})
			if err := errors.Join(err, claims.Delete(ctx, name, metav1.DeleteOptions{})); err != nil {
				return err
			}
		}
		return t.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
	})
	if err != nil {
		return err
	}
	return t.queue(ctx)
}

func (t *track) eachPod(ctx context.Context, parallel int, do func(context.Context, int, *v1.Pod) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for i, pod := range t.Backlog {
		group.Go(func() error { return do(ctx, i, pod) })
	}
	return group.Wait()
}

// stored returns the scenario with its backlog as the API server returns it.
func (t *track) stored(ctx context.Context) (*shape.Scenario, error) {
	list, err := t.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName="})
	if err != nil {
		return nil, err
	}
	stored := map[[2]string]*v1.Pod{}
	for i := range list.Items {
		stored[[2]string{list.Items[i].Namespace, list.Items[i].Name}] = &list.Items[i]
	}
	scenario := *t.Scenario
	scenario.Backlog = nil
	for _, pod := range t.Backlog {
		scenario.Backlog = append(scenario.Backlog, stored[[2]string{pod.Namespace, pod.Name}])
	}
	return &scenario, nil
}

// timeEngine returns the µs a decision of several runs, each on a newly loaded engine.
func (t *track) timeEngine(scenario *shape.Scenario) ([]float64, error) {
	times := make([]float64, 5)
	for i := range times {
		cluster, err := scenario.Load()
		if err != nil {
			return nil, err
		}
		runtime.GC()
		run := scenario.Drive(cluster)
		times[i], t.placeable = run.Microseconds(), run.Placed
	}
	return times, nil
}

// bindDirectly measures the ceiling for any scheduler: bindings a second with no decisions and no events.
func (t *track) bindDirectly(ctx context.Context) (float64, error) {
	nodes := slices.DeleteFunc(slices.Clone(t.Scenario.Cluster), func(o k8sruntime.Object) bool { _, node := o.(*v1.Node); return !node })
	start := time.Now()
	err := t.eachPod(ctx, 64, func(ctx context.Context, i int, pod *v1.Pod) error {
		return t.Client.CoreV1().Pods(pod.Namespace).Bind(ctx, &v1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
			Target:     v1.ObjectReference{Kind: "Node", Name: nodes[i%len(nodes)].(*v1.Node).Name},
		}, metav1.CreateOptions{})
	})
	return float64(len(t.Backlog)) / time.Since(start).Seconds(), err
}

func (t *track) change(ctx context.Context, change shape.Change) (err error) {
	core := t.Client.CoreV1()
	switch o := change.Object.(type) {
	case *v1.Pod:
		return core.Pods(o.Namespace).Delete(ctx, o.Name, metav1.DeleteOptions{})
	case *v1.Node:
		if change.Delete {
			return core.Nodes().Delete(ctx, o.Name, metav1.DeleteOptions{})
		}
		if _, err = core.Nodes().Update(ctx, o, metav1.UpdateOptions{}); apierrors.IsNotFound(err) {
			_, err = core.Nodes().Create(ctx, o, metav1.CreateOptions{})
		}
		return err
	}
	return fmt.Errorf("no way to change a %T", change.Object)
}

// configuration names the default scheduler's profile, which berth serve takes over only when told to.
func (t *track) configuration() *configv1.KubeSchedulerConfiguration {
	config := &configv1.KubeSchedulerConfiguration{Profiles: make([]configv1.KubeSchedulerProfile, 1)}
	if t.Scenario.Config != nil {
		config = t.Scenario.Config.DeepCopy()
	}
	config.Profiles[0].SchedulerName = new(v1.DefaultSchedulerName)
	return config
}
