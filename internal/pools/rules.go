package pools

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// rules are requirements by label, all of which must hold. They guide the
// choice of labels for a node that does not exist yet.
type rules map[string][]labels.Requirement

// aliases are the labels that nodes carry beside the standard ones, and that
// Karpenter treats as the same.
var aliases = map[string]string{
	"beta.kubernetes.io/arch":          v1.LabelArchStable,
	"beta.kubernetes.io/os":            v1.LabelOSStable,
	v1.LabelInstanceType:               v1.LabelInstanceTypeStable,
	v1.LabelFailureDomainBetaRegion:    v1.LabelTopologyRegion,
	v1.LabelFailureDomainBetaZone:      v1.LabelTopologyZone,
	"topology.ebs.csi.aws.com/zone":    v1.LabelTopologyZone,
	"topology.disk.csi.azure.com/zone": v1.LabelTopologyZone,
	"topology.gke.io/zone":             v1.LabelTopologyZone,
}

func canonical(key string) string { return cmp.Or(aliases[key], key) }

func withAliases(set labels.Set) labels.Set {
	for alias, key := range aliases {
		if value, ok := set[key]; ok {
			set[alias] = value
		}
	}
	return set
}

var operators = map[v1.NodeSelectorOperator]selection.Operator{
	v1.NodeSelectorOpIn:           selection.In,
	v1.NodeSelectorOpNotIn:        selection.NotIn,
	v1.NodeSelectorOpExists:       selection.Exists,
	v1.NodeSelectorOpDoesNotExist: selection.DoesNotExist,
	v1.NodeSelectorOpGt:           selection.GreaterThan,
	v1.NodeSelectorOpLt:           selection.LessThan,
}

func (r rules) add(e v1.NodeSelectorRequirement) error {
	// Karpenter alone has inclusive bounds.
	if (e.Operator == "Gte" || e.Operator == "Lte") && len(e.Values) == 1 {
		bound, err := strconv.Atoi(e.Values[0])
		if err != nil {
			return fmt.Errorf("%s needs an integer", e.Operator)
		}
		if e.Operator == "Lte" {
			e.Operator, e.Values = v1.NodeSelectorOpLt, []string{strconv.Itoa(bound + 1)}
		} else if bound > 0 {
			e.Operator, e.Values = v1.NodeSelectorOpGt, []string{strconv.Itoa(bound - 1)}
		} else {
			e.Operator, e.Values = v1.NodeSelectorOpExists, nil
		}
	}
	operator, ok := operators[e.Operator]
	if !ok {
		return fmt.Errorf("unknown operator %q", e.Operator)
	}
	key := canonical(e.Key)
	requirement, err := labels.NewRequirement(key, operator, e.Values)
	if err == nil {
		r[key] = append(r[key], *requirement)
	}
	return err
}

// addLabels requires labels, which have been validated, to have these values.
func (r rules) addLabels(set map[string]string) {
	for key, value := range set {
		_ = r.add(v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{value}})
	}
}

func (r rules) and(other rules) rules {
	both := maps.Clone(r)
	for key, requirements := range other {
		both[key] = slices.Concat(both[key], requirements)
	}
	return both
}

// alternatives returns a pod's node rules, one for each of its ORed terms.
func alternatives(spec *v1.PodSpec) []rules {
	terms := []v1.NodeSelectorTerm{{}}
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		terms = a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	var list []rules
	for _, term := range terms {
		wanted := rules{}
		wanted.addLabels(spec.NodeSelector)
		if !slices.ContainsFunc(term.MatchExpressions, func(e v1.NodeSelectorRequirement) bool { return wanted.add(e) != nil }) {
			list = append(list, wanted)
		}
	}
	return list
}

func (r rules) allow(key string, set labels.Set) bool {
	return !slices.ContainsFunc(r[key], func(requirement labels.Requirement) bool { return !requirement.Matches(set) })
}

func (r rules) allowAbsent(key string) bool { return r.allow(key, nil) }

// allowed returns those of the values that the label may have.
func (r rules) allowed(key string, values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(value string) bool { return !r.allow(key, labels.Set{key: value}) })
}

// listed returns the values of the first In requirement on a label, in order.
func (r rules) listed(key string) []string {
	for _, requirement := range r[key] {
		if requirement.Operator() == selection.In {
			return slices.Sorted(slices.Values(requirement.ValuesUnsorted()))
		}
	}
	return nil
}

// guesses returns values to try for a label that may have any: if the rules
// allow some value, they allow one of these.
func (r rules) guesses(key string) []string {
	if listed := r.listed(key); listed != nil {
		return listed
	}
	lowest, excluded := 0, 0
	for _, requirement := range r[key] {
		values := requirement.ValuesUnsorted()
		excluded += len(values)
		if requirement.Operator() == selection.GreaterThan {
			bound, _ := strconv.Atoi(values[0]) // NewRequirement has checked it
			lowest = max(lowest, bound+1)
		}
	}
	guesses := make([]string, excluded+1)
	for i := range guesses {
		guesses[i] = strconv.Itoa(lowest + i)
	}
	return guesses
}

// Satisfiable reports whether any node at all could meet requirements that are about one label.
func Satisfiable(requirements []v1.NodeSelectorRequirement) bool {
	r := rules{}
	for _, requirement := range requirements {
		if r.add(requirement) != nil {
			return false
		}
	}
	for key := range r {
		if !r.allowAbsent(key) && len(r.allowed(key, r.guesses(key))) == 0 {
			return false
		}
	}
	return true
}
