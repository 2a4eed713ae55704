package engine

import (
	"cmp"
	"math"
	"slices"
)

// A partition holds one plugin's raw scores as sets of nodes that score alike.
// There are seldom more than a few, so scoring costs a few passes over the
// words of a set and none over the nodes.
//
// A raw score is a sum of terms, and each multiplies the tiers. So the last one
// is kept apart: most of the tiers that it would make are never looked at.
type partition struct {
	scratch *scratch
	tiers   []tier // by all terms but the last
	shared  bool   // the only tier still borrows the feasible set
	column  column // takes the place of too many tiers
	last    term
	ignored dense // nodes that score nothing and have no part in normalising
	grading
}

type tier struct {
	nodes dense
	raw   float64 // whole for all plugins but one, and then exact
}

// A term adds to each of some disjoint sets of nodes an amount of its own, and one to the rest.
type term struct {
	raises []raise
	rest   float64
}

type raise struct {
	nodes  sparse
	amount float64
}

func (p *partition) reset(s *scratch, feasible dense) {
	p.scratch, p.shared, p.ignored, p.column.members = s, true, nil, nil
	p.tiers, p.last.raises, p.last.rest = append(p.tiers[:0], tier{nodes: feasible}), p.last.raises[:0], 0
}

// restrict, called first, leaves out the nodes beyond a set (nil for none).
// It returns those that remain.
func (p *partition) restrict(to dense) dense {
	t := &p.tiers[0]
	if to != nil {
		ignored := p.scratch.without(t.nodes, to)
		if !ignored.empty() {
			p.ignored, t.nodes = ignored, p.scratch.without(t.nodes, ignored)
		}
	}
	return t.nodes
}

// add is a term that raises one set of nodes.
func (p *partition) add(nodes sparse, amount float64) {
	p.nextTerm(0)
	p.raise(nodes, amount)
}

// nextTerm starts a term, given what it adds to the nodes that it does not raise.
func (p *partition) nextTerm(rest float64) {
	if p.column.members == nil && len(p.tiers) > manyTiers {
		p.column.fill(p.tiers, p.scratch)
	}
	if p.column.members != nil {
		p.column.add(p.last, p.scratch)
	} else {
		p.split()
	}
	p.last = term{p.last.raises[:0], rest}
}

// raise gives some nodes their amount in the term. No other call may name any of them.
func (p *partition) raise(nodes sparse, amount float64) {
	if nodes.count > 0 {
		p.last.raises = append(p.last.raises, raise{nodes, amount})
	}
}

// split takes the last term into the tiers.
func (p *partition) split() {
	old := len(p.tiers)
	for i := range old {
		for _, r := range p.last.raises {
			if !p.tiers[i].nodes.meets(r.nodes) {
				continue
			}
			if p.shared {
				p.tiers[0].nodes, p.shared = p.scratch.clone(p.tiers[0].nodes), false
			}
			p.tiers[i].nodes.move(r.nodes, p.tierFor(p.tiers[i].raw+r.amount, old))
		}
		p.tiers[i].raw += p.last.rest
	}
	if len(p.tiers) > old {
		p.dropEmpty(old)
		p.merge()
	}
}

// tierFor returns the nodes of a tier that is not among the old ones, which it adds if need be.
func (p *partition) tierFor(raw float64, old int) dense {
	for _, t := range p.tiers[old:] {
		if t.raw == raw {
			return t.nodes
		}
	}
	p.tiers = append(p.tiers, tier{p.scratch.empty(), raw})
	return p.tiers[len(p.tiers)-1].nodes
}

// dropEmpty removes the empty ones among the first n tiers.
func (p *partition) dropEmpty(n int) {
	for i := n - 1; i >= 0; i-- {
		if nodes := p.tiers[i].nodes; nodes.empty() {
			p.scratch.release(nodes)
			p.tiers = slices.Delete(p.tiers, i, i+1)
		}
	}
}

// merge sorts the tiers and joins equal ones.
func (p *partition) merge() {
	slices.SortFunc(p.tiers, func(a, b tier) int { return cmp.Compare(a.raw, b.raw) })
	kept := p.tiers[:1]
	for _, t := range p.tiers[1:] {
		if last := kept[len(kept)-1]; last.raw == t.raw {
			last.nodes.or(t.nodes)
			p.scratch.release(t.nodes)
		} else {
			kept = append(kept, t)
		}
	}
	p.tiers = kept
}

// A span is the lowest and the highest raw score of any node.
type span struct{ least, most float64 }

var noSpan = span{math.Inf(1), math.Inf(-1)}

func (s span) holds(raw float64) bool { return s.least <= raw && raw <= s.most }

func (s *span) widen(raw float64) { s.least, s.most = min(s.least, raw), max(s.most, raw) }

// span looks for nodes only where they would widen it, and one is enough.
func (p *partition) span() span {
	s := noSpan
	// The first and last tiers are the likeliest to settle it.
	for i := range p.tiers {
		t := &p.tiers[(i+len(p.tiers)-1)%len(p.tiers)]
		if raw := t.raw + p.last.rest; !s.holds(raw) && t.nodes.exceeds(p.raised) {
			s.widen(raw)
		}
		for _, r := range p.last.raises {
			if raw := t.raw + r.amount; !s.holds(raw) && t.nodes.meets(r.nodes) {
				s.widen(raw)
			}
		}
	}
	return s
}
