package serve_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// A checker records every change to pods and nodes, and replays them in the order in which etcd
// took them. It knows the rules that the fault tests use, by plain loops, and nothing of the engine.
type checker struct {
	w *world

	mu      sync.Mutex
	changes []change
	// inFlight are pods whose binding had left berth before their node changed. No scheduler can call those back.
	inFlight map[string]bool
}

type change struct {
	version int
	object  metav1.Object
	deleted bool
}

func (w *world) newChecker() *checker {
	c := &checker{w: w, inFlight: map[string]bool{}}
	for _, informer := range []cache.SharedIndexInformer{
		coreinformers.NewPodInformer(w.Client, "default", 0, nil), coreinformers.NewNodeInformer(w.Client, 0, nil),
	} {
		_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc:    func(o any) { c.note(o, false) },
			UpdateFunc: func(_, o any) { c.note(o, false) },
			DeleteFunc: func(o any) { c.note(o, true) },
		})
		must(w.t, err)
		go informer.RunWithContext(w.ctx)
		w.until("the checker is watching", informer.HasSynced)
	}
	return c
}

func (c *checker) note(o any, deleted bool) {
	if missed, ok := o.(cache.DeletedFinalStateUnknown); ok {
		o = missed.Obj
	}
	object := o.(metav1.Object)
	version, _ := strconv.Atoi(object.GetResourceVersion())
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changes = append(c.changes, change{version, object, deleted})
}

func (c *checker) excuse(pod string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inFlight[pod] = true
}

type picture struct {
	nodes map[string]*v1.Node
	pods  map[string]*v1.Pod
}

// replay returns the cluster as it ended, and what was wrong with any of berth's bindings when it landed.
func (c *checker) replay() (picture, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	slices.SortStableFunc(c.changes, func(a, b change) int { return cmp.Compare(a.version, b.version) })
	now := picture{map[string]*v1.Node{}, map[string]*v1.Pod{}}
	var faults []error
	for _, change := range c.changes {
		switch o := change.object.(type) {
		case *v1.Node:
			if now.nodes[o.Name] = o; change.deleted {
				delete(now.nodes, o.Name)
			}
		case *v1.Pod:
			before := now.pods[o.Name]
			delete(now.pods, o.Name)
			if change.deleted {
				continue
			}
			if node := o.Spec.NodeName; node != "" && o.Spec.SchedulerName == "berth" && (before == nil || before.Spec.NodeName == "") && !c.inFlight[o.Name] {
				if why := now.objection(o, node); why != "" {
					faults = append(faults, fmt.Errorf("%s was bound to %s: %s", o.Name, node, why))
				}
			}
			now.pods[o.Name] = o
		}
	}
	return now, errors.Join(faults...)
}

func (p picture) objection(pod *v1.Pod, nodeName string) string {
	node := p.nodes[nodeName]
	switch {
	case node == nil:
		return "there is no such node"
	case len(node.Spec.Taints) > 0 || node.Spec.Unschedulable:
		return "the node is tainted or cordoned"
	case !labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels)):
		return "the node lacks its labels"
	}
	free := node.Status.Allocatable.Cpu().MilliValue() - cpuOf(pod)
	for _, other := range p.pods {
		if other.Spec.NodeName != nodeName {
			continue
		}
		if shuns(pod, other) || shuns(other, pod) {
			return "it may not be with " + other.Name
		}
		free -= cpuOf(other)
	}
	if free < 0 {
		return "the node is overfilled"
	}
	return ""
}

func cpuOf(pod *v1.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue() }

func shuns(pod, other *v1.Pod) bool {
	return pod.Spec.Affinity != nil && labels.SelectorFromSet(
		pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector.MatchLabels,
	).Matches(labels.Set(other.Labels))
}

// stranded returns an error unless every pending pod fits nowhere, and says so.
func (p picture) stranded() error {
	for _, pod := range p.pods {
		if pod.Spec.NodeName != "" {
			continue
		}
		for node := range p.nodes {
			if p.objection(pod, node) == "" {
				return fmt.Errorf("%s is pending but fits on %s: %s", pod.Name, node, conditionOf(pod, v1.PodScheduled).Message)
			}
		}
		if c := conditionOf(pod, v1.PodScheduled); c.Reason != v1.PodReasonUnschedulable {
			return fmt.Errorf("%s fits nowhere but has %+v", pod.Name, c)
		}
	}
	return nil
}

// judge waits for the cluster to settle, and fails the test if a rule was ever broken or a placeable pod stays pending.
func (c *checker) judge() {
	w := c.w
	w.t.Helper()
	w.eventually(func() error {
		pods, err := w.Client.CoreV1().Pods("default").List(w.ctx, metav1.ListOptions{})
		must(w.t, err)
		nodes, err := w.Client.CoreV1().Nodes().List(w.ctx, metav1.ListOptions{})
		must(w.t, err)
		end, faults := c.replay()
		if !caughtUp(pods.Items, end.pods) || !caughtUp(nodes.Items, end.nodes) {
			return errors.New("the checker has not caught up")
		}
		must(w.t, faults)
		return end.stranded()
	})
}

func caughtUp[T any, P interface {
	*T
	metav1.Object
}](listed []T, seen map[string]P) bool {
	for i := range listed {
		if o := P(&listed[i]); seen[o.GetName()] == nil || seen[o.GetName()].GetResourceVersion() != o.GetResourceVersion() {
			return false
		}
	}
	return len(listed) == len(seen)
}

func TestCheckerFindsEachKindOfFault(t *testing.T) {
	tainted := newNode("n", "2")
	tainted.Spec.Taints = []v1.Taint{{Key: "k", Effect: v1.TaintEffectNoSchedule}}
	bound := func(p *v1.Pod) { p.Spec.NodeName = "n" }
	for name, history := range map[string][]runtime.Object{
		"no node":       {newPod("a", "1", bound)},
		"taint":         {tainted, newPod("a", "1", bound)},
		"selector":      {newNode("n", "2"), newPod("a", "1", bound, selecting("disk=ssd"))},
		"overfilled":    {newNode("n", "2"), newPod("a", "2", on("n")), newPod("b", "1", bound)},
		"anti-affinity": {newNode("n", "2"), newPod("a", "1", on("n"), apartFrom("app=b")), newPod("b", "1", bound, labelled("app=b"))},
		"left pending":  {newNode("n", "2"), newPod("a", "1")},
	} {
		c := &checker{}
		for _, object := range history {
			c.note(object, false)
		}
		if end, faults := c.replay(); faults == nil && end.stranded() == nil {
			t.Errorf("%s went unnoticed", name)
		}
	}
}
