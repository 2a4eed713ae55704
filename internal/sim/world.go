package sim

import (
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/undo"
)

// A World is a simulated cluster.
type World struct {
	Options

	engine *engine.Cluster
	chain  *admission.Chain

	objects     map[Ref]runtime.Object // all but pods
	applied     map[Ref]bool           // made by a manifest alone, so the next one replaces it whole
	merges      map[*object.Manifest]merge
	namespaces  map[string]*namespace
	daemonSets  []*Workload
	autoscalers map[Ref]*Autoscaler // by target
	refused     map[*Workload]bool  // those that admission keeps short of pods
	unplaced    map[*Pod]bool
	down        map[string]bool // nodes
	parked      []*group
	storage     storage
	pools       *autoscale.Set
	poolsStale  bool // a definition has changed since they were loaded
	onFargate   map[*Workload]bool
	assumptions map[string]bool
	gaps        gaps
	owners      map[schema.GroupKind]bool // the custom kinds that own pods or workloads
	dryRuns     map[dryRunKey]dryRunAnswer

	agenda   agenda
	counters counters
	progress map[*Workload]*progress // lasts for one Settle
	events   []Event
	epochs   int // never undone, so that no two states of admission share a number
	effort   Effort

	journal undo.Log
}

// Options may be changed between calls. Undo leaves them alone.
type Options struct {
	// Autoscale makes Settle add the nodes that an autoscaler would.
	Autoscale bool
	// Delivery is how Install applies manifests. See [World.Deliver].
	Delivery delivery.Request
	// BeforePlacing, if set, sees the cluster just before it takes a pod, whose Victims are still in place.
	BeforePlacing func(*Pod)
	// Clock, if set, times the engine for [Effort].
	Clock func() time.Time
	// DryRun, if set, is asked what the API server makes of a manifest's new pod.
	// It returns nil and no error when the server cannot say.
	DryRun func(*v1.Pod, *object.Manifest) (*v1.Pod, error)
}

// Effort is all that the engine has been asked so far, undone or not.
type Effort struct {
	Decisions int
	Time      time.Duration // deciding and reserving, by Options.Clock
}

// counters are small enough for a checkpoint to copy.
type counters struct {
	serial  uint64 // for UIDs and turns in the queue
	epoch   int    // changes when admission might treat a pod differently
	settles int
	chance
}

type namespace struct {
	pods      map[string]*Pod
	workloads map[Ref]*Workload
	budgets   budgetIndex
}

func (w *World) namespace(name string) *namespace {
	ns := w.namespaces[name]
	if ns == nil {
		ns = &namespace{pods: map[string]*Pod{}, workloads: map[Ref]*Workload{}}
		w.namespaces[name] = ns
	}
	return ns
}

// Engine returns the engine, for questions about the cluster as it now stands.
func (w *World) Engine() *engine.Cluster { return w.engine }

// Effort returns the engine's work so far.
func (w *World) Effort() Effort { return w.effort }

// Object returns the stored object, defaulted, or nil. The Kind of a custom
// resource includes its group, as in "NodePool.karpenter.sh". For pods, see [World.Pod].
func (w *World) Object(ref Ref) runtime.Object { return w.objects[ref] }

// Workload returns the named workload, or nil.
func (w *World) Workload(ref Ref) *Workload { return w.namespace(ref.Namespace).workloads[ref] }

// Workloads lists, in order, the workloads of a namespace, or all of them for "".
func (w *World) Workloads(namespace string) []*Workload {
	var list []*Workload
	if namespace != "" {
		list = slices.Collect(maps.Values(w.namespace(namespace).workloads))
	} else {
		for _, ns := range w.namespaces {
			list = slices.AppendSeq(list, maps.Values(ns.workloads))
		}
	}
	slices.SortFunc(list, compareWorkloads)
	return list
}

// Pod returns the named pod, or nil.
func (w *World) Pod(namespace, name string) *Pod { return w.namespace(namespace).pods[name] }

// PodsIn lists the pods of a namespace in no order.
func (w *World) PodsIn(namespace string) []*Pod {
	return slices.Collect(maps.Values(w.namespace(namespace).pods))
}

// PodsOn lists the pods that take room on a node, by namespace and name.
func (w *World) PodsOn(node string) []*Pod { return w.known(w.engine.PodsOn(node)) }

func (w *World) known(pods []*engine.Pod) []*Pod {
	list := make([]*Pod, len(pods))
	for i, p := range pods {
		list[i] = w.Pod(p.Namespace, p.Name)
	}
	return list
}

// Unplaced lists, in order, the pods that exist and have no node. For those
// that could not even be created, see [World.Uncreated].
func (w *World) Unplaced() []*Pod { return slices.SortedFunc(maps.Keys(w.unplaced), ComparePods) }

// Assume records something that an answer takes for granted.
func (w *World) Assume(text string) {
	if !w.assumptions[text] {
		put(w, w.assumptions, text, true)
	}
}

// Assumptions lists, in order, what has been taken for granted so far.
func (w *World) Assumptions() []string { return slices.Sorted(maps.Keys(w.assumptions)) }

func (w *World) newUID() types.UID {
	w.counters.serial++
	return types.UID("berth-" + strconv.FormatUint(w.counters.serial, 10))
}

// An Event is one thing that happened.
type Event struct {
	Kind EventKind
	Pod  *Pod   // as it is now, not as it was then; nil for NodeAdded
	Node string // where the pod was at the time, or the node added
	By   *Pod   // for Preempted, the pod that took the room
}

// An EventKind says what happened.
type EventKind uint8

// Each pod that goes has one of Preempted, Evicted, Deleted and Finished, from when it starts to.
const (
	Created   EventKind = iota + 1 // by its controller or a manifest
	Scheduled                      // given a node
	Preempted
	Evicted
	Deleted   // by its controller or by the caller, or with its node
	Finished  // a hook that ran to its end
	NodeAdded // by an autoscaler
)

// A Mark is a moment in the record of events. It is void once an earlier checkpoint is undone.
type Mark int

// Mark returns the present moment.
func (w *World) Mark() Mark { return Mark(len(w.events)) }

// Since returns the events after a mark, oldest first. The slice is good until the next undo.
func (w *World) Since(mark Mark) []Event { return slices.Clip(w.events[mark:]) }

func (w *World) record(kind EventKind, p *Pod) {
	w.log(Event{Kind: kind, Pod: p, Node: p.Node})
}

func (w *World) log(e Event) { w.events = undo.Append(w.events, e) }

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
func (w *World) EachUnplaced() iter.Seq[*Pod] { return maps.Keys(w.unplaced) }
