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

// A taintIndex lists each distinct taint with its nodes.
type taintIndex struct {
	all     []*tainted // by key, value and effect
	barring sparse     // the nodes that have a taint which is more than a preference
	soft    int        // how many of all are preferences
}

// fewTaints are quicker to try one by one.
const fewTaints = 8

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
		if t := &tolerations[i]; (t.Key == "" || t.Key == taint.Key) && t.ToleratesTaint(klog.Logger{}, taint, withGtAndLt) {
			return true
		}
	}
	return false
}

func (x *taintIndex) search(t *v1.Taint) (int, bool) {
	return slices.BinarySearchFunc(x.all, t, func(e *tainted, t *v1.Taint) int {
		return cmp.Or(cmp.Compare(e.taint.Key, t.Key), cmp.Compare(e.taint.Value, t.Value), cmp.Compare(e.taint.Effect, t.Effect))
	})
}

func (x *taintIndex) update(id nodeID, old, now []v1.Taint) {
	for place, t := range old {
		if i, found := x.search(&t); found {
			if x.all[i].at[place].Remove(id); x.all[i].nodes.Remove(id) && x.all[i].nodes.Count == 0 {
				x.all, x.soft = slices.Delete(x.all, i, i+1), x.soft-softness(&t)
			}
		}
	}
	x.barring.Remove(id)
	for place, t := range now {
		if softness(&t) == 0 {
			x.barring.Add(id)
		}
		i, found := x.search(&t)
		if !found {
			x.soft += softness(&t)
			x.all = slices.Insert(x.all, i, &tainted{taint: v1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}})
		}
		entry := x.all[i]
		entry.at = nodeset.Extend(entry.at, place+1)
		entry.nodes.Add(id)
		entry.at[place].Add(id)
	}
}

func softness(t *v1.Taint) int {
	if t.Effect == v1.TaintEffectPreferNoSchedule {
		return 1
	}
	return 0
}

// near returns the run of taints that a toleration may cover.
func (x *taintIndex) near(t *v1.Toleration) []*tainted {
	if t.Key == "" {
		return x.all
	}
	from, past := v1.Taint{Key: t.Key}, v1.Taint{Key: t.Key + "\x00"}
	if t.Operator == "" || t.Operator == v1.TolerationOpEqual {
		from.Value, past = t.Value, v1.Taint{Key: t.Key, Value: t.Value + "\x00"}
	}
	start, _ := x.search(&from)
	end, _ := x.search(&past)
	return x.all[start:end]
}

func (cy *cycle) barredBy(t *v1.Taint) bool { return softness(t) == 0 && !cy.tolerates(t) }

// keepTolerated goes through the taints or, where there is one for each tenant, through the few nodes that the pod may be let onto.
func (cy *cycle) keepTolerated(set dense) {
	if len(cy.taints.all) > fewTaints {
		if admitting, ok := cy.admitting(); ok {
			admitting.And(set)
			set.Exclude(cy.taints.barring)
			set.Or(admitting)
			cy.scratch.Release(admitting)
			return
		}
	}
	for _, t := range cy.taints.all {
		if cy.barredBy(&t.taint) {
			set.Exclude(t.nodes)
		}
	}
}

// admitting lends the tainted nodes that the pod tolerates, unless it would have to look at more nodes than there are taints.
func (cy *cycle) admitting() (nodes dense, ok bool) {
	nodes, left := cy.scratch.Empty(), len(cy.taints.all)
	for i := range cy.pod.Spec.Tolerations {
		for _, t := range cy.taints.near(&cy.pod.Spec.Tolerations[i]) {
			if !cy.tolerates(&t.taint) {
				continue
			}
			if left -= t.nodes.Count; left < 0 {
				cy.scratch.Release(nodes)
				return nil, false
			}
			for id := range t.nodes.IDs() {
				if !slices.ContainsFunc(cy.nodes[id].object.Spec.Taints, func(own v1.Taint) bool { return cy.barredBy(&own) }) {
					nodes.Add(id)
				}
			}
		}
	}
	return nodes, true
}

// barringTaints lists, in order, those that bar the pod. It may leave out any that no entering node has.
func (cy *cycle) barringTaints() (list []*tainted) {
	x := &cy.taints
	if len(x.all) <= fewTaints || cy.entering.Overlap(x.barring) >= len(x.all) {
		return slices.DeleteFunc(slices.Clone(x.all), func(t *tainted) bool { return !cy.barredBy(&t.taint) })
	}
	var places []int
	for id := range cy.scratch.Mask(x.barring, cy.entering).IDs() {
		for _, own := range cy.nodes[id].object.Spec.Taints {
			if cy.barredBy(&own) {
				i, _ := x.search(&own)
				places = append(places, i)
			}
		}
	}
	slices.Sort(places)
	for _, i := range slices.Compact(places) {
		list = append(list, x.all[i])
	}
	return list
}

func (cy *cycle) prepareCordons() bool {
	return cy.cordoned.Count > 0 && !cy.tolerates(&cordon)
}

func (cy *cycle) filterCordons() { cy.dropSparse(Cause{Reason: Cordoned}, cy.cordoned) }

func (cy *cycle) prepareTaints() bool { return len(cy.taints.all) > 0 }

func (cy *cycle) filterTaints() {
	switch {
	case cy.mode == nothing:
		cy.keepTolerated(cy.alive)
	case cy.mode == firstCause && !cy.has(release.AnonymousTaints):
		cy.filterTaintsInOrder()
	default:
		for _, t := range cy.barringTaints() {
			cy.dropSparse(Cause{Reason: UntoleratedTaint, Taint: &t.taint}, t.nodes)
		}
	}
}

// filterTaintsInOrder blames each node on the first of its taints that bars the pod, which the message names.
func (cy *cycle) filterTaintsInOrder() {
	barring := cy.barringTaints()
	for place := 0; len(barring) > 0; place++ {
		for _, t := range barring {
			cy.dropSparse(Cause{Reason: UntoleratedTaint, Taint: &t.taint}, t.at[place])
		}
		barring = slices.DeleteFunc(barring, func(t *tainted) bool { return len(t.at) == place+1 })
	}
}

func (cy *cycle) scoreTaints(p *scoresum.Partition) bool {
	for i := 0; cy.taints.soft > 0 && i < len(cy.taints.all); i++ {
		if t := cy.taints.all[i]; softness(&t.taint) == 1 && !cy.tolerates(&t.taint) {
			p.Add(t.nodes, 1)
		}
	}
	p.Normalise(func(raw float64, all scoresum.Span) int64 { return scoresum.MaxScore - scoresum.Share(raw, all.Most) })
	return true
}
