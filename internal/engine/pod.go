package engine

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/undo"
)

// A Pod is one that takes room on a node, or is nominated to one. Its field Pod
// is its shape: read the name, node and times from its Identity.
type Pod struct {
	*object.Identity
	*shape
	node        *node
	slot        int32 // in shape.pods, or unindexed
	state       podState
	terminating bool
}

const unindexed = -1

// wholePod makes, in one allocation, the record of a pod that is its own shape.
func (c *Cluster) wholePod(pod *v1.Pod, state podState, nodeName string) *Pod {
	all := new(struct {
		pod      Pod
		identity object.Identity
		shape    shape
	})
	p, id := &all.pod, &all.identity
	id.Name, id.NodeName, id.Terminating = pod.Name, nodeName, pod.DeletionTimestamp != nil
	if pod.Status.StartTime != nil {
		id.Started = object.TimeOf(pod.Status.StartTime.Time)
	}
	p.Identity, p.shape, p.state, p.terminating = id, c.compile(&all.shape, pod, c.readingOf(pod, state)), state, id.Terminating
	return p
}

// UID is the pod's own. One that is its own shape has it there, which spares each reservation from packing it.
func (p *Pod) UID() types.UID {
	if p.shared {
		return p.Identity.UID()
	}
	return p.shape.UID
}

// readingOf returns that of a pod that is being reserved just after its decision, or nil.
func (c *Cluster) readingOf(pod *v1.Pod, state podState) *reading {
	if state == assumed && c.cycle.of == pod {
		return c.cycle.reading
	}
	return nil
}

// ifLiving is what a pod adds to a count that leaves out those that are terminating.
func (p *Pod) ifLiving(amount int) int {
	if p.terminating {
		return 0
	}
	return amount
}

// started makes a pod that has not started the youngest.
func (p *Pod) started() object.Time { return cmp.Or(p.Started, object.Never) }

func (p *Pod) assumedBindings() []ClaimBinding {
	if p.reserved == nil {
		return nil
	}
	return p.reserved.bindings
}

type podState uint8

const (
	bound podState = iota
	assumed
	nominated
)

// Node names the node that the pod is on. Unlike spec.nodeName, it is set for an assumed pod.
func (p *Pod) Node() string { return p.NodeName }

// Pod returns the named pod if it takes room on a node, or nil.
func (c *Cluster) Pod(namespace, name string) *Pod {
	if p := c.lookup(namespace, name); p != nil && p.state != nominated {
		return p
	}
	return nil
}

// PodsOn lists the pods that take room on a node, by namespace and name.
func (c *Cluster) PodsOn(name string) []*Pod { return c.byName(c.find(name).pods) }

// Nominated lists the pods that are nominated to a node, by namespace and name.
func (c *Cluster) Nominated(name string) []*Pod { return c.byName(c.find(name).nominated) }

func (c *Cluster) byName(pods []*Pod) []*Pod {
	c.warmNames(pods)
	pods = slices.Clone(pods)
	slices.SortFunc(pods, compareNames)
	return pods
}

func compareNames(a, b *Pod) int {
	if a.namespace.name != b.namespace.name {
		return strings.Compare(a.namespace.name, b.namespace.name)
	}
	return strings.Compare(a.Name, b.Name)
}

// Bind is Apply for a bound pod that has not finished, given as an identity and a shape: a pod
// with its namespace, labels, spec and statuses. Pods that are given one pointer share all that
// the engine keeps of it. The engine keeps both pointers, and hands them back in each Pod.
func (c *Cluster) Bind(like *v1.Pod, id *object.Identity) {
	c.sweep()
	c.putPod(like.Namespace, id.Name, &Pod{Identity: id, shape: c.shapeOf(like), terminating: id.Terminating})
}

// BindAll binds pods of one shape that the cluster does not have, outside any checkpoint.
func (c *Cluster) BindAll(pods []*object.Pod) {
	c.sweep()
	s, records := c.shapeOf(pods[0].Shape), make([]Pod, len(pods))
	ns := c.namespaceNamed(s.Namespace)
	ns.pods.unnamed, s.pods = append(ns.pods.unnamed, records), slices.Grow(s.pods, len(pods))
	for i, pod := range pods {
		records[i] = Pod{Identity: &pod.Identity, shape: s, node: c.nodeNamed(pod.NodeName), terminating: pod.Terminating}
	}
	// In a loop of their own, the lookups above wait for memory together.
	for i := range records {
		c.enter(&records[i], ns)
	}
}

// DeletePod is Delete for a pod in either form.
func (c *Cluster) DeletePod(namespace, name string) {
	c.putPod(namespace, name, nil)
	c.vacate(namespace, name)
}

// Reserve assumes that a pod is on a node, without copying or changing it. It
// returns the claims that must be bound before the pod is, and keeps other pods
// from their volumes, and from its devices (see Pod.Claims), until the reservation ends.
func (c *Cluster) Reserve(pod *v1.Pod, nodeName string) []ClaimBinding {
	p := c.wholePod(pod, assumed, nodeName)
	var bindings []ClaimBinding
	if p.mounts {
		bindings = c.chooseVolumes(pod, nodeName)
	}
	if claims := c.Allocate(pod, nodeName); len(bindings)+len(claims) > 0 {
		p.reserved = &reservation{bindings, claims}
	}
	c.putPod(pod.Namespace, pod.Name, p)
	return bindings
}

// Release undoes Reserve. It does nothing once the bound pod, or another of the same name, has been applied.
func (c *Cluster) Release(pod *v1.Pod) {
	if p := c.lookup(pod.Namespace, pod.Name); p != nil && p.state == assumed && p.UID() == pod.UID {
		c.DeletePod(pod.Namespace, pod.Name)
	}
}

func (c *Cluster) lookup(namespace, name string) *Pod {
	if ns := c.namespaces[namespace]; ns != nil {
		return ns.pods.get(hashName(name), name)
	}
	return nil
}

func (c *Cluster) changePod(pod *v1.Pod, exists bool) {
	var old, p *Pod
	if exists && pod.Spec.NodeName == "" {
		old = c.lookup(pod.Namespace, pod.Name)
	}
	switch {
	case !exists || pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed:
	case pod.Spec.NodeName != "":
		p = c.wholePod(pod, bound, pod.Spec.NodeName)
	case old != nil && old.state == assumed && old.UID() == pod.UID:
		p = c.wholePod(pod, assumed, old.NodeName)
		p.reserved = old.reserved
	case pod.Status.NominatedNodeName != "":
		p = c.wholePod(pod, nominated, pod.Status.NominatedNodeName)
	}
	if c.putPod(pod.Namespace, pod.Name, p); !exists {
		c.vacate(pod.Namespace, pod.Name)
	}
}

// Terminate marks a pod that takes room as on its way out. Applying a copy that has
// a deletion time does the same, but takes the pod out of every index and puts it back.
func (c *Cluster) Terminate(namespace, name string) {
	p := c.Pod(namespace, name)
	if p == nil || p.terminating {
		return
	}
	c.setTerminating(p, true, -1)
	undo.Push(&c.journal, terminated{c, p})
}

type terminated struct {
	c *Cluster
	p *Pod
}

func (t terminated) Undo() { t.c.setTerminating(t.p, false, +1) }

// setTerminating repairs the only counts that leave terminating pods out.
func (c *Cluster) setTerminating(p *Pod, terminating bool, sign int) {
	c.warmNeighbours(p)
	if p.terminating = terminating; p.slot != unindexed {
		c.recount(p, 0, sign)
	}
}

// putPod replaces whatever has a name with p, which may be nil.
func (c *Cluster) putPod(namespace, name string, p *Pod) {
	ns, hash := c.namespaceFor(namespace, p), hashName(name)
	old := ns.pods.get(hash, name)
	if old == p {
		c.dropIfEmpty(ns)
		return
	}
	if n := c.cycle.chosen; p != nil && n != nil && n.name == p.NodeName {
		p.node = n
	}
	c.swapPod(ns, hash, old, p)
	undo.Push(&c.journal, swapped{c, hash, old, p})
}

type swapped struct {
	c        *Cluster
	hash     uint64
	old, now *Pod
}

func (s swapped) Undo() {
	named := cmp.Or(s.now, s.old)
	ns := named.namespace
	if !named.posted() {
		ns = s.c.namespaceNamed(ns.name)
	}
	s.c.swapPod(ns, s.hash, s.now, s.old)
}

// namespaceFor is namespaceNamed. Most pods have a posted shape or have just been decided, and then it is at hand.
func (c *Cluster) namespaceFor(name string, p *Pod) *namespace {
	if p != nil && p.posted() {
		return p.namespace
	}
	if ns := c.cycle.namespace; ns != nil && ns.name == name && !ns.pods.empty() {
		return ns
	}
	return c.namespaceNamed(name)
}

func (c *Cluster) swapPod(ns *namespace, hash uint64, old, p *Pod) {
	if ns.pods.swap(hash, old, p); old != nil {
		c.warmNeighbours(old)
		c.leave(old)
	}
	if p == nil {
		c.dropIfEmpty(ns)
		return
	}
	if p.node == nil || p.node.object == nil { // the record of a node that does not exist may have been forgotten
		p.node = c.nodeNamed(p.NodeName)
	}
	c.enter(p, ns)
}

func (c *Cluster) enter(p *Pod, ns *namespace) {
	p.slot = unindexed
	c.use(p.shape, ns, c.readingOf(p.Pod, p.state))
	n := p.node
	if p.state == nominated {
		n.nominated = append(n.nominated, p)
		if n.object != nil {
			c.nominated.Add(n.id)
		}
		return
	}
	if n.add(p); p.grouped {
		c.groups.note(p, true)
	}
	c.storage.assume(p, +1)
	c.assumeClaims(p, +1)
	if n.object != nil {
		c.index(p)
	}
}

func (c *Cluster) leave(p *Pod) {
	n := p.node
	if p.state == nominated {
		if n.nominated = without(n.nominated, p); len(n.nominated) == 0 && n.object != nil {
			c.nominated.Remove(n.id)
		}
	} else {
		if n.pods = without(n.pods, p); p.grouped {
			c.groups.note(p, false)
		}
		c.storage.assume(p, -1)
		c.assumeClaims(p, -1)
		if n.object != nil {
			c.unindex(p)
		}
	}
	c.disuse(p.shape)
	c.forgetIfUnused(n)
}

// index makes a pod on an existing node visible to the rules.
func (c *Cluster) index(p *Pod) {
	p.slot, p.pods = int32(len(p.pods)), append(p.pods, p)
	c.account(p, +1)
}

func (c *Cluster) unindex(p *Pod) {
	last := len(p.pods) - 1
	p.pods[last].slot = p.slot
	p.pods[p.slot], p.pods[last] = p.pods[last], nil
	p.slot, p.pods = unindexed, p.pods[:last]
	c.account(p, -1)
}

func (c *Cluster) account(p *Pod, sign int) {
	id := p.node.id
	c.recount(p, sign, p.ifLiving(sign))
	for _, t := range p.terms {
		t.holders.adjust(id, sign)
	}
	c.priorities.note(p.node, p.priority, int32(sign))
	c.resources.charge(id, &p.request, int64(sign))
	if p.holds {
		for _, h := range c.holds.holdsOf(p.Pod, p.Name) {
			c.holds.adjust(h, id, sign)
		}
	}
	if p.mounts {
		c.storage.podMoved(p)
	}
	c.unsettled.add(id)
}
