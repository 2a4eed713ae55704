package sim

import (
	"cmp"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/kinds"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/object"
)

// A Pod is a pod and what has become of it.
type Pod struct {
	// Pod is its shape, as the API server would store it: enough for any question to the engine
	// about a pod without a node. It may be shared, and then lacks all that is in the Identity; see [Pod.Whole].
	// Neither is kept up to date: read the node and status from the fields below.
	*v1.Pod
	*object.Identity
	*details
	Workload *Workload
	Status   Status
	Node     string

	New         bool // made by the simulation
	Ready       bool
	Terminating bool
	Gone        bool // no longer in the cluster; Status and Node say where it last was

	index    int32 // in its workload's roster
	saved    int   // the checkpoint that can already take it back, but for its details
	revision *revision
}

// details are what most running pods do not need. Replicas that the snapshot
// shows on a node, without claims, share theirs: all that can change in them is budgets, and for all alike.
type details struct {
	Victims []*Pod // those that it preempted

	message *engine.Words // when it is not the scheduler's to give
	cohort  *cohort
	budgets []*Budget
	disks   []*disk // those that it holds
	awaits  *disk
	turn    uint64 // in the queue
	ordinal int    // in a StatefulSet
	target  string // the node that a DaemonSet means it for
}

// Whole returns it as one object, which it may have to build.
func (p *Pod) Whole() *v1.Pod {
	if p.Pod.Name != "" {
		return p.Pod
	}
	return p.Onto(p.Pod)
}

// Unbound returns a copy of it as it was before it had a node, for the caller to change.
func (p *Pod) Unbound() *v1.Pod { return p.UnboundInto(new(v1.Pod)) }

// UnboundInto is Unbound for a caller that has room for the copy.
func (p *Pod) UnboundInto(pod *v1.Pod) *v1.Pod {
	if *pod = *p.Pod; pod.Name == "" {
		p.Stamp(pod)
	}
	pod.Spec.NodeName, pod.Status = "", v1.PodStatus{}
	return pod
}

// StandIn returns a new Pending pod of a workload that stands for an object. It is not in the cluster.
func (wl *Workload) StandIn(pod *v1.Pod) *Pod {
	return &Pod{Pod: pod, Identity: &object.Identity{Name: pod.Name}, details: &details{}, Workload: wl, Status: Pending, New: true}
}

// ownsClaims reports whether a pod may have claims that are named after it, so that a shape cannot stand for it.
func ownsClaims(pod *v1.Pod) bool {
	for i := range pod.Spec.Volumes {
		if pod.Spec.Volumes[i].Ephemeral != nil {
			return true
		}
	}
	return len(pod.Spec.ResourceClaims) > 0
}

// ComparePods orders pods by namespace and name.
func ComparePods(a, b *Pod) int {
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), CompareNames(a.Name, b.Name))
}

// Key is "namespace/name".
func (p *Pod) Key() string { return p.Namespace + "/" + p.Name }

// Outdated reports whether it was made from an earlier template than its workload's.
func (p *Pod) Outdated() bool { return p.revision != p.Workload.current() }

// Mirror reports whether it stands for a static pod, which only its kubelet can start or stop.
func (p *Pod) Mirror() bool {
	_, annotated := p.Annotations[v1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(p.Pod)
	return annotated || owner != nil && owner.Kind == "Node"
}

// Budgets lists the disruption budgets that cover it.
func (p *Pod) Budgets() []*Budget { return p.budgets }

func (p *Pod) active() bool { return !p.Gone && !p.Terminating }

func (p *Pod) serves() bool { return p.active() && p.Ready }

// Message says why a pod has no node, had none until one was added for it, or does not start on the one that it has.
// For a Pending pod these are kube-scheduler's words about the cluster as it now stands,
// without the nodes that the last Settle added.
func (w *World) Message(p *Pod) string { return w.Words(p).String() }

// Words is Message in its parts.
func (w *World) Words(p *Pod) engine.Words {
	if stall := p.Stall(); stall != nil {
		return *saying("cannot start: " + stall.String())
	}
	if p.message != nil {
		return *p.message
	}
	if p.Status != Pending {
		return engine.Words{}
	}
	if words := w.queue.failureOf(p); words != nil {
		return *words
	}
	if failure := w.engine.Decide(p.Pod).Failure; failure != nil {
		return failure.Words()
	}
	return engine.Words{}
}

func saying(reasons string) *engine.Words { return &engine.Words{Reasons: reasons} }

func (q *queue) failureOf(p *Pod) *engine.Words {
	if p.cohort == nil || p.cohort.lastFailure.settle != q.counters.settles || p.cohort.lastFailure.message.Reasons == "" {
		return nil
	}
	return new(p.cohort.lastFailure.message)
}

// Alike reports whether the scheduler is known to treat two unplaced pods the same.
func (p *Pod) Alike(other *Pod) bool {
	return p.cohort != nil && p.cohort == other.cohort && !p.inGang()
}

// DeletePod removes a pod at once, as a forced delete does. Its controller replaces it at the next Settle.
func (w *World) DeletePod(p *Pod) {
	if p.active() {
		w.record(Deleted, p)
	}
	w.remove(p)
}

// MarkNotReady makes a pod fail its readiness for good.
func (w *World) MarkNotReady(p *Pod) {
	if p.Ready && !p.Gone {
		w.change(p, func() { p.Ready = false })
	}
}

// stop deletes a pod gracefully: it takes room until its kubelet has had a turn.
func (w *World) stop(p *Pod, why EventKind) {
	if p.active() {
		w.record(why, p)
		w.terminate(p)
		w.agenda.stopping = append(w.agenda.stopping, p)
	}
}

func (w *World) terminate(p *Pod) {
	if p.Node == "" {
		w.remove(p)
		return
	}
	w.engine.Terminate(p.Namespace, p.Name)
	w.change(p, func() { p.Terminating = true })
	w.agenda.news.moved = append(w.agenda.news.moved, p) // spread constraints stop counting it
}

func (w *World) remove(p *Pod) {
	if p.Gone {
		return
	}
	wl := p.Workload
	w.change(p, func() { p.Gone = true })
	w.engine.DeletePod(p.Namespace, p.Name)
	drop(w, w.unplaced, p)

	w.unlist(p)
	if wl.Is(kinds.Bare) {
		set(w, &p.revision.replicas, 0) // nothing brings it back
	}
	w.vacate(p)

	w.kubelets.detach(p)
	w.volumes.deleteEphemeralClaims(p.Pod)
	w.chain.RefundAs(p.Pod, p.Name)
	w.refundClaims(p)
	w.retryRefused(p.Namespace)
	if node := cmp.Or(p.Node, p.Pod.Status.NominatedNodeName); node != "" {
		w.agenda.news.freed(p, node)
	}
}

// change edits a pod, keeps the counts that depend on it, and tells its controller.
func (w *World) change(p *Pod, edit func()) {
	before := p.podCounts()
	if p.saved != w.journal.Open() {
		save(w, p)
		p.saved = w.journal.Open()
	}
	edit()
	gain := p.podCounts().minus(before)
	w.count(p, gain)
	if gain.ready != 0 {
		for _, b := range p.budgets {
			set(w, &b.reported, false)
		}
	}
	w.agenda.call(p.Workload, p.target)
	w.progress[p.Workload].note(p)
	w.tellOperator(p, gain)
}

// podCounts is what the pod adds to the counts of its revision and budgets.
func (p *Pod) podCounts() podCounts {
	switch {
	case p.Gone:
		return podCounts{}
	case p.Terminating:
		return podCounts{present: 1}
	case !p.Ready:
		return podCounts{present: 1, active: 1}
	}
	return podCounts{present: 1, active: 1, ready: 1}
}

func (w *World) count(p *Pod, gain podCounts) {
	if gain != (podCounts{}) {
		set(w, &p.revision.podCounts, p.revision.plus(gain))
	}
	for _, b := range p.budgets {
		w.countInBudget(b, p.Workload, gain)
	}
}
