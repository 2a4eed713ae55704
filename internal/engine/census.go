package engine

import "slices"

// A census counts some pods on each node. It knows nothing of zones or racks,
// so relabelling a node leaves it true; a tally sums it by domain when asked.
type census struct {
	bands []band // by ascending count; nodes with no pod are in none
}

// A band is a set of nodes that share a count.
type band struct {
	count int
	nodes sparse
}

func (c *census) empty() bool { return len(c.bands) == 0 }

// within counts the pods on some nodes.
func (c *census) within(nodes dense) int {
	n := 0
	for _, b := range c.bands {
		n += b.count * nodes.overlap(b.nodes)
	}
	return n
}

// excludeAll removes the nodes that have any of the pods.
func (d dense) excludeAll(pods *census) {
	for _, b := range pods.bands {
		d.exclude(b.nodes)
	}
}

func countAt(bands []band, id nodeID) int {
	for i := range bands {
		if bands[i].nodes.has(id) {
			return bands[i].count
		}
	}
	return 0
}

func (c *census) adjust(id nodeID, delta int) {
	count := delta
	for i := range c.bands {
		if b := &c.bands[i]; b.nodes.remove(id) {
			count += b.count
			if b.nodes.count == 0 {
				c.bands = slices.Delete(c.bands, i, i+1)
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
	if i == len(c.bands) || c.bands[i].count != count {
		c.bands = slices.Insert(c.bands, i, band{count: count})
	}
	c.bands[i].nodes.add(id)
}

// A tally is a census summed by the domains of one topology key.
type tally struct {
	key      *labelKey // nil if no node has the key
	bands    []band    // disjoint; domains with no pod are in none
	pods     int
	byDomain map[*domain]int // built by the first at that needs it
}

// tally sums the pods on the given nodes (nil for all) by domain. The result
// lives in scratch space.
func (c *Cluster) tally(of *census, key *labelKey, within dense) tally {
	t := tally{key: key}
	if key == nil || of.empty() {
		return t
	}
	s := &c.scratch
	start := len(s.bands)
	if key.perNode() {
		if key.nodes.count < c.size {
			labelled := s.clone(key.has)
			if within != nil {
				labelled.and(within)
			}
			within = labelled
		}
		for _, b := range of.bands {
			if within != nil {
				b.nodes = s.mask(b.nodes, within)
			}
			if b.nodes.count > 0 {
				s.bands = append(s.bands, b)
				t.pods += b.count * b.nodes.count
			}
		}
	} else {
		for _, d := range c.sumByDomain(of, key, within) {
			s.bands = append(s.bands, band{d.sum, d.nodes})
			t.pods += d.sum
			d.sum = 0
		}
	}
	t.bands = s.bands[start:]
	return t
}

// sumByDomain leaves each domain's count in its sum, and returns the domains that have one.
func (c *Cluster) sumByDomain(of *census, key *labelKey, within dense) []*domain {
	found := c.domains[:0]
	note := func(d *domain, pods int) {
		if d.sum == 0 {
			found = append(found, d)
		}
		d.sum += pods
	}
	for _, b := range of.bands {
		if b.nodes.count <= key.chunks {
			for id := range b.nodes.ids() {
				if d := key.domainOf[id]; d != nil && (within == nil || within.has(id)) {
					note(d, b.count)
				}
			}
			continue
		}
		// The band is large, so counting a word at a time is quicker.
		members := c.scratch.expand(b.nodes)
		if within != nil {
			members.and(within)
		}
		for _, d := range key.domains {
			if n := members.overlap(d.nodes); n > 0 {
				note(d, n*b.count)
			}
		}
		c.scratch.release(members)
	}
	c.domains = found
	return found
}

// covers reports whether the node has the topology key.
func (t *tally) covers(id nodeID) bool { return t.key != nil && t.key.has.has(id) }

// at is the count in the node's domain.
func (t *tally) at(id nodeID) int {
	if t.key == nil || t.key.perNode() {
		return countAt(t.bands, id)
	}
	if t.byDomain == nil {
		t.byDomain = make(map[*domain]int, len(t.bands))
		for _, b := range t.bands {
			t.byDomain[t.key.domainOf[b.nodes.first()]] = b.count
		}
	}
	return t.byDomain[t.key.domainOf[id]]
}
