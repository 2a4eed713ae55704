package adapter

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/kinds"
)

// Operators change, and have flags and plugins. So where the cluster shows a set's template, that
// counts, and the adapter only tells what a change to the resource does to it.

// Observed returns the set of a resource that is in the cluster, with the template that its pods have there.
// rolling says that some pods are of an earlier one.
func (s *Set) Observed(template *v1.PodTemplateSpec, rolling bool) *Set {
	next := *s
	next.rolling = rolling
	next.use(treeOf(s.common(template)))
	return &next
}

// After returns the set as it is once its resource has replaced the one that previous is of.
func (s *Set) After(previous *Set) *Set {
	next := *s
	actual, _ := carry(previous.actual, previous.described, s.described, "")
	changed := !reflect.DeepEqual(actual, previous.actual)
	next.rolling = previous.rolling || changed
	next.use(actual)
	switch was, is := &previous.spec.Rollout, &s.spec.Rollout; {
	case changed && is.Trigger != nil && reflect.DeepEqual(was.Trigger, is.Trigger):
		next.Rollout = kinds.Rollout{}
	case was.RecreateOn != is.RecreateOn:
		next.Rollout = kinds.Rollout{Type: kinds.Recreate}
	}
	return &next
}

// Over returns the set of a resource of which the cluster shows only the pods, so that nothing tells what
// has changed. The adapter's rules and requests count, with whatever labels and containers the pods have besides.
func (s *Set) Over(template *v1.PodTemplateSpec) *Set {
	t := s.spec.template()
	seen := s.common(template)
	if seen.Labels == nil {
		seen.Labels = map[string]string{}
	}
	maps.Copy(seen.Labels, t.Labels)
	t.Labels = seen.Labels
	for _, c := range slices.Concat(t.Spec.Containers, t.Spec.InitContainers) {
		same := func(other v1.Container) bool { return other.Name == c.Name }
		seen.Spec.Containers, seen.Spec.InitContainers = slices.DeleteFunc(seen.Spec.Containers, same), slices.DeleteFunc(seen.Spec.InitContainers, same)
	}
	if len(seen.Spec.Containers) < len(template.Spec.Containers) { // else they are the same ones under other names
		t.Spec.Containers, t.Spec.InitContainers = append(t.Spec.Containers, seen.Spec.Containers...), append(t.Spec.InitContainers, seen.Spec.InitContainers...)
	}
	next := *s
	next.rolling = true
	next.use(treeOf(t))
	return &next
}

// common returns a copy of a template without what belongs to one pod or revision.
func (s *Set) common(template *v1.PodTemplateSpec) *v1.PodTemplateSpec {
	t := template.DeepCopy()
	own := func(key string) bool {
		_, perPod := s.spec.PodLabels[key]
		return perPod || key == s.RevisionLabel
	}
	maps.DeleteFunc(t.Labels, func(key, _ string) bool { return own(key) })
	if t.Spec.Affinity == nil || s.spec.AddedAffinity == nil && s.spec.Rollout.AddedAffinity == nil {
		return t
	}
	added := func(term v1.PodAffinityTerm) bool {
		if term.LabelSelector == nil {
			return false
		}
		for _, e := range term.LabelSelector.MatchExpressions {
			if own(e.Key) {
				return true
			}
		}
		return false
	}
	drop := func(required *[]v1.PodAffinityTerm, preferred *[]v1.WeightedPodAffinityTerm) {
		*required = slices.DeleteFunc(*required, added)
		*preferred = slices.DeleteFunc(*preferred, func(w v1.WeightedPodAffinityTerm) bool { return added(w.PodAffinityTerm) })
	}
	if a := t.Spec.Affinity.PodAffinity; a != nil {
		drop(&a.RequiredDuringSchedulingIgnoredDuringExecution, &a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := t.Spec.Affinity.PodAntiAffinity; a != nil {
		drop(&a.RequiredDuringSchedulingIgnoredDuringExecution, &a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return t
}

// Follows reports whether its operator gives single pods rules that tie them to their group.
func (s *Set) Follows() bool { return s.spec.AddedAffinity != nil }

// use sets the template.
func (s *Set) use(actual any) {
	s.actual = actual
	added := []*v1.Affinity{s.spec.AddedAffinity}
	if s.rolling {
		added = append(added, s.spec.Rollout.AddedAffinity)
	}
	for _, affinity := range added {
		if affinity != nil {
			actual = merge(actual, treeOf(v1.PodTemplateSpec{Spec: v1.PodSpec{Affinity: affinity}}), "")
		}
	}
	template, _ := typed[v1.PodTemplateSpec](actual) // it is made of templates' parts, each in its place
	s.Template = cmp.Or(template, s.spec.template())
}
