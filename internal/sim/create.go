package sim

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/object"
)

// Assumed of every new pod.
const assumeReady = "a pod that is placed is assumed to become Ready"

// create sends a pod to the API server, and reports whether it was accepted.
func (w *World) create(wl *Workload, r *revision, s slot) bool {
	p, err := w.accept(wl, r, s)
	if err != nil {
		if len(w.gaps.unlisted) > 0 { // or else spare each retry the making of a pod
			w.NeedPod(wl, r.raw(wl), true)
		}
		w.queue.effort.Refusals++
		set(w, &wl.refusal, err)
		put(w, w.refused, wl, true)
		return false
	}
	pod := p.Pod
	w.noteCreation(wl, r, pod)
	p.budgets = w.namespace(p.Namespace).budgets.matching(p.Labels)
	w.enrol(p)
	w.record(Created, p)
	w.progress[wl].note(p)
	w.volumes.createEphemeralClaims(pod)
	switch node := pod.Spec.NodeName; {
	case node == "":
		w.queue.enqueue(p)
	case w.engine.Node(node) == nil:
		p.message = saying(fmt.Sprintf("spec.nodeName is %q, and there is no such node", node))
	default:
		w.beforePlacing(p)
		w.holdClaims(p.Whole())
		w.labelWithTopology(p, node)
		w.engine.Apply(p.Pod)
		w.placed(p, node)
	}
	return true
}

// noteCreation records what making a pod rests on.
func (w *World) noteCreation(wl *Workload, r *revision, pod *v1.Pod) {
	w.NeedPod(wl, pod, true)
	for _, text := range r.admitted.assumptions {
		w.Assume(text)
	}
}

func (w *World) accept(wl *Workload, r *revision, s slot) (*Pod, error) {
	if w.Pod(wl.Namespace, s.name) != nil {
		return nil, fmt.Errorf("pods %q already exists", s.name)
	}
	pod, err := w.shapeFor(wl, r, s)
	if err != nil {
		return nil, err
	}
	p := w.newPod(wl, r, s, pod)
	uid := w.newUID()
	if object.SetUID(p.Identity, uid); pod.Name != "" {
		pod.UID = uid
	}
	if err := (statefulSets{w}).createSetClaims(wl, pod, s); err != nil {
		return nil, err
	}
	if err := w.kubelets.kubeletRefusal(pod); err != nil {
		return nil, err
	}
	return p, w.charge(p)
}

func (w *World) newPod(wl *Workload, r *revision, s slot, shape *v1.Pod) *Pod {
	all := &struct {
		pod      Pod
		identity object.Identity
		details  details
	}{identity: object.Identity{Name: s.name, NodeName: shape.Spec.NodeName}, details: details{ordinal: s.ordinal, target: s.node}}
	all.pod = Pod{Pod: shape, Identity: &all.identity, details: &all.details, Workload: wl, Status: Pending, New: true, revision: r, saved: w.journal.Open()}
	return &all.pod
}

// retryRefused calls the controllers that admission refused in a namespace, or in all for "".
func (w *World) retryRefused(namespace string) {
	for wl := range w.refused {
		if namespace == "" || wl.Namespace == namespace {
			w.agenda.callEverywhere(wl)
		}
	}
}

// Uncreated returns the pods that a settled workload should have and does not:
// Rejected, or Held by a StatefulSet's order. They are not in the cluster.
// The pods that a stuck rollout has yet to ask for are not among them.
func (w *World) Uncreated(wl *Workload) []*Pod {
	var pods []*Pod
	add := func(s slot, waitsFor string) {
		r, status := wl.current(), Held
		message := fmt.Sprintf("not created until %s is Ready: the StatefulSet starts its pods in order", waitsFor)
		if waitsFor == "" {
			status, message = w.judge(wl.refusal)
		}
		pod, err := w.draft(wl, r, s)
		if err != nil {
			pod = r.raw(wl)
			pod.Name = s.name
		}
		p := w.newPod(wl, r, slot{name: s.name}, pod)
		p.Status, p.message = status, saying(message)
		pods = append(pods, p)
	}
	w.controller(wl).missing(wl, add)
	return pods
}
