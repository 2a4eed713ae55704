package autoscale

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// A match is the set of states that one label may be in. The zero match allows none.
type match struct {
	absent bool     // the label may be missing
	invert bool     // values lists what is forbidden, not what is allowed
	values []string // sorted
	// If bounded, an inverted match allows only integers from least to most.
	bounded     bool
	least, most int64
}

var (
	anything = match{absent: true, invert: true}
	missing  = match{absent: true}
)

func oneOf(values ...string) match {
	return match{values: slices.Compact(slices.Sorted(slices.Values(values)))}
}

func (m match) orAbsent() match {
	m.absent = true
	return m
}

var operators = map[v1.NodeSelectorOperator]selection.Operator{
	v1.NodeSelectorOpIn:           selection.In,
	v1.NodeSelectorOpNotIn:        selection.NotIn,
	v1.NodeSelectorOpExists:       selection.Exists,
	v1.NodeSelectorOpDoesNotExist: selection.DoesNotExist,
	v1.NodeSelectorOpGt:           selection.GreaterThan,
	v1.NodeSelectorOpLt:           selection.LessThan,
	"Gte":                         selection.GreaterThan, // Karpenter alone has inclusive bounds
	"Lte":                         selection.LessThan,
}

func matchOf(e v1.NodeSelectorRequirement) (match, error) {
	operator, ok := operators[e.Operator]
	if !ok {
		return match{}, fmt.Errorf("unknown operator %q", e.Operator)
	}
	if _, err := labels.NewRequirement(e.Key, operator, e.Values); err != nil {
		return match{}, err
	}
	switch operator {
	case selection.In:
		return oneOf(e.Values...), nil
	case selection.NotIn:
		return match{absent: true, invert: true, values: oneOf(e.Values...).values}, nil
	case selection.Exists:
		return match{invert: true}, nil
	case selection.DoesNotExist:
		return missing, nil
	}
	bound, _ := strconv.ParseInt(e.Values[0], 10, 64) // NewRequirement has checked it, and it has no sign
	m := match{invert: true, bounded: true, least: 0, most: math.MaxInt64}
	switch e.Operator {
	case v1.NodeSelectorOpGt:
		if bound == math.MaxInt64 {
			return match{}, nil
		}
		m.least = bound + 1
	case v1.NodeSelectorOpLt:
		m.most = bound - 1
	case "Gte":
		m.least = bound
	default:
		m.most = bound
	}
	return m, nil
}

func (m match) has(value string) bool {
	if _, listed := slices.BinarySearch(m.values, value); listed == m.invert {
		return false
	}
	if !m.bounded {
		return true
	}
	n, err := strconv.ParseInt(value, 10, 64)
	return err == nil && m.least <= n && n <= m.most
}

func (m match) allows(set map[string]string, key string) bool {
	if value, present := set[key]; present {
		return m.has(value)
	}
	return m.absent
}

func (m match) and(other match) match {
	if m.invert && !other.invert {
		m, other = other, m
	}
	m.absent = m.absent && other.absent
	if !m.invert {
		m.values = keep(m.values, other.has)
		return m
	}
	m.values = oneOf(slices.Concat(m.values, other.values)...).values
	if m.bounded && other.bounded {
		m.least, m.most = max(m.least, other.least), min(m.most, other.most)
	} else if other.bounded {
		m.bounded, m.least, m.most = true, other.least, other.most
	}
	return m
}

// examples returns every allowed value if they are listed, and otherwise one if there is any.
func (m match) examples() []string {
	if !m.invert {
		return m.values
	}
	for i := range int64(len(m.values)) + 1 {
		if value := strconv.FormatInt(m.least+i, 10); m.has(value) {
			return []string{value}
		}
	}
	return nil
}

func (m match) impossible() bool { return !m.absent && len(m.examples()) == 0 }

// keep returns the elements that pass, and the list itself if all do.
func keep[T any](list []T, passes func(T) bool) []T {
	for i, element := range list {
		if !passes(element) {
			kept := slices.Clone(list[:i])
			for _, later := range list[i+1:] {
				if passes(later) {
					kept = append(kept, later)
				}
			}
			return kept
		}
	}
	return list
}

// requirements are matches by label, under its canonical name. A label that is not there may be in any state.
type requirements map[string]match

func (r requirements) of(key string) match {
	if m, ok := r[key]; ok {
		return m
	}
	return anything
}

func (r requirements) narrow(key string, m match) {
	key = canonical(key)
	r[key] = r.of(key).and(m)
}

// add makes the label impossible if the requirement is not valid.
func (r requirements) add(e v1.NodeSelectorRequirement) error {
	m, err := matchOf(e)
	r.narrow(e.Key, m)
	return err
}

func (r requirements) addLabels(set map[string]string) {
	for key, value := range set {
		r.narrow(key, oneOf(value))
	}
}

func (r requirements) with(term v1.NodeSelectorTerm) requirements {
	r = maps.Clone(r)
	for _, e := range term.MatchExpressions {
		_ = r.add(e) // what is not valid matches no node
	}
	if len(term.MatchFields) > 0 {
		r.narrow(v1.LabelHostname, match{})
	}
	return r
}

func (r requirements) keys() []string { return slices.Sorted(maps.Keys(r)) }

// requiredTerms returns a pod's ORed terms, or an empty one if it has none.
func requiredTerms(spec *v1.PodSpec) []v1.NodeSelectorTerm {
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil {
		if required := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil && len(required.NodeSelectorTerms) > 0 {
			return required.NodeSelectorTerms
		}
	}
	return []v1.NodeSelectorTerm{{}}
}

// alternatives returns a pod's node rules, one for each of its ORed terms.
func alternatives(spec *v1.PodSpec) []requirements {
	selected := requirements{}
	selected.addLabels(spec.NodeSelector)
	var list []requirements
	for _, term := range requiredTerms(spec) {
		list = append(list, selected.with(term))
	}
	return list
}

// Satisfiable reports whether any node at all could meet requirements that are about one label.
func Satisfiable(list []v1.NodeSelectorRequirement) bool {
	all := anything
	for _, e := range list {
		m, _ := matchOf(e) // what is not valid matches nothing
		all = all.and(m)
	}
	return !all.impossible()
}
