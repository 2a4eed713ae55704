package sim

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/autoscale/machine"
	"github.com/berth-scheduler/berth/internal/object"
	apiobject "github.com/berth-scheduler/berth/internal/object"
)

// Pools returns the cluster's node pools.
func (w *World) Pools() *autoscale.Set {
	if w.poolsStale {
		_ = w.reloadPools() // only a pool file can be refused here, and none waits
	}
	return w.pools
}

// PoolOf names the pool that a node would be added to, or returns "" for a node that exists today.
func (w *World) PoolOf(name string) string {
	if node := w.engine.Node(name); node != nil && autoscale.IsNew(node) {
		return autoscale.NameOf(node)
	}
	return ""
}

// Daemons returns the pods that DaemonSets would run on a node that the engine has. It is a [autoscale.Daemons].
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

// DaemonSetPods returns a pod of each DaemonSet, meant for no node in particular.
func (w *World) DaemonSetPods() []*v1.Pod {
	var pods []*v1.Pod
	for _, wl := range w.daemonSetsInOrder() {
		if pod, err := w.NextPod(wl); err == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// loadPools returns a snapshot's objects, and the nodes that its pool files call for.
func (w *World) loadPools(snapshot *object.Snapshot, machines *machine.Catalog) ([]runtime.Object, error) {
	for _, object := range snapshot.Objects {
		if node, ok := object.(*v1.Node); ok {
			admission.Default(node)
		}
	}
	var err error
	facts := autoscale.Facts{Autoscaled: snapshot.ClusterAutoscaler, Groups: snapshot.NodeGroups, Machines: machines}
	if w.pools, err = autoscale.Load(snapshot.Objects, facts); err != nil {
		return nil, err
	}
	objects := slices.Clip(snapshot.Objects)
	for _, node := range w.pools.Described {
		objects = append(objects, node)
		if drivers := w.pools.CSINode(node); drivers != nil {
			objects = append(objects, drivers)
		}
	}
	return objects, nil
}

// poolsChanged puts off reading a definition until the pools are needed, since
// many may come together. A pool file cannot wait: it may call for nodes.
func (w *World) poolsChanged(definition runtime.Object) error {
	if autoscale.IsFile(definition) {
		return w.reloadPools()
	}
	set(w, &w.poolsStale, true)
	return nil
}

// reloadPools follows a change to the definitions among the stored objects.
func (w *World) reloadPools() error {
	var refs []Ref
	for ref, object := range w.objects {
		if autoscale.Reads(object) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, Ref.Compare)
	var objects []runtime.Object
	for _, ref := range refs {
		objects = append(objects, w.objects[ref])
	}
	for node := range w.engine.Nodes().All() {
		if !autoscale.IsNew(node) {
			objects = append(objects, node)
		}
	}
	loaded, err := autoscale.Load(objects, w.pools.Facts)
	if err != nil {
		return err
	}
	set(w, &w.pools, loaded)
	set(w, &w.poolsStale, false)
	for _, node := range loaded.Described {
		w.AddNode(node)
	}
	return nil
}

// AddNode adds a new node, with the CSI drivers of its like.
func (w *World) AddNode(node *v1.Node) {
	w.putNode(node)
	if drivers := w.Pools().CSINode(node); drivers != nil {
		w.store(RefOf(drivers), drivers)
	}
}

// grow adds nodes for the parked pods, and reports whether it added any.
// It notes as unhelped the groups for which it would add them without end.
func (w *World) grow(unhelped map[*group]bool) bool {
	if len(w.parked) == 0 || !w.Pools().Grows() {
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
	return w.launch(waiting, unhelped) || w.copyNodes(waiting, unhelped)
}

// launch adds one batch of Karpenter's nodes, and lets the scheduler use them as it likes.
func (w *World) launch(waiting []*Pod, unhelped map[*group]bool) bool {
	if !w.pools.Launches() || len(waiting) == 0 {
		return false
	}
	groups := make([][]*v1.Pod, len(waiting))
	for i, head := range waiting {
		for _, p := range head.group.pods {
			if !p.Gone && p.Node == "" {
				groups[i] = append(groups[i], p.Pod)
			}
		}
	}
	launches := w.pools.Batch(w.engine, groups, w.DaemonSetPods())
	if len(launches) == 0 {
		return false
	}
	founders := make([]*Pod, len(launches))
	for i, l := range launches {
		founders[i] = w.Pod(l.For.Namespace, l.For.Name)
		w.Need(founders[i].Workload, "ec2nodeclasses", "nodeclasses", "aksnodeclasses")
		for _, key := range l.Guessed {
			w.RestOn(founders[i].Workload, apiobject.Gap{Resource: "machines", Text: "a pod asks for the label " + key + ", whose values berth does not know; give it a column in --machines"})
		}
		w.join(l.Pool, l.Node, founders[i])
	}
	for w.wake(); len(w.agenda.queue) > 0; {
		w.scheduleNext()
	}
	for i, l := range launches {
		if p := founders[i]; p.Node == "" && !slices.ContainsFunc(w.PodsOn(l.Node.Name), func(on *Pod) bool { return !on.BelongsToNode() }) {
			unhelped[p.group] = true
		}
	}
	return true
}

// copyNodes adds nodes one at a time, for the most important pods first.
// Like cluster-autoscaler, it fills the nodes that are coming before it asks for another.
func (w *World) copyNodes(waiting []*Pod, unhelped map[*group]bool) bool {
	slices.SortStableFunc(waiting, func(a, b *Pod) int {
		return cmp.Compare(corehelpers.PodPriority(b.Pod), corehelpers.PodPriority(a.Pod))
	})
	grew := false
	for _, head := range waiting {
		for p := w.first(head.group); p != nil; p = w.first(head.group) {
			if grew && w.attempt(p) {
				continue
			}
			pool, node := w.pools.OfferCopy(w.engine, p.Pod, w.Daemons)
			if node == nil {
				break
			}
			grew = true
			if w.join(pool, node, p); p.Node == "" && !w.attempt(p) {
				unhelped[p.group] = true
				break
			}
		}
	}
	return grew
}

// join adds a node for a pod, and gives its DaemonSet pods their room.
func (w *World) join(pool *autoscale.Pool, node *v1.Node, p *Pod) {
	if text := pool.Gap(); text != "" {
		w.RestOn(p.Workload, apiobject.Gap{Resource: "pools/" + pool.Name, Text: text})
	}
	if text := pool.Assumption(); text != "" {
		w.Assume(text)
	}
	w.AddNode(node)
	w.log(Event{Kind: NodeAdded, Node: node.Name})
	for _, wl := range w.daemonSetsInOrder() {
		w.sync(wl, task{nodes: []string{node.Name}})
	}
	for len(w.agenda.queue) > 0 {
		w.scheduleNext()
	}
}

// noteFargate finds the workloads that run on Fargate today.
func (w *World) noteFargate() {
	w.onFargate = map[*Workload]bool{}
	for node := range w.engine.Matching(autoscale.FargateLabels, nil).All() {
		for _, p := range w.PodsOn(node.Name) {
			w.onFargate[p.Workload] = !p.BelongsToNode()
		}
	}
}

// fargateDoubt says why a pod cannot be checked if its workload runs on Fargate, or returns "".
func (w *World) fargateDoubt(p *Pod) string {
	if !w.onFargate[p.Workload] {
		return ""
	}
	return "its workload runs on Fargate, whose profiles the cluster does not show"
}

func (w *World) daemonSetsInOrder() []*Workload {
	return slices.SortedFunc(slices.Values(w.daemonSets), compareWorkloads)
}
