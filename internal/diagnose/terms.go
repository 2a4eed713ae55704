package diagnose

import (
	"fmt"
	"maps"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A side is pod affinity or pod anti-affinity, whose fields have one shape and two types.
type side struct {
	field, noun string
	lists       func(*v1.PodSpec) (*[]v1.PodAffinityTerm, *[]v1.WeightedPodAffinityTerm)
}

var (
	together = side{"podAffinity", "pod affinity", func(spec *v1.PodSpec) (*[]v1.PodAffinityTerm, *[]v1.WeightedPodAffinityTerm) {
		a := orBlank(orBlank(spec.Affinity).PodAffinity)
		return &a.RequiredDuringSchedulingIgnoredDuringExecution, &a.PreferredDuringSchedulingIgnoredDuringExecution
	}}
	apart = side{"podAntiAffinity", "anti-affinity", func(spec *v1.PodSpec) (*[]v1.PodAffinityTerm, *[]v1.WeightedPodAffinityTerm) {
		a := orBlank(orBlank(spec.Affinity).PodAntiAffinity)
		return &a.RequiredDuringSchedulingIgnoredDuringExecution, &a.PreferredDuringSchedulingIgnoredDuringExecution
	}}
)

func (s side) required(spec *v1.PodSpec) []v1.PodAffinityTerm {
	terms, _ := s.lists(spec)
	return *terms
}

func (s side) editTerm(ref sim.Ref, index int, apply func(*v1.PodAffinityTerm)) Edit {
	return editSpecOf(ref, func(spec *v1.PodSpec) { apply(at(s.required(spec), index)) })
}

// relax takes a required term out and, if asked to, keeps it as a preference.
func (s side) relax(ref sim.Ref, index int, prefer bool) Edit {
	return editSpecOf(ref, func(spec *v1.PodSpec) {
		terms, preferred := s.lists(spec)
		if term, ok := cut(terms, index); ok && prefer {
			*preferred = append(*preferred, v1.WeightedPodAffinityTerm{Weight: strongly, PodAffinityTerm: term})
		}
		Tidy(spec)
	})
}

// A termRule is one required term of the pod's own.
type termRule struct {
	*objection
	side side
	term *v1.PodAffinityTerm
}

func (d *Diagnosis) newTermRule(step engine.Step, st stage, s side) termRule {
	r := termRule{objection: d.objectFor(step, st, ""), side: s, term: at(s.required(&d.pod.Spec), step.Index)}
	r.key.Match = metav1.FormatLabelSelector(r.writtenSelector())
	r.title = fmt.Sprintf("%s to %s by %s", s.noun, r.sought(), step.TopologyKey)
	return r
}

// sought is the term's selector as its author wrote it.
func (r termRule) sought() string { return selectorText(r.writtenSelector()) }

func (r termRule) writtenSelector() *metav1.LabelSelector {
	if terms := r.side.required(r.written()); r.Index < len(terms) {
		return terms[r.Index].LabelSelector
	}
	return r.term.LabelSelector
}

func (r termRule) field() *field.Path {
	return r.specField("affinity", r.side.field, required).Index(r.Index)
}

func (r termRule) edit(apply func(*v1.PodAffinityTerm)) Edit {
	return r.side.editTerm(r.workload.Ref, r.Index, apply)
}

func (r termRule) selectsItself() bool {
	return r.cluster.TermMatches(r.pod.Namespace, r.term, r.pod.Pod)
}

func (r termRule) rekey(k Rank, key string) Remedy {
	return propose(k, r.edit(func(t *v1.PodAffinityTerm) { t.TopologyKey = key }), "change the topologyKey of its %s from %s to %s", r.side.noun, r.TopologyKey, key)
}

// relaxed are the two remedies of last resort.
func (r termRule) relaxed(cost string, isolating bool) []Remedy {
	return []Remedy{
		propose(soften, r.side.relax(r.workload.Ref, r.Index, true), "make its %s to %s preferred instead of required", r.side.noun, r.sought()).
			costing("where there is no other way, %s", cost).breaking(isolating),
		propose(drop, r.side.relax(r.workload.Ref, r.Index, false), "remove its %s to %s", r.side.noun, r.sought()).costing("%s", cost).breaking(isolating),
	}
}

// narrow adds labels to a selector.
func narrow(selector **metav1.LabelSelector, labels map[string]string) {
	s := filled(selector)
	if s.MatchLabels == nil {
		s.MatchLabels = map[string]string{}
	}
	maps.Copy(s.MatchLabels, labels)
}

func labelsText(labels map[string]string) string {
	return selectorText(&metav1.LabelSelector{MatchLabels: labels})
}
