package lint

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// checkSpread looks for hard spread constraints that count more than their author thinks.
func (l *linter) checkSpread(s *subject) {
	for _, t := range l.separating(s) {
		if t.kind != spread || !t.hard {
			continue
		}
		if s.Adapter.Deploys() && s.Strategy().Type == kinds.RollingUpdate && s.Replicas > int(t.constraint.MaxSkew) && !t.perRevision() {
			l.raise(s, complaint{spreadCountsOldPods, answer.Warning, t.at,
				fmt.Sprintf("during a rollout the constraint on `%s` counts old and new pods together, so the new ones can be left uneven once the old are gone", t.TopologyKey),
				"add `matchLabelKeys: [pod-template-hash]` to the constraint"})
		}
		if l.placeable(s) && !s.daemon() {
			l.checkSpreadDomains(s, t)
		}
	}
}

// perRevision reports whether a term seems to select one revision's pods.
func (t podTerm) perRevision() bool {
	return slices.ContainsFunc(t.requirements(), func(r metav1.LabelSelectorRequirement) bool {
		return r.Key == appsv1.DefaultDeploymentUniqueLabelKey || strings.HasSuffix(r.Key, "version") || strings.HasSuffix(r.Key, "revision")
	})
}

// checkSpreadDomains looks for what holds the least count at zero, and so caps every domain at maxSkew.
func (l *linter) checkSpreadDomains(s *subject, t podTerm) {
	key, c := t.TopologyKey, t.constraint
	open := l.countDomains(l.reachOf(s), key)
	if open == 0 {
		return
	}
	noun, most := domainNoun(key), open*int(c.MaxSkew)
	closed := l.closureOf(s, t)
	switch minimum := int(ptr.Deref(c.MinDomains, 1)); {
	case closed.domains > 0:
		v := complaint{rule: spreadCountsTaintedNodes, at: t.at, help: "add `nodeTaintsPolicy: Honor` to the constraint"}
		if !closed.tainted {
			v.help = "remove `nodeAffinityPolicy: Ignore` from the constraint"
		}
		v.severity = errorIf(s.Scalable() && s.Replicas > most && slices.ContainsFunc(s.Pods(), func(p *sim.Pod) bool { return p.Status == sim.Pending }))
		v.text = fmt.Sprintf("the constraint counts %s that the pod cannot enter, such as %s; with none of its pods there, no other %s may hold more than %d",
			words.Count(closed.domains, noun), closed.example, noun, c.MaxSkew)
		if open != unlimited {
			v.text += fmt.Sprintf(", or %d in all", most)
		}
		l.raise(s, v)
	case open < minimum && s.Scalable() && s.Replicas > most:
		l.raise(s, complaint{replicasExceedDomains, answer.Error, t.at.Child("minDomains"),
			fmt.Sprintf("minDomains is %d and it may use %s, so each holds at most %d: %d of its %d replicas can never be placed", minimum, words.Count(open, noun), c.MaxSkew, s.Replicas-most, s.Replicas),
			fmt.Sprintf("lower minDomains to %d, or add %s", open, words.Count(minimum-open, noun))})
	}
}

// A closure is the domains that a spread constraint counts and its pod cannot enter.
type closure struct {
	domains int
	example string
	tainted bool // or else it is the node rules alone that close them
}

func (l *linter) closureOf(s *subject, t podTerm) closure {
	r, key := l.reachOf(s), t.TopologyKey
	byRules := ptr.Deref(t.constraint.NodeAffinityPolicy, v1.NodeInclusionPolicyHonor) == v1.NodeInclusionPolicyHonor
	byTaints := ptr.Deref(t.constraint.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyHonor
	var needed []string
	for _, other := range s.terms {
		if other.kind == spread && other.hard {
			needed = append(needed, other.TopologyKey)
		}
	}
	return memo.Get(r.closed, fmt.Sprint(key, byRules, byTaints, needed), func() closure {
		counted := r
		if !byRules {
			counted = l.reachBy(s, []clauses{nil}, nil)
		}
		nodes := counted.matching
		if byTaints {
			nodes = counted.usable
		}
		for _, label := range needed {
			nodes = nodes.And(l.nodesWith(label))
		}
		closed := l.inClosedDomains(r, key, nodes)
		if closed.Len() == 0 {
			return closure{}
		}
		return closure{l.engine.CountDomains(key, closed), l.engine.Node(l.example(closed)).Labels[key], closed.Meets(r.matching)}
	})
}

// inClosedDomains returns those of some nodes that lie in domains where a reach has no node, and could get none.
func (l *linter) inClosedDomains(r *reach, key string, nodes engine.NodeSet) engine.NodeSet {
	outside := nodes.AndNot(r.usable)
	if key == v1.LabelHostname || outside.Len() == 0 {
		return outside
	}
	open := sets.New(l.engine.Domains(key, r.usable)...)
	for _, o := range r.offers {
		open.Insert(o.node.Labels[key])
	}
	closed := slices.DeleteFunc(l.engine.Domains(key, outside), open.Has)
	if len(closed) == 0 {
		return engine.NodeSet{}
	}
	return outside.And(l.engine.Matching(nil, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{clauses{in(key, closed...)}.term()}}))
}
