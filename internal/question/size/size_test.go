package size_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/question/size"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/sizing"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

const pools = `
apiVersion: berth.dev/v1
kind: NodePools
pools:
- {name: small, size: {cpu: 2, memory: 8Gi}, zones: [a, b, c]}
- {name: large, size: {cpu: 8, memory: 16Gi}, zones: [a, b, c]}
`

// randomApps returns a DaemonSet and a few workloads with mixed rules, all of which can run.
func randomApps(seed int) (documents string) {
	dice := rand.New(rand.NewPCG(uint64(seed), 7))
	documents = fixture.App{Kind: kinds.DaemonSet, Namespace: "default", Name: "agent", Millicores: 200}.String()
	for i := range 2 + dice.IntN(3) {
		a := fixture.App{Namespace: "default", Name: fmt.Sprint("app", i), Replicas: 1 + dice.IntN(8), Millicores: 100 + 100*dice.IntN(20)}
		switch dice.IntN(5) {
		case 0:
			a.Pod = fixture.Apart(a.Name, fixture.Host)
		case 1:
			a.Pod = fixture.Spread(a.Name, fixture.Zone)
		case 2:
			a.Kind = kinds.StatefulSet
		}
		documents += a.String()
	}
	return documents
}

// propose returns the answer, and the proposed cluster as it would be saved.
func propose(t *testing.T, w *sim.World, manifests []*object.Manifest, options size.Options) (*answer.Size, *object.Snapshot) {
	t.Helper()
	defer w.Checkpoint()()
	var proposed *object.Snapshot
	options.Proposed = func(s *object.Snapshot) { proposed = s }
	result, err := size.Run(w, manifests, options)
	if err == nil {
		proposed, err = source.Reread(t.Context(), proposed)
	}
	if err != nil {
		t.Fatal(err)
	}
	return result, proposed
}

// TestTheSavedClusterPasses loads each proposal afresh, and holds it to the drills and rollouts that it promises.
func TestTheSavedClusterPasses(t *testing.T) {
	for seed := range fixture.Count(t, "BERTH_SIZE_CASES", 6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			survive := []answer.Loss{answer.NoLoss, answer.NodeLoss, answer.ZoneLoss}[seed%3]
			result, proposed := propose(t, simtest.World(t, pools), simtest.Manifests(t, randomApps(seed)), size.Options{Survive: survive})
			if result.Floor.Share > 1 || result.Floor.Share <= 0 {
				t.Errorf("the floor is %v of the answer", result.Floor.Share)
			}
			excused := map[string]bool{}
			for _, l := range result.LeftOut {
				// Only a spread over zones is beyond saving here: a dead zone goes on counting.
				if excused[l.Workload] = true; l.Test != answer.TestZoneLoss && l.Test != answer.TestNodeLoss || !strings.Contains(l.Text, "spread") {
					t.Errorf("left out: %+v", l)
				}
			}

			w := simtest.Load(t, proposed)
			mark := w.Mark()
			if w.Settle(); w.Engine().Size() != result.Count() || len(w.Since(mark)) > 0 {
				t.Fatalf("it has %d nodes for %d, and %d things happen once it is loaded", w.Engine().Size(), result.Count(), len(w.Since(mark)))
			}
			for _, wl := range w.Workloads("") {
				undo := w.Checkpoint()
				w.Restart(wl)
				if w.Settle(); wl.Stuck() || len(sizing.Missing(w, wl)) > 0 {
					t.Errorf("%s does not roll out", wl)
				}
				undo()
			}
			for _, scope := range []disruption.Scope{disruption.EachNode, disruption.EachZone}[:seed%3] {
				for wl, casualty := range disruption.Survival(w, disruption.Demand{Scope: scope}, w.Workloads("")) {
					if !excused[wl.String()] {
						t.Errorf("%s: %+v", wl, casualty)
					}
				}
			}
		})
	}
}

// TestTheFloorIsBelowAnyPacking compares it with the best packing, which it finds by trying them all.
func TestTheFloorIsBelowAnyPacking(t *testing.T) {
	machines := []struct{ millicores, bulk int }{{2000, 8*2 + 8}, {8000, 8*8 + 16}}
	type node struct{ free, apart int }
	for seed := range 30 {
		dice := rand.New(rand.NewPCG(uint64(seed), 9))
		var documents string
		var pods []node // what each takes, and the bit of its workload if that keeps apart
		for i := range 2 {
			a := fixture.App{Namespace: "default", Name: fmt.Sprint("app", i), Replicas: 1 + dice.IntN(4), Millicores: 300 + 300*dice.IntN(10)}
			pod := node{free: a.Millicores}
			if dice.IntN(3) == 0 {
				a.Pod, pod.apart = fixture.Apart(a.Name, fixture.Host), 1<<i
			}
			for documents += a.String(); a.Replicas > 0; a.Replicas-- {
				pods = append(pods, pod)
			}
		}
		var least func(pods, nodes []node) int
		least = func(pods, nodes []node) int {
			if len(pods) == 0 {
				return 0
			}
			best, p := 1<<20, pods[0]
			for i, n := range nodes {
				if n.free >= p.free && n.apart&p.apart == 0 {
					nodes[i] = node{n.free - p.free, n.apart | p.apart}
					best, nodes[i] = min(best, least(pods[1:], nodes)), n
				}
			}
			for _, m := range machines {
				if m.millicores >= p.free {
					best = min(best, m.bulk+least(pods[1:], append(nodes[:len(nodes):len(nodes)], node{m.millicores - p.free, p.apart})))
				}
			}
			return best
		}
		result, err := size.Run(simtest.World(t, pools), simtest.Manifests(t, documents), size.Options{})
		if err != nil {
			t.Fatal(err)
		}
		bulk, best := float64(8*result.CPUs+result.MemoryGiB), float64(least(pods, nil))
		if floor := result.Floor.Share * bulk; floor > best+1e-6 || floor < best/2 || bulk < best {
			t.Errorf("seed %d: the floor is %v and the answer %v, where the best packing is %v", seed, floor, bulk, best)
		}
	}
}

func TestAskingTwiceGivesTheSame(t *testing.T) {
	w := simtest.World(t, fixture.Nodes("a1", "a2", "b1", "b2", "c1", "c2"))
	simtest.Install(t, w, randomApps(1))
	first, _ := propose(t, w, nil, size.Options{Survive: answer.ZoneLoss})
	second, _ := propose(t, w, nil, size.Options{Survive: answer.ZoneLoss})
	if diff := cmp.Diff(first, second); diff != "" || w.Engine().Size() != 6 {
		t.Errorf("%d nodes are left\n%s", w.Engine().Size(), diff)
	}
}
