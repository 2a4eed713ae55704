package engine

import (
	"cmp"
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
	settled int  // tiers from here on were made by the shifts in progress
	shared  bool // the only tier still borrows the feasible set
	column  column
	ignored dense // nodes that score nothing and have no part in normalising
}

type tier struct {
	nodes dense
	raw   float64 // whole for all plugins but one, and then exact
	score int64
}

func (p *partition) reset(s *scratch, feasible dense) {
	p.scratch, p.settled, p.shared, p.ignored, p.column.members = s, 1, true, nil, nil
	p.tiers = append(p.tiers[:0], tier{nodes: feasible})
}

// restrict, called first, leaves out the nodes beyond a set (nil for none).
// It returns those that remain.
func (p *partition) restrict(to dense) dense {
	t := &p.tiers[0]
	if to != nil {
		p.ignored = p.scratch.without(t.nodes, to)
		t.nodes = p.scratch.without(t.nodes, p.ignored)
	}
	return t.nodes
}

// add raises the raw score of some nodes.
func (p *partition) add(nodes sparse, amount float64) {
	p.shift(nodes, amount)
	p.settle(0)
}

// shift raises the raw score of those nodes that no shift has reached since the last settle.
func (p *partition) shift(nodes sparse, amount float64) {
	if p.settled > manyTiers {
		p.column.fill(p.tiers, p.scratch)
		p.tiers, p.settled = p.tiers[:0], 0
	}
	if p.column.members != nil {
		p.column.shift(nodes, amount)
		return
	}
	for i := range p.settled {
		if !p.tiers[i].nodes.meets(nodes) {
			continue
		}
		if p.shared {
			p.tiers[0].nodes, p.shared = p.scratch.clone(p.tiers[0].nodes), false
		}
		target, source := p.shifted(p.tiers[i].raw+amount), p.tiers[i].nodes
		target = target[:len(source)]
		for _, c := range nodes.chunks {
			word := source[c.word] & c.bits
			source[c.word] ^= word
			target[c.word] |= word
		}
	}
}

func (p *partition) shifted(raw float64) dense {
	for i := p.settled; i < len(p.tiers); i++ {
		if p.tiers[i].raw == raw {
			return p.tiers[i].nodes
		}
	}
	p.tiers = append(p.tiers, tier{nodes: p.scratch.empty(), raw: raw})
	return p.tiers[len(p.tiers)-1].nodes
}

// settle ends a round of shifts, and raises the nodes that none reached.
func (p *partition) settle(rest float64) {
	if p.column.members != nil {
		p.column.settle(rest)
		return
	}
	for i := range p.settled {
		p.tiers[i].raw += rest
	}
	if len(p.tiers) > p.settled {
		p.dropEmpty(p.settled)
		p.merge()
	}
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
	p.tiers, p.settled = kept, len(kept)
}

// bounds returns the lowest and highest raw score.
func (p *partition) bounds() (least, most float64) {
	if p.column.members != nil {
		return p.column.bounds()
	}
	return p.tiers[0].raw, p.tiers[len(p.tiers)-1].raw
}

// normalise turns raw scores into final ones, and puts the best tier first. Several may score alike.
func (p *partition) normalise(score func(raw float64) int64) {
	for i := range p.tiers {
		p.tiers[i].score = score(p.tiers[i].raw)
	}
	if p.column.members != nil {
		p.tiers = p.column.appendTiers(p.tiers, score, p.scratch)
	}
	if p.ignored != nil {
		p.tiers = append(p.tiers, tier{nodes: p.ignored})
		p.dropEmpty(len(p.tiers))
	}
	if len(p.tiers) > 1 {
		slices.SortFunc(p.tiers, func(a, b tier) int { return cmp.Compare(b.score, a.score) })
	}
}
