package nodeset

// Levels answer "which nodes are above this level" with one stored set.
type Levels struct {
	histogram
	sets []Dense // by level; nil until asked for, as most levels never are
}

func (l *Levels) Grow(words int) {
	l.level = Extend(l.level, words*BlockSize)
	for k, set := range l.sets {
		if set != nil {
			l.sets[k] = Extend(set, words)
		}
	}
}

func (l *Levels) Move(id ID, level int) {
	if level == int(l.level[id]) {
		return
	}
	low, high := l.move(id, level)
	for k := low; k < min(high, len(l.sets)); k++ {
		if set := l.sets[k]; set != nil {
			set[id.Word()] ^= id.Bit()
		}
	}
}

// Above returns the nodes that are above a level.
func (l *Levels) Above(level int) Dense {
	if level >= len(l.sets) || l.sets[level] == nil {
		l.build(level)
	}
	return l.sets[level]
}

func (l *Levels) build(level int) {
	set := make(Dense, len(l.level)/BlockSize)
	for w := range set {
		for i, own := range Block(l.level, w) {
			set[w] |= uint64(level-int(own)) >> 63 << i
		}
	}
	l.sets = Extend(l.sets, level+1)
	l.sets[level] = set
}

// A Gauge is Levels for a reader that wants another level in each block. It keeps a block's words for all levels side by side.
type Gauge struct {
	histogram
	blocks [][Full + 1]uint64
}

// Full is the highest level of a Gauge.
const Full = 255

func (g *Gauge) Grow(words int) {
	g.level, g.blocks = Extend(g.level, words*BlockSize), Extend(g.blocks, words)
}

func (g *Gauge) Move(id ID, level uint8) {
	low, high := g.move(id, int(level))
	words, bit := g.blocks[id.Word()][low:high], id.Bit()
	for k := range words {
		words[k] ^= bit
	}
}

// Above returns the nodes of a block that are above a level.
func (g *Gauge) Above(w int, level uint8) uint64 { return g.blocks[w][level] }

// A histogram has each node's level, and knows the lowest.
type histogram struct {
	level  []uint16
	counts []int32 // by level, from 1
	raised int     // nodes above zero
	floor  int     // no level between zero and this has a node
}

// move returns a node's old and new levels, the lower first.
func (h *histogram) move(id ID, to int) (low, high int) {
	from := int(h.level[id])
	if h.level[id] = uint16(to); from > 0 {
		h.counts[from]--
		h.raised--
	}
	if to >= len(h.counts) {
		h.counts = Extend(h.counts, to+1)
	}
	if to > 0 {
		h.counts[to]++
		h.raised, h.floor = h.raised+1, min(h.floor, to)
	}
	return min(from, to), max(from, to)
}

// Lowest returns the lowest level among so many nodes, all others being at zero.
func (h *histogram) Lowest(nodes int) int {
	if h.raised < max(nodes, 1) {
		return 0
	}
	for h.counts[h.floor] == 0 {
		h.floor++
	}
	return h.floor
}
