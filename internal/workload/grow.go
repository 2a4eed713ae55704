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
	for _, wl := range w.daemonSetsInOrder() {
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

// grow adds nodes for the parked pods, most important first, and reports whether it added any.
// Like an autoscaler, it fills the nodes that are coming before it asks for another.
func (w *World) grow(unhelped map[*group]bool) bool {
	if !w.pools.Grows() {
		return false
	}
	var waiting []*Pod
	for _, g := range w.parked {
		p := w.first(g)
		if p == nil {
			continue
		}
		if g.verdict.settle != w.counters.settles {
			set(w, &g.verdict, verdict{w.counters.settles, w.Message(p)})
		}
		if p.target == "" && !unhelped[g] {
			waiting = append(waiting, p)
		}
	}
	slices.SortStableFunc(waiting, func(a, b *Pod) int {
		return cmp.Compare(corehelpers.PodPriority(b.Pod), corehelpers.PodPriority(a.Pod))
	})
	grew := false
	for _, head := range waiting {
		for p := w.first(head.group); p != nil; p = w.first(head.group) {
			if grew && w.attempt(p) {
				continue
			}
			pool, node := w.pools.Offer(w.engine, p.Pod, w.Daemons)
			if node == nil {
				break
			}
			grew = true
			if w.join(pool, node); p.Node == "" && !w.attempt(p) {
				unhelped[p.group] = true // or nodes would be added without end
				break
			}
		}
	}
	return grew
}

// join adds a node and gives its DaemonSet pods their room.
func (w *World) join(pool *pools.Pool, node *v1.Node) {
	if text := pool.Assumption(); text != "" {
		w.Assume(text)
	}
	w.putNode(node)
	w.log(Event{Kind: NodeAdded, Node: node.Name})
	for _, wl := range w.daemonSetsInOrder() {
		w.sync(wl, task{nodes: []string{node.Name}})
	}
	for len(w.agenda.queue) > 0 {
		w.scheduleNext()
	}
}

func (w *World) daemonSetsInOrder() []*Workload {
	return slices.SortedFunc(slices.Values(w.daemonSets), compareWorkloads)
}
