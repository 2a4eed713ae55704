package nodemap

import (
	"fmt"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// crowd has a bare pod on each node, which leaves half of the nodes, scattered, too full for another.
// Taking a pod off to ask about it frees its own node, so no two pods are kept off the same nodes.
func crowd(tb testing.TB, nodes int) *sim.World {
	var documents []string
	for i := range nodes {
		name := fmt.Sprint("n", i)
		documents = append(documents,
			fixture.Node{Name: name, Zone: "a", CPU: 4 + 4*(i*i/7%2)}.String(),
			fixture.App{Kind: "Pod", Name: name, Millicores: 3000, Pod: "nodeName: " + name}.String())
	}
	return simtest.World(tb, documents...)
}

func TestSetsThatDifferLittleTakeLittleRoom(t *testing.T) {
	const nodes = 1500
	w := crowd(t, nodes)
	a := Of(w, "")
	if data, err := json.Marshal(&a.Sets); err != nil || len(data) > 20*nodes {
		t.Errorf("the sets take %d bytes (error: %v)", len(data), err)
	}

	var full []string
	for node := range w.Engine().Nodes().All() {
		if node.Status.Allocatable.Cpu().Value() == 4 {
			full = append(full, node.Name)
		}
	}
	slices.Sort(full)
	for node := range w.Engine().NodesNamed("n0", "n1", "n3", "n700", "n1499").All() {
		want := slices.DeleteFunc(slices.Clone(full), func(name string) bool { return name == node.Name })
		if got := a.rulesOf(a.Views[0], "default/Pod/"+node.Name)["less than 3 cpu free"]; !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Errorf("pod %s is kept off %v, want %v", node.Name, got, want)
		}
	}
}

func BenchmarkSurveyOfUnlikePods(b *testing.B) {
	for _, nodes := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			w := crowd(b, nodes)
			for b.Loop() {
				Of(w, "")
			}
		})
	}
}
