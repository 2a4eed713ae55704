package engine

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// warm reads a little of each part of a pod that a decision will. A pod that has waited in a
// queue is seldom in the processor's cache, and its parts lie in a dozen places. Asked for
// together they are fetched side by side, where the rules would wait for each in turn.
func (c *Cluster) warm(pod *v1.Pod, like *shape) {
	spec := &pod.Spec
	sum := len(spec.Volumes) + len(spec.NodeSelector) + len(spec.ResourceClaims) + len(pod.Status.NominatedNodeName) + len(spec.NodeName)
	if like != nil && like.reading != nil {
		sum += len(like.reading.spreadBy) + int(like.reading.request.cpu)
		for _, m := range like.postings {
			sum += len(m.posting.selectors)
		}
	} else {
		sum += len(spec.Overhead) + len(pod.Status.ContainerStatuses) + len(pod.Status.InitContainerStatuses) + len(pod.Status.Conditions) +
			initial(pod.Name) + initial(pod.Namespace) + len(pod.Labels)
		for i := range spec.Containers {
			sum += len(spec.Containers[i].Ports) + len(spec.Containers[i].Resources.Requests)
		}
		for i := range pod.OwnerReferences {
			sum += initial(pod.OwnerReferences[i].Name)
		}
	}
	sum += initial(spec.SchedulerName) + int(ptr.Deref(spec.Priority, 0))
	for i := range spec.TopologySpreadConstraints {
		c := &spec.TopologySpreadConstraints[i]
		sum += initial(c.TopologyKey) + initial(string(c.WhenUnsatisfiable))
	}
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil {
		sum += warmNodeAffinity(a.NodeAffinity)
	}
	for i := 0; len(c.taints.all) > 0 && i < len(spec.Tolerations); i++ {
		sum += len(spec.Tolerations[i].Key)
	}
	for i := 0; len(c.images) > 0 && i < len(spec.Containers); i++ {
		sum += initial(spec.Containers[i].Image)
	}
	if like == nil || like.reading == nil {
		sum += warmMaps(pod)
	}
	c.warmed = sum
}

// warmMaps goes on to their entries, which lie a step beyond their headers. The lookup of a key that is absent waits for nothing more.
func warmMaps(pod *v1.Pod) int {
	spec, sum := &pod.Spec, len(pod.Labels[""])
	for i := range spec.TopologySpreadConstraints {
		sum += warmSelector(spec.TopologySpreadConstraints[i].LabelSelector)
	}
	if a := spec.Affinity; a != nil && a.PodAffinity != nil {
		sum += warmTerms(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		sum += warmTerms(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	for i := range spec.Containers {
		sum += len(spec.Containers[i].Resources.Requests[""].Format)
	}
	return sum
}

func warmNodeAffinity(a *v1.NodeAffinity) (sum int) {
	if required := a.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		for i := range required.NodeSelectorTerms {
			term := &required.NodeSelectorTerms[i]
			sum += warmRequirements(term.MatchExpressions) + warmRequirements(term.MatchFields)
		}
	}
	for i := range a.PreferredDuringSchedulingIgnoredDuringExecution {
		sum += warmRequirements(a.PreferredDuringSchedulingIgnoredDuringExecution[i].Preference.MatchExpressions)
	}
	return sum
}

func warmTerms(required []v1.PodAffinityTerm, preferred []v1.WeightedPodAffinityTerm) (sum int) {
	warm := func(term *v1.PodAffinityTerm) {
		sum += initial(term.TopologyKey) + warmSelector(term.LabelSelector) + warmSelector(term.NamespaceSelector)
	}
	for i := range required {
		warm(&required[i])
	}
	for i := range preferred {
		warm(&preferred[i].PodAffinityTerm)
	}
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

// warmPodsOn reads what choosing victims will, of the pods on some nodes of a block.
func (c *Cluster) warmPodsOn(w int, word uint64) {
	sum := 0
	for ; word != 0; word &= word - 1 {
		for _, p := range c.nodes[nodeset.Lowest(w, word)].pods {
			sum += int(p.priority) + int(p.request.cpu) + int(p.Started)
		}
	}
	c.warmed = sum
}
