package engine

import (
	"cmp"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
)

// A Pod is one that takes room on a node, or is nominated to one.
type Pod struct {
	*v1.Pod
	node      *node
	namespace *namespace

	// What moving a pod needs is copied here, as the object is large and seldom in the processor's cache.
	state       podState
	terminating bool
	holds       bool // a host port, a disk or a claim
	mounts      bool // a volume that may count toward a node's limit
	priority    int32
	started     int64 // Unix seconds; a pod that has not started is the youngest
	request     request

	postings      []membership
	firstPostings [2]membership // spares most pods an allocation
	terms         []*heldTerm
	bindings      *[]ClaimBinding // held for as long as the pod is only reserved
}

func newPod(pod *v1.Pod, state podState) *Pod {
	p := &Pod{Pod: pod, state: state, terminating: pod.DeletionTimestamp != nil, priority: corehelpers.PodPriority(pod), started: math.MaxInt64}
	if pod.Status.StartTime != nil {
		p.started = pod.Status.StartTime.Unix()
	}
	for range holdsOf(pod) {
		p.holds = true
		break
	}
	for i := range pod.Spec.Volumes {
		p.mounts = p.mounts || mayAttach(&pod.Spec.Volumes[i])
	}
	return p
}

// indexed reports whether the rules see the pod: it takes room, on a node that exists.
func (p *Pod) indexed() bool { return p.postings != nil }

func (p *Pod) heldBindings() []ClaimBinding { return ptr.Deref(p.bindings, nil) }

type podState uint8

const (
	bound podState = iota
	reserved
	nominated
)

// Node names the node that the pod is on. Unlike spec.nodeName, it is set for a reserved pod.
func (p *Pod) Node() string { return p.node.name }

// Pod returns the named pod if it takes room on a node, or nil.
func (c *Cluster) Pod(namespace, name string) *Pod {
	if p := c.lookup(namespace, name); p != nil && p.state != nominated {
		return p
	}
	return nil
}

// PodsOn lists the pods that take room on a node, by namespace and name.
func (c *Cluster) PodsOn(name string) []*Pod {
	n := c.named[name]
	if n == nil {
		return nil
	}
	return slices.SortedFunc(slices.Values(n.pods), compareNames)
}

// Nominated lists the pods that are nominated to a node, by namespace and name.
func (c *Cluster) Nominated(name string) []*Pod {
	n := c.named[name]
	if n == nil {
		return nil
	}
	return slices.SortedFunc(slices.Values(n.nominated), compareNames)
}

func compareNames(a, b *Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Reserve makes a pod take room on a node, without copying or changing it. It
// returns the claims that must be bound before the pod is, and keeps other pods
// from their volumes until the reservation ends.
func (c *Cluster) Reserve(pod *v1.Pod, nodeName string) []ClaimBinding {
	p := newPod(pod, reserved)
	if p.mounts {
		p.bindings = new(c.chooseVolumes(pod, nodeName))
	}
	if c.cycle.compiled == pod && len(pod.Status.ContainerStatuses)+len(pod.Status.InitContainerStatuses) == 0 {
		p.request = c.cycle.request
	} else {
		p.request, _ = compileRequest(pod, withStatus)
	}
	c.putPod(pod, p, nodeName)
	return p.heldBindings()
}

// Release undoes Reserve. It does nothing once the bound pod, or another of the same name, has been applied.
func (c *Cluster) Release(pod *v1.Pod) {
	if p := c.lookup(pod.Namespace, pod.Name); p != nil && p.state == reserved && p.UID == pod.UID {
		c.putPod(pod, nil, "")
	}
}

func (c *Cluster) lookup(namespace, name string) *Pod {
	if ns := c.namespaces[namespace]; ns != nil {
		return ns.pods[name]
	}
	return nil
}

func (c *Cluster) changePod(pod *v1.Pod, exists bool) {
	if !exists || pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed {
		c.putPod(pod, nil, "")
		return
	}
	state, nodeName := bound, pod.Spec.NodeName
	var bindings *[]ClaimBinding
	if nodeName == "" {
		old := c.lookup(pod.Namespace, pod.Name)
		switch {
		case old != nil && old.state == reserved && old.UID == pod.UID:
			state, bindings, nodeName = reserved, old.bindings, old.node.name
		case pod.Status.NominatedNodeName != "":
			state, nodeName = nominated, pod.Status.NominatedNodeName
		default:
			c.putPod(pod, nil, "")
			return
		}
	}
	p := newPod(pod, state)
	p.bindings = bindings
	p.request, _ = compileRequest(pod, withStatus)
	c.putPod(pod, p, nodeName)
}

// Terminate marks a pod that takes room as on its way out. Applying a copy that has
// a deletion time does the same, but takes the pod out of every index and puts it back.
func (c *Cluster) Terminate(pod *v1.Pod) {
	p := c.Pod(pod.Namespace, pod.Name)
	if p == nil || p.terminating {
		return
	}
	c.setTerminating(p, true)
	if c.journal.Open() > 0 {
		c.journal.Add(func() { c.setTerminating(p, false) })
	}
}

// setTerminating repairs the only counts that leave terminating pods out.
func (c *Cluster) setTerminating(p *Pod, terminating bool) {
	if p.terminating = terminating; !p.indexed() {
		return
	}
	sign := +1
	if terminating {
		sign = -1
	}
	for s := range c.near(p) {
		if s.living && s.counted && s.matches(p.namespace, p.Labels) {
			s.census.adjust(p.node.id, sign)
		}
	}
}

// putPod replaces whatever has the pod's name with p, which may be nil.
func (c *Cluster) putPod(pod *v1.Pod, p *Pod, nodeName string) {
	old := c.swapPod(pod, p, nodeName)
	switch {
	case c.journal.Open() == 0:
	case old != nil:
		c.journal.Add(func() { c.swapPod(pod, old, old.node.name) })
	case p != nil:
		c.journal.Add(func() { c.swapPod(pod, nil, "") })
	}
}

func (c *Cluster) swapPod(pod *v1.Pod, p *Pod, nodeName string) (old *Pod) {
	ns := c.namespaceNamed(pod.Namespace)
	if old = store(ns.pods, pod.Name, p, p != nil); old != nil {
		c.leave(old)
	}
	if p == nil {
		c.dropIfEmpty(ns)
		return old
	}
	p.namespace, p.node = ns, c.nodeNamed(nodeName)
	c.enter(p)
	return old
}

func (c *Cluster) enter(p *Pod) {
	n := p.node
	if p.state == nominated {
		n.nominated = append(n.nominated, p)
		if n.object != nil {
			c.nominated.add(n.id)
		}
		return
	}
	n.pods = append(n.pods, p)
	c.storage.assume(p, +1)
	if n.object != nil {
		c.index(p)
	}
}

func (c *Cluster) leave(p *Pod) {
	n := p.node
	if p.state == nominated {
		if n.nominated = without(n.nominated, p); len(n.nominated) == 0 && n.object != nil {
			c.nominated.remove(n.id)
		}
	} else {
		n.pods = without(n.pods, p)
		c.storage.assume(p, -1)
		if n.object != nil {
			c.unindex(p)
		}
	}
	c.forgetIfUnused(n)
}

// index makes a pod on an existing node visible to the rules.
func (c *Cluster) index(p *Pod) {
	c.holdTerms(p)
	c.post(p)
	c.account(p, +1)
	c.setLowest(p.node, min(p.node.lowest, p.priority))
}

func (c *Cluster) unindex(p *Pod) {
	c.releaseTerms(p)
	c.unpost(p)
	c.account(p, -1)
	if p.priority > p.node.lowest {
		return
	}
	least := int32(noPriority)
	for _, other := range p.node.pods {
		if other.indexed() {
			if least = min(least, other.priority); least == p.priority {
				break
			}
		}
	}
	c.setLowest(p.node, least)
}

func (c *Cluster) account(p *Pod, sign int) {
	id := p.node.id
	c.resources.charge(id, &p.request, int64(sign))
	c.order.setPods(id, int(c.resources.pods.requested[id]))
	if p.holds {
		for h := range holdsOf(p.Pod) {
			c.holds.adjust(h, id, sign)
		}
	}
	if p.mounts {
		c.storage.podMoved(p)
	}
	c.changes.note(id)
}
