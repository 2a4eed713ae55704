package fit_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/question/fit"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// TestAgainstControlPlane checks on seeded random nodes that fit's count of replicas is
// scheduled and one more is not, and that its count of nodes is enough and one fewer is not.
// BERTH_FIT_CASES asks for more.
func TestAgainstControlPlane(t *testing.T) {
	ctx, c := t.Context(), kubetest.New(t, "--disable-admission-plugins=TaintNodesByCondition")
	_, err := c.StartKubelet(ctx, kubetest.KubeletOptions{})
	kubetest.Must(t, err)
	_, err = c.StartProvisioner(ctx)
	kubetest.Must(t, err)
	_, err = c.StartScheduler(ctx, nil)
	kubetest.Must(t, err)
	_, err = c.StartControllers(ctx, kubetest.ControllerOptions{})
	kubetest.Must(t, err)
	kubetest.Must(t, c.Load(ctx, fixture.Parse(t, fixture.Classes)...))

	for seed := range fixture.Count(t, "BERTH_FIT_CASES", 7) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			is := newIsland(t, c, seed)
			a := is.app("web", 1)
			switch seed % 7 {
			case 0:
				is.checkNodes(is.app("web", 20))
				return
			case 1:
				a.Pod += fixture.Apart("web", fixture.Host)
			case 2:
				a.Pod += fixture.Spread("web", fixture.Zone)
			case 3:
				a.Pod += fixture.Spread("web", fixture.Host)
			case 4:
				a.Kind, a.Spec = kinds.StatefulSet, fixture.Claims
			case 5:
				is.load(fmt.Sprintf("apiVersion: v1\nkind: ResourceQuota\nmetadata: {namespace: %s, name: q}\nspec: {hard: {requests.cpu: 5}}", is.name))
				is.awaitQuota()
			}
			is.checkReplicas(a)
		})
	}
}

// An island is a pool and a namespace of the real cluster that no other case uses.
type island struct {
	t    *testing.T
	c    *kubetest.Cluster
	name string
	dice *rand.Rand
	cpu  int // of the first node in each zone, which new nodes are like
}

func newIsland(t *testing.T, c *kubetest.Cluster, seed int) *island {
	is := &island{t: t, c: c, name: fmt.Sprint("s", seed), dice: rand.New(rand.NewPCG(uint64(seed), 3))}
	is.cpu = 2 + is.dice.IntN(2)
	count := 3 + is.dice.IntN(3)
	for i := range count {
		cpu := is.cpu
		if i >= 3 {
			cpu = 1 + is.dice.IntN(4)
		}
		is.addNode(fmt.Sprint("n", i), fmt.Sprint("z", i%3), cpu)
	}
	agent := is.app("agent", 0)
	agent.Kind, agent.Millicores = kinds.DaemonSet, 300
	is.load(agent.String())
	is.await("agent", count, false)
	filler := is.app("filler", 2)
	is.load(filler.String())
	is.await("filler", filler.Replicas, false)
	return is
}

func (is *island) load(text string) {
	kubetest.Must(is.t, is.c.Load(is.t.Context(), fixture.Parse(is.t, text)...))
}

func (is *island) addNode(name, zone string, cpu int) {
	is.load(fixture.Node{Name: is.name + "-" + name, Zone: zone, CPU: cpu, Labels: "eks.amazonaws.com/nodegroup: " + is.name}.String())
}

func (is *island) app(name string, replicas int) app {
	return app{
		Namespace: is.name, Name: name, Replicas: replicas, Millicores: 500 + 50*is.dice.IntN(12),
		Pod: "nodeSelector: {eks.amazonaws.com/nodegroup: " + is.name + "}, ",
	}
}

// awaitQuota waits for the status without which the API server enforces nothing.
func (is *island) awaitQuota() {
	kubetest.Must(is.t, kubetest.Eventually(is.t.Context(), func(ctx context.Context) error {
		quota, err := is.c.Client.CoreV1().ResourceQuotas(is.name).Get(ctx, "q", metav1.GetOptions{})
		if err == nil && len(quota.Status.Used) == 0 {
			return errors.New("the quota has no status")
		}
		return err
	}))
}

func (is *island) ask(a app, options fit.Options) *answer.Fit {
	snapshot, err := source.ReadLive(is.t.Context(), source.Live{Config: is.c.Config})
	kubetest.Must(is.t, err)
	w, err := sim.Load(snapshot, sim.Settings{})
	kubetest.Must(is.t, err)
	result, err := fit.Run(w, manifests(is.t, a.String()), options)
	kubetest.Must(is.t, err)
	return result
}

func (is *island) checkReplicas(a app) {
	told := is.ask(a, fit.Options{}).Workloads[0]
	is.t.Logf("%d fit: %s", told.Replicas, told.Limit)
	a.Replicas = told.Replicas
	is.load(a.String())
	is.await(a.Name, a.Replicas, false)

	resource := appsv1.SchemeGroupVersion.WithResource("deployments")
	if a.Kind == kinds.StatefulSet {
		resource.Resource = "statefulsets"
	}
	patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, a.Replicas+1)
	_, err := is.c.Dynamic.Resource(resource).Namespace(is.name).Patch(is.t.Context(), a.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	kubetest.Must(is.t, err)
	is.await(a.Name, a.Replicas, true)
}

func (is *island) checkNodes(a app) {
	add := is.ask(a, fit.Options{Nodes: true, Pools: []string{is.name}}).Nodes.Options[0].Add[0]
	is.t.Logf("%+v", add)
	var zones []string
	for _, zone := range slices.Sorted(maps.Keys(add.Zones)) {
		zones = append(zones, slices.Repeat([]string{zone}, add.Zones[zone])...)
	}
	for i, zone := range zones[1:] {
		is.addNode(fmt.Sprint("new", i), zone, is.cpu)
	}
	is.await("agent", add.Size+add.Nodes-1, false)
	most := is.ask(a, fit.Options{}).Workloads[0].Replicas
	is.load(a.String())
	is.await(a.Name, most, true)

	// A new node's DaemonSet pod would race the Pending ones for its room, so they start again after it.
	_, err := is.c.Kubectl(is.t.Context(), "scale", "-n", is.name, "deployment/web", "--replicas=0")
	kubetest.Must(is.t, err)
	is.await(a.Name, 0, false)
	is.addNode("last", zones[0], is.cpu)
	is.await("agent", add.Size+add.Nodes, false)
	_, err = is.c.Kubectl(is.t.Context(), "scale", "-n", is.name, "deployment/web", fmt.Sprint("--replicas=", a.Replicas))
	kubetest.Must(is.t, err)
	is.await(a.Name, a.Replicas, false)
}

// await waits until an app has so many ready pods and either no other, or one that is turned away.
func (is *island) await(name string, want int, turnedAway bool) {
	is.t.Helper()
	kubetest.Must(is.t, kubetest.Eventually(is.t.Context(), func(ctx context.Context) error {
		only := metav1.ListOptions{LabelSelector: "app=" + name}
		sets, err := is.c.Client.AppsV1().ReplicaSets(is.name).List(ctx, only)
		if err != nil {
			return err
		}
		pods, err := is.c.Client.CoreV1().Pods(is.name).List(ctx, only)
		if err != nil {
			return err
		}
		ready, unschedulable := 0, 0
		for _, pod := range pods.Items {
			if kubetest.IsReady(&pod) {
				ready++
			} else if slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Reason == v1.PodReasonUnschedulable }) {
				unschedulable++
			}
		}
		refused := slices.ContainsFunc(sets.Items, func(set appsv1.ReplicaSet) bool { return len(set.Status.Conditions) > 0 })
		if ready != want || ready+unschedulable != len(pods.Items) || turnedAway != (unschedulable > 0 || refused) {
			return fmt.Errorf("%s has %d pods, %d ready and %d unschedulable; want %d ready, and one turned away: %v", name, len(pods.Items), ready, unschedulable, want, turnedAway)
		}
		return nil
	}))
}
