package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/words"
)

// outcomes lists what a policy asks, in words.
func (p *Policy) outcomes() (list []string) {
	add := func(asked bool, text string) {
		if asked {
			list = append(list, text)
		}
	}
	add(p.onlyOn != nil, "can land only on "+p.onlyOn.String())
	add(p.neverOn != nil, "can never land on "+p.neverOn.String())
	add(p.NeverOnSpot, "can never land on spot nodes")
	add(p.reserves != nil, "are the only ones that can land on "+p.reserves.String())
	add(p.MinZones > 0, "span at least "+words.Count(p.MinZones, "zone"))
	add(p.HasBudget, "have a disruption budget")
	for _, loss := range p.Survives {
		add(true, "survive the loss of any "+loss)
	}
	return list
}

func (p *Policy) rule() answer.Rule {
	return answer.Rule{Name: "policy/" + p.Name, Summary: "The selected workloads " + strings.Join(p.outcomes(), "; ")}
}

// judge holds the workloads to the policies. No annotation exempts one: that is for the policy's owner to do.
func (l *linter) judge(policies []*Policy, allow finding.Allow) error {
	demands := survivalDemands{}
	inNamespace := map[string][]*subject{}
	for _, s := range l.subjects {
		inNamespace[s.Namespace] = append(inNamespace[s.Namespace], s)
	}
	for _, p := range policies {
		if !l.nodes && (p.reserves != nil || p.MinZones > 0 || len(p.Survives) > 0) {
			return &source.Error{Origin: object.Origin{File: p.file.File, Line: p.file.LineOf(p.at.String())},
				Cause: fmt.Sprintf("policy %s needs the cluster's nodes, as reserves, minZones and survives all do", p.Name), Help: "give --snapshot FILE or --live"}
		}
		t := policyCheck{l, p, p.rule().Name}
		t.checkSelectors()
		var selected []*subject
		subjects := l.subjects
		if names := p.Workloads.Namespaces; len(names) > 0 && p.reserves == nil {
			subjects = nil
			for _, name := range sets.List(sets.New(names...)) {
				subjects = append(subjects, inNamespace[name]...)
			}
		}
		for _, s := range subjects {
			switch chosen := p.Workloads.has(s); {
			case !s.shown || !chosen && p.reserves == nil || slices.ContainsFunc(p.Except, func(e Selection) bool { return e.has(s) }):
				continue
			case s.pod == nil:
				t.fail(s, "it cannot be judged: "+s.Unchecked, "list it under the policy's `except`")
			case chosen:
				selected = append(selected, s)
				t.checkNodes(s)
				t.checkZones(s)
				if p.HasBudget && len(s.budgets) == 0 && s.drained() {
					t.fail(s, "no PodDisruptionBudget that berth can see covers its pods", s.helpToSelectOwn("add one with `maxUnavailable: 1`"))
				}
			default:
				if where, ok := l.canLand(s, p.reserves); ok {
					t.fail(s, fmt.Sprintf("nodes with %s are reserved for other workloads, but %s", p.reserves, where),
						"taint those nodes and take away its toleration, or list it under the policy's `except`")
				}
			}
			l.out.applied.Insert(p)
		}
		demands.add(t, selected, allow)
	}
	demands.check(l.world)
	return nil
}

// A policyCheck is the judging of one policy.
type policyCheck struct {
	*linter
	policy *Policy
	rule   string
}

func (t policyCheck) fail(s *subject, text, help string) {
	t.out.add(complaint{t.rule, t.policy.Severity, s.path, text, help}.about(s.Ref, s.Manifest), false)
}

// checkSelectors warns of a ban that a slip has made empty, and that would so pass everything.
func (t policyCheck) checkSelectors() {
	for name, banned := range map[string]clauses{"neverOn": t.policy.neverOn, "reserves": t.policy.reserves} {
		anyone := &subject{pod: &v1.Pod{}}
		if banned != nil && t.nodes && !t.reachBy(anyone, []clauses{banned}, nil).matches() {
			m := t.explainMiss(anyone, banned)
			v := complaint{t.rule, answer.Warning, t.policy.at.Child(name), m.text + ", so every workload passes", m.help}
			t.out.add(v.about(sim.Ref{Kind: policyKind, Name: t.policy.Name}, t.policy.file), false)
		}
	}
}

func (t policyCheck) checkNodes(s *subject) {
	p := t.policy
	for _, c := range p.onlyOn {
		if where, ok := t.canLand(s, clauses{c.opposite()}); ok {
			t.fail(s, fmt.Sprintf("it must land only on nodes with %s, but %s", p.onlyOn, where), fmt.Sprintf("require %s, by nodeSelector or in every node affinity term", c))
			break
		}
	}
	if p.neverOn != nil {
		if where, ok := t.canLand(s, p.neverOn); ok {
			t.fail(s, fmt.Sprintf("it must never land on nodes with %s, but %s", p.neverOn, where), fmt.Sprintf("require %s in every node affinity term", p.neverOn[0].opposite()))
		}
	}
	if p.NeverOnSpot {
		t.checkSpot(s)
	}
}

func (t policyCheck) checkSpot(s *subject) {
	const text = "it must never land on spot nodes, but "
	for _, label := range autoscale.CapacityLabels {
		spot := in(label.Key, label.Spot...)
		where, can := t.canLand(s, clauses{spot})
		if t.nodes && can {
			t.fail(s, text+where, fmt.Sprintf("require %s in every node affinity term", spot.opposite()))
		}
		// With no cluster to show the platform, ruling out spot on one platform is enough.
		if t.nodes == can {
			return
		}
	}
	if !t.nodes {
		t.fail(s, text+"none of its node rules excludes them", "require your platform's label for on-demand nodes")
	}
}

// canLand reports whether a workload's pods could ever be placed on a node that meets some clauses, and says where.
func (l *linter) canLand(s *subject, within clauses) (where string, ok bool) {
	if !l.nodes {
		return "its node rules allow a node with " + within.String(), s.admittedRules.allows(within...)
	}
	r := l.reachWithin(s, within)
	switch name := s.pod.Spec.NodeName; {
	case name != "":
		return "its nodeName is " + name, r.matching.Has(name)
	case r.usable.Len() == 1:
		return "it can land on " + l.example(r.usable), true
	case r.usable.Len() > 1:
		return fmt.Sprintf("it can land on %s and %s", l.example(r.usable), words.Count(r.usable.Len()-1, "other such node")), true
	case len(r.offers) > 0:
		return fmt.Sprintf("it can land on a node with %s that pool %s would add", within, r.offers[0].pool.Name), true
	}
	return "", false
}

func (t policyCheck) checkZones(s *subject) {
	want := t.policy.MinZones
	if want == 0 || !s.drained() {
		return
	}
	zones := sets.New[string]()
	for _, p := range s.Pods() {
		if node := t.engine.Node(p.Node); node != nil && !p.Terminating {
			zones.Insert(cmp.Or(node.Labels[v1.LabelTopologyZone], node.Labels[v1.LabelFailureDomainBetaZone]))
		}
	}
	if zones.Delete("").Len() >= want {
		return
	}
	help := fmt.Sprintf("add a hard topologySpreadConstraint on `%s`", v1.LabelTopologyZone)
	if open := t.countDomains(t.reachOf(s), v1.LabelTopologyZone); open < want {
		help = fmt.Sprintf("its node rules and tolerations admit %s: widen them, or add nodes in another", words.Count(open, "zone"))
	} else if s.Replicas < want {
		help = fmt.Sprintf("run at least %d replicas", want)
	}
	t.fail(s, fmt.Sprintf("it must span at least %s, but its pods would be in %d", words.Count(want, "zone"), zones.Len()), help)
}
