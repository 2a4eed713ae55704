package sim

import (
	"iter"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// A label is a key with its value. The blank one files what requires none, or lists every pod.
type label struct{ key, value string }

// labelsOf yields the blank label, and those of a set.
func labelsOf(set map[string]string) iter.Seq[label] {
	return func(yield func(label) bool) {
		more := yield(label{})
		for key, value := range set {
			more = more && yield(label{key, value})
		}
	}
}

// A budgetIndex finds a namespace's budgets for a pod, and its pods for a budget.
type budgetIndex struct {
	byName  map[string]*Budget
	byLabel map[label][]*Budget // each under one that it requires
	pods    map[label][]*Pod    // nil until a budget changes; a list may repeat a pod, or hold one that has gone
}

// rarest returns, of the labels that a selector requires, the one with the shortest list.
func rarest[T any](lists map[label][]T, selector *metav1.LabelSelector) (best label) {
	if selector == nil {
		return best
	}
	for key, value := range selector.MatchLabels {
		if l := (label{key, value}); best == (label{}) || len(lists[l]) < len(lists[best]) {
			best = l
		}
	}
	return best
}

func (index *budgetIndex) add(w undoable, b *Budget) {
	if index.byName == nil {
		index.byName, index.byLabel = map[string]*Budget{}, map[label][]*Budget{}
	}
	b.filed = rarest(index.byLabel, b.Object.Spec.Selector)
	put(w, index.byName, b.Name, b)
	put(w, index.byLabel, b.filed, append(index.byLabel[b.filed], b))
}

func (index *budgetIndex) remove(w undoable, b *Budget) {
	drop(w, index.byName, b.Name)
	put(w, index.byLabel, b.filed, without(index.byLabel[b.filed], b))
}

// matching lists in order the budgets that cover a pod.
func (index *budgetIndex) matching(podLabels map[string]string) (found []*Budget) {
	if len(index.byName) == 0 {
		return nil
	}
	for l := range labelsOf(podLabels) {
		for _, b := range index.byLabel[l] {
			if b.selector.Matches(labels.Set(podLabels)) {
				found = append(found, b)
			}
		}
	}
	slices.SortFunc(found, compareBudgets)
	return found
}

// selectedBy lists, in no order, the pods that a budget selects.
func (w *World) selectedBy(b *Budget) []*Pod {
	ns := w.namespace(b.Namespace)
	if ns.budgets.pods == nil {
		pods := map[label][]*Pod{}
		for _, p := range ns.byName() {
			for l := range labelsOf(p.Labels) {
				pods[l] = append(pods[l], p)
			}
		}
		set(w, &ns.budgets.pods, pods)
	}
	selected := map[*Pod]bool{}
	for _, p := range ns.budgets.pods[rarest(ns.budgets.pods, b.Object.Spec.Selector)] {
		if !p.Gone && b.selector.Matches(labels.Set(p.Labels)) {
			selected[p] = true
		}
	}
	return slices.Collect(maps.Keys(selected))
}

// file notes a pod that has come, or has gained labels.
func (index *budgetIndex) file(w undoable, p *Pod) {
	if index.pods != nil {
		for l := range labelsOf(p.Labels) {
			put(w, index.pods, l, append(index.pods[l], p))
		}
	}
}
