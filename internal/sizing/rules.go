package sizing

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A RuleKind is a kind of placement rule that can cost nodes.
type RuleKind string

// Each is a required rule.
const (
	AntiAffinity RuleKind = "pod-anti-affinity"
	HostPort     RuleKind = "host-port"
	Spread       RuleKind = "spread"
	PodAffinity  RuleKind = "pod-affinity"
	NodeAffinity RuleKind = "node-affinity"
	NodeSelector RuleKind = "node-selector"
)

// A Rule is one that the cluster would be cheaper without.
type Rule struct {
	sim.Ref
	Kind        RuleKind
	Field       string
	TopologyKey string
	Replicas    int
	// Nodes and Cost are what an answer without it saves. Pools has the nodes by pool.
	Nodes int
	Cost  float64
	Pools map[string]int
}

// A suspect is a rule that has yet to be tried.
type suspect struct {
	Rule
	drop func(*v1.PodSpec)
	// promise is about how many nodes it could cost.
	promise int
}

// rulesOf lists the required rules of the workloads that can be made again from their objects, the likeliest to cost nodes first.
func rulesOf(workloads []*sim.Workload) (list []suspect) {
	for _, wl := range workloads {
		if !wl.Scalable() || wl.Object == nil || wl.Replicas == 0 {
			continue
		}
		template, path := admission.Template(wl.Object)
		if template == nil {
			continue
		}
		spec, path := &template.Spec, path.Child("spec")
		add := func(kind RuleKind, at *field.Path, key string, drop func(*v1.PodSpec)) {
			promise := 1
			switch {
			case kind == HostPort, kind == AntiAffinity && key == v1.LabelHostname:
				promise = wl.Replicas
			case kind == AntiAffinity, kind == Spread:
				promise = min(wl.Replicas, 3)
			}
			list = append(list, suspect{Rule{Ref: wl.Ref, Kind: kind, Field: at.String(), TopologyKey: key, Replicas: wl.Replicas}, drop, promise})
		}
		const required = "requiredDuringSchedulingIgnoredDuringExecution"
		terms := engine.TermsOf(spec)
		for i, term := range terms.Anti {
			add(AntiAffinity, path.Child("affinity", "podAntiAffinity", required).Index(i), term.TopologyKey, func(spec *v1.PodSpec) {
				remove(&spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, i)
			})
		}
		for i, term := range terms.Affinity {
			add(PodAffinity, path.Child("affinity", "podAffinity", required).Index(i), term.TopologyKey, func(spec *v1.PodSpec) {
				remove(&spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, i)
			})
		}
		for i, constraint := range spec.TopologySpreadConstraints {
			if constraint.WhenUnsatisfiable == v1.DoNotSchedule {
				add(Spread, path.Child("topologySpreadConstraints").Index(i), constraint.TopologyKey, func(spec *v1.PodSpec) {
					remove(&spec.TopologySpreadConstraints, i)
				})
			}
		}
		for i, container := range spec.Containers {
			if hasHostPort(container) {
				add(HostPort, path.Child("containers").Index(i).Child("ports"), "", func(spec *v1.PodSpec) { spec.Containers[i].Ports = nil })
			}
		}
		if requiredNodes(spec) != nil {
			add(NodeAffinity, path.Child("affinity", "nodeAffinity", required), "", func(spec *v1.PodSpec) {
				spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = nil
			})
		}
		if _, os := spec.NodeSelector[v1.LabelOSStable]; len(spec.NodeSelector) > 1 || len(spec.NodeSelector) == 1 && !os {
			add(NodeSelector, path.Child("nodeSelector"), "", func(spec *v1.PodSpec) { spec.NodeSelector = nil })
		}
	}
	slices.SortStableFunc(list, func(a, b suspect) int { return cmp.Compare(b.promise, a.promise) })
	return list
}

func remove[T any](list *[]T, i int) { *list = slices.Delete(*list, i, i+1) }

// costlyRules solves again without each rule in turn, for as long as a budget lasts. It also counts those that it did not reach.
func (s *search) costlyRules(budget int) (rules []Rule, untried int) {
	suspects, until := rulesOf(s.world.Workloads("")), s.effort()+budget
	for i, rule := range suspects {
		// Proving one takes every check, which a large cluster has no time for.
		if s.effort() >= until || s.pods > 4*manyPods {
			untried = len(suspects) - i
			break
		}
		if _, unplaced := s.best.lacks[need{rule.Ref, Placement}]; unplaced {
			continue
		}
		cheapest := s.without(rule, s.effort()+(until-s.effort())/min(len(suspects)-i, 4))
		if rule.Nodes = s.best.size() - cheapest.size(); rule.Nodes <= 0 || !cheaper(cheapest.cost(), s.best.cost()) {
			continue
		}
		if _, anyway := s.holds(cheapest, slices.Concat(s.telling, s.checks), s.best.lacks); anyway {
			continue // the saving is the further search's, and not the rule's
		}
		rule.Cost, rule.Pools = s.best.cost()-cheapest.cost(), map[string]int{}
		for sign, p := range map[int]proposal{1: s.best.proposal, -1: cheapest} {
			for _, l := range p {
				rule.Pools[l.Pool.Name] += sign * l.count
			}
		}
		rules = append(rules, rule.Rule)
	}
	slices.SortStableFunc(rules, func(a, b Rule) int { return cmp.Or(cmp.Compare(b.Nodes, a.Nodes), cmp.Compare(b.Cost, a.Cost)) })
	return rules, untried
}

// without returns the best proposal that is found once a rule is dropped.
func (s *search) without(rule suspect, until int) proposal {
	w := s.world
	defer w.Checkpoint()()
	w.Autoscale = false
	wl := w.Workload(rule.Ref)
	// With no replicas meanwhile, no pod of the old template is left to roll out.
	replicas := wl.Replicas
	w.Scale(wl, 0)
	w.Settle()
	eased := wl.Object.DeepCopyObject()
	template, _ := admission.Template(eased)
	rule.drop(&template.Spec)
	if _, err := w.Put(eased); err != nil {
		return s.best.proposal
	}
	w.Settle()
	w.Scale(wl, replicas)
	w.Settle()

	again := *s
	again.classes = slices.DeleteFunc(slices.Clone(s.classes), func(c *class) bool { return c.workload == rule.Ref })
	again.classes = append(again.classes, s.classify(waiting(w, wl), s.offers, false)...)
	s.joined += len(s.offers) / 4
	if packed := s.pack(again.classes, nil, s.recipe); cheaper(packed.cost(), s.pack(s.classes, nil, s.recipe).cost()) {
		if c, ok := again.mend(packed, false, s.best.lacks, s.best.cost()); ok && again.compare(c, s.best) < 0 {
			again.refine(c, until)
		}
	}
	again.refine(again.best, until)
	return again.best.proposal
}
