package sim

import (
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// kubelets start and stop pods, once their disks allow.
type kubelets struct {
	*World
	down      map[string]bool // nodes
	disks     map[Ref]*disk   // by claim
	contended []*disk         // those that a pod waits for
}

// startPods lets placed pods become ready.
func (k *kubelets) startPods() {
	n := k.due(k.agenda.starting, k.counters.starting)
	for _, p := range k.agenda.starting[:n] {
		if p.active() && !k.Down(p.Node) && k.attach(p) {
			k.change(p, func() { p.Ready = true })
		}
	}
	k.agenda.starting = k.agenda.starting[n:]
}

// stopPods lets terminating pods go.
func (k *kubelets) stopPods() {
	n := k.due(k.agenda.stopping, k.counters.stopping)
	for _, p := range k.agenda.stopping[:n] {
		if !k.Down(p.Node) {
			k.remove(p)
		}
	}
	k.agenda.stopping = k.agenda.stopping[n:]
}

// Down reports whether a node's kubelet does not answer, or says that it is not ready.
func (w *World) Down(node string) bool { return w.kubelets.down[node] }

func (k *kubelets) noteReadiness(node *v1.Node) {
	if slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady && c.Status != v1.ConditionTrue }) {
		put(k, k.down, node.Name, true)
	} else {
		drop(k, k.down, node.Name)
	}
}

// ErrKubelet is in the refusal of a pod by the node that it names.
var ErrKubelet = errors.New("spec.nodeName skips the scheduler")

// kubeletRefusal is why the node that a pod names would not run it. A kubelet checks few of the scheduler's rules.
func (k *kubelets) kubeletRefusal(pod *v1.Pod) error {
	node := pod.Spec.NodeName
	if node == "" {
		return nil
	}
	if why := k.unallocatedClaim(pod); why != "" {
		return fmt.Errorf("%w, and the kubelet of %s would never start the pod: %s", ErrKubelet, node, why)
	}
	for _, why := range k.engine.ObjectionsTo(pod, node) {
		if why.KubeletChecks() {
			return fmt.Errorf("%w, and the kubelet of %s would refuse the pod: %s", ErrKubelet, node, why.Text())
		}
	}
	return nil
}
