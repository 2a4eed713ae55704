package engine

import (
	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/release"
)

// A shape is what replicas share. What moving a pod needs is worked out once and
// kept here, as the object is large and seldom in the processor's cache.
type shape struct {
	*v1.Pod
	namespace *namespace
	priority  int32
	users     int32 // its pods in the cluster
	shared    bool  // it is in Cluster.shapes while it has any
	holds     bool  // a host port, a disk or a claim
	mounts    bool  // a volume that may count toward a node's limit
	grouped   bool  // it names a PodGroup
	request   request
	bindings  *[]ClaimBinding  // held by a pod that is only assumed, whose shape is its own
	claims    *[]devices.Claim // likewise

	// The rules see the pods that take room on a node that exists. Only while there are any is the shape posted.
	pods     []*Pod
	postings []membership
	terms    []*heldTerm
	// These spare most shapes an allocation.
	firstPod      [1]*Pod
	firstPostings [2]membership
}

// compile fills in a new shape. The last cycle has worked out the request of a pod that was just decided.
func (c *Cluster) compile(s *shape, pod *v1.Pod, decided bool) *shape {
	s.Pod, s.priority, s.pods = pod, corehelpers.PodPriority(pod), s.firstPod[:0]
	_, s.grouped = GroupOf(pod)
	s.holds = len(c.holds.holdsOf(pod, "")) > 0
	for i := range pod.Spec.Volumes {
		s.mounts = s.mounts || mayAttach(&pod.Spec.Volumes[i])
	}
	if decided && len(pod.Status.ContainerStatuses)+len(pod.Status.InitContainerStatuses) == 0 && pod.Status.Resources == nil {
		s.request = c.cycle.request
	} else {
		s.request, _ = compileRequest(pod, c.config.Release, withStatus)
	}
	if len(pod.Spec.InitContainers) > 0 && !c.has(release.RunningSidecarsScore) {
		s.request.scoreWithoutSidecars(pod)
	}
	return s
}
