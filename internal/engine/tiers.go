package engine

import (
	"cmp"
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

// A partition holds one plugin's scores as sets of nodes that score alike.
// There are seldom more than a few, so scoring costs a few passes over the
// words of a set and none over the nodes.
type partition struct {
	scratch *scratch
	tiers   []tier
	settled int   // tiers from here on were made by the shifts in progress
	shared  bool  // the only tier still borrows the feasible set
	ignored dense // nodes that score nothing and have no part in normalising
}

type tier struct {
	nodes dense
	size  int
	raw   float64 // whole for all plugins but one, and then exact
	score int64
}

func (p *partition) reset(s *scratch, feasible dense, size int) {
	p.scratch, p.settled, p.shared, p.ignored = s, 1, true, nil
	p.tiers = append(p.tiers[:0], tier{nodes: feasible, size: size})
}

// restrict, called first, leaves out the nodes beyond a set (nil for none).
// It returns those that remain.
func (p *partition) restrict(to dense) (nodes dense, size int) {
	t := &p.tiers[0]
	if to != nil {
		p.ignored = p.scratch.without(t.nodes, to)
		t.nodes = p.scratch.without(t.nodes, p.ignored)
		t.size = t.nodes.count()
	}
	return t.nodes, t.size
}

// add raises the raw score of some nodes.
func (p *partition) add(nodes sparse, amount float64) {
	p.shift(nodes, amount)
	p.settle(0)
}

// shift raises the raw score of those nodes that no shift has reached since the last settle.
func (p *partition) shift(nodes sparse, amount float64) {
	for i := range p.settled {
		if p.tiers[i].size == 0 || !p.tiers[i].nodes.meets(nodes) {
			continue
		}
		if p.shared {
			p.tiers[0].nodes, p.shared = p.scratch.clone(p.tiers[0].nodes), false
		}
		to := p.shifted(p.tiers[i].raw + amount)
		source, target, moved := p.tiers[i].nodes, to.nodes, 0
		for _, c := range nodes.chunks {
			word := source[c.word] & c.bits
			source[c.word] &^= word
			target[c.word] |= word
			moved += bits.OnesCount64(word)
		}
		p.tiers[i].size -= moved
		to.size += moved
	}
}

func (p *partition) shifted(raw float64) *tier {
	for i := p.settled; i < len(p.tiers); i++ {
		if p.tiers[i].raw == raw {
			return &p.tiers[i]
		}
	}
	p.tiers = append(p.tiers, tier{nodes: p.scratch.empty(), raw: raw})
	return &p.tiers[len(p.tiers)-1]
}

// settle ends a round of shifts, and raises the nodes that none reached.
func (p *partition) settle(rest float64) {
	for i := range p.settled {
		p.tiers[i].raw += rest
	}
	if len(p.tiers) > p.settled {
		p.merge(func(a, b tier) int { return cmp.Compare(a.raw, b.raw) })
	}
}

// merge sorts the tiers, joins equal ones and drops empty ones.
func (p *partition) merge(compare func(a, b tier) int) {
	slices.SortFunc(p.tiers, compare)
	kept := p.tiers[:0]
	for _, t := range p.tiers {
		last := len(kept) - 1
		switch {
		case t.size > 0 && (last < 0 || compare(kept[last], t) != 0):
			kept = append(kept, t)
			continue
		case t.size > 0:
			kept[last].nodes.or(t.nodes)
			kept[last].size += t.size
		}
		p.scratch.release(t.nodes)
	}
	p.tiers, p.settled = kept, len(kept)
}

// bounds returns the lowest and highest raw score.
func (p *partition) bounds() (least, most float64) {
	return p.tiers[0].raw, p.tiers[len(p.tiers)-1].raw
}

// normalise turns raw scores into final ones, and puts the best tier first.
func (p *partition) normalise(score func(raw float64) int64) {
	for i := range p.tiers {
		p.tiers[i].score = score(p.tiers[i].raw)
	}
	if p.ignored != nil {
		p.tiers = append(p.tiers, tier{nodes: p.ignored, size: p.ignored.count()})
	}
	if len(p.tiers) > 1 {
		p.merge(func(a, b tier) int { return cmp.Compare(b.score, a.score) })
	}
}
