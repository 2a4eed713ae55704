package engine

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// A census counts some pods on each node, so relabelling a node leaves it true.
// countByDomain sums it by zone or rack when asked.
type census struct {
	bands     []band // by ascending count; nodes with no pod are in none
	sums      []*domainSums
	firstBand [1]band // most have no other
}

// A band is a set of nodes that share a count.
type band struct {
	count int
	nodes sparse
}

// start gives an empty census the room for its first nodes.
func (c *census) start(room []nodeset.Chunk) { c.firstBand[0].nodes.Chunks = room[:0] }

func (c *census) empty() bool { return len(c.bands) == 0 }

// nodes counts those that have any of the pods.
func (c *census) nodes() (n int) {
	for _, b := range c.bands {
		n += b.nodes.Count
	}
	return n
}

// within counts the pods on some nodes.
func (c *census) within(nodes dense) int {
	n := 0
	for _, b := range c.bands {
		n += b.count * nodes.Overlap(b.nodes)
	}
	return n
}

func countAt(bands []band, id nodeID) int {
	for i := range bands {
		if bands[i].nodes.Has(id) {
			return bands[i].count
		}
	}
	return 0
}

func (c *census) adjust(id nodeID, delta int) {
	for _, s := range c.sums {
		if s.version == s.key.version && int(id) < len(s.key.domainOf) && s.key.domainOf[id] != nil {
			s.bySlot[s.key.domainOf[id].slot] += delta
		}
	}
	count := delta
	for i := range c.bands {
		if b := &c.bands[i]; b.nodes.Remove(id) {
			if count += b.count; b.nodes.Count == 0 {
				room := b.nodes.Chunks
				if c.bands = slices.Delete(c.bands, i, i+1); c.empty() {
					c.start(room)
				}
			}
			break
		}
	}
	if count == 0 {
		return
	}
	i := 0
	for i < len(c.bands) && c.bands[i].count < count {
		i++
	}
	if c.empty() {
		c.bands, c.firstBand[0] = c.firstBand[:], band{count, sparse{Chunks: c.firstBand[0].nodes.Chunks[:0]}}
	} else if i == len(c.bands) || c.bands[i].count != count {
		c.bands = slices.Insert(c.bands, i, band{count: count})
	}
	c.bands[i].nodes.Add(id)
}
