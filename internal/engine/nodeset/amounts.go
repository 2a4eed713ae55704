package nodeset

import (
	"cmp"
	"math/bits"
)

// Levels answer "which nodes are above this level" with one stored set.
type Levels struct {
	level  []uint16
	counts []int   // counts[k] nodes are above level k
	sets   []Dense // those nodes; nil until asked for, as most levels never are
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
	from := int(l.level[id])
	if from == level {
		return
	}
	l.level[id], l.counts = uint16(level), Extend(l.counts, level)
	change := cmp.Compare(level, from)
	for k := min(from, level); k < max(from, level); k++ {
		if l.counts[k] += change; k < len(l.sets) && l.sets[k] != nil {
			l.sets[k][id.Word()] ^= id.Bit()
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

// Lowest returns the lowest level among so many nodes, all others being at zero.
func (l *Levels) Lowest(nodes int) (level int) {
	for level < len(l.counts) && l.counts[level] == nodes {
		level++
	}
	return level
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

// Amounts hold an amount for each node, and find the nodes that have too
// little by comparing only those whose amount is close.
type Amounts struct {
	Of     []int64
	Levels Levels
	exact  exactSet
}

// An exactSet holds the nodes that have the amount last asked for. Like nodes are all close to
// a request that nearly fills one, and each of its replicas would compare them all again.
type exactSet struct {
	need     int64
	compared int   // nodes compared with it so far
	enough   Dense // empty until that has cost as much as building this does
}

// magnitude is a logarithm with eight levels to each doubling.
func magnitude(amount int64) int {
	if amount < 16 {
		return int(max(amount, 0))
	}
	shift := bits.Len64(uint64(amount)) - 4
	return shift*8 + int(amount>>shift)
}

func (g *Amounts) Grow(words int) {
	g.Of = Extend(g.Of, words*BlockSize)
	g.Levels.Grow(words)
	g.exact.enough = g.exact.enough[:0]
}

func (g *Amounts) Set(id ID, amount int64) {
	g.Of[id] = amount
	g.Levels.Move(id, magnitude(amount))
	if e := &g.exact; len(e.enough) > 0 {
		if e.enough.Remove(id); amount >= e.need {
			e.enough.Add(id)
		}
	}
}

// Ample reports whether this many nodes clearly have the amount needed.
func (g *Amounts) Ample(need int64, nodes int) bool {
	level := magnitude(need)
	return level < len(g.Levels.counts) && g.Levels.counts[level] == nodes
}

// KeepEnough keeps the nodes that have the amount needed, which is positive.
func (g *Amounts) KeepEnough(set Dense, need int64) {
	e := &g.exact
	if e.need != need {
		*e = exactSet{need: need, enough: e.enough[:0]}
	}
	if len(e.enough) == 0 && e.compared > len(g.Of) {
		e.enough = append(e.enough, g.Levels.Above(0)...)
		g.compare(e.enough, need)
	}
	if len(e.enough) > 0 {
		set.And(e.enough)
	} else {
		e.compared += g.compare(set, need)
	}
}

// compare does the work of KeepEnough, and returns how many nodes were too close for the levels to tell.
func (g *Amounts) compare(set Dense, need int64) (compared int) {
	level := magnitude(need)
	reach, exceed := g.Levels.Above(level - 1)[:len(set)], g.Levels.Above(level)[:len(set)]
	for w, word := range set {
		word &= reach[w]
		near := word &^ exceed[w]
		for ; near != 0; near &= near - 1 {
			i := bits.TrailingZeros64(near)
			word ^= uint64(g.Of[w*BlockSize+i]-need) >> 63 << i // a branch here would be a coin toss
			compared++
		}
		set[w] = word
	}
	return compared
}

// KeepShort keeps the others.
func (g *Amounts) KeepShort(set Dense, need int64, s *Scratch) {
	enough := s.Clone(set)
	g.KeepEnough(enough, need)
	set.AndNot(enough)
	s.Release(enough)
}
