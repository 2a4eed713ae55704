package engine_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

// gangScene is a few small nodes, partly full, and a gang that may outrank their pods or shun them by zone.
func gangScene(seed uint64) (*engine.Cluster, *engine.Gang) {
	dice, c := rand.New(rand.NewPCG(seed, 0)), engine.New(nil)
	cpus := func(n int) v1.ResourceList {
		return v1.ResourceList{v1.ResourceCPU: *resource.NewQuantity(int64(n), resource.DecimalSI)}
	}
	pod := func(name string, priority int) *v1.Pod {
		p := &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: map[string]string{"app": fmt.Sprint(dice.IntN(4))}},
			Spec: v1.PodSpec{SchedulerName: v1.DefaultSchedulerName, Priority: new(int32(priority)),
				Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: cpus(1 + dice.IntN(3))}}}},
		}
		if dice.IntN(8) == 0 {
			p.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
				{TopologyKey: "zone", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "0"}}},
			}}}
		}
		return p
	}
	for i := range 4 {
		size := cpus(2 + dice.IntN(4))
		size[v1.ResourcePods] = resource.MustParse("110")
		c.Apply(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i), Labels: map[string]string{"zone": fmt.Sprint(i % 2)}}, Status: v1.NodeStatus{Allocatable: size}})
	}
	for i := range 4 {
		if p := pod(fmt.Sprint("running-", i), dice.IntN(3)); c.Decide(p).Failure == nil {
			p.Spec.NodeName = c.Decide(p).Node
			c.Apply(p)
		}
	}
	g, priority := &engine.Gang{Group: engine.Group{Min: 3 + dice.IntN(3)}}, dice.IntN(4)
	for i := range 5 {
		g.Waiting = append(g.Waiting, pod(fmt.Sprint("member-", i), priority))
	}
	return c, g
}

func TestGangDecisionsHoldAndLeaveNoTrace(t *testing.T) {
	outcomes, repacked := map[engine.GangOutcome]int{}, 0
	for seed := range uint64(1_000) {
		c, g := gangScene(seed)
		d := c.DecideGang(g)
		outcomes[d.Outcome]++
		nodes := d.Nodes
		if d.Outcome == engine.GangLacksRoom {
			if nodes != nil || d.Victims != nil {
				t.Fatalf("seed %d: a gang that cannot start got %v and %v", seed, nodes, d.Victims)
			}
			if nodes = c.Pack(g); nodes != nil {
				repacked++
			}
		}
		fresh, _ := gangScene(seed)
		for node := range c.Nodes().All() {
			got, _ := c.Usage(node.Name)
			if want, _ := fresh.Usage(node.Name); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d: %s has %v after deciding, and had %v", seed, node.Name, got, want)
			}
		}
		if nodes == nil {
			continue
		}

		// placed counts the members that their nodes take once the victims, but for one, have gone.
		placed := func(spared *engine.Pod) (count int) {
			defer fresh.Checkpoint()()
			for _, victim := range d.Victims {
				if victim != spared {
					fresh.DeletePod(victim.Namespace, victim.Name)
				}
			}
			for i, node := range nodes {
				if node != "" && fresh.IsFeasible(g.Waiting[i], node) {
					fresh.Reserve(g.Waiting[i], node)
					count++
				}
			}
			return count
		}
		all := len(slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return node == "" }))
		if got := placed(nil); got != all || all < g.Min {
			t.Fatalf("seed %d: %d of %q fit, and the minimum is %d", seed, got, nodes, g.Min)
		}
		for _, victim := range d.Victims {
			if *victim.Spec.Priority >= *g.Waiting[0].Spec.Priority || placed(victim) == all {
				t.Fatalf("seed %d: %s should have been spared", seed, victim.Name)
			}
		}
	}
	if len(outcomes) < 3 || repacked == 0 {
		t.Errorf("the scenes came to %v, with %d repacked", outcomes, repacked)
	}
}
