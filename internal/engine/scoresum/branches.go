package scoresum

import (
	"math"
	"slices"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// branches is the grader for several terms of any amounts, whose tiers would be too many to list.
// It takes a level of each term in turn, and goes on only with nodes whose sums are still in
// doubt. Where that rules out too little, it leaves the work to nodeByNode.
type branches struct {
	scratch  *nodeset.Scratch
	terms    []Term
	levels   [][]level // by term, lowest first
	nodes    nodeset.Dense
	left     nodeset.Dense // the nodes that are yet to be gathered
	budget   int           // intersections that it may still make
	fallback *nodeByNode
	gaveUp   bool

	final Scale
	all   Span
	best  end // of the sums, that which scores most
}

// A level is the nodes to which a term adds one amount.
type level struct {
	amount float64
	nodes  nodeset.Dense
}

// An end is the lowest or the highest of some amounts.
type end bool

const lowest, highest end = false, true

// nth counts levels from this end.
func (e end) nth(levels []level, n int) *level {
	if e == highest {
		n = len(levels) - 1 - n
	}
	return &levels[n]
}

func (e end) beyond(a, b float64) bool { return e == highest && a > b || e == lowest && a < b }

const (
	maxLevels = 48
	// Adding one term node by node takes about as long as this many intersections.
	termCost = 128
)

// sum reports false if a term has too many levels.
func (b *branches) sum(terms []Term, nodes nodeset.Dense, s *nodeset.Scratch, fallback *nodeByNode) bool {
	b.scratch, b.terms, b.nodes, b.fallback, b.gaveUp = s, terms, nodes, fallback, false
	b.levels, b.budget = nodeset.Extend(b.levels[:cap(b.levels)], len(terms))[:len(terms)], termCost*len(terms)
	for i, t := range terms {
		levels := b.levels[i][:0]
		at := func(amount float64) nodeset.Dense {
			n := 0
			for n < len(levels) && levels[n].amount < amount {
				n++
			}
			if n == len(levels) || levels[n].amount != amount {
				levels = slices.Insert(levels, n, level{amount, s.Empty()})
			}
			return levels[n].nodes
		}
		for _, r := range t.raises {
			if at(r.amount).Include(r.nodes); len(levels) > maxLevels {
				return false
			}
		}
		if !t.raisesAll() {
			rest := s.Clone(nodes)
			for _, l := range levels {
				rest.AndNot(l.nodes)
			}
			if !rest.Empty() {
				at(t.rest).Or(rest)
			}
			s.Release(rest)
		}
		b.levels[i] = levels
	}
	b.left = s.Clone(nodes)
	return !nodes.Empty()
}

// bound adds to a sum one end of each term from the given one on. Rounding never
// swaps two sums that are made in the same order, so no node's lies beyond it.
func (b *branches) bound(sum float64, term int, e end) float64 {
	for _, levels := range b.levels[term:] {
		sum += e.nth(levels, 0).amount
	}
	return sum
}

// extreme returns one end of the sums of some nodes, which have the same from earlier terms, if that lies beyond the record.
func (b *branches) extreme(nodes nodeset.Dense, sum float64, term int, e end, record float64) float64 {
	if term == len(b.levels) {
		return sum
	}
	part := b.scratch.Dirty()
	for n := 0; n < len(b.levels[term]) && b.budget > 0; n++ {
		l := e.nth(b.levels[term], n)
		if !e.beyond(b.bound(sum+l.amount, term+1, e), record) {
			break
		}
		if b.budget--; part.Intersect(nodes, l.nodes) {
			record = b.extreme(part, sum+l.amount, term+1, e, record)
		}
	}
	b.scratch.Release(part)
	return record
}

func (b *branches) normalise(final Scale) markSet {
	b.final, b.all = final, Span{b.extreme(b.nodes, 0, 0, lowest, math.Inf(1)), b.extreme(b.nodes, 0, 0, highest, math.Inf(-1))}
	if b.budget == 0 {
		return b.giveUp()
	}
	low, high := b.mark(b.all.Least), b.mark(b.all.Most)
	b.best = low <= high
	return marksBetween(low, high)
}

func (b *branches) giveUp() markSet {
	b.gaveUp = true
	b.fallback.sum(b.terms, b.nodes, b.scratch)
	return b.fallback.normalise(b.final)
}

// mark scores a sum or a bound.
func (b *branches) mark(raw float64) mark {
	return b.final.mark(min(max(raw, b.all.Least), b.all.Most), b.all)
}

func (b *branches) gather(into nodeset.Dense, wanted mark) {
	if !b.gaveUp {
		if b.collect(into, b.left, 0, 0, wanted); b.budget > 0 {
			b.left.AndNot(into)
			return
		}
		b.giveUp()
	}
	b.fallback.gather(into, wanted)
}

// collect takes those that score as much as is wanted from some nodes, which have the same sum from earlier terms.
func (b *branches) collect(into, nodes nodeset.Dense, sum float64, term int, wanted mark) {
	if b.mark(b.bound(sum, term, !b.best)) >= wanted {
		into.Or(nodes)
		return
	}
	part := b.scratch.Dirty()
	for n := 0; n < len(b.levels[term]) && b.budget > 0; n++ {
		l := b.best.nth(b.levels[term], n)
		if b.mark(b.bound(sum+l.amount, term+1, b.best)) < wanted {
			break
		}
		if b.budget--; part.Intersect(nodes, l.nodes) {
			b.collect(into, part, sum+l.amount, term+1, wanted)
		}
	}
	b.scratch.Release(part)
}
