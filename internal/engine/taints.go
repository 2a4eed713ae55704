package engine

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/engine/scoresum"
	"github.com/berth-scheduler/berth/internal/release"
)

// A taintIndex lists each distinct taint with its nodes, ordered by key, value and effect.
type taintIndex []*tainted

type tainted struct {
	taint v1.Taint
	nodes sparse
	at    []sparse // the nodes by its place in their lists
}

var cordon = v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}

// Tolerates reports whether any of the tolerations covers the taint. It heeds Gt and Lt, which a pod has only where they are on.
func Tolerates(tolerations []v1.Toleration, taint *v1.Taint) bool {
	return tolerates(tolerations, taint, true)
}

func (cy *cycle) tolerates(taint *v1.Taint) bool {
	return tolerates(cy.pod.Spec.Tolerations, taint, cy.has(release.TaintTolerationComparisonOperators))
}

func tolerates(tolerations []v1.Toleration, taint *v1.Taint, withGtAndLt bool) bool {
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
	for place, t := range old {
		if i, found := x.search(&t); found {
			if (*x)[i].at[place].Remove(id); (*x)[i].nodes.Remove(id) && (*x)[i].nodes.Count == 0 {
				*x = slices.Delete(*x, i, i+1)
			}
		}
	}
	for place, t := range now {
		i, found := x.search(&t)
		if !found {
			*x = slices.Insert(*x, i, &tainted{taint: v1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}})
		}
		entry := (*x)[i]
		entry.at = nodeset.Extend(entry.at, place+1)
		entry.nodes.Add(id)
		entry.at[place].Add(id)
	}
}

func (cy *cycle) barredBy(t *tainted) bool {
	return t.taint.Effect != v1.TaintEffectPreferNoSchedule && !cy.tolerates(&t.taint)
}

func (cy *cycle) keepTolerated(set dense) {
	for _, t := range cy.taints {
		if cy.barredBy(t) {
			set.Exclude(t.nodes)
		}
	}
}

func (cy *cycle) prepareCordons() bool {
	return cy.cordoned.Count > 0 && !cy.tolerates(&cordon)
}

func (cy *cycle) filterCordons() { cy.dropSparse(Cause{Reason: Cordoned}, cy.cordoned) }

func (cy *cycle) prepareTaints() bool { return len(cy.taints) > 0 }

func (cy *cycle) filterTaints() {
	if cy.mode == firstCause && !cy.has(release.AnonymousTaints) {
		cy.filterTaintsInOrder()
		return
	}
	for _, t := range cy.taints {
		if cy.barredBy(t) {
			cy.dropSparse(Cause{Reason: UntoleratedTaint, Taint: &t.taint}, t.nodes)
		}
	}
}

// filterTaintsInOrder blames each node on the first of its taints that bars the pod, which the message names.
func (cy *cycle) filterTaintsInOrder() {
	barring := slices.DeleteFunc(slices.Clone(cy.taints), func(t *tainted) bool { return !cy.barredBy(t) })
	for place := 0; len(barring) > 0; place++ {
		for _, t := range barring {
			cy.dropSparse(Cause{Reason: UntoleratedTaint, Taint: &t.taint}, t.at[place])
		}
		barring = slices.DeleteFunc(barring, func(t *tainted) bool { return len(t.at) == place+1 })
	}
}

func (cy *cycle) scoreTaints(p *scoresum.Partition) bool {
	for _, t := range cy.taints {
		if t.taint.Effect == v1.TaintEffectPreferNoSchedule && !cy.tolerates(&t.taint) {
			p.Add(t.nodes, 1)
		}
	}
	p.Normalise(func(raw float64, all scoresum.Span) int64 { return scoresum.MaxScore - scoresum.Share(raw, all.Most) })
	return true
}
