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

// domainSums spare a large census from being summed for every decision. They hold until a node gains or loses the key.
type domainSums struct {
	key     *labelKey
	version int
	bySlot  []int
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

// domainCounts are a census summed by the domains of one topology key.
type domainCounts struct {
	key      *labelKey // nil if no node has the key
	bands    []band    // disjoint; domains with no pod are in none
	pods     int
	byDomain map[*domain]int // built by the first at that needs it
}

// countByDomain sums the pods on the given nodes (nil for all) by domain. The result
// lives in scratch space.
func (c *Cluster) countByDomain(of *census, key *labelKey, within dense) domainCounts {
	t := domainCounts{key: key}
	if key == nil || of.empty() {
		return t
	}
	if key.perNode() {
		return c.countByNode(of, key, within)
	}
	start := len(c.bands)
	for _, d := range c.sumByDomain(of, key, within) {
		c.bands = append(c.bands, band{d.sum, d.nodes})
		t.pods += d.sum
		d.sum = 0
	}
	t.bands = c.bands[start:]
	return t
}

// countByNode is countByDomain for a key in which each node that has the key is a domain.
func (c *Cluster) countByNode(of *census, key *labelKey, within dense) domainCounts {
	t, s := domainCounts{key: key}, &c.scratch
	start := len(c.bands)
	if key.nodes.Count < c.size {
		labelled := s.Clone(key.has)
		if within != nil {
			labelled.And(within)
		}
		within = labelled
	}
	for _, b := range of.bands {
		if within != nil {
			b.nodes = s.Mask(b.nodes, within)
		}
		if b.nodes.Count > 0 {
			c.bands = append(c.bands, b)
			t.pods += b.count * b.nodes.Count
		}
	}
	t.bands = c.bands[start:]
	return t
}

// A census on fewNodes is quicker to sum afresh than to keep sums for.
const fewNodes = 24

// sumByDomain leaves each domain's count in its sum, and returns the domains that have one.
func (c *Cluster) sumByDomain(of *census, key *labelKey, within dense) []*domain {
	found := c.domains[:0]
	note := func(d *domain, pods int) {
		if d.sum == 0 {
			found = append(found, d)
		}
		d.sum += pods
	}
	if of.nodes() <= min(key.chunks, fewNodes+2*len(key.domains)) {
		for _, b := range of.bands {
			for id := range b.nodes.IDs() {
				if d := key.domainOf[id]; d != nil && (within == nil || within.Has(id)) {
					note(d, b.count)
				}
			}
		}
	} else {
		for slot, pods := range c.sumLarge(of, key, within) {
			if pods > 0 {
				note(key.domains[slot], pods)
			}
		}
	}
	c.domains = found
	return found
}

// sumLarge sums a census by domain slot.
func (c *Cluster) sumLarge(of *census, key *labelKey, within dense) []int {
	// Pods are mostly on the nodes that their siblings may use, and then those make no difference.
	if within != nil && slices.ContainsFunc(of.bands, func(b band) bool { return !within.Contains(b.nodes) }) {
		c.sums = c.sumBySlot(c.sums, of, key, within)
		return c.sums
	}
	i := slices.IndexFunc(of.sums, func(s *domainSums) bool { return s.key == key })
	if i < 0 {
		outdated := func(s *domainSums) bool { return s.version != s.key.version }
		of.sums = append(slices.DeleteFunc(of.sums, outdated), &domainSums{key: key, version: -1})
		i = len(of.sums) - 1
	}
	if kept := of.sums[i]; kept.version != key.version {
		kept.bySlot, kept.version = c.sumBySlot(kept.bySlot, of, key, nil), key.version
	}
	return of.sums[i].bySlot
}

// sumBySlot takes each band a word or a node at a time, whichever are fewer.
func (c *Cluster) sumBySlot(bySlot []int, of *census, key *labelKey, within dense) []int {
	bySlot = nodeset.Zeroed(bySlot, len(key.domains))
	for _, b := range of.bands {
		members := c.scratch.Expand(b.nodes)
		if within != nil {
			members.And(within)
		}
		if b.nodes.Count > key.chunks {
			for slot, d := range key.domains {
				bySlot[slot] += b.count * members.Overlap(d.nodes)
			}
		} else {
			members.And(key.has)
			for id := range members.IDs() {
				bySlot[key.domainOf[id].slot] += b.count
			}
		}
		c.scratch.Release(members)
	}
	return bySlot
}

// covers reports whether the node has the topology key.
func (t *domainCounts) covers(id nodeID) bool { return t.key != nil && t.key.has.Has(id) }

// at is the count in the node's domain.
func (t *domainCounts) at(id nodeID) int {
	if t.key == nil || t.key.perNode() {
		return countAt(t.bands, id)
	}
	if t.byDomain == nil {
		t.byDomain = make(map[*domain]int, len(t.bands))
		for _, b := range t.bands {
			t.byDomain[t.key.domainOf[b.nodes.First()]] = b.count
		}
	}
	return t.byDomain[t.key.domainOf[id]]
}
