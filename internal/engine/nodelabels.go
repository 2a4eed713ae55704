package engine

import (
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// A labelKey indexes the nodes that carry one label.
type labelKey struct {
	name    string
	nodes   sparse
	byValue map[string]*domain
	domains []*domain
	chunks  int // over all domains: the cost of visiting each
	version int // counts the nodes that have gained or lost it

	// Only keys in use as a topology have these, as they take room for every node.
	has      dense
	domainOf []*domain
}

// A domain is the nodes that share one value of a label.
type domain struct {
	value      string
	number     int64
	numeric    bool
	nodes      sparse
	slot       int              // in labelKey.domains
	sum        int              // zero, except while countByDomain runs
	firstChunk [1]nodeset.Chunk // all that a hostname needs
}

// perNode reports whether each domain is one node, as with hostnames.
func (k *labelKey) perNode() bool { return len(k.domains) == k.nodes.Count }

// with returns the nodes that have one value. The key is nil if no node has it.
func (k *labelKey) with(value string) sparse {
	if k != nil {
		if d := k.byValue[value]; d != nil {
			return d.nodes
		}
	}
	return sparse{}
}

func (c *Cluster) addLabel(id nodeID, name, value string) {
	key := ensure(&c.labels, name)
	key.name = name
	d := key.byValue[value]
	if d == nil {
		number, err := strconv.ParseInt(value, 10, 64)
		d = &domain{value: value, number: number, numeric: err == nil, slot: len(key.domains)}
		d.nodes.Chunks = d.firstChunk[:0]
		store(&key.byValue, value, d, true)
		key.domains = append(key.domains, d)
	}
	key.chunks -= len(d.nodes.Chunks)
	d.nodes.Add(id)
	key.chunks += len(d.nodes.Chunks)
	key.nodes.Add(id)
	key.version++
	if key.has != nil || name == v1.LabelHostname || name == v1.LabelTopologyZone { // which default spreading uses
		c.widenTopology(key)
		key.has.Add(id)
		key.domainOf[id] = d
	}
}

func (c *Cluster) removeLabel(id nodeID, name, value string) {
	key := c.labels[name]
	d := key.byValue[value]
	key.chunks -= len(d.nodes.Chunks)
	d.nodes.Remove(id)
	key.chunks += len(d.nodes.Chunks)
	key.nodes.Remove(id)
	key.version++
	if key.has != nil {
		key.has.Remove(id)
		key.domainOf[id] = nil
	}
	if d.nodes.Count == 0 {
		last := len(key.domains) - 1
		moved := key.domains[last]
		key.domains[d.slot], moved.slot = moved, d.slot
		key.domains = key.domains[:last]
		delete(key.byValue, value)
	}
	if key.nodes.Count == 0 {
		delete(c.labels, name)
	}
}

// topology returns a label's index ready for countByDomain, or nil if no node has the label.
func (c *Cluster) topology(name string) *labelKey {
	recent := &c.topologies[len(name)%len(c.topologies)]
	if *recent == nil || (*recent).name != name || (*recent).nodes.Count == 0 {
		*recent = c.labels[name]
	}
	key := *recent
	if key == nil || len(key.has) == len(c.all) {
		return key
	}
	first := key.has == nil
	if c.widenTopology(key); first {
		key.has.Include(key.nodes)
		for _, d := range key.domains {
			for id := range d.nodes.IDs() {
				key.domainOf[id] = d
			}
		}
	}
	return key
}

func (c *Cluster) widenTopology(key *labelKey) {
	key.has, key.domainOf = nodeset.Extend(key.has, len(c.all)), nodeset.Extend(key.domainOf, len(c.nodes))
}

// keepLabelled removes from the set the nodes that lack a topology key.
func keepLabelled(set dense, key *labelKey) {
	if key == nil {
		clear(set)
		return
	}
	set.And(key.has)
}

// domainsIn counts the domains that have a node in the set (nil for all), stopping at limit.
func (k *labelKey) domainsIn(set dense, limit int) int {
	if k == nil {
		return 0
	}
	if set == nil {
		return min(len(k.domains), limit)
	}
	if k.perNode() {
		return min(set.Overlap(k.nodes), limit)
	}
	n := 0
	for _, d := range k.domains {
		if n == limit {
			break
		}
		if set.Meets(d.nodes) {
			n++
		}
	}
	return n
}
