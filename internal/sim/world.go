package sim

import (
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/object"
)

// A World is a simulated cluster: a store, and the parts of Kubernetes that act on it.
type World struct {
	Options

	store
	engine *engine.Cluster
	chain  *admission.Chain

	queue    queue
	kubelets kubelets
	volumes  volumes
	scaler   scaler

	resources resources

	applied  map[Ref]bool             // made by a manifest alone, so the next one replaces it whole
	previous map[Ref]*object.Manifest // see Succeed
	merges   map[*object.Manifest]merge
	dryRuns  map[dryRunKey]dryRunAnswer
	refused  map[*Workload]bool // those that admission keeps short of pods
	waived   map[*Workload]bool
	gaps     gaps

	releaseAssumptions []string
	topologies         map[string]*topology    // by node
	labelled           map[topologyKey]*v1.Pod // shapes as they are once bound, so that replicas still share them

	undos []func()        // of the open checkpoints
	done  <-chan struct{} // of the session
	leave func()          // undoes the last session

	agenda   agenda
	counters counters
	progress map[*Workload]*progress // lasts for one Settle
	epochs   int                     // never undone, so that no two states of admission share a number
}

func newWorld(profiles *profile.Config, unread []object.Gap) *World {
	w := &World{
		store: newStore(), engine: engine.New(profiles), chain: admission.NewChain(), gaps: newGaps(unread),
		applied: map[Ref]bool{}, merges: map[*object.Manifest]merge{}, dryRuns: map[dryRunKey]dryRunAnswer{},
		refused: map[*Workload]bool{}, waived: map[*Workload]bool{}, progress: map[*Workload]*progress{}, topologies: map[string]*topology{}, labelled: map[topologyKey]*v1.Pod{},
		agenda: agenda{controllers: map[*Workload]task{}, budgets: map[*Budget]bool{}},
	}
	w.queue, w.scaler, w.resources = queue{World: w, gangs: map[engine.GroupKey]*cohort{}}, scaler{World: w}, newResources(w)
	w.kubelets = kubelets{World: w, down: map[string]bool{}, disks: map[Ref]*disk{}}
	w.volumes = volumes{World: w, free: map[string]*v1.PersistentVolume{}}
	return w
}

// Options may be changed between calls. Undo leaves them alone.
type Options struct {
	// Autoscale makes Settle add the nodes that an autoscaler would.
	Autoscale bool
	// Delivery is how Install applies manifests. See [World.Deliver].
	Delivery delivery.Request
	// RefuseUpdates makes a [Refusal], and no error, of a sound manifest that the live object cannot be changed to.
	RefuseUpdates bool
	// BeforePlacing, if set, sees the cluster just before it takes a pod, whose Victims are still in place.
	BeforePlacing func(*Pod)
	// Clock, if set, times the engine for [Effort].
	Clock func() time.Time
	// DryRun, if set, is asked what the API server makes of a manifest's new pod.
	// It returns nil and no error when the server cannot say.
	DryRun func(*v1.Pod, *object.Manifest) (*v1.Pod, error)
}

// Effort is all that the engine and admission have been asked so far, undone or not.
type Effort struct {
	Decisions int
	Refusals  int           // of a new pod, each about as dear as a decision
	Time      time.Duration // deciding and reserving, by Options.Clock
}

// counters are small enough for a checkpoint to copy.
type counters struct {
	serial  uint64 // for UIDs and turns in the queue
	epoch   int    // changes when admission might treat a pod differently
	settles int
	chance
}

// Engine returns the engine, for questions about the cluster as it now stands.
func (w *World) Engine() *engine.Cluster { return w.engine }

// Effort returns the engine's work so far.
func (w *World) Effort() Effort { return w.queue.effort }

// PodsOn lists the pods that take room on a node, by namespace and name.
func (w *World) PodsOn(node string) []*Pod { return w.known(w.engine.PodsOn(node)) }

func (w *World) known(pods []*engine.Pod) []*Pod {
	list := make([]*Pod, len(pods))
	for i, p := range pods {
		list[i] = w.Pod(p.Namespace, p.Name)
	}
	return list
}

func (w *World) newUID() types.UID {
	w.counters.serial++
	return types.UID("berth-" + strconv.FormatUint(w.counters.serial, 10))
}
