package engine

import (
	"cmp"
	"math/bits"
)

// A ladder answers "which nodes are above this level" with one stored set.
type ladder struct {
	level  []uint16
	counts []int   // counts[k] nodes are above level k
	rungs  []dense // those nodes; nil until asked for, as most levels never are
}

func (l *ladder) grow(words int) {
	l.level = extend(l.level, words*blockSize)
	for k, rung := range l.rungs {
		if rung != nil {
			l.rungs[k] = extend(rung, words)
		}
	}
}

func (l *ladder) move(id nodeID, level int) {
	from := int(l.level[id])
	if from == level {
		return
	}
	l.level[id], l.counts = uint16(level), extend(l.counts, level)
	change := cmp.Compare(level, from)
	for k := min(from, level); k < max(from, level); k++ {
		if l.counts[k] += change; k < len(l.rungs) && l.rungs[k] != nil {
			l.rungs[k][id.word()] ^= id.bit()
		}
	}
}

// above returns the nodes that are above a level.
func (l *ladder) above(level int) dense {
	if level >= len(l.rungs) || l.rungs[level] == nil {
		l.build(level)
	}
	return l.rungs[level]
}

func (l *ladder) build(level int) {
	rung := make(dense, len(l.level)/blockSize)
	for w := range rung {
		for i, own := range block(l.level, w) {
			rung[w] |= uint64(level-int(own)) >> 63 << i
		}
	}
	l.rungs = extend(l.rungs, level+1)
	l.rungs[level] = rung
}

// A gauge holds an amount for each node, and finds the nodes that have too
// little by comparing only those whose amount is close.
type gauge struct {
	amount []int64
	ladder ladder
	exact  exactRung
}

// An exactRung holds the nodes that have the amount last asked for. Like nodes are all close to
// a request that nearly fills one, and each of its replicas would compare them all again.
type exactRung struct {
	need     int64
	compared int   // nodes compared with it so far
	enough   dense // empty until that has cost as much as building this does
}

// magnitude is a logarithm with eight levels to each doubling.
func magnitude(amount int64) int {
	if amount < 16 {
		return int(max(amount, 0))
	}
	shift := bits.Len64(uint64(amount)) - 4
	return shift*8 + int(amount>>shift)
}

func (g *gauge) grow(words int) {
	g.amount = extend(g.amount, words*blockSize)
	g.ladder.grow(words)
	g.exact.enough = g.exact.enough[:0]
}

func (g *gauge) set(id nodeID, amount int64) {
	g.amount[id] = amount
	g.ladder.move(id, magnitude(amount))
	if e := &g.exact; len(e.enough) > 0 {
		if e.enough.remove(id); amount >= e.need {
			e.enough.add(id)
		}
	}
}

// ample reports whether this many nodes clearly have the amount needed.
func (g *gauge) ample(need int64, nodes int) bool {
	level := magnitude(need)
	return level < len(g.ladder.counts) && g.ladder.counts[level] == nodes
}

// keepEnough keeps the nodes that have the amount needed, which is positive.
func (g *gauge) keepEnough(set dense, need int64) {
	e := &g.exact
	if e.need != need {
		*e = exactRung{need: need, enough: e.enough[:0]}
	}
	if len(e.enough) == 0 && e.compared > len(g.amount) {
		e.enough = append(e.enough, g.ladder.above(0)...)
		g.compare(e.enough, need)
	}
	if len(e.enough) > 0 {
		set.and(e.enough)
	} else {
		e.compared += g.compare(set, need)
	}
}

// compare does the work of keepEnough, and returns how many nodes were too close for the ladder to tell.
func (g *gauge) compare(set dense, need int64) (compared int) {
	level := magnitude(need)
	reach, exceed := g.ladder.above(level - 1)[:len(set)], g.ladder.above(level)[:len(set)]
	for w, word := range set {
		word &= reach[w]
		near := word &^ exceed[w]
		for ; near != 0; near &= near - 1 {
			i := bits.TrailingZeros64(near)
			word ^= uint64(g.amount[w*blockSize+i]-need) >> 63 << i // a branch here would be a coin toss
			compared++
		}
		set[w] = word
	}
	return compared
}

// keepShort keeps the others.
func (g *gauge) keepShort(set dense, need int64, s *scratch) {
	enough := s.clone(set)
	g.keepEnough(enough, need)
	set.andNot(enough)
	s.release(enough)
}
