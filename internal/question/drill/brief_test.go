package drill_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/question/drill"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func TestBriefDrillLacksOnlyDetail(t *testing.T) {
	var cluster string
	for i := range 300 {
		cluster += fixture.Node{Name: fmt.Sprint("n", i), Zone: string("abc"[i%3]), CPU: 32}.String()
	}
	apps := []app{{Kind: "StatefulSet", Name: "db", Replicas: 3, Spec: fixture.Claims}, {Namespace: "shop", Name: "single", Replicas: 1, Pod: fixture.Prefers("n0")}}
	for i := range 300 {
		name := fmt.Sprint("app", i)
		patient := "tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 900}]"
		rules := []string{"", patient, fixture.Apart(name, fixture.Host), fixture.Spread(name, fixture.Host), "", "", "", "", "", fixture.Spread(name, fixture.Zone)}
		apps = append(apps, app{Name: name, Replicas: 24, Pod: rules[i%len(rules)]})
	}
	w := settled(t, cluster, false, apps...)
	both := func(target ...string) (full, brief *answer.Drill) {
		brief, err := try(w, drill.Options{Action: disruption.Lose{}, Target: target, Brief: true})
		if err != nil {
			t.Fatal(err)
		}
		return run(t, w, disruption.Lose{}, target...), brief
	}

	full, brief := both(zoneA)
	if diff := cmp.Diff(full, brief, cmpopts.IgnoreFields(answer.Move{}, "To")); diff != "" {
		t.Errorf("a zone: (-full +brief)\n%s", diff)
	}
	if slices.ContainsFunc(brief.Scenarios[0].Moves, func(m answer.Move) bool { return m.To != "" }) {
		t.Error("the zone's loss was played in full, so this shows nothing")
	}

	few, err := try(w, drill.Options{Action: disruption.Lose{}, Target: []string{zoneA}, Brief: true, Namespace: "shop"})
	if moves := few.Scenarios[0].Moves; err != nil || len(moves) != 1 || moves[0].To == "" {
		t.Errorf("the one pod that is asked about should be followed to its node: %v, %+v", err, moves)
	}

	full, brief = both()
	details := cmp.Options{cmpopts.IgnoreFields(answer.Scenario{}, "Detailed", "Moves", "Workloads"), cmpopts.IgnoreFields(answer.Impact{}, "UntilRemoved")}
	if diff := cmp.Diff(full, brief, details); diff != "" || len(full.Weaknesses) == 0 {
		t.Errorf("a sweep with %d weaknesses: (-full +brief)\n%s", len(full.Weaknesses), diff)
	}
}
