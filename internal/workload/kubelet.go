package workload

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

// runKubelets lets placed pods become ready and terminating ones go.
func (w *World) runKubelets() {
	starting, stopping := len(w.agenda.starting), len(w.agenda.stopping)
	if w.counters.shuffled && starting+stopping > 0 {
		starting, stopping = w.someOf(w.agenda.starting), w.someOf(w.agenda.stopping)
	}
	for _, p := range w.agenda.stopping[:stopping] {
		if !w.down(p.Node) {
			w.remove(p)
		}
	}
	for _, p := range w.agenda.starting[:starting] {
		if p.active() && !w.down(p.Node) {
			w.change(p, func() { p.Ready = true })
		}
	}
	w.agenda.starting, w.agenda.stopping = w.agenda.starting[starting:], w.agenda.stopping[stopping:]
}

// someOf moves a chance selection of pods, perhaps none, to the front, and returns how many.
func (w *World) someOf(pods []*Pod) int {
	dice := w.dice()
	n := dice.IntN(len(pods) + 1)
	for i := range n {
		j := i + dice.IntN(len(pods)-i)
		pods[i], pods[j] = pods[j], pods[i]
	}
	return n
}

func (w *World) down(name string) bool {
	node := w.engine.Node(name)
	return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool {
		return c.Type == v1.NodeReady && c.Status != v1.ConditionTrue
	})
}

// kubeletRefusal is why the node that a pod names would not run it. A kubelet checks few of the scheduler's rules.
func (w *World) kubeletRefusal(pod *v1.Pod) error {
	node := pod.Spec.NodeName
	if node == "" {
		return nil
	}
	for _, step := range w.engine.Objections(pod) {
		switch step.Reason {
		case engine.UntoleratedTaint:
			if step.Taint.Effect != v1.TaintEffectNoExecute {
				continue
			}
		case engine.NotNamed, engine.NodeAffinityMismatch, engine.PortTaken, engine.TooManyPods, engine.Insufficient:
		default:
			continue
		}
		if step.Nodes.Has(node) {
			return fmt.Errorf("spec.nodeName skips the scheduler, and the kubelet of %s would refuse the pod: %s", node, step.Text())
		}
	}
	return nil
}
