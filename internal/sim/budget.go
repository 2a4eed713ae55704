package sim

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// A Budget is a PodDisruptionBudget whose status follows its pods.
type Budget struct {
	Ref
	// Object is as it was given. Its status is not kept up to date: call Status.
	Object *policyv1.PodDisruptionBudget

	selector labels.Selector
	filed    label // in its index
	reported bool  // the snapshot's status stands until one of its pods starts or stops serving
	covered  int
	healthy  int
	owners   map[*Workload]int // covered pods by workload
}

// Status is what the disruption controller would report now.
func (b *Budget) Status() policyv1.PodDisruptionBudgetStatus {
	if b.reported {
		return b.Object.Status
	}
	spec := &b.Object.Spec
	expected, desired, scaled := b.covered, 0, true
	if spec.MaxUnavailable != nil || spec.MinAvailable != nil && spec.MinAvailable.Type == intstr.String {
		expected, scaled = b.scale()
	}
	if spec.MaxUnavailable != nil {
		unavailable, _ := intstr.GetScaledValueFromIntOrPercent(spec.MaxUnavailable, expected, true)
		desired = max(0, expected-unavailable)
	} else if spec.MinAvailable != nil {
		desired, _ = intstr.GetScaledValueFromIntOrPercent(spec.MinAvailable, expected, true)
	} else {
		expected = 0
	}
	status := policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: b.Object.Generation,
		ExpectedPods:       int32(expected), DesiredHealthy: int32(desired), CurrentHealthy: int32(b.healthy),
	}
	if scaled && expected > 0 {
		status.DisruptionsAllowed = int32(max(0, b.healthy-desired))
	}
	return status
}

// CoversAll reports whether it selects every pod of a workload.
func (b *Budget) CoversAll(wl *Workload) bool { return b.owners[wl] == wl.podCount() }

// scale sums the replicas of the covered pods' controllers, and reports whether each has such a number.
func (b *Budget) scale() (replicas int, ok bool) {
	for wl, pods := range b.owners {
		switch {
		case pods == 0 || wl.Is(kinds.Bare):
		case wl.Scalable() || wl.Operated():
			replicas += wl.Replicas
		default:
			return 0, false
		}
	}
	return replicas, true
}

func compareBudgets(a, b *Budget) int { return a.Compare(b.Ref) }

func newBudget(object *policyv1.PodDisruptionBudget) *Budget {
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // as in the controller
	}
	return &Budget{Ref: RefOf(object), Object: object, selector: selector, owners: map[*Workload]int{}}
}

// Budgets lists, in order, the budgets that would cover a workload's next pod.
func (w *World) Budgets(wl *Workload) []*Budget {
	budgets := &w.namespace(wl.Namespace).budgets
	if len(budgets.byName) == 0 || wl.Template() == nil {
		return nil
	}
	return budgets.matching(wl.typicalLabels())
}

// BudgetsIn lists, in order, the budgets of a namespace, or all of them for "".
func (s *store) BudgetsIn(namespace string) []*Budget {
	var list []*Budget
	for name, ns := range s.namespaces {
		if namespace == "" || name == namespace {
			list = slices.AppendSeq(list, maps.Values(ns.budgets.byName))
		}
	}
	slices.SortFunc(list, compareBudgets)
	return list
}

// setBudget replaces the named budget with object, which may be nil.
func (w *World) setBudget(ref Ref, object *policyv1.PodDisruptionBudget) {
	index := &w.namespace(ref.Namespace).budgets
	var concerned []*Pod
	if old := index.byName[ref.Name]; old != nil {
		index.remove(w, old)
		delete(w.agenda.budgets, old)
		concerned = w.selectedBy(old)
	}
	if object != nil {
		added := newBudget(object)
		index.add(w, added)
		w.agenda.budgets[added] = true
		for _, p := range w.selectedBy(added) {
			w.countInBudget(added, p.Workload, p.podCounts())
			concerned = append(concerned, p)
		}
	}
	for _, p := range concerned {
		set(w, &p.budgets, index.matching(p.Labels))
	}
}

func (w *World) countInBudget(b *Budget, owner *Workload, gain podCounts) {
	if gain.present != 0 {
		set(w, &b.covered, b.covered+gain.present)
		put(w, b.owners, owner, b.owners[owner]+gain.present)
	}
	if gain.ready != 0 {
		set(w, &b.healthy, b.healthy+gain.ready)
	}
	w.agenda.budgets[b] = true
}

// reportBudgets tells the engine of statuses that may have changed, and reports whether there were any.
func (w *World) reportBudgets() bool {
	if len(w.agenda.budgets) == 0 {
		return false
	}
	for b := range w.agenda.budgets {
		current := *b.Object
		current.Status = b.Status()
		w.engine.Apply(&current)
	}
	w.agenda.budgets = map[*Budget]bool{}
	return true
}

// An EvictionError is the eviction API's refusal.
type EvictionError struct {
	// Budgets holds the one that allows no disruption, or the several that cover the pod.
	Budgets []*Budget
	text    string
}

func (e *EvictionError) Error() string { return e.text }

// Evict asks the eviction API to delete a pod, which then terminates during the next Settle.
// The error, if any, is an [*EvictionError].
func (w *World) Evict(p *Pod) error {
	w.Need(p.Workload, api.PodDisruptionBudgets)
	w.switchOver(p)
	if refusal := p.EvictionRefusal(); refusal != nil {
		return refusal
	}
	w.stop(p, Evicted)
	return nil
}

// EvictionRefusal is what Evict would answer now, or nil.
func (p *Pod) EvictionRefusal() *EvictionError {
	started := p.Node != "" && (p.Ready || p.Pod.Status.Phase != v1.PodPending)
	if !started || !p.active() || len(p.budgets) == 0 {
		return nil
	}
	if len(p.budgets) > 1 {
		return &EvictionError{p.budgets, "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support."}
	}
	b := p.budgets[0]
	status := b.Status()
	lenient := ptr.Deref(b.Object.Spec.UnhealthyPodEvictionPolicy, policyv1.IfHealthyBudget) == policyv1.AlwaysAllow
	met := status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0
	if status.DisruptionsAllowed > 0 || !p.Ready && (lenient || met) {
		return nil
	}
	return &EvictionError{p.budgets, fmt.Sprintf(
		"Cannot evict pod as it would violate the pod's disruption budget. The disruption budget %s needs %d healthy pods and has %d currently",
		b.Name, status.DesiredHealthy, status.CurrentHealthy)}
}

// StatusAtBest is what the disruption controller would report if the budget
// covered just these workloads, and all their replicas were ready.
func (b *Budget) StatusAtBest(covered []*Workload) policyv1.PodDisruptionBudgetStatus {
	best := Budget{Object: b.Object, owners: map[*Workload]int{}}
	for _, wl := range covered {
		best.owners[wl] = wl.Replicas
		best.covered += wl.Replicas
	}
	best.healthy = best.covered
	return best.Status()
}
