package engine

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// warm reads a little of each part of a pod that a decision will. A pod that has waited in a
// queue is seldom in the processor's cache, and its parts lie in a dozen places. Asked for
// together they are fetched side by side, where the rules would wait for each in turn.
func (c *Cluster) warm(pod *v1.Pod) {
	spec := &pod.Spec
	sum := initial(pod.Name) + initial(pod.Namespace) + initial(spec.SchedulerName) + len(pod.Labels) + len(pod.OwnerReferences) +
		len(spec.Volumes) + len(spec.NodeSelector) + len(spec.Tolerations) + len(spec.Overhead) + len(spec.ResourceClaims) +
		len(pod.Status.NominatedNodeName) + len(pod.Status.ContainerStatuses) + len(spec.NodeName) + len(pod.Status.Conditions) +
		len(pod.Status.InitContainerStatuses) + len(pod.Status.ResourceClaimStatuses) + int(ptr.Deref(spec.Priority, 0))
	for i := range spec.TopologySpreadConstraints {
		c := &spec.TopologySpreadConstraints[i]
		sum += initial(c.TopologyKey) + initial(string(c.WhenUnsatisfiable)) + warmSelector(c.LabelSelector)
	}
	for i := range spec.Containers {
		sum += len(spec.Containers[i].Ports) + len(spec.Containers[i].Resources.Requests)
	}
	if spec.Affinity != nil {
		sum += warmAffinity(pod)
	}
	// A map's entries lie a step beyond its header. The lookup of a key that is absent waits for nothing more.
	sum += len(pod.Labels[""])
	for i := range spec.Containers {
		sum += len(spec.Containers[i].Resources.Requests[""].Format)
	}
	c.warmed = sum
}

func warmAffinity(pod *v1.Pod) (sum int) {
	nodes, pods := nodeAffinityOf(pod), TermsOf(&pod.Spec)
	if required := nodes.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		for _, term := range required.NodeSelectorTerms {
			sum += warmRequirements(term.MatchExpressions) + warmRequirements(term.MatchFields)
		}
	}
	for _, term := range nodes.PreferredDuringSchedulingIgnoredDuringExecution {
		sum += warmRequirements(term.Preference.MatchExpressions)
	}
	warmTerm := func(term *v1.PodAffinityTerm, _ int32) {
		sum += initial(term.TopologyKey) + warmSelector(term.LabelSelector) + warmSelector(term.NamespaceSelector)
	}
	for _, terms := range [...][]v1.PodAffinityTerm{pods.Affinity, pods.Anti} {
		for i := range terms {
			warmTerm(&terms[i], 0)
		}
	}
	pods.eachPreferred(warmTerm)
	return sum
}

func warmSelector(s *metav1.LabelSelector) int {
	if s == nil {
		return 0
	}
	return len(s.MatchLabels[""])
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
