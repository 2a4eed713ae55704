// Package scoresum adds up one plugin's score over sets of nodes, and grades the nodes by it.
package scoresum

import (
	"math"
	"math/bits"
	"slices"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

const MaxScore = 100

// Share is a raw score as a whole percentage of the highest.
func Share(raw, most float64) int64 {
	if most == 0 {
		return 0
	}
	return MaxScore * int64(raw) / int64(most)
}

// A Partition takes one plugin's raw scores as a sum of terms, and gives back its final ones as
// sets of nodes that score alike. Both are usually few, and then scoring costs some passes
// over the words of a set and none over the nodes.
type Partition struct {
	scratch *nodeset.Scratch
	nodes   nodeset.Dense
	size    int           // of the cluster
	ignored nodeset.Dense // nodes that score nothing and have no part in normalising; nil for none
	Terms   []Term

	Grades     []Grade // best first; some may turn out to have no node
	grader     grader  // which is one of the following
	tiers      tiers
	bitSlices  bitSlices
	branches   branches
	nodeByNode nodeByNode
}

// A Term adds to each of some disjoint sets of nodes an amount of its own, and one to the rest.
type Term struct {
	raises   []raise
	rest     float64
	unraised int // nodes of the whole cluster, being scored or not
}

func (t *Term) raisesAll() bool { return t.unraised == 0 }

type raise struct {
	nodes  nodeset.Sparse
	amount float64 // whole for all plugins but one, and then summed in kube-scheduler's order
}

// A Grade is the nodes that have one final score.
type Grade struct {
	Score int64
	nodes nodeset.Dense // nil until it is asked for, as most never are
}

// A grader is one way to add up terms.
type grader interface {
	// normalise returns at least the final scores that any node has.
	normalise(final Scale) markSet
	// gather fills an empty set with the nodes that have one of those. It is asked for each in turn, best first.
	gather(into nodeset.Dense, wanted mark)
}

// A Span is the lowest and the highest raw score.
type Span struct{ Least, Most float64 }

var noSpan = Span{math.Inf(1), math.Inf(-1)}

func (s Span) holds(raw float64) bool { return s.Least <= raw && raw <= s.Most }

func (s *Span) widen(raw float64) { s.Least, s.Most = min(s.Least, raw), max(s.Most, raw) }

// A mark is a final score.
type mark int8

type markSet [2]uint64

func (s *markSet) add(m mark) { s[m/64] |= 1 << (m % 64) }

func marksBetween(a, b mark) (s markSet) {
	for m := min(a, b); m <= max(a, b); m++ {
		s.add(m)
	}
	return s
}

// A Scale turns a raw score into a final one, which either never falls or never rises as the raw one rises.
type Scale func(raw float64, all Span) int64

// mark clamps a score. Only a weight that the API server refuses leads to one out of range.
func (s Scale) mark(raw float64, all Span) mark { return mark(min(max(s(raw, all), 0), MaxScore)) }

func (p *Partition) Reset(s *nodeset.Scratch, feasible nodeset.Dense, clusterSize int) {
	p.scratch, p.nodes, p.size, p.ignored, p.Terms = s, feasible, clusterSize, nil, p.Terms[:0]
}

// ignoreBeyond, called at most once, ignores the nodes beyond a set (nil for none). It returns those that remain.
func (p *Partition) IgnoreBeyond(to nodeset.Dense) nodeset.Dense {
	if to != nil && p.nodes.Exceeds(to) {
		p.ignored = p.scratch.Without(p.nodes, to)
		p.nodes = p.scratch.Without(p.nodes, p.ignored)
	}
	return p.nodes
}

// Nodes returns those being scored.
func (p *Partition) Nodes() nodeset.Dense { return p.nodes }

// Add is a term that raises one set of nodes.
func (p *Partition) Add(nodes nodeset.Sparse, amount float64) { p.NewTerm(0).Raise(nodes, amount) }

// NewTerm returns a term to fill in before the next, given what it adds to the nodes that it does not raise.
func (p *Partition) NewTerm(rest float64) *Term {
	n := len(p.Terms)
	p.Terms = slices.Grow(p.Terms, 1)[:n+1] // keeps the room that an earlier term had
	t := &p.Terms[n]
	t.raises, t.rest, t.unraised = t.raises[:0], rest, p.size
	return t
}

func (t *Term) Raise(nodes nodeset.Sparse, amount float64) {
	if nodes.Count > 0 {
		r := nodeset.Push(&t.raises)
		r.nodes, r.amount, t.unraised = nodes, amount, t.unraised-nodes.Count
	}
}

// FoldLast adds the last term to the one before if both raise the same sets, as a pod's own term
// and that of its running siblings do. Their amounts must be whole, or the sum might round otherwise.
func (p *Partition) FoldLast() {
	n := len(p.Terms) - 1
	if n == 0 || !slices.EqualFunc(p.Terms[n-1].raises, p.Terms[n].raises, func(a, b raise) bool { return a.nodes.Equals(b.nodes) }) {
		return
	}
	for i, r := range p.Terms[n].raises {
		p.Terms[n-1].raises[i].amount += r.amount
	}
	p.Terms[n-1].rest += p.Terms[n].rest
	p.Terms = p.Terms[:n]
}

// Flat gives all nodes one final score.
func (p *Partition) Flat(score int64) { p.Grades = append(p.Grades[:0], Grade{score, p.nodes}) }

// Normalise ends the terms, and lists the grades.
func (p *Partition) Normalise(final Scale) {
	switch {
	case len(p.Terms) == 0 && p.ignored == nil:
		p.Flat(final(0, Span{}))
		return
	case p.tiers.sum(p.Terms, p.nodes, p.scratch):
		p.grader = &p.tiers
	case p.bitSlices.sum(p.Terms, p.nodes, p.scratch):
		p.grader = &p.bitSlices
	case p.branches.sum(p.Terms, p.nodes, p.scratch, &p.nodeByNode):
		p.grader = &p.branches
	default:
		p.nodeByNode.sum(p.Terms, p.nodes, p.scratch)
		p.grader = &p.nodeByNode
	}
	given := p.grader.normalise(final)
	if p.ignored != nil {
		given.add(0)
	}
	p.Grades = p.Grades[:0]
	for w, word := range given {
		for ; word != 0; word &= word - 1 {
			p.Grades = append(p.Grades, Grade{Score: int64(w*64 + bits.TrailingZeros64(word))})
		}
	}
	slices.Reverse(p.Grades)
}

// Graded returns the nodes of a grade. All better ones must have been asked for.
func (p *Partition) Graded(i int) nodeset.Dense {
	g := &p.Grades[i]
	if g.nodes == nil {
		g.nodes = p.scratch.Empty()
		if p.grader.gather(g.nodes, mark(g.Score)); g.Score == 0 && p.ignored != nil {
			g.nodes.Or(p.ignored)
		}
	}
	return g.nodes
}
