package lint

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/words"
)

// checkArch is only a note, since berth cannot see which architectures an image is built for.
func (l *linter) checkArch(s *subject) {
	if !l.placeable(s) || hasRuleOn(s.admittedRules.hard(), v1.LabelArchStable) {
		return
	}
	architectures := l.valuesInReach(s, v1.LabelArchStable)
	if l.world.Pools().Grows() { // a pool offers only its cheapest machines
		for _, name := range []string{"amd64", "arm64"} {
			if !architectures.Has(name) && l.reachWithin(s, clauses{in(v1.LabelArchStable, name)}).open() {
				architectures = architectures.Clone().Insert(name)
			}
		}
	}
	if architectures.Len() < 2 {
		return
	}
	// Pods that serve on every architecture show that their images are built for all.
	unproven := architectures.Clone()
	for p := range s.EachPod() {
		if node := l.engine.Node(p.Node); node != nil && p.Ready && !p.New && !p.Outdated() {
			if unproven.Delete(node.Labels[v1.LabelArchStable]).Len() == 0 {
				return
			}
		}
	}
	names := sets.List(architectures)
	l.raise(s, complaint{missingArchSelector, answer.Note, s.path,
		fmt.Sprintf("it has no rule on `%s`, and may use %s nodes: an image that is not built for the one that it gets fails with `exec format error`", v1.LabelArchStable, words.Series(names, "and", len(names))),
		fmt.Sprintf("unless its images are built for each, add a nodeSelector such as `%s=%s`", v1.LabelArchStable, names[0])})
}

func hasRuleOn(rules []clause, key string) bool {
	return slices.ContainsFunc(rules, func(c clause) bool { return c.Key == key || autoscale.Replacement(c.Key) == key })
}

// valuesInReach are those that a label has on the nodes that a workload may use, or that a pool could add for it.
// Workloads share the set.
func (l *linter) valuesInReach(s *subject, key string) sets.Set[string] {
	if !l.nodes {
		return nil
	}
	r := l.reachOf(s)
	return memo.Get(r.values, key, func() sets.Set[string] {
		values := sets.New(l.engine.Domains(key, r.usable)...)
		for _, o := range r.offers {
			values.Insert(o.node.Labels[key])
		}
		return values.Delete("")
	})
}
