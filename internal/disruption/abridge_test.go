package disruption_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// mixedCluster has small pools and large ones, so that some pods have many nodes to go to and some have none.
func mixedCluster(t *testing.T, seed uint64) *sim.World {
	dice := rand.New(rand.NewPCG(seed, 7))
	oneOf := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
	cluster := fixture.Classes
	for i := range 30 + dice.IntN(30) {
		n := fixture.Node{Name: fmt.Sprint("n", i), Zone: fmt.Sprint("z", i%3), CPU: 2 + dice.IntN(4), Labels: "pool: general"}
		if i < 4 {
			n.Labels = "pool: few"
		} else if i == 4 && seed%4 == 0 {
			n.Zone = "lonely"
		}
		cluster += n.String()
	}
	w := simtest.World(t, cluster)
	for i := range 8 + dice.IntN(12) {
		a := fixture.App{Name: fmt.Sprint("app", i), Replicas: 1 + dice.IntN(6), Millicores: 100 + 300*dice.IntN(5)}
		if a.Kind = oneOf("Deployment", "Deployment", "Deployment", "Deployment", "Deployment", "StatefulSet", "Pod"); a.Kind == "StatefulSet" {
			a.Spec = oneOf("", fixture.Claims)
		}
		counted, key := oneOf(a.Name, a.Name, a.Name, fmt.Sprint("app", dice.IntN(i+1))), oneOf(fixture.Host, fixture.Zone)
		rule := oneOf("", "", "", fixture.Apart(counted, key), fixture.Apart(counted, fixture.Host), fixture.Spread(counted, key), fixture.Spread(counted, key, "minDomains: 4"),
			fixture.Beside(counted, key), fixture.Prefers("n1"), fixture.Prefers("n2"))
		tolerations := oneOf("", "", "", "", "", "", "", "{operator: Exists}", "{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute}")
		a.Pod = fmt.Sprintf("nodeSelector: {%s}, priorityClassName: %s, tolerations: [%s], %s", oneOf("", "", "pool: general", "pool: few"), oneOf(`""`, `""`, "high"), tolerations, rule)
		simtest.Install(t, w, a.String())
	}
	return w
}

func TestAbridgedLossEndsAsInFull(t *testing.T) {
	passed, failed, zones := 0, 0, 0
	for seed := range uint64(fixture.Count(t, "BERTH_HISTORIES", 500)) {
		disruption.BothWays(mixedCluster(t, seed), disruption.Lose{Deleted: seed%5 == 0}, func(abridged, full disruption.Played) {
			if diff := cmp.Diff(full.Answer(), abridged.Answer()); diff != "" {
				t.Errorf("seed %d, %s: (-full +abridged)\n%s", seed, full.Name, diff)
			}
			want, _ := full.Caveats()
			if got, _ := abridged.Caveats(); !cmp.Equal(got, want) {
				t.Errorf("seed %d, %s: assumes %q, want %q", seed, full.Name, got, want)
			}
			if len(full.Nodes) > 1 {
				zones++
			}
			if full.OK {
				passed++
			} else {
				failed++
			}
		})
	}
	if t.Logf("%d abridged losses passed and %d failed; %d were of zones", passed, failed, zones); passed < 500 || failed < 50 || zones < 20 {
		t.Error("too few to tell")
	}
}

func TestAbridgingLeavesNoPodRoomThatOthersWouldTake(t *testing.T) {
	cluster := fixture.Node{Name: "lost", CPU: 8, Labels: "pool: few"}.String()
	for i := range 10 {
		cluster += fixture.Node{Name: fmt.Sprint("n", i), CPU: 2}.String()
	}
	w := simtest.World(t, cluster)
	// The first could go anywhere, but likes the only node that the second could have.
	simtest.Install(t, w, fixture.App{Name: "first", Replicas: 1, Millicores: 2000, Pod: fixture.Affinity(fixture.RatherOnNodes(fixture.Is("pool", "In", "few")))}.String(),
		fixture.App{Name: "second", Replicas: 1, Millicores: 2000, Pod: "nodeSelector: {pool: few}"}.String())
	simtest.Install(t, w, fixture.Node{Name: "spare", CPU: 2, Labels: "pool: few"}.String())
	scenarios, _ := disruption.NewPlayer(w, disruption.Options{Action: disruption.Lose{}, Brief: true, Allow: finding.Allow{Luck: true}}).Sweep()
	if worst := scenarios[0]; worst.Name != "lose lost" || worst.Stranded != 1 {
		t.Errorf("the worst is %s, with %+v", worst.Name, worst.Displacement)
	}
}

// In each case the replicas of "second" need the small node between them, and the one that takes it has others to choose from.
func TestAbridgingAllowsForPodsThatAreTurnedAside(t *testing.T) {
	const likesSmall = "nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {matchExpressions: [{key: small, operator: Exists}]}}]}"
	for name, c := range map[string]struct {
		rule, taints string
		spares, cpu  int
	}{
		"apart by node": {fixture.Affinity(likesSmall, fixture.Without(fixture.Term("app: second", fixture.Host))), "", 1, 16},
		"apart by zone": {fixture.Affinity(likesSmall, fixture.Without(fixture.Term("app: second", fixture.Zone))), "", 5, 16},
		"out of reach":  {fixture.Affinity(likesSmall), "taints: [{key: own, effect: NoSchedule}]", 1, 2},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := fixture.Classes
			for _, zone := range []string{"p", "q"} {
				cluster += fixture.Node{Name: "lost-" + zone, Zone: zone, CPU: 4, Labels: "pool: few, doomed: 'yes'"}.String()
			}
			w := simtest.World(t, cluster)
			simtest.Install(t, w, fixture.App{Name: "first", Replicas: 1, Millicores: 2000, Pod: "priorityClassName: high, " + fixture.Affinity(likesSmall)}.String(),
				fixture.App{Name: "second", Replicas: 2, Millicores: 2000, Pod: "nodeSelector: {pool: few}, tolerations: [{key: own, operator: Exists}], " + c.rule}.String())
			rest := fixture.Node{Name: "small", Zone: "a", CPU: 2, Labels: "pool: few, small: 'yes'"}.String()
			for i := range c.spares {
				rest += fixture.Node{Name: fmt.Sprint("spare", i), Zone: "b", CPU: c.cpu, Labels: "pool: few", Spec: c.taints}.String()
			}
			for i := range 10 {
				rest += fixture.Node{Name: fmt.Sprint("n", i), Zone: "c", CPU: 16}.String()
			}
			simtest.Install(t, w, rest)

			for _, detailed := range []bool{false, true} {
				if s, err := disruption.LoseOnce(w, "doomed=yes", detailed); err != nil || s.Stranded != 1 {
					t.Errorf("detailed %t: %d stranded, want 1; error %v", detailed, s.Stranded, err)
				}
			}
		})
	}
}

func TestAbridgingStrandsNoPodThatAFullPlayPlaces(t *testing.T) {
	likesSmall := fixture.Affinity(fixture.RatherOnNodes(fixture.Is("size", "In", "small")))
	w := simtest.World(t, fixture.Classes+fixture.Node{Name: "lost", CPU: 8, Labels: "pool: few, size: small"}.String())
	// The first leaves the small node too little for the second, and enough for the third.
	simtest.Install(t, w, fixture.App{Name: "first", Replicas: 1, Millicores: 1000, Pod: "priorityClassName: high, " + likesSmall}.String(),
		fixture.App{Name: "second", Replicas: 1, Millicores: 3000, Pod: "nodeSelector: {pool: few}, " + likesSmall}.String(),
		fixture.App{Name: "third", Replicas: 1, Millicores: 1000, Pod: "nodeSelector: {size: small}"}.String())
	rest := fixture.Node{Name: "small", CPU: 3, Labels: "pool: few, size: small"}.String() + fixture.Node{Name: "spare", Labels: "pool: few"}.String()
	simtest.Install(t, w, rest+fixture.Nodes("a1", "a2", "b1", "b2"))
	for _, detailed := range []bool{false, true} {
		if s, err := disruption.LoseOnce(w, "lost", detailed); err != nil || !s.OK {
			t.Errorf("detailed %t: %+v; error %v", detailed, s.Displacement, err)
		}
	}
}

func TestAbridgingKeepsALossTight(t *testing.T) {
	w := simtest.World(t, fixture.Node{Name: "lost", CPU: 8}.String())
	simtest.Install(t, w, fixture.App{Name: "free", Replicas: 1}.String(),
		fixture.App{Kind: "StatefulSet", Name: "one", Replicas: 1, Millicores: 2000}.String(),
		fixture.App{Kind: "StatefulSet", Name: "other", Replicas: 1, Millicores: 2000}.String())
	var rest string
	for i, cpu := range []int{3, 3, 3, 3, 1, 1, 1, 1, 1, 1} {
		rest += fixture.Node{Name: fmt.Sprint("n", i), CPU: cpu}.String()
	}
	simtest.Install(t, w, rest)
	for _, detailed := range []bool{false, true} {
		if s, err := disruption.LoseOnce(w, "lost", detailed); err != nil || !s.Tight() {
			t.Errorf("detailed %t: two nodes are left for three pods, and it would get no replay; error %v", detailed, err)
		}
	}
}
