package engine

import "math/bits"

// A ladder answers "which nodes are at this level or above" with one stored set.
type ladder struct {
	level  []uint16
	rungs  []dense // rungs[k] holds the nodes above level k
	counts []int   // their sizes
}

func (l *ladder) grow(words int) {
	l.level = extend(l.level, words*blockSize)
	for k := range l.rungs {
		l.rungs[k] = extend(l.rungs[k], words)
	}
}

func (l *ladder) move(id nodeID, level int) {
	from := int(l.level[id])
	l.level[id] = uint16(level)
	for len(l.rungs) < level {
		l.rungs = append(l.rungs, make(dense, len(l.level)/blockSize))
		l.counts = append(l.counts, 0)
	}
	for k := from; k < level; k++ {
		l.rungs[k].add(id)
		l.counts[k]++
	}
	for k := level; k < from; k++ {
		l.rungs[k].remove(id)
		l.counts[k]--
	}
}

// above returns the nodes of one block that are above the level.
func (l *ladder) above(level, word int) uint64 {
	if level >= len(l.rungs) {
		return 0
	}
	return l.rungs[level][word]
}

// A gauge holds an amount for each node, and finds the nodes that have too
// little by comparing only those whose amount is close.
type gauge struct {
	amount []int64
	ladder ladder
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
}

func (g *gauge) set(id nodeID, amount int64) {
	g.amount[id] = amount
	g.ladder.move(id, magnitude(amount))
}

// ample reports whether this many nodes clearly have the amount needed.
func (g *gauge) ample(need int64, nodes int) bool {
	level := magnitude(need)
	return level < len(g.ladder.counts) && g.ladder.counts[level] == nodes
}

// keepEnough keeps the nodes that have the amount needed, which is positive.
func (g *gauge) keepEnough(set dense, need int64) {
	level, rungs := magnitude(need), g.ladder.rungs
	if level > len(rungs) {
		clear(set)
		return
	}
	reach, exceed := rungs[level-1][:len(set)], dense(nil)
	if level < len(rungs) {
		exceed = rungs[level]
	}
	for w, word := range set {
		word &= reach[w]
		near := word
		if w < len(exceed) {
			near &^= exceed[w]
		}
		for ; near != 0; near &= near - 1 {
			i := bits.TrailingZeros64(near)
			word ^= uint64(g.amount[w*blockSize+i]-need) >> 63 << i // a branch here would be a coin toss
		}
		set[w] = word
	}
}

// keepShort keeps the others.
func (g *gauge) keepShort(set dense, need int64, s *scratch) {
	enough := s.clone(set)
	g.keepEnough(enough, need)
	set.andNot(enough)
	s.release(enough)
}
