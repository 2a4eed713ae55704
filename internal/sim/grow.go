package sim

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/autoscale/machine"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// A scaler stands for the cluster's autoscalers.
type scaler struct {
	*World
	pools      *autoscale.Set
	poolsStale bool // a definition has changed since they were loaded
	onFargate  map[*Workload]bool
}

// Pools returns the cluster's node pools.
func (w *World) Pools() *autoscale.Set {
	if w.scaler.poolsStale {
		_ = w.scaler.reloadPools() // only a pool file can be refused here, and none waits
	}
	return w.scaler.pools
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

// loadPools returns the objects that the pool files of a snapshot call for. Its nodes must be defaulted.
func (s *scaler) loadPools(snapshot *object.Snapshot, machines *machine.Catalog) (objects []runtime.Object, err error) {
	facts := autoscale.Facts{Autoscaled: snapshot.ClusterAutoscaler || autoscale.Runs(snapshot.Pods), Groups: snapshot.NodeGroups, Machines: machines}
	if s.pools, err = autoscale.Load(snapshot.Objects, facts); err != nil {
		return nil, err
	}
	for _, node := range s.pools.Described {
		objects = append(objects, node)
		if drivers := s.pools.CSINode(node); drivers != nil {
			objects = append(objects, drivers)
		}
	}
	return objects, nil
}

// poolsChanged puts off reading a definition until the pools are needed, since
// many may come together. A pool file cannot wait: it may call for nodes.
func (s *scaler) poolsChanged(definition runtime.Object) error {
	if autoscale.IsFile(definition) {
		return s.reloadPools()
	}
	set(s, &s.poolsStale, true)
	return nil
}

// reloadPools follows a change to the definitions among the stored objects.
func (s *scaler) reloadPools() error {
	var refs []Ref
	for ref, object := range s.objects {
		if autoscale.Reads(object) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, Ref.Compare)
	var objects []runtime.Object
	for _, ref := range refs {
		objects = append(objects, s.objects[ref])
	}
	for node := range s.engine.Nodes().All() {
		if !autoscale.IsNew(node) {
			objects = append(objects, node)
		}
	}
	loaded, err := autoscale.Load(objects, s.pools.Facts)
	if err != nil {
		return err
	}
	set(s, &s.pools, loaded)
	set(s, &s.poolsStale, false)
	for _, node := range loaded.Described {
		s.AddNode(node)
	}
	return nil
}

// AddNode adds a new node, with the CSI drivers and devices of its like.
func (w *World) AddNode(node *v1.Node) {
	w.putNode(node)
	w.addSlices(w.Pools().Slices(w.engine, node))
	if drivers := w.Pools().CSINode(node); drivers != nil {
		w.write(RefOf(drivers), drivers)
	}
}

// grow adds nodes for the parked pods, and reports whether it added any.
// It notes as unhelped the cohorts for which it would add them without end.
func (s *scaler) grow(unhelped map[*cohort]bool) bool {
	if len(s.queue.parked) == 0 || !s.Pools().Grows() {
		return false
	}
	var waiting []*Pod
	for _, g := range s.queue.parked {
		p := s.queue.first(g)
		if p == nil {
			continue
		}
		if g.lastFailure.settle != s.counters.settles {
			set(s, &g.lastFailure, lastFailure{s.counters.settles, s.Words(p)})
		}
		if p.target == "" && !unhelped[g] && (g.gang == nil || g.gang.misfit() != nil) {
			waiting = append(waiting, p)
		}
	}
	return s.launch(waiting, unhelped) || s.copyNodes(waiting, unhelped)
}

// launch adds one batch of Karpenter's nodes, and lets the scheduler use them as it likes.
func (s *scaler) launch(waiting []*Pod, unhelped map[*cohort]bool) bool {
	if !s.pools.Launches() || len(waiting) == 0 {
		return false
	}
	var cohorts [][]*v1.Pod
	for _, head := range waiting {
		for i, p := range head.cohort.waiting() {
			if i == 0 || p.inGang() {
				cohorts = append(cohorts, nil)
			}
			cohorts[len(cohorts)-1] = append(cohorts[len(cohorts)-1], p.Whole())
		}
	}
	launches := s.pools.Batch(s.engine, cohorts, s.DaemonSetPods())
	if len(launches) == 0 {
		return false
	}
	founders := make([]*Pod, len(launches))
	for i, l := range launches {
		founders[i] = s.Pod(l.For.Namespace, l.For.Name)
		s.Need(founders[i].Workload, api.EC2NodeClasses, api.NodeClasses, api.AKSNodeClasses)
		for _, key := range l.Guessed {
			s.RestOn(founders[i].Workload, object.Gap{Resource: "machines", Text: "a pod asks for the label " + key + ", whose values berth does not know; give it a column in --machines"})
		}
		s.join(l.Pool, l.Node, founders[i])
	}
	for s.queue.wake(); len(s.agenda.turns) > 0; {
		s.queue.scheduleNext()
	}
	for i, l := range launches {
		if p := founders[i]; p.Node == "" && !slices.ContainsFunc(s.PodsOn(l.Node.Name), func(on *Pod) bool { return !on.BelongsToNode() }) {
			unhelped[p.cohort] = true
		}
	}
	return true
}

// copyNodes adds nodes one at a time, for the most important pods first.
// Like cluster-autoscaler, it fills the nodes that are coming before it asks for another.
func (s *scaler) copyNodes(waiting []*Pod, unhelped map[*cohort]bool) bool {
	slices.SortStableFunc(waiting, func(a, b *Pod) int {
		return cmp.Compare(corehelpers.PodPriority(b.Pod), corehelpers.PodPriority(a.Pod))
	})
	grew := false
	for _, head := range waiting {
		if head.inGang() {
			grew = s.copyNodesFor(head.cohort, unhelped) || grew
			continue
		}
		for p := s.queue.first(head.cohort); p != nil; p = s.queue.first(head.cohort) {
			if grew && s.queue.attempt(p) {
				continue
			}
			pool, node := s.pools.OfferCopy(s.engine, p.Whole(), s.Daemons)
			if node == nil {
				break
			}
			grew = true
			if s.join(pool, node, p); p.Node == "" && !s.queue.attempt(p) {
				unhelped[p.cohort] = true
				break
			}
		}
	}
	return grew
}

// join adds a node for a pod, and gives its DaemonSet pods their room.
func (s *scaler) join(pool *autoscale.Pool, node *v1.Node, p *Pod) {
	if text := pool.Gap(); text != "" {
		s.RestOn(p.Workload, object.Gap{Resource: "pools/" + pool.Name, Text: text})
	}
	if text := pool.Assumption(); text != "" {
		s.Assume(text)
	}
	s.AddNode(node)
	s.log(Event{Kind: NodeAdded, Node: node.Name})
	for _, wl := range s.daemonSetsInOrder() {
		s.sync(wl, task{nodes: []string{node.Name}})
	}
	for len(s.agenda.turns) > 0 {
		s.queue.scheduleNext()
	}
}

// noteFargate finds the workloads that run on Fargate today.
func (s *scaler) noteFargate() {
	s.onFargate = map[*Workload]bool{}
	for node := range s.engine.Matching(autoscale.FargateLabels, nil).All() {
		for _, p := range s.PodsOn(node.Name) {
			s.onFargate[p.Workload] = !p.BelongsToNode()
		}
	}
}

// fargateDoubt says why a pod cannot be checked if its workload runs on Fargate, or returns "".
func (s *scaler) fargateDoubt(p *Pod) string {
	if !s.onFargate[p.Workload] {
		return ""
	}
	return "its workload runs on Fargate, whose profiles the cluster does not show"
}

func (w *World) daemonSetsInOrder() []*Workload {
	return slices.SortedFunc(slices.Values(w.daemonSets), compareWorkloads)
}
