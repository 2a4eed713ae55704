package engine

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/engine/scoresum"
)

// A taintIndex lists each distinct taint with its nodes, ordered by key, value and effect.
type taintIndex []*tainted

type tainted struct {
	taint v1.Taint
	nodes sparse
}

var cordon = v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}

// Tolerates reports whether any of the tolerations covers the taint.
func Tolerates(tolerations []v1.Toleration, taint *v1.Taint) bool {
	const withGtAndLt = false // 1.34 has neither operator
	for i := range tolerations {
		if tolerations[i].ToleratesTaint(klog.Logger{}, taint, withGtAndLt) {
			return true
		}
	}
	return false
}

func (x taintIndex) search(t *v1.Taint) (int, bool) {
	return slices.BinarySearchFunc(x, t, func(e *tainted, t *v1.Taint) int {
		return cmp.Or(cmp.Compare(e.taint.Key, t.Key), cmp.Compare(e.taint.Value, t.Value), cmp.Compare(e.taint.Effect, t.Effect))
	})
}

func (x *taintIndex) update(id nodeID, old, now []v1.Taint) {
	for _, t := range old {
		if i, found := x.search(&t); found && (*x)[i].nodes.Remove(id) && (*x)[i].nodes.Count == 0 {
			*x = slices.Delete(*x, i, i+1)
		}
	}
	for _, t := range now {
		i, found := x.search(&t)
		if !found {
			*x = slices.Insert(*x, i, &tainted{taint: v1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}})
		}
		(*x)[i].nodes.Add(id)
	}
}

func (t *tainted) bars(pod *v1.Pod) bool {
	return t.taint.Effect != v1.TaintEffectPreferNoSchedule && !Tolerates(pod.Spec.Tolerations, &t.taint)
}

func (cy *cycle) keepTolerated(set dense) {
	for _, t := range cy.taints {
		if t.bars(cy.pod) {
			set.Exclude(t.nodes)
		}
	}
}

func (cy *cycle) prepareCordons() bool {
	return cy.cordoned.Count > 0 && !Tolerates(cy.pod.Spec.Tolerations, &cordon)
}

func (cy *cycle) filterCordons() { cy.dropSparse(Cause{Reason: Cordoned}, cy.cordoned) }

func (cy *cycle) prepareTaints() bool { return len(cy.taints) > 0 }

func (cy *cycle) filterTaints() {
	for _, t := range cy.taints {
		if t.bars(cy.pod) {
			cy.dropSparse(Cause{Reason: UntoleratedTaint, Taint: &t.taint}, t.nodes)
		}
	}
}

func (cy *cycle) scoreTaints(p *scoresum.Partition) bool {
	for _, t := range cy.taints {
		if t.taint.Effect == v1.TaintEffectPreferNoSchedule && !Tolerates(cy.pod.Spec.Tolerations, &t.taint) {
			p.Add(t.nodes, 1)
		}
	}
	p.Normalise(func(raw float64, all scoresum.Span) int64 { return scoresum.MaxScore - scoresum.Share(raw, all.Most) })
	return true
}
