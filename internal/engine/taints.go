package engine

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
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
		if i, found := x.search(&t); found && (*x)[i].nodes.remove(id) && (*x)[i].nodes.count == 0 {
			*x = slices.Delete(*x, i, i+1)
		}
	}
	for _, t := range now {
		i, found := x.search(&t)
		if !found {
			*x = slices.Insert(*x, i, &tainted{taint: v1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}})
		}
		(*x)[i].nodes.add(id)
	}
}

func (t *tainted) bars(pod *v1.Pod) bool {
	return t.taint.Effect != v1.TaintEffectPreferNoSchedule && !Tolerates(pod.Spec.Tolerations, &t.taint)
}

func (cy *cycle) keepTolerated(set dense) {
	for _, t := range cy.taints {
		if t.bars(cy.pod) {
			set.exclude(t.nodes)
		}
	}
}

func (cy *cycle) filterCordons() {
	if cy.cordoned.count > 0 && !Tolerates(cy.pod.Spec.Tolerations, &cordon) {
		cy.dropSparse(Cause{Reason: Cordoned}, cy.cordoned)
	}
}

func (cy *cycle) filterTaints() {
	for _, t := range cy.taints {
		if t.bars(cy.pod) {
			cy.dropSparse(Cause{Reason: UntoleratedTaint, Taint: &t.taint}, t.nodes)
		}
	}
}

func (cy *cycle) scoreTaints(p *partition) bool {
	for _, t := range cy.taints {
		if t.taint.Effect == v1.TaintEffectPreferNoSchedule && !Tolerates(cy.pod.Spec.Tolerations, &t.taint) {
			p.add(t.nodes, 1)
		}
	}
	p.normalise(func(raw float64, all span) int64 { return maxScore - share(raw, all.most) })
	return true
}
