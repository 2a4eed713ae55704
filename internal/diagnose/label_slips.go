package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/words"
)

// A correction is a requirement that the author may have meant.
type correction struct {
	want   v1.NodeSelectorRequirement
	Rank   Rank
	remark string // on what was written; "" for a plain misspelling
}

// corrections are those that some node would pass and now fails, likeliest first.
func (r *labelRule) corrections() []correction {
	var found []correction
	switch r.want.Operator {
	case v1.NodeSelectorOpNotIn, v1.NodeSelectorOpDoesNotExist:
		return nil
	case v1.NodeSelectorOpGt, v1.NodeSelectorOpLt:
		found = wholeBound(r.want)
	case v1.NodeSelectorOpIn:
		found = r.otherValues(r.want)
	}
	found = slices.DeleteFunc(append(found, r.otherKeys()...), func(c correction) bool { return !r.matching(c.want).Meets(r.Nodes) })
	slices.SortStableFunc(found, func(a, b correction) int { return cmp.Compare(a.Rank, b.Rank) })
	return found[:min(len(found), named)]
}

const wholeNumbers = "Gt and Lt take only whole numbers"

func wholeBound(want v1.NodeSelectorRequirement) []correction {
	bound, err := strconv.ParseFloat(*at(want.Values, 0), 64)
	if err != nil || math.IsInf(bound, 0) || math.IsNaN(bound) {
		return nil
	}
	// These let through the same whole numbers.
	if want.Operator == v1.NodeSelectorOpGt {
		bound = math.Floor(bound)
	} else {
		bound = math.Ceil(bound)
	}
	want.Values = []string{strconv.FormatFloat(bound, 'f', 0, 64)}
	return []correction{{want, slip, wholeNumbers}}
}

// otherValues puts, for a value that no node has, one that some node does.
func (r *labelRule) otherValues(want v1.NodeSelectorRequirement) []correction {
	var found []correction
	for i, value := range want.Values {
		single := want
		if single.Values = []string{value}; r.matching(single).Len() > 0 {
			continue
		}
		matches := r.indexOfValues(want.Key).Find(value)
		for _, m := range matches[:min(len(matches), named)] {
			c := correction{want: want}
			c.want.Values = slices.Clone(want.Values)
			c.want.Values[i] = m.Name
			if m.Kind == nearmiss.Sibling {
				// One place is often as good as the next; one kind of machine is not.
				if c.Rank = soften; isPlace(want.Key) {
					c.Rank = number
				}
			}
			found = append(found, c)
		}
	}
	return found
}

func isPlace(key string) bool {
	return key == v1.LabelHostname || key == metav1.ObjectNameField || isZonal(key)
}

// otherKeys puts the requirement under a key that the nodes do have.
func (r *labelRule) otherKeys() []correction {
	var found []correction
	under := func(key string, k Rank, remark string) {
		want := r.want
		want.Key = key
		found = append(found, correction{want, k, remark})
		if want.Operator == v1.NodeSelectorOpIn {
			for _, c := range r.otherValues(want) {
				found = append(found, correction{c.want, max(k, c.Rank), remark})
			}
		}
	}
	if r.want.Key == metav1.ObjectNameField {
		return nil
	}
	value, foreign := *at(r.want.Values, 0), r.labelled(r.want.Key).Len() == 0 && r.want.Operator == v1.NodeSelectorOpIn
	if i := slices.IndexFunc(autoscale.CapacityLabels, func(l autoscale.CapacityLabel) bool { return l.Key == r.want.Key }); i >= 0 && foreign {
		for _, l := range autoscale.CapacityLabels {
			same := l.OnDemand
			if slices.Contains(autoscale.CapacityLabels[i].Spot, value) {
				same = l.Spot[0]
			}
			want := v1.NodeSelectorRequirement{Key: l.Key, Operator: v1.NodeSelectorOpIn, Values: []string{same}}
			found = append(found, correction{want, slip, "that is another platform's label"})
		}
	}
	for _, k := range r.similarKeys(r.want.Key) {
		under(k.key, slip, k.remark)
	}
	// A telling value under any key will do, but "true" tells nothing.
	if _, err := strconv.ParseBool(value); foreign && err != nil && len(value) > 2 && value != "yes" && value != "enabled" {
		for _, key := range r.keys() {
			want := r.want
			want.Key = key
			if !slices.ContainsFunc(found, func(c correction) bool { return c.want.Key == key }) {
				found = append(found, correction{want, policy, ""})
			}
		}
	}
	return found
}

type similarKey struct{ key, remark string }

// similarKeys are the node labels that a key may stand for.
func (d *Diagnosis) similarKeys(key string) []similarKey {
	var found []similarKey
	if successor := d.world.Pools().Replacement(key); successor != "" && d.labelled(successor).Len() > 0 {
		return []similarKey{{successor, "that label is deprecated"}}
	}
	if d.labelled(key).Len() > 0 {
		return nil
	}
	keys := d.keys()
	for _, old := range keys {
		if d.world.Pools().Replacement(old) == key {
			found = append(found, similarKey{old, "these nodes still carry its deprecated forerunner"})
		}
	}
	for _, m := range nearmiss.Find(key, keys) {
		if m.Kind != nearmiss.Sibling && !slices.ContainsFunc(found, func(k similarKey) bool { return k.key == m.Name }) {
			found = append(found, similarKey{key: m.Name})
		}
	}
	return found
}

// absence says why no node at all passes.
func (r *labelRule) absence() string {
	const none = "no node has that"
	if corrections := r.corrections(); len(corrections) > 0 && corrections[0].Rank <= policy {
		c := corrections[0]
		meant := words.Requirement(c.want)
		if where := r.where(r.matching(c.want)); !slices.Contains(c.want.Values, where) {
			meant += " (" + where + ")"
		}
		if c.remark == "" {
			return fmt.Sprintf("%s; did you mean %s?", none, meant)
		}
		return fmt.Sprintf("no node matches, because %s; did you mean %s?", c.remark, meant)
	}
	values := r.valuesOf(r.want.Key)
	_, notWhole := strconv.ParseInt(*at(r.want.Values, 0), 10, 64)
	switch {
	case notWhole != nil && (r.want.Operator == v1.NodeSelectorOpGt || r.want.Operator == v1.NodeSelectorOpLt):
		return "no node matches, because " + wholeNumbers
	case len(values) > 0:
		return fmt.Sprintf("%s; the cluster has only %s", none, words.Values(values, "and"))
	case r.podTerm() != nil:
		return none + ": it is a label of pods, which only pod affinity can see"
	}
	return "no node has the label " + r.want.Key
}

// podTerm returns the pod affinity that the rule was meant for, if it is other pods that have the label.
func (r *labelRule) podTerm() *v1.PodAffinityTerm {
	if r.want.Operator != v1.NodeSelectorOpIn || r.labelled(r.want.Key).Len() > 0 {
		return nil
	}
	term := &v1.PodAffinityTerm{TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: r.want.Key, Operator: metav1.LabelSelectorOpIn, Values: r.want.Values}},
	}}
	if r.cluster.TermMatches(r.pod.Namespace, term, r.pod.Pod) || len(r.cluster.PodsMatching(r.pod.Namespace, term)) == 0 {
		return nil
	}
	return term
}

// slips are the remedies that keep the rule, as it was meant.
func (r *labelRule) slips() []Remedy {
	var remedies []Remedy
	what := words.Requirement(r.want)
	for _, c := range r.corrections() {
		m := propose(c.Rank, r.editSpec(func(spec *v1.PodSpec) { r.replace(spec, c.want) }), "change %s to %s", what, words.Requirement(c.want))
		if m.Becomes = r.keyFor(c.want); c.Rank > policy {
			m = m.costing("it runs somewhere other than it asked to").breaking(r.isolating())
		}
		remedies = append(remedies, m)
	}
	if term := r.podTerm(); term != nil {
		remedies = append(remedies, propose(slip, r.editSpec(func(spec *v1.PodSpec) {
			if r.remove(spec) {
				terms := &filled(&filled(&spec.Affinity).PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution
				*terms = append(*terms, *term)
			}
		}), "ask for a node that runs a pod with %s, by pod affinity", what))
	}
	// Two values for one key in one term can only have been meant as a choice.
	for i, earlier := range (*r.list(&r.pod.Spec))[:r.index] {
		if earlier.Key != r.want.Key || earlier.Operator != v1.NodeSelectorOpIn || r.want.Operator != v1.NodeSelectorOpIn || earlier.Key == metav1.ObjectNameField {
			continue
		}
		either := earlier
		either.Values = slices.Concat(earlier.Values, r.want.Values)
		remedies = append(remedies, propose(slip, r.editSpec(func(spec *v1.PodSpec) {
			*at(*r.list(spec), i) = either
			cut(r.list(spec), r.index)
		}), "merge the two expressions, which must both hold, into one: %s", words.Requirement(either)))
	}
	return remedies
}

func (r *labelRule) replace(spec *v1.PodSpec, want v1.NodeSelectorRequirement) {
	if r.term >= 0 {
		*at(*r.list(spec), r.index) = want
	} else if r.remove(spec) {
		spec.NodeSelector[want.Key] = want.Values[0]
	}
}
