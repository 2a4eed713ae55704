package diagnose

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// OwnRules lists all that a pod requires of a node, for a reader who has to compare that with the scheduler's words.
func OwnRules(p *sim.Pod) string {
	var asks []string
	requests := engine.Requests(p.Pod)
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		asks = append(asks, fmt.Sprintf("%s %s", amountText(name, requests[name]), name))
	}
	if len(p.Spec.NodeSelector) > 0 {
		asks = append(asks, "a node with "+labelsText(p.Spec.NodeSelector))
	}
	var ways []string
	for _, term := range nodeTermsOf(&p.Spec) {
		var wants []string
		for _, want := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			wants = append(wants, words.Requirement(want))
		}
		ways = append(ways, "("+words.Series(wants, "and", named)+")")
	}
	if len(ways) > 0 {
		asks = append(asks, "a node with "+words.Series(ways, "or", named))
	}
	for _, s := range []side{together, apart} {
		for _, term := range s.required(&p.Spec) {
			asks = append(asks, fmt.Sprintf("%s to %s by %s", s.noun, selectorText(term.LabelSelector), term.TopologyKey))
		}
	}
	for _, c := range p.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == v1.DoNotSchedule {
			asks = append(asks, "even spread over "+c.TopologyKey)
		}
	}
	return words.Series(asks, "and", len(asks))
}
