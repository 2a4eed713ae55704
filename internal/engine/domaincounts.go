package engine

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// domainCounts are a census summed by the domains of one topology key.
type domainCounts struct {
	key      *labelKey // nil if no node has the key
	bands    []band    // disjoint; domains with no pod are in none
	pods     int
	byDomain map[*domain]int // built by the first at that needs it
}

// domainSums spare a large census from being summed for every decision. They hold until a node gains or loses the key.
type domainSums struct {
	key     *labelKey
	version int
	bySlot  []int

	// For countAlike: the domains by their sums, as those stood when it was last asked.
	alike    []likeDomains
	listedAs []int // by slot
}

type likeDomains struct {
	count int
	nodes nodeset.Union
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
	note := func(d *domain, pods int) {
		b := nodeset.Push(&c.bands)
		b.count, b.nodes, t.pods = pods, d.nodes, t.pods+pods
	}
	if of.small(key) {
		for _, d := range c.sumSmall(of, key, within) {
			note(d, d.sum)
			d.sum = 0
		}
	} else {
		for slot, pods := range c.sumLarge(of, key, within) {
			if pods > 0 {
				note(key.domains[slot], pods)
			}
		}
	}
	t.bands = c.bands[start:]
	return t
}

// countAlike is countByDomain for a score, to which domains of one count are as good as one. A large census
// keeps those together, since a replica moves one rack from a count to the next and leaves fifty as they were.
func (c *Cluster) countAlike(of *census, key *labelKey, within dense) []band {
	const fewDomains = 8
	if key == nil || key.perNode() || len(key.domains) <= fewDomains || of.small(key) || !of.liesIn(within) {
		return c.countByDomain(of, key, within).bands
	}
	kept, start := c.keptSums(of, key), len(c.bands)
	kept.listedAs = nodeset.Extend(kept.listedAs, len(kept.bySlot))
	for slot, pods := range kept.bySlot {
		if listed := kept.listedAs[slot]; listed != pods {
			kept.regroup(key.domains[slot], listed, -1, len(c.all))
			kept.regroup(key.domains[slot], pods, +1, len(c.all))
			kept.listedAs[slot] = pods
		}
	}
	for i := range kept.alike {
		if like := &kept.alike[i]; like.nodes.Count > 0 {
			b := nodeset.Push(&c.bands)
			b.count, b.nodes = like.count, like.nodes.Sparse
		}
	}
	return c.bands[start:]
}

// regroup adds a domain to those of a count (+1), or takes it from them (-1).
func (s *domainSums) regroup(d *domain, count, sign, words int) {
	if count == 0 {
		return
	}
	i := slices.IndexFunc(s.alike, func(like likeDomains) bool { return like.count == count })
	if i < 0 {
		i = slices.IndexFunc(s.alike, func(like likeDomains) bool { return like.nodes.Count == 0 })
	}
	if i < 0 {
		i, s.alike = len(s.alike), append(s.alike, likeDomains{nodes: nodeset.NewUnion(words)})
	}
	s.alike[i].count = count
	s.alike[i].nodes.Move(d.nodes, sign)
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
	if within == nil {
		for i := range of.bands {
			t.pods += of.bands[i].count * of.bands[i].nodes.Count
		}
		t.bands = of.bands
		return t
	}
	for _, b := range of.bands {
		if b.nodes = s.Mask(b.nodes, within); b.nodes.Count > 0 {
			c.bands = append(c.bands, b)
			t.pods += b.count * b.nodes.Count
		}
	}
	t.bands = c.bands[start:]
	return t
}

// small reports whether it is quicker to sum afresh than to keep sums for.
func (c *census) small(key *labelKey) bool {
	const fewNodes = 24
	return c.nodes() <= min(key.chunks, fewNodes+2*len(key.domains))
}

// liesIn reports whether all its pods are on some nodes (nil for all). They are mostly on those that their siblings may use.
func (c *census) liesIn(nodes dense) bool {
	return nodes == nil || !slices.ContainsFunc(c.bands, func(b band) bool { return !nodes.Contains(b.nodes) })
}

// sumSmall leaves each domain's count in its sum, and returns the domains that have one.
func (c *Cluster) sumSmall(of *census, key *labelKey, within dense) []*domain {
	found := c.domains[:0]
	for _, b := range of.bands {
		for id := range b.nodes.IDs() {
			if d := key.domainOf[id]; d != nil && (within == nil || within.Has(id)) {
				if d.sum == 0 {
					found = append(found, d)
				}
				d.sum += b.count
			}
		}
	}
	c.domains = found
	return found
}

// sumLarge sums a census by domain slot.
func (c *Cluster) sumLarge(of *census, key *labelKey, within dense) []int {
	if of.liesIn(within) {
		return c.keptSums(of, key).bySlot
	}
	c.sums = c.sumBySlot(c.sums, of, key, within)
	return c.sums
}

func (c *Cluster) keptSums(of *census, key *labelKey) *domainSums {
	i := slices.IndexFunc(of.sums, func(s *domainSums) bool { return s.key == key })
	if i < 0 {
		outdated := func(s *domainSums) bool { return s.version != s.key.version }
		of.sums = append(slices.DeleteFunc(of.sums, outdated), &domainSums{key: key, version: -1})
		i = len(of.sums) - 1
	}
	kept := of.sums[i]
	if kept.version != key.version {
		*kept = domainSums{key: key, version: key.version, bySlot: c.sumBySlot(kept.bySlot, of, key, nil)}
	}
	return kept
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
