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
	users     int32  // its pods in the cluster
	version   uint32 // of the selector index, when its memberships were last read
	shared    bool   // Bind was given it
	holds     bool   // a host port, a disk or a claim
	mounts    bool   // a volume that may count toward a node's limit
	grouped   bool   // it names a PodGroup
	request   request

	// A shape is posted while it has users. One that is shared stays so for a while after, as a what-if will want it again.
	postings []membership
	terms    []*heldTerm
	pods     []*Pod // those that the rules see: that take room on a node that exists
	// These spare most shapes an allocation.
	firstPostings [2]membership
	firstPod      [1]*Pod

	reading  *reading     // of a shared shape, once it has been asked about
	reserved *reservation // of a pod that is only assumed, whose shape is its own
}

// A reservation is what an assumed pod holds beside its room.
type reservation struct {
	bindings []ClaimBinding
	claims   []devices.Claim
}

// compile fills in a new shape. The reading is nil unless the pod was just decided.
func (c *Cluster) compile(s *shape, pod *v1.Pod, read *reading) *shape {
	s.Pod, s.priority, s.pods = pod, corehelpers.PodPriority(pod), s.firstPod[:0]
	_, s.grouped = GroupOf(pod)
	s.holds = (read == nil || read.holdsAny) && len(c.holds.holdsOf(pod, "")) > 0
	for i := range pod.Spec.Volumes {
		s.mounts = s.mounts || mayAttach(&pod.Spec.Volumes[i])
	}
	if read != nil && len(pod.Status.ContainerStatuses)+len(pod.Status.InitContainerStatuses) == 0 && pod.Status.Resources == nil {
		s.request = read.request
	} else {
		s.request, _ = compileRequest(pod, c.config.Release, withStatus)
	}
	if len(pod.Spec.InitContainers) > 0 && !c.has(release.RunningSidecarsScore) {
		s.request.scoreWithoutSidecars(pod)
	}
	return s
}

func (c *Cluster) shapeOf(like *v1.Pod) *shape {
	if s := c.shapes[like]; s != nil {
		return s
	}
	return c.compile(&shape{shared: true}, like, nil)
}

func (s *shape) posted() bool { return s.postings != nil }

// use gives a shape one more pod, in its namespace. The reading is nil unless that was just decided.
func (c *Cluster) use(s *shape, ns *namespace, read *reading) {
	if s.users++; s.users > 1 {
		return
	}
	if s.posted() {
		c.idleShapes--
		return
	}
	s.namespace = ns
	if cy := &c.cycle; read != &cy.ownReading || !cy.located || !s.postAs(&cy.newcomer) {
		c.post(s)
	}
	if read != nil && read.version == c.selectors.version {
		s.holdTerms(read.terms)
	} else {
		c.ownTerms = appendTerms(c.ownTerms[:0], s.Pod, c.selectorOfTerm)
		s.holdTerms(c.ownTerms)
	}
	if s.shared && c.shapes[s.Pod] == nil {
		store(&c.shapes, s.Pod, s, true)
	}
}

func (c *Cluster) disuse(s *shape) {
	if s.users--; s.users > 0 {
		return
	}
	if s.shared && c.shapes[s.Pod] == s {
		c.idleShapes++
	} else {
		c.retire(s)
	}
}

func (c *Cluster) retire(s *shape) {
	c.unpost(s)
	s.releaseTerms()
}

// sweep forgets the shapes and selectors that are out of use, once they are many. It runs only between questions.
func (c *Cluster) sweep() {
	if c.idleShapes > minSweep+2*(len(c.shapes)-c.idleShapes) {
		c.sweepShapes()
	}
	if len(c.selectors.byKey) >= c.selectors.sweepAt {
		c.sweepSelectors()
	}
}

func (c *Cluster) sweepShapes() {
	for like, s := range c.shapes {
		if s.users == 0 {
			delete(c.shapes, like)
			c.retire(s)
			c.dropIfEmpty(s.namespace)
		}
	}
	c.idleShapes = 0
}
