package nodeset

import (
	"math/bits"
	"slices"
)

// Amounts hold an amount for each node, and find the nodes that have too
// little by comparing only those whose amount is close.
type Amounts struct {
	Of     []int64
	Levels Levels
	exact  []exactSet // for the last few amounts asked for
}

// An exactSet holds the nodes that have one amount. Like nodes are all close to
// a request that nearly fills one, and each of its replicas would compare them all again.
type exactSet struct {
	need     int64
	compared int   // nodes and words compared with it so far
	enough   Dense // nil until that has cost as much as building this does
}

const maxExactSets = 12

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
	g.exact = nil
}

func (g *Amounts) Set(id ID, amount int64) {
	g.Of[id] = amount
	g.Levels.Move(id, magnitude(amount))
	for i := range g.exact {
		if e := &g.exact[i]; e.enough != nil {
			lacks := uint64((amount - e.need) >> 63)
			e.enough[id.Word()] = e.enough[id.Word()]&^id.Bit() | id.Bit()&^lacks
		}
	}
}

// Ample reports whether this many nodes clearly have the amount needed.
func (g *Amounts) Ample(need int64, nodes int) bool { return g.Levels.Lowest(nodes) > magnitude(need) }

// KeepEnough keeps the nodes that have the amount needed, which is positive.
func (g *Amounts) KeepEnough(set Dense, need int64) {
	e := g.exactSetFor(need)
	if e.enough == nil && e.compared > len(g.Of) {
		e.enough = slices.Clone(g.Levels.Above(0))
		g.compare(e.enough, need)
	}
	if e.enough != nil {
		set.And(e.enough)
	} else {
		e.compared += len(set) + g.compare(set, need)
	}
}

func (g *Amounts) exactSetFor(need int64) *exactSet {
	for i := range g.exact {
		if g.exact[i].need == need {
			return &g.exact[i]
		}
	}
	if len(g.exact) == maxExactSets {
		g.exact = slices.Delete(g.exact, 0, 1)
	}
	g.exact = append(g.exact, exactSet{need: need})
	return &g.exact[len(g.exact)-1]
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
