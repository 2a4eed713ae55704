package autoscale

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

// A class is pods that differ at most in their names and volumes.
type class struct {
	pods   []*v1.Pod // those that still wait
	need   engine.Resources
	stages []*stage
}

// classify puts pods in Karpenter's order: the largest first, by CPU and then by memory.
func classify(groups [][]*v1.Pod) []*class {
	var classes []*class
	for _, pods := range groups {
		if n := len(classes); n > 0 && alike(classes[n-1].pods[0], pods[0]) {
			classes[n-1].pods = append(classes[n-1].pods, pods...)
			continue
		}
		need := engine.Requests(pods[0])
		need[v1.ResourcePods] = 1
		classes = append(classes, &class{pods: slices.Clip(pods), need: need, stages: stagesOf(&pods[0].Spec, need)})
	}
	slices.SortStableFunc(classes, func(a, b *class) int {
		return cmp.Or(cmp.Compare(b.need[v1.ResourceCPU], a.need[v1.ResourceCPU]), cmp.Compare(b.need[v1.ResourceMemory], a.need[v1.ResourceMemory]))
	})
	return classes
}

// alike finds the pods of one StatefulSet or Job, which come in a group each.
func alike(a, b *v1.Pod) bool {
	first, second := metav1.GetControllerOfNoCopy(a), metav1.GetControllerOfNoCopy(b)
	if first == nil || second == nil || a.Namespace != b.Namespace || first.Kind != second.Kind || first.Name != second.Name {
		return false
	}
	x, y := &a.Spec, &b.Spec
	return maps.Equal(x.NodeSelector, y.NodeSelector) && reflect.DeepEqual(x.Affinity, y.Affinity) && reflect.DeepEqual(x.Tolerations, y.Tolerations) &&
		reflect.DeepEqual(x.TopologySpreadConstraints, y.TopologySpreadConstraints) && maps.Equal(engine.Requests(a), engine.Requests(b))
}

// A stage is a class with some of its preferences given up, and the rest taken as required.
type stage struct {
	need        engine.Resources
	required    requirements // by the nodeSelector and one required term
	wanted      requirements // and by the heaviest preferred term too
	tolerations []v1.Toleration
	lenient     bool // it goes past PreferNoSchedule taints

	// These are for the engine.
	affinity *v1.Affinity
	spreads  []v1.TopologySpreadConstraint
	keys     []string // its topology keys, other than the hostname
	social   bool     // it has rules about other pods

	lanes map[*yard]*lanes
}

// stagesOf lists the steps by which Karpenter relaxes a pod.
func stagesOf(spec *v1.PodSpec, need engine.Resources) (stages []*stage) {
	terms, spreads, others := requiredTerms(spec), spec.TopologySpreadConstraints, engine.TermsOf(spec)
	heaviestFirst := func(a, b v1.WeightedPodAffinityTerm) int { return cmp.Compare(b.Weight, a.Weight) }
	others.PreferredAffinity = slices.SortedStableFunc(slices.Values(others.PreferredAffinity), heaviestFirst)
	others.PreferredAnti = slices.SortedStableFunc(slices.Values(others.PreferredAnti), heaviestFirst)
	var preferred []v1.PreferredSchedulingTerm
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil {
		preferred = slices.SortedStableFunc(slices.Values(a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution),
			func(a, b v1.PreferredSchedulingTerm) int { return cmp.Compare(b.Weight, a.Weight) })
	}
	for {
		st := newStage(spec, terms[0], others, spreads)
		if st.need = need; len(preferred) > 0 {
			st.wanted = st.required.with(preferred[0].Preference)
		}
		stages = append(stages, st)
		soft := slices.IndexFunc(spreads, func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == v1.ScheduleAnyway })
		switch {
		case len(terms) > 1:
			terms = terms[1:]
		case len(others.PreferredAffinity) > 0:
			others.PreferredAffinity = others.PreferredAffinity[1:]
		case len(others.PreferredAnti) > 0:
			others.PreferredAnti = others.PreferredAnti[1:]
		case len(preferred) > 0:
			preferred = preferred[1:]
		case soft >= 0:
			spreads = slices.Clone(spreads)
			spreads[soft], spreads = spreads[len(spreads)-1], spreads[:len(spreads)-1]
		default:
			last := new(*st)
			last.lenient, last.lanes = true, map[*yard]*lanes{}
			return append(stages, last)
		}
	}
}

func newStage(spec *v1.PodSpec, term v1.NodeSelectorTerm, others engine.PodTerms, spreads []v1.TopologySpreadConstraint) *stage {
	selected := requirements{}
	selected.addLabels(spec.NodeSelector)
	st := &stage{required: selected.with(term), tolerations: spec.Tolerations, spreads: slices.Clone(spreads), lanes: map[*yard]*lanes{}}
	st.wanted = st.required
	note := func(key string) {
		if st.social = true; key != v1.LabelHostname && !slices.Contains(st.keys, key) {
			st.keys = append(st.keys, key)
		}
	}
	for i := range st.spreads {
		st.spreads[i].WhenUnsatisfiable = v1.DoNotSchedule
		note(st.spreads[i].TopologyKey)
	}
	harden := func(required []v1.PodAffinityTerm, preferred []v1.WeightedPodAffinityTerm) []v1.PodAffinityTerm {
		all := slices.Clone(required)
		for _, weighted := range preferred {
			all = append(all, weighted.PodAffinityTerm)
		}
		for _, t := range all {
			note(t.TopologyKey)
		}
		return all
	}
	st.affinity = &v1.Affinity{
		PodAffinity:     &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: harden(others.Affinity, others.PreferredAffinity)},
		PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: harden(others.Anti, others.PreferredAnti)},
	}
	if len(st.required) > 0 {
		st.affinity.NodeAffinity = &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: st.nodeSelector(spec.NodeSelector, term)}
	}
	return st
}

// nodeSelector holds real nodes to all of the pod's node rules, and stand-ins, whose
// labels are not settled, only to those about its topology keys.
func (st *stage) nodeSelector(selector map[string]string, term v1.NodeSelectorTerm) *v1.NodeSelector {
	term.MatchExpressions = slices.Clip(term.MatchExpressions)
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		term.MatchExpressions = append(term.MatchExpressions, v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{selector[key]}})
	}
	standIns := []v1.NodeSelectorRequirement{{Key: standInLabel, Operator: v1.NodeSelectorOpExists}}
	for _, e := range term.MatchExpressions {
		if slices.ContainsFunc(st.keys, func(key string) bool { return canonical(key) == canonical(e.Key) }) {
			standIns = append(standIns, e)
		}
	}
	return &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{term, {MatchExpressions: standIns}}}
}

// podLike returns a pod as the engine is asked about it at this stage.
func (st *stage) podLike(pod *v1.Pod) *v1.Pod {
	pod = new(*pod)
	pod.Spec.NodeSelector, pod.Spec.Affinity, pod.Spec.TopologySpreadConstraints = nil, st.affinity, st.spreads
	return pod
}

// untolerated returns a taint that keeps the stage's pods away, or nil.
func (st *stage) untolerated(taints []v1.Taint) *v1.Taint {
	for i := range taints {
		if t := &taints[i]; (!st.lenient || t.Effect != v1.TaintEffectPreferNoSchedule) && !engine.Tolerates(st.tolerations, t) {
			return t
		}
	}
	return nil
}
