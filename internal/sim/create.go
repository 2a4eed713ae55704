package sim

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
)

// Assumed of every new pod.
const assumeReady = "a pod that is placed is assumed to become Ready"

// create sends a pod to the API server, and reports whether it was accepted.
func (w *World) create(wl *Workload, r *revision, s slot) bool {
	pod, err := w.accept(wl, r, s)
	if err != nil {
		w.NeedPod(wl, r.raw(wl), true)
		set(w, &wl.refusal, err)
		put(w, w.refused, wl, true)
		return false
	}
	w.NeedPod(wl, pod, true)
	for _, text := range r.admitted.assumptions {
		w.Assume(text)
	}
	p := &Pod{Pod: pod, Workload: wl, Status: Pending, New: true, revision: r, ordinal: s.ordinal, target: s.node, saved: w.journal.Open()}
	w.enrol(p)
	w.record(Created, p)
	w.progress[wl].note(p)
	w.volumes.createEphemeralClaims(pod)
	switch node := pod.Spec.NodeName; {
	case node == "":
		w.queue.enqueue(p)
	case w.engine.Node(node) == nil:
		p.message = fmt.Sprintf("spec.nodeName is %q, and there is no such node", node)
	default:
		w.beforePlacing(p)
		w.engine.Apply(pod)
		w.placed(p, node)
	}
	return true
}

func (w *World) accept(wl *Workload, r *revision, s slot) (*v1.Pod, error) {
	if w.Pod(wl.Namespace, s.name) != nil {
		return nil, fmt.Errorf("pods %q already exists", s.name)
	}
	pod, err := w.draft(wl, r, s)
	if err != nil {
		return nil, err
	}
	pod.UID = w.newUID()
	if err := (statefulSets{w}).createSetClaims(wl, pod); err != nil {
		return nil, err
	}
	if err := w.kubelets.kubeletRefusal(pod); err != nil {
		return nil, err
	}
	return pod, w.chain.Charge(pod)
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
		pods = append(pods, &Pod{Pod: pod, Workload: wl, Status: status, New: true, message: message, revision: r})
	}
	w.controller(wl).missing(wl, add)
	return pods
}
