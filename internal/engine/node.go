package engine

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// A node gathers what names one machine. Its pods can arrive before it and
// outlast it; they are invisible to every rule while it does not exist.
type node struct {
	name      string
	object    *v1.Node // nil while the node does not exist
	id        nodeID
	pods      []*Pod
	nominated []*Pod
	lowest    int32   // priority among its pods
	atLowest  int32   // how many have that
	firstPods [4]*Pod // spare it the first allocations
}

var unknownNode = node{id: noNode}

// usualPods is room enough on most nodes.
const usualPods = 32

func (n *node) add(p *Pod) {
	if len(n.pods) == cap(n.pods) && cap(n.pods) < usualPods {
		n.pods = append(make([]*Pod, 0, usualPods), n.pods...)
		clear(n.firstPods[:])
	}
	n.pods = append(n.pods, p)
}

// Node returns the named node, or nil.
func (c *Cluster) Node(name string) *v1.Node { return c.find(name).object }

func (c *Cluster) idOf(name string) nodeID { return c.find(name).id }

func (c *Cluster) find(name string) *node { return cmp.Or(c.named[name], &unknownNode) }

// only lends the set of the named nodes.
func (c *Cluster) only(names ...string) dense {
	set := c.scratch.Empty()
	for _, name := range names {
		if id := c.idOf(name); id != noNode {
			set.Add(id)
		}
	}
	return set
}

func (c *Cluster) nodeNamed(name string) *node {
	n := c.named[name]
	if n == nil {
		n = &node{name: name, id: noNode, lowest: noPriority}
		n.pods, c.named[name] = n.firstPods[:0], n
	}
	return n
}

func (c *Cluster) forgetIfUnused(n *node) {
	if n.object == nil && len(n.pods) == 0 && len(n.nominated) == 0 {
		delete(c.named, n.name)
	}
}

func (c *Cluster) setNode(object *v1.Node, exists bool) *v1.Node {
	n := c.nodeNamed(object.Name)
	previous := n.object
	switch {
	case exists && previous != nil:
		c.reindexNode(n, previous, object)
	case exists:
		c.assignID(n, kindOf(object))
		c.reindexNode(n, &v1.Node{}, object)
		for _, p := range n.pods {
			c.index(p)
		}
		if len(n.nominated) > 0 {
			c.nominated.Add(n.id)
		}
	case previous != nil:
		for _, p := range n.pods {
			c.unindex(p)
		}
		c.reindexNode(n, previous, &v1.Node{})
		c.releaseID(n)
	}
	c.forgetIfUnused(n)
	return previous
}

// reindexNode repairs only what differs, since most updates are heartbeats.
func (c *Cluster) reindexNode(n *node, old, now *v1.Node) {
	n.object = now
	if !sameMap(old.Labels, now.Labels) {
		c.relabel(n.id, old.Labels, now.Labels)
	}
	c.taints.update(n.id, old.Spec.Taints, now.Spec.Taints)
	c.declared.update(n.id, now.Status.DeclaredFeatures)
	if now.Spec.Unschedulable {
		c.cordoned.Add(n.id)
	} else {
		c.cordoned.Remove(n.id)
	}
	if !sameList(old.Status.Images, now.Status.Images) && !slices.EqualFunc(old.Status.Images, now.Status.Images, sameImage) {
		c.removeImages(n.id, old.Status.Images)
		c.addImages(n.id, now.Status.Images)
	}
	if !sameMap(old.Status.Allocatable, now.Status.Allocatable) && !maps.Equal(old.Status.Allocatable, now.Status.Allocatable) {
		c.resources.setAllocatable(n.id, old.Status.Allocatable, now.Status.Allocatable)
		c.changes.note(n.id)
	}
}

func (c *Cluster) relabel(id nodeID, old, now map[string]string) {
	for name, value := range old {
		if kept, ok := now[name]; !ok || kept != value {
			c.removeLabel(id, name, value)
			c.relabelled(id)
		}
	}
	for name, value := range now {
		if had, ok := old[name]; !ok || had != value {
			c.addLabel(id, name, value)
			c.relabelled(id)
		}
	}
}

func (c *Cluster) assignID(n *node, kind nodeKind) {
	if n.id = c.blocks.take(kind, c.size); int(n.id) == len(c.nodes) {
		c.grow(len(c.all) + 1)
	}
	c.nodes[n.id] = n
	c.all.Add(n.id)
	c.size++
	c.order.insert(n, &c.changes)
	c.relabelled(n.id)
	c.setDrivers(n, nil, c.storage.csiNodes[n.name])
}

// Expect makes room at once for the nodes among some objects, which are about to be applied. It only saves memory.
func (c *Cluster) Expect(objects []runtime.Object) {
	var trial blocks
	nodes := 0
	for _, object := range objects {
		if node, ok := object.(*v1.Node); ok {
			trial.take(kindOf(node), nodes)
			nodes++
		}
	}
	if len(trial.kinds) > len(c.all) {
		c.grow(len(trial.kinds))
	}
	c.order.names = slices.Grow(c.order.names, nodes)
}

func (c *Cluster) grow(words int) {
	c.all, c.unsettled.has = nodeset.Extend(c.all, words), nodeset.Extend(c.unsettled.has, words)
	c.nodes = nodeset.Extend(c.nodes, len(c.all)*blockSize)
	c.order.grow(len(c.all))
	c.resources.grow(len(c.all))
	for _, d := range c.storage.byDriver {
		d.grow(len(c.all))
	}
	c.changes.cover(len(c.nodes))
	c.preferences.relabelled.cover(len(c.nodes))
}

func (c *Cluster) releaseID(n *node) {
	c.order.remove(n)
	c.nominated.Remove(n.id)
	c.setDrivers(n, c.storage.csiNodes[n.name], nil)
	c.changes.note(n.id)
	c.all.Remove(n.id)
	c.size--
	c.nodes[n.id] = nil
	c.blocks.release(n.id)
	n.id, n.object = noNode, nil
}
