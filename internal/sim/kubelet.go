package sim

import (
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// startPods lets placed pods become ready.
func (w *World) startPods() {
	n := w.due(w.agenda.starting, w.counters.starting)
	for _, p := range w.agenda.starting[:n] {
		if p.active() && !w.Down(p.Node) && w.attach(p) {
			w.change(p, func() { p.Ready = true })
		}
	}
	w.agenda.starting = w.agenda.starting[n:]
}

// stopPods lets terminating pods go.
func (w *World) stopPods() {
	n := w.due(w.agenda.stopping, w.counters.stopping)
	for _, p := range w.agenda.stopping[:n] {
		if !w.Down(p.Node) {
			w.remove(p)
		}
	}
	w.agenda.stopping = w.agenda.stopping[n:]
}

// Down reports whether a node's kubelet does not answer, or says that it is not ready.
func (w *World) Down(node string) bool { return w.down[node] }

func (w *World) noteReadiness(node *v1.Node) {
	if slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady && c.Status != v1.ConditionTrue }) {
		put(w, w.down, node.Name, true)
	} else {
		drop(w, w.down, node.Name)
	}
}

// ErrKubelet is in the refusal of a pod by the node that it names.
var ErrKubelet = errors.New("spec.nodeName skips the scheduler")

// kubeletRefusal is why the node that a pod names would not run it. A kubelet checks few of the scheduler's rules.
func (w *World) kubeletRefusal(pod *v1.Pod) error {
	node := pod.Spec.NodeName
	if node == "" {
		return nil
	}
	for _, why := range w.engine.ObjectionsTo(pod, node) {
		if why.KubeletChecks() {
			return fmt.Errorf("%w, and the kubelet of %s would refuse the pod: %s", ErrKubelet, node, why.Text())
		}
	}
	return nil
}
