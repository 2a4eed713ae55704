package engine

import v1 "k8s.io/api/core/v1"

// warm reads a little of each part of a pod that a decision will. A pod that has waited in a
// queue is seldom in the processor's cache, and its parts lie in a dozen places. Asked for
// together they are fetched side by side, where the rules would wait for each in turn.
func (c *Cluster) warm(pod *v1.Pod) {
	spec := &pod.Spec
	sum := initial(pod.Name) + initial(pod.Namespace) + initial(spec.SchedulerName) + len(pod.Labels) + len(pod.OwnerReferences) +
		len(spec.Volumes) + len(spec.NodeSelector) + len(spec.Tolerations) + len(spec.Overhead) + len(spec.ResourceClaims) +
		len(pod.Status.NominatedNodeName) + len(pod.Status.ContainerStatuses)
	for i := range spec.Containers {
		sum += len(spec.Containers[i].Ports) + len(spec.Containers[i].Resources.Requests)
	}
	if required := nodeAffinityOf(pod).RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		for _, term := range required.NodeSelectorTerms {
			sum += warmRequirements(term.MatchExpressions) + warmRequirements(term.MatchFields)
		}
	}
	c.warmed = sum
}

func warmRequirements(list []v1.NodeSelectorRequirement) (sum int) {
	for i := range list {
		if r := &list[i]; len(r.Values) > 0 {
			sum += initial(r.Key) + initial(r.Values[0])
		}
	}
	return sum
}

func initial(s string) int {
	if s == "" {
		return 0
	}
	return int(s[0])
}
