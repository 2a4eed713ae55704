package diagnose

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/words"
)

const required = "requiredDuringSchedulingIgnoredDuringExecution"

// A labelRule is one entry of a nodeSelector, or one requirement of a required node affinity.
type labelRule struct {
	*objection
	want v1.NodeSelectorRequirement
	// term is -1 for the nodeSelector. index counts a term's expressions or, for a requirement on the name, its fields.
	term, index int
}

// nodeRules splits the engine's one verdict on nodeSelector and node affinity into its parts.
func (d *Diagnosis) nodeRules() []rule {
	var rules []rule
	add := func(r rule) {
		if r.base().Nodes.Len() > 0 {
			rules = append(rules, r)
		}
	}
	selector := d.pod.Spec.NodeSelector
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		add(d.selectorRule(d.newLabelRule(v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{selector[key]}}, -1, 0)))
	}
	affinity := nodeAffinityOf(&d.pod.Spec).RequiredDuringSchedulingIgnoredDuringExecution
	if affinity == nil {
		return rules
	}
	passing := d.cluster.Matching(nil, affinity)
	whole := engine.Step{Nodes: d.all.AndNot(passing)}
	var parts [][]*labelRule
	for t, term := range affinity.NodeSelectorTerms {
		var part []*labelRule
		for _, list := range [][]v1.NodeSelectorRequirement{term.MatchExpressions, term.MatchFields} {
			for i, want := range list {
				part = append(part, d.newLabelRule(want, t, i))
			}
		}
		parts = append(parts, part)
	}
	switch {
	case d.workload.Is(kinds.PerNode) && d.workload.Replicas > 0:
		add(&pinRule{d.object(whole, choosing, Key{Rule: "daemonset-node"}, "a DaemonSet's pod belongs to one node")})
	case len(parts) == 1 && len(parts[0]) > 0:
		for _, r := range parts[0] {
			add(r)
		}
	default:
		add(&alternativesRule{d.object(whole, choosing, Key{Rule: "node-affinity"}, "node affinity"), parts})
	}
	return rules
}

func nodeAffinityOf(spec *v1.PodSpec) *v1.NodeAffinity {
	return orBlank(orBlank(spec.Affinity).NodeAffinity)
}

func nodeTermsOf(spec *v1.PodSpec) []v1.NodeSelectorTerm {
	return orBlank(nodeAffinityOf(spec).RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms
}

func (d *Diagnosis) newLabelRule(want v1.NodeSelectorRequirement, term, index int) *labelRule {
	r := &labelRule{want: want, term: term, index: index}
	r.objection = d.object(engine.Step{Nodes: d.all.AndNot(d.matching(want))}, choosing, r.keyFor(want), r.source()+" "+words.Requirement(want))
	return r
}

// keyFor is the key of the rule, were it to want this.
func (r *labelRule) keyFor(want v1.NodeSelectorRequirement) Key {
	key := Key{Rule: "node-affinity", Name: want.Key, Match: fmt.Sprint(want.Operator, want.Values)}
	if r.term < 0 {
		key.Rule = "node-selector"
	}
	return key
}

func termFor(want v1.NodeSelectorRequirement) v1.NodeSelectorTerm {
	if want.Key == metav1.ObjectNameField {
		return v1.NodeSelectorTerm{MatchFields: []v1.NodeSelectorRequirement{want}}
	}
	return v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{want}}
}

func (d *Diagnosis) matching(want v1.NodeSelectorRequirement) engine.NodeSet {
	return d.cluster.Matching(nil, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{termFor(want)}})
}

func (d *Diagnosis) labelled(key string) engine.NodeSet {
	return d.matching(v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpExists})
}

func (r *labelRule) source() string {
	if r.term < 0 {
		return "nodeSelector"
	}
	return "node affinity"
}

func (r *labelRule) passing() engine.NodeSet { return r.all.AndNot(r.Nodes) }

func (r *labelRule) field() *field.Path {
	if r.term < 0 {
		return r.specField("nodeSelector").Key(r.want.Key)
	}
	list := "matchExpressions"
	if r.want.Key == metav1.ObjectNameField {
		list = "matchFields"
	}
	return r.specField("affinity", "nodeAffinity", required, "nodeSelectorTerms").Index(r.term).Child(list).Index(r.index)
}

// list returns the requirements among which this one is.
func (r *labelRule) list(spec *v1.PodSpec) *[]v1.NodeSelectorRequirement {
	term := at(nodeTermsOf(spec), r.term)
	if r.want.Key == metav1.ObjectNameField {
		return &term.MatchFields
	}
	return &term.MatchExpressions
}

// rivals are the pod's other node rules in the cover, if those and this one alone block it.
func (r *labelRule) rivals() []string {
	var rivals []string
	for _, other := range r.cover {
		switch other.(type) {
		case *labelRule, *alternativesRule:
			if other.base() != r.objection {
				rivals = append(rivals, other.base().title)
			}
		default:
			return nil
		}
	}
	return rivals
}

func (r *labelRule) explain(refused engine.NodeSet) answer.Cause {
	demand := fmt.Sprintf("its %s requires a node with %s", r.source(), words.Requirement(r.want))
	passing, rivals := r.passing(), r.rivals()
	switch {
	case passing.Len() == 0:
		return causef(r.field(), "%s, and %s", demand, r.absence())
	case len(rivals) > 0 && r.cover[len(r.cover)-1].base() == r.objection:
		return causef(r.field(), "its rules contradict each other: no node satisfies both its %s (%s) and its %s",
			r.title, r.where(passing), words.Series(rivals, "and", named))
	case passing.Len() <= named || passing.Len() < refused.Len():
		return causef(r.field(), "%s, which leaves only %s", demand, r.where(passing))
	}
	return causef(r.field(), "%s, which rules out %s", demand, r.where(refused))
}

func (r *labelRule) remedies() []Remedy {
	remedies := r.slips()
	if r.want.Key == v1.LabelOSStable {
		return remedies // an image for one system does not run on another
	}
	what, isolating := words.Requirement(r.want), r.isolating()
	cost := "it may run on nodes without " + what
	if r.want.Key == v1.LabelArchStable {
		cost = "its images must exist for the other architectures"
	}
	// A preference that is misspelt, or contradicts a requirement, would never be met.
	if len(r.rivals()) == 0 && !slices.ContainsFunc(remedies, isSlip) {
		remedies = append(remedies, propose(soften, r.editSpec(func(spec *v1.PodSpec) {
			if r.remove(spec) {
				preferNodes(spec, termFor(r.want))
			}
		}), "prefer nodes with %s instead of requiring them", what).costing("%s", cost).breaking(isolating))
	}
	return append(remedies, propose(drop, r.editSpec(func(spec *v1.PodSpec) { r.remove(spec) }),
		"remove %s from its %s", what, r.source()).costing("%s", cost).breaking(isolating))
}

func preferNodes(spec *v1.PodSpec, term v1.NodeSelectorTerm) {
	preferred := &filled(&filled(&spec.Affinity).NodeAffinity).PreferredDuringSchedulingIgnoredDuringExecution
	*preferred = append(*preferred, v1.PreferredSchedulingTerm{Weight: strongly, Preference: term})
}

// strongly is the weight of a preference that was a requirement.
const strongly = 100

// remove takes the requirement out, and reports whether it was there.
func (r *labelRule) remove(spec *v1.PodSpec) bool {
	if r.term < 0 {
		_, ok := spec.NodeSelector[r.want.Key]
		delete(spec.NodeSelector, r.want.Key)
		return ok
	}
	_, ok := cut(r.list(spec), r.index)
	if term := at(nodeTermsOf(spec), r.term); ok && len(term.MatchExpressions)+len(term.MatchFields) == 0 {
		nodeAffinityOf(spec).RequiredDuringSchedulingIgnoredDuringExecution = nil // an empty term would match nothing
		Tidy(spec)
	}
	return ok
}

// isolating reports whether the rule looks like a boundary: by its words, or because the pod also tolerates a taint of that name.
func (r *labelRule) isolating() bool {
	return marksBoundary(append([]string{r.want.Key}, r.want.Values...)...) ||
		slices.ContainsFunc(r.written().Tolerations, func(t v1.Toleration) bool { return t.Key == r.want.Key })
}

func marksBoundary(names ...string) bool {
	parts := strings.FieldsFunc(strings.ToLower(strings.Join(names, " ")), func(r rune) bool { return r < 'a' || r > 'z' })
	return slices.ContainsFunc(parts, func(part string) bool {
		return slices.Contains([]string{"pci", "pii", "phi", "sox", "dmz", "cde", "team", "env", "gov"}, part) ||
			slices.ContainsFunc([]string{
				"hipaa", "fips", "gdpr", "fedramp", "pcidss", "complian", "regulat", "tenan", "customer", "dedicat", "isolat", "secur",
				"sandbox", "confidential", "restrict", "sensitiv", "trust", "untrust", "environment", "residency",
			}, func(stem string) bool { return strings.HasPrefix(part, stem) })
	})
}

// A pinRule is the node affinity that a DaemonSet gives each of its pods.
type pinRule struct{ *objection }

func (r *pinRule) explain(engine.NodeSet) answer.Cause {
	return causef(nil, "as a DaemonSet's pod it can run only on %s, however much room other nodes have", r.where(r.all.AndNot(r.Nodes)))
}

func (r *pinRule) incidental() bool { return true }

func (r *pinRule) remedies() []Remedy { return nil }

// An alternativesRule is a required node affinity with several terms, of which a node must satisfy one.
type alternativesRule struct {
	*objection
	terms [][]*labelRule
}

func (r *alternativesRule) explain(refused engine.NodeSet) answer.Cause {
	path := r.specField("affinity", "nodeAffinity", required, "nodeSelectorTerms")
	var alternatives []string
	hint := ""
	for _, term := range r.terms {
		var wants []string
		for _, part := range term {
			wants = append(wants, words.Requirement(part.want))
			if part.passing().Len() == 0 && (hint == "" || slices.ContainsFunc(part.slips(), isSlip)) {
				hint = fmt.Sprintf("; as for %s, %s", words.Requirement(part.want), part.absence())
			}
		}
		if len(wants) > 0 {
			alternatives = append(alternatives, "("+strings.Join(wants, " and ")+")")
		}
	}
	if len(alternatives) == 0 {
		return causef(path, "its required node affinity has only empty terms, and an empty term matches no node")
	}
	return causef(path, "its node affinity requires %s, which rules out %s%s", words.Series(alternatives, "or", named), r.where(refused), hint)
}

func (r *alternativesRule) remedies() []Remedy {
	var remedies []Remedy
	isolating := false
	for _, part := range slices.Concat(r.terms...) {
		remedies, isolating = append(remedies, part.slips()...), isolating || part.isolating()
	}
	relax := func(prefer bool) Edit {
		return r.editSpec(func(spec *v1.PodSpec) {
			for _, term := range nodeTermsOf(spec) {
				if prefer && len(term.MatchExpressions)+len(term.MatchFields) > 0 {
					preferNodes(spec, term)
				}
			}
			nodeAffinityOf(spec).RequiredDuringSchedulingIgnoredDuringExecution = nil
			Tidy(spec)
		})
	}
	const cost = "it may run on nodes that match none of the terms"
	if len(slices.Concat(r.terms...)) == 0 {
		return []Remedy{propose(slip, relax(false), "remove the empty node affinity")}
	}
	return append(remedies,
		propose(soften, relax(true), "make its node affinity preferred instead of required").costing(cost).breaking(isolating),
		propose(drop, relax(false), "remove its required node affinity").costing(cost).breaking(isolating))
}
