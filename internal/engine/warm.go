package engine

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// A pod that has waited in a queue is seldom in the processor's cache, and its parts lie in a dozen places. Asked for
// together they are fetched side by side, where the rules would wait for each in turn. So the functions in
// this file read a little of what is about to be needed, and sum it in Cluster.warmed. They change no answer.

// warm reads what a question needs of any pod.
func (c *Cluster) warm(pod *v1.Pod, like *shape) {
	spec, unread := &pod.Spec, like == nil || like.reading == nil
	sum := len(spec.Volumes) + len(spec.NodeSelector) + len(spec.ResourceClaims) + len(pod.Status.NominatedNodeName) + len(spec.NodeName)
	if unread {
		sum += warmUnread(pod)
	} else {
		sum += len(like.reading.spreadBy) + int(like.reading.request.cpu)
		for _, m := range like.postings {
			sum += len(m.posting.selectors)
		}
	}
	sum += initial(spec.SchedulerName) + int(ptr.Deref(spec.Priority, 0))
	for i := range spec.TopologySpreadConstraints {
		constraint := &spec.TopologySpreadConstraints[i]
		sum += initial(constraint.TopologyKey) + initial(string(constraint.WhenUnsatisfiable))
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
	if unread {
		sum += c.warmMaps(pod)
	}
	c.warmed = sum + c.warmClaims(pod)
}

// warmUnread reads what a reading and a reservation are made from, as far as the headers of its maps.
func warmUnread(pod *v1.Pod) int {
	spec, status := &pod.Spec, &pod.Status
	sum := len(spec.Overhead) + present(spec.Resources) + present(spec.SchedulingGroup) + present(pod.DeletionTimestamp) +
		len(status.ContainerStatuses) + len(status.InitContainerStatuses) + present(status.StartTime) + present(status.Resources) +
		initial(pod.Name) + initial(pod.Namespace) + len(pod.Labels)
	for i := range spec.Containers {
		sum += len(spec.Containers[i].Ports) + len(spec.Containers[i].Resources.Requests)
	}
	for i := range pod.OwnerReferences {
		sum += initial(pod.OwnerReferences[i].Name)
	}
	return sum
}

// warmMaps goes on to their entries, and to the text of a key that they are likely to have.
func (c *Cluster) warmMaps(pod *v1.Pod) (sum int) {
	spec, key := &pod.Spec, c.selectors.lastKey
	for i := range spec.Containers {
		sum += len(spec.Containers[i].Resources.Requests[v1.ResourceMemory].Format)
	}
	for i := range spec.TopologySpreadConstraints {
		sum += warmSelector(spec.TopologySpreadConstraints[i].LabelSelector, key)
	}
	if a := spec.Affinity; a != nil && a.PodAffinity != nil {
		sum += warmTerms(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution, key)
	}
	if a := spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		sum += warmTerms(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution, key)
	}
	return sum + initial(pod.Labels[key])
}

func warmTerms(required []v1.PodAffinityTerm, preferred []v1.WeightedPodAffinityTerm, key string) (sum int) {
	warm := func(term *v1.PodAffinityTerm) {
		sum += initial(term.TopologyKey) + warmSelector(term.LabelSelector, key) + warmSelector(term.NamespaceSelector, key)
	}
	for i := range required {
		warm(&required[i])
	}
	for i := range preferred {
		warm(&preferred[i].PodAffinityTerm)
	}
	return sum
}

func warmSelector(s *metav1.LabelSelector, key string) int {
	if s == nil {
		return 0
	}
	return initial(s.MatchLabels[key])
}

func warmNodeAffinity(a *v1.NodeAffinity) int {
	sum := warmNodeSelector(a.RequiredDuringSchedulingIgnoredDuringExecution)
	for i := range a.PreferredDuringSchedulingIgnoredDuringExecution {
		sum += warmRequirements(a.PreferredDuringSchedulingIgnoredDuringExecution[i].Preference.MatchExpressions)
	}
	return sum
}

func warmNodeSelector(s *v1.NodeSelector) (sum int) {
	for i := 0; s != nil && i < len(s.NodeSelectorTerms); i++ {
		sum += warmRequirements(s.NodeSelectorTerms[i].MatchExpressions) + warmRequirements(s.NodeSelectorTerms[i].MatchFields)
	}
	return sum
}

func warmRequirements(list []v1.NodeSelectorRequirement) (sum int) {
	for i := range list {
		if r := &list[i]; len(r.Values) > 0 {
			sum += initial(r.Key) + initial(string(r.Operator)) + initial(r.Values[0])
		}
	}
	return sum
}

// warmClaims reads a pod's claims, and their volumes.
func (c *Cluster) warmClaims(pod *v1.Pod) (sum int) {
	for i := range pod.Spec.Volumes {
		source := pod.Spec.Volumes[i].PersistentVolumeClaim
		if source == nil {
			continue
		}
		claim := c.storage.claims[claimKey{pod.Namespace, source.ClaimName}]
		if claim == nil {
			continue
		}
		sum += len(claim.Annotations) + len(claim.Status.Phase) + present(claim.DeletionTimestamp) + len(claim.Spec.AccessModes)
		if pv := c.storage.volumes[claim.Spec.VolumeName]; pv != nil {
			if sum += len(pv.Labels); pv.Spec.CSI != nil {
				sum += initial(pv.Spec.CSI.Driver)
			}
			if pv.Spec.NodeAffinity != nil {
				sum += warmNodeSelector(pv.Spec.NodeAffinity.Required)
			}
		}
	}
	return sum
}

// warmWinner reads what reserving a pod on its node will.
func (cy *cycle) warmWinner(id nodeID) {
	t := &cy.resources
	sum := int(t.pods.requested[id]+t.pods.allocatable.Of[id]) + len(cy.chosen.pods)
	for _, col := range [...]*scoredColumn{&t.cpu, &t.memory} {
		sum += int(col.requested[id] + col.scored[id] + col.allocatable.Of[id])
	}
	if cy.pod.Name != "" {
		sum += cy.namespace.pods.warm(cy.pod.Name)
	}
	cy.warmed = sum
}

// warmPodsOn reads what choosing victims will, of the pods on some nodes of a block.
func (c *Cluster) warmPodsOn(w int, word uint64) {
	sum := 0
	for ; word != 0; word &= word - 1 {
		for _, p := range c.nodes[nodeset.Lowest(w, word)].pods {
			sum += int(p.priority) + int(p.request.memory) + int(p.Started)
		}
	}
	c.warmed = sum
}

func (c *Cluster) warmNames(pods []*Pod) {
	sum := 0
	for _, p := range pods {
		sum += initial(p.Name) + len(p.namespace.name)
	}
	c.warmed = sum
}

// A streak is a run of changes to the pods of one node.
type streak struct {
	node   *node
	length int
}

// warmNeighbours reads what a change to each of a node's pods will, at the second of a streak. A what-if empties nodes one by one.
func (c *Cluster) warmNeighbours(changed *Pod) {
	const mostPods = 256 // more would not stay in the cache
	if c.streak.node != changed.node {
		c.streak = streak{node: changed.node}
	}
	pods, sum := changed.node.pods, 0
	if c.streak.length++; c.streak.length != 2 || len(pods) > mostPods {
		return
	}
	c.warmNames(pods)
	selectors := c.counting[:0]
	for _, p := range pods {
		sum += p.namespace.pods.warm(p.Name)
		if last := p.postings[len(p.postings)-1].posting; len(last.selectors) <= len(last.firstSelectors) {
			selectors = append(selectors, last.selectors...)
		}
	}
	for _, s := range selectors {
		sum += s.all.warm() + s.living.warm()
	}
	c.warmed, c.counting = sum, selectors
}

func (c *census) warm() int {
	if c.empty() {
		return 0
	}
	chunks := c.bands[0].nodes.Chunks
	return chunks[0].Word + chunks[len(chunks)/2].Word + chunks[len(chunks)-1].Word
}

// warmLabels reads the labels of some shapes.
func (c *Cluster) warmLabels(shapes []*shape) {
	sum := 0
	for _, like := range shapes {
		sum += len(like.Labels)
	}
	for _, like := range shapes {
		sum += initial(like.Labels[c.selectors.lastKey])
	}
	c.warmed = sum
}

func initial(s string) int {
	if s == "" {
		return 0
	}
	return int(s[0])
}

func present[T any](field *T) int {
	if field == nil {
		return 0
	}
	return 1
}
