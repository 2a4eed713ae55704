package audit

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
)

// nodeClasses are the nodes that are not for just any pod.
type nodeClasses struct {
	gpu, spot    engine.NodeSet
	dedicated    engine.NodeSet // by a lasting taint
	controlPlane engine.NodeSet
	unavailable  engine.NodeSet // cordoned, failing or on the way out
}

func classify(c *engine.Cluster) nodeClasses {
	those := func(is func(*v1.Node) bool) engine.NodeSet {
		var names []string
		for node := range c.Nodes().All() {
			if is(node) {
				names = append(names, node.Name)
			}
		}
		return c.NodesNamed(names...)
	}
	return nodeClasses{
		gpu: those(autoscale.HasGPU), spot: those(autoscale.IsSpot), controlPlane: those(autoscale.IsControlPlane),
		dedicated: those(func(node *v1.Node) bool { return len(dedications(node)) > 0 }),
		unavailable: those(func(node *v1.Node) bool {
			return node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return autoscale.IsTransient(&t) })
		}),
	}
}

// dedications are the taints that set a node aside. Those of spot nodes only warn.
func dedications(node *v1.Node) []v1.Taint {
	if autoscale.IsSpot(node) || autoscale.IsControlPlane(node) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool { return autoscale.IsTransient(&t) })
}

// checkNodeClass finds pods on a kind of node that was not meant for them, when they may use others.
func (in *inspection) checkNodeClass(c *cohort) {
	pod := c.pods[0].Pod
	hasChoice := func(class engine.NodeSet) bool { return !c.eligible.Within(class) }
	offGPU := hasChoice(in.nodes.gpu) && !usesGPU(pod)
	offDedicated, offSpot := hasChoice(in.nodes.dedicated), critical(pod) && hasChoice(in.nodes.spot)
	named := slices.DeleteFunc(slices.Clone(pod.Spec.Tolerations), func(t v1.Toleration) bool { return t.Key == "" })

	for _, p := range c.pods {
		switch {
		case offGPU && in.nodes.gpu.Has(p.Node):
			in.blame(p, flawKind{rule: ordinaryOnGPU}, func(f *flaw) {
				f.text = "on GPU nodes without asking for a GPU"
				f.help = "taint the GPU nodes, and let only GPU workloads tolerate that"
			})
		case offDedicated && in.nodes.dedicated.Has(p.Node) && c.eligible.Has(p.Node):
			for _, taint := range dedications(in.engine.Node(p.Node)) {
				if !engine.Tolerates(named, &taint) {
					in.blame(p, flawKind{strayOnReserved, "tolerations", taint.Key}, func(f *flaw) {
						f.text = fmt.Sprintf("on nodes set aside by `%s`, a taint that it never names", taint.ToString())
						f.help = "tolerate taints by key; only a NoSchedule taint keeps pods off for certain"
					})
				}
			}
		}
		if offSpot && in.nodes.spot.Has(p.Node) {
			in.blame(p, flawKind{rule: criticalOnSpot, field: "priorityClassName"}, func(f *flaw) {
				f.text = fmt.Sprintf("on spot nodes, although its priority class is `%s`", pod.Spec.PriorityClassName)
				f.help = "require on-demand nodes in its node affinity"
				if slices.ContainsFunc(in.running, func(other *sim.Pod) bool { return !in.nodes.spot.Has(other.Node) }) {
					f.severity = answer.Note
				}
			})
		}
	}
}

func usesGPU(pod *v1.Pod) bool {
	for name := range engine.Requests(pod) {
		if autoscale.IsGPUResource(name) {
			return true
		}
	}
	return len(pod.Spec.ResourceClaims) > 0
}

// critical goes by name, as priorities have no common scale. It covers the two built-in classes.
func critical(pod *v1.Pod) bool {
	name := pod.Spec.PriorityClassName
	return strings.Contains(name, "critical") && !strings.Contains(name, "non-critical") && !strings.Contains(name, "noncritical")
}
