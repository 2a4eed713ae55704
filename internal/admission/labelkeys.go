package admission

import (
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// mergeAffinityKeys writes matchLabelKeys and mismatchLabelKeys into their
// selectors, with the pod's own values. Doing so twice adds nothing.
func mergeAffinityKeys(pod *v1.Pod) {
	spec := &pod.Spec
	for term := range affinityTerms(spec.Affinity) {
		if len(term.MatchLabelKeys)+len(term.MismatchLabelKeys) > 0 {
			spec.Affinity = spec.Affinity.DeepCopy()
			for term := range affinityTerms(spec.Affinity) {
				term.LabelSelector = narrowed(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
				term.LabelSelector = narrowed(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn, pod.Labels)
			}
			break
		}
	}
}

// mergeSpreadKeys does the same for spread constraints.
func mergeSpreadKeys(pod *v1.Pod) {
	spec := &pod.Spec
	if slices.ContainsFunc(spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool { return len(c.MatchLabelKeys) > 0 }) {
		spec.TopologySpreadConstraints = slices.Clone(spec.TopologySpreadConstraints)
		for i := range spec.TopologySpreadConstraints {
			c := &spec.TopologySpreadConstraints[i]
			c.LabelSelector = narrowed(c.LabelSelector, c.MatchLabelKeys, metav1.LabelSelectorOpIn, pod.Labels)
		}
	}
}

func narrowed(selector *metav1.LabelSelector, keys []string, op metav1.LabelSelectorOperator, labels map[string]string) *metav1.LabelSelector {
	if selector == nil {
		return nil
	}
	expressions := slices.Clip(selector.MatchExpressions)
	for _, key := range keys {
		value, ok := labels[key]
		if ok && !slices.ContainsFunc(expressions, func(e metav1.LabelSelectorRequirement) bool {
			return e.Key == key && e.Operator == op && slices.Equal(e.Values, []string{value})
		}) {
			expressions = append(expressions, metav1.LabelSelectorRequirement{Key: key, Operator: op, Values: []string{value}})
		}
	}
	return &metav1.LabelSelector{MatchLabels: selector.MatchLabels, MatchExpressions: expressions}
}

// affinityTerms yields every pod affinity and anti-affinity term.
func affinityTerms(affinity *v1.Affinity) iter.Seq[*v1.PodAffinityTerm] {
	return func(yield func(*v1.PodAffinityTerm) bool) {
		if affinity == nil {
			return
		}
		for _, rules := range [...]*v1.PodAffinity{affinity.PodAffinity, (*v1.PodAffinity)(affinity.PodAntiAffinity)} {
			if rules == nil {
				continue
			}
			for i := range rules.RequiredDuringSchedulingIgnoredDuringExecution {
				if !yield(&rules.RequiredDuringSchedulingIgnoredDuringExecution[i]) {
					return
				}
			}
			for i := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
				if !yield(&rules.PreferredDuringSchedulingIgnoredDuringExecution[i].PodAffinityTerm) {
					return
				}
			}
		}
	}
}
