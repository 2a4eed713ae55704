package engine

import (
	"math"
	"math/bits"
	"slices"
)

const maxScore = 100

// share is a raw score as a whole percentage of the highest.
func share(raw, most float64) int64 {
	if most == 0 {
		return 0
	}
	return maxScore * int64(raw) / int64(most)
}

// A partition takes one plugin's raw scores as a sum of terms, and gives back its final ones as
// sets of nodes that score alike. Both are usually few, and then scoring costs some passes
// over the words of a set and none over the nodes.
type partition struct {
	scratch *scratch
	nodes   dense
	ignored dense // nodes that score nothing and have no part in normalising; nil for none
	terms   []term

	grades []grade // best first; some may turn out to have no node
	grader grader  // which is one of the following
	tiers  tiers
	planes planes
	column column
}

// A term adds to each of some disjoint sets of nodes an amount of its own, and one to the rest.
type term struct {
	raises []raise
	rest   float64
}

type raise struct {
	nodes  sparse
	amount float64 // whole for all plugins but one, and then summed in kube-scheduler's order
}

// A grade is the nodes that have one final score.
type grade struct {
	score int64
	nodes dense // nil until it is asked for, as most never are
}

// A grader is one way to add up terms.
type grader interface {
	// normalise returns at least the final scores that any node has.
	normalise(final scale) markSet
	// gather fills an empty set with the nodes that have one of those. It is asked for each in turn, best first.
	gather(into dense, wanted mark)
}

// A span is the lowest and the highest raw score.
type span struct{ least, most float64 }

var noSpan = span{math.Inf(1), math.Inf(-1)}

func (s span) holds(raw float64) bool { return s.least <= raw && raw <= s.most }

func (s *span) widen(raw float64) { s.least, s.most = min(s.least, raw), max(s.most, raw) }

// A mark is a final score.
type mark int8

type markSet [2]uint64

func (s *markSet) add(m mark) { s[m/64] |= 1 << (m % 64) }

// A scale turns a raw score into a final one, which either never falls or never rises as the raw one rises.
type scale func(raw float64, all span) int64

// mark clamps a score. Only a weight that the API server refuses leads to one out of range.
func (s scale) mark(raw float64, all span) mark { return mark(min(max(s(raw, all), 0), maxScore)) }

func (p *partition) reset(s *scratch, feasible dense) {
	p.scratch, p.nodes, p.ignored, p.terms = s, feasible, nil, p.terms[:0]
}

// ignoreBeyond, called at most once, ignores the nodes beyond a set (nil for none). It returns those that remain.
func (p *partition) ignoreBeyond(to dense) dense {
	if to != nil && p.nodes.exceeds(to) {
		p.ignored = p.scratch.without(p.nodes, to)
		p.nodes = p.scratch.without(p.nodes, p.ignored)
	}
	return p.nodes
}

// add is a term that raises one set of nodes.
func (p *partition) add(nodes sparse, amount float64) { p.newTerm(0).raise(nodes, amount) }

// newTerm returns a term to fill in before the next, given what it adds to the nodes that it does not raise.
func (p *partition) newTerm(rest float64) *term {
	n := len(p.terms)
	p.terms = extend(p.terms[:cap(p.terms)], n+1)[:n+1] // keeps the room that an earlier term had
	t := &p.terms[n]
	t.raises, t.rest = t.raises[:0], rest
	return t
}

func (t *term) raise(nodes sparse, amount float64) {
	if nodes.count > 0 {
		t.raises = append(t.raises, raise{nodes, amount})
	}
}

// foldLast adds the last term to the one before if both raise the same sets, as a pod's own term
// and that of its running siblings do. Their amounts must be whole, or the sum might round otherwise.
func (p *partition) foldLast() {
	n := len(p.terms) - 1
	if n == 0 || !slices.EqualFunc(p.terms[n-1].raises, p.terms[n].raises, func(a, b raise) bool { return a.nodes.equals(b.nodes) }) {
		return
	}
	for i, r := range p.terms[n].raises {
		p.terms[n-1].raises[i].amount += r.amount
	}
	p.terms[n-1].rest += p.terms[n].rest
	p.terms = p.terms[:n]
}

// flat gives all nodes one final score.
func (p *partition) flat(score int64) { p.grades = append(p.grades[:0], grade{score, p.nodes}) }

// normalise ends the terms, and lists the grades.
func (p *partition) normalise(final scale) {
	switch {
	case len(p.terms) == 0 && p.ignored == nil:
		p.flat(final(0, span{}))
		return
	case p.tiers.sum(p.terms, p.nodes, p.scratch):
		p.grader = &p.tiers
	case p.planes.sum(p.terms, p.nodes, p.scratch):
		p.grader = &p.planes
	default:
		p.column.sum(p.terms, p.nodes, p.scratch)
		p.grader = &p.column
	}
	given := p.grader.normalise(final)
	if p.ignored != nil {
		given.add(0)
	}
	p.grades = p.grades[:0]
	for w, word := range given {
		for ; word != 0; word &= word - 1 {
			p.grades = append(p.grades, grade{score: int64(w*64 + bits.TrailingZeros64(word))})
		}
	}
	slices.Reverse(p.grades)
}

// graded returns the nodes of a grade. All better ones must have been asked for.
func (p *partition) graded(i int) dense {
	g := &p.grades[i]
	if g.nodes == nil {
		g.nodes = p.scratch.empty()
		if p.grader.gather(g.nodes, mark(g.score)); g.score == 0 && p.ignored != nil {
			g.nodes.or(p.ignored)
		}
	}
	return g.nodes
}
