package sim

import (
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/internal/undo"
)

// A store holds what the API server would, and the record of a run. It decides nothing.
type store struct {
	objects     map[Ref]runtime.Object // all but pods
	namespaces  map[string]*namespace
	daemonSets  []*Workload
	autoscalers map[Ref]*Autoscaler // by target
	unplaced    map[*Pod]bool
	owners      map[schema.GroupKind]bool // the custom kinds that own pods or workloads

	assumptions map[string]bool
	events      []Event
	journal     undo.Log
	unadmitted  v1.Pod // room for one on its way to admission
}

func newStore() store {
	return store{
		objects: map[Ref]runtime.Object{}, namespaces: map[string]*namespace{}, autoscalers: map[Ref]*Autoscaler{},
		unplaced: map[*Pod]bool{}, owners: map[schema.GroupKind]bool{}, assumptions: map[string]bool{},
	}
}

type namespace struct {
	podNames
	workloads map[Ref]*Workload
	budgets   budgetIndex
}

func (s *store) namespace(name string) *namespace {
	ns := s.namespaces[name]
	if ns == nil {
		ns = &namespace{workloads: map[Ref]*Workload{}}
		s.namespaces[name] = ns
	}
	return ns
}

// Object returns the stored object, defaulted, or nil. The Kind of a custom
// resource includes its cohort, as in "NodePool.karpenter.sh". For pods, see [World.Pod].
func (s *store) Object(ref Ref) runtime.Object { return s.objects[ref] }

// Workload returns the named workload, or nil.
func (s *store) Workload(ref Ref) *Workload { return s.namespace(ref.Namespace).workloads[ref] }

// Workloads lists, in order, the workloads of a namespace, or all of them for "".
func (s *store) Workloads(namespace string) []*Workload {
	if namespace != "" {
		return slices.SortedFunc(maps.Values(s.namespace(namespace).workloads), compareWorkloads)
	}
	var list []*Workload
	for _, name := range slices.Sorted(maps.Keys(s.namespaces)) {
		start := len(list)
		list = slices.AppendSeq(list, maps.Values(s.namespaces[name].workloads))
		slices.SortFunc(list[start:], compareWorkloads)
	}
	return list
}

// HasWorkloads reports whether there are any.
func (s *store) HasWorkloads() bool {
	for _, ns := range s.namespaces {
		if len(ns.workloads) > 0 {
			return true
		}
	}
	return false
}

// Pod returns the named pod, or nil.
func (s *store) Pod(namespace, name string) *Pod { return s.namespace(namespace).pod(name) }

// PodsIn lists the pods of a namespace in no order.
func (s *store) PodsIn(namespace string) []*Pod {
	return slices.Collect(maps.Values(s.namespace(namespace).byName()))
}

// Unplaced lists, in order, the pods that exist and have no node. For those
// that could not even be created, see [World.Uncreated].
func (s *store) Unplaced() []*Pod { return slices.SortedFunc(maps.Keys(s.unplaced), ComparePods) }

// Assume records something that an answer takes for granted.
func (s *store) Assume(text string) {
	if !s.assumptions[text] {
		put(s, s.assumptions, text, true)
	}
}

// Assumptions lists, in order, what has been taken for granted so far.
func (s *store) Assumptions() []string { return slices.Sorted(maps.Keys(s.assumptions)) }

// List returns, in order, the stored objects of one type, such as *v1.PersistentVolume. Pods are not among them.
func List[T runtime.Object](w *World) []T {
	var refs []Ref
	for ref, object := range w.objects {
		if _, ok := object.(T); ok {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, Ref.Compare)
	list := make([]T, len(refs))
	for i, ref := range refs {
		list[i] = w.objects[ref].(T)
	}
	return list
}

// EachUnplaced yields the pods of [World.Unplaced] in no order, which is quicker.
func (s *store) EachUnplaced() iter.Seq[*Pod] { return maps.Keys(s.unplaced) }
