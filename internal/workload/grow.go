package workload

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/pools"
	"github.com/berth-scheduler/berth/internal/source"
)

// Pools returns the cluster's node pools.
func (w *World) Pools() *pools.Set { return w.pools }

// PoolOf names the pool that a node would be added to, or returns "" for a node that exists today.
func (w *World) PoolOf(name string) string {
	if node := w.engine.Node(name); node != nil && pools.IsNew(node) {
		return pools.NameOf(node)
	}
	return ""
}

// Daemons returns the pods that DaemonSets would run on a node that the engine has. It is a [pools.Daemons].
func (w *World) Daemons(node *v1.Node) []*v1.Pod {
	var pods []*v1.Pod
	for _, wl := range slices.SortedFunc(slices.Values(w.daemonSets), compareWorkloads) {
		if wanted, _ := w.daemonNodes(wl); wanted.Has(node.Name) {
			if pod, err := w.NextPod(wl); err == nil {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// loadPools returns a snapshot's objects, and the nodes that its pool files call for.
func (w *World) loadPools(snapshot *source.Snapshot) ([]runtime.Object, error) {
	for _, object := range snapshot.Objects {
		if node, ok := object.(*v1.Node); ok {
			admission.Default(node)
		}
	}
	var err error
	if w.pools, err = pools.Load(snapshot.Objects, snapshot.ClusterAutoscaler); err != nil {
		return nil, err
	}
	objects := slices.Clip(snapshot.Objects)
	for _, node := range w.pools.Described {
		objects = append(objects, node)
	}
	return objects, nil
}

// reloadPools follows a change to the definitions among the stored objects.
func (w *World) reloadPools() error {
	var refs []Ref
	for ref, object := range w.objects {
		if custom, ok := object.(*unstructured.Unstructured); ok && pools.Defines(custom) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, Ref.Compare)
	var objects []runtime.Object
	for _, ref := range refs {
		objects = append(objects, w.objects[ref])
	}
	for node := range w.engine.Nodes().All() {
		if !pools.IsNew(node) {
			objects = append(objects, node)
		}
	}
	autoscaled := slices.ContainsFunc(w.pools.Pools, func(p *pools.Pool) bool { return p.Scaler == pools.ClusterAutoscaler })
	loaded, err := pools.Load(objects, autoscaled)
	if err != nil {
		return err
	}
	set(w, &w.pools, loaded)
	for _, node := range loaded.Described {
		w.putNode(node)
	}
	return nil
}

// A scaleUp adds nodes for parked pods, one at a time, during one Settle.
type scaleUp struct {
	world *World
	// passed are the groups that no pool would help. They get another look once others' nodes have come.
	passed map[*group]bool
	grew   bool
	// wasted are the groups for which a node came, and stayed empty.
	wasted   map[*group]bool
	last     *group
	lastNode string
}

// addNode adds the node that the most important pod needs, and reports whether there was one.
func (s *scaleUp) addNode() bool {
	w := s.world
	if !w.pools.Grows() {
		return false
	}
	if s.passed == nil {
		s.passed, s.wasted = map[*group]bool{}, map[*group]bool{}
	}
	if s.last != nil && !slices.ContainsFunc(w.PodsOn(s.lastNode), func(p *Pod) bool { return p.target == "" }) {
		s.wasted[s.last] = true
	}
	var waiting []*group
	for _, g := range w.parked {
		if p := w.first(g); p != nil {
			if g.verdict.settle != w.counters.settles {
				set(w, &g.verdict, verdict{w.counters.settles, w.Message(p)})
			}
			if p.target == "" && !s.wasted[g] && !s.passed[g] {
				waiting = append(waiting, g)
			}
		}
	}
	slices.SortStableFunc(waiting, func(a, b *group) int {
		return cmp.Compare(corehelpers.PodPriority(b.pods[0].Pod), corehelpers.PodPriority(a.pods[0].Pod))
	})
	for _, g := range waiting {
		if pool, node := w.pools.Offer(w.engine, g.pods[0].Pod, w.Daemons); node != nil {
			s.grew, s.last, s.lastNode = true, g, node.Name
			w.join(pool, node)
			return true
		}
		s.passed[g] = true
	}
	if !s.grew {
		return false
	}
	s.grew = false
	clear(s.passed)
	return s.addNode()
}

func (w *World) join(pool *pools.Pool, node *v1.Node) {
	if text := pool.Assumption(); text != "" {
		w.Assume(text)
	}
	w.putNode(node)
	w.events = append(w.events, Event{Kind: NodeAdded, Node: node.Name})
	// Its DaemonSet pods get their room before the parked pods hear of it.
	w.runControllers()
	for len(w.agenda.queue) > 0 {
		w.scheduleNext()
	}
}
