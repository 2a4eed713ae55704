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
	sum := initial(spec.SchedulerName) + len(spec.Volumes) + len(spec.NodeSelector) + len(spec.ResourceClaims) +
		len(pod.Status.NominatedNodeName) + len(spec.NodeName) + int(ptr.Deref(spec.Priority, 0))
	for i := range spec.TopologySpreadConstraints {
		c := &spec.TopologySpreadConstraints[i]
		sum += initial(c.TopologyKey) + initial(string(c.WhenUnsatisfiable))
	}
	for i := 0; len(c.taints.all) > 0 && i < len(spec.Tolerations); i++ {
		sum += len(spec.Tolerations[i].Key)
	}
	for i := 0; len(c.images) > 0 && i < len(spec.Containers); i++ {
		sum += initial(spec.Containers[i].Image)
	}
	if like == nil || like.reading == nil {
		c.warmed = sum + warmUnread(pod)
		return
	}
	sum += len(like.reading.spreadBy) + int(like.reading.request.cpu)
	for _, m := range like.postings {
		sum += len(m.posting.selectors)
	}
	c.warmed = sum
}

// warmUnread reads what a reading is made from.
func warmUnread(pod *v1.Pod) int {
	spec := &pod.Spec
	sum := initial(pod.Name) + initial(pod.Namespace) + len(pod.Labels) + len(pod.OwnerReferences) + len(spec.Overhead) +
		len(pod.Status.ContainerStatuses) + len(pod.Status.Conditions) + len(pod.Status.InitContainerStatuses) + len(pod.Status.ResourceClaimStatuses)
	for i := range spec.Containers {
		sum += len(spec.Containers[i].Ports) + len(spec.Containers[i].Resources.Requests)
	}
	for i := range pod.OwnerReferences {
		sum += initial(pod.OwnerReferences[i].Name)
	}
	for i := range spec.TopologySpreadConstraints {
		sum += warmSelector(spec.TopologySpreadConstraints[i].LabelSelector)
	}
	if spec.Affinity != nil {
		sum += warmAffinity(pod)
	}
	// A map's entries lie a step beyond its header. The lookup of a key that is absent waits for nothing more.
	sum += len(pod.Labels[""])
	for i := range spec.Containers {
		sum += len(spec.Containers[i].Resources.Requests[""].Format)
	}
	return sum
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
	pods.each(func(term *v1.PodAffinityTerm, _ termEffect) {
		sum += initial(term.TopologyKey) + warmSelector(term.LabelSelector) + warmSelector(term.NamespaceSelector)
	})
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
