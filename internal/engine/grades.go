package engine

import (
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

// A grade is the nodes that have one final score from a plugin.
type grade struct {
	score int64
	nodes dense // nil until it is asked for
}

// grading is what normalising makes of a partition.
type grading struct {
	grades []grade // best first; only the first and last are sure to have nodes
	raised dense   // by the last term
	marks  []mark  // for each tier: one for each raise of the last term, then one for the rest
}

// A mark is a final score, or unmarked for a part of a tier that has no node.
type mark int8

const unmarked mark = -1

// A scale turns a raw score into a final one. It never turns round: the final score only rises with the raw one, or only falls.
type scale func(raw float64, all span) int64

// mark clamps a score. Only a weight that the API server refuses leads to one out of range.
func (s scale) mark(raw float64, all span) mark { return mark(min(max(s(raw, all), 0), maxScore)) }

// flat gives one final score to the nodes, which no term has told apart.
func (p *partition) flat(score int64) {
	p.grades = append(p.grades[:0], grade{score, p.tiers[0].nodes})
}

// normalise grades the nodes. It ends the partition's terms.
func (p *partition) normalise(final scale) {
	if len(p.tiers) == 1 && len(p.last.raises) == 0 && p.ignored == nil {
		raw := p.tiers[0].raw + p.last.rest
		p.flat(final(raw, span{raw, raw}))
		return
	}
	p.grades = p.grades[:0]
	if p.column.members != nil {
		p.column.add(p.last, p.scratch)
		p.grades = p.column.appendGrades(p.grades, final, p.ignored, p.scratch)
		return
	}
	p.raised = p.scratch.empty()
	for _, r := range p.last.raises {
		p.raised.include(r.nodes)
	}
	var given [2]uint64 // a bit for each score
	if p.ignored != nil {
		given[0] = 1
	}
	all := p.span()
	note := func(raw float64) {
		m := unmarked
		if all.holds(raw) {
			m = final.mark(raw, all)
			given[m/64] |= 1 << (m % 64)
		}
		p.marks = append(p.marks, m)
	}
	p.marks = p.marks[:0]
	for _, t := range p.tiers {
		for _, r := range p.last.raises {
			note(t.raw + r.amount)
		}
		note(t.raw + p.last.rest)
	}
	for w, word := range given {
		for ; word != 0; word &= word - 1 {
			p.grades = append(p.grades, grade{score: int64(w*64 + bits.TrailingZeros64(word))})
		}
	}
	slices.Reverse(p.grades)
}

// graded returns the nodes of one of the grades.
func (p *partition) graded(i int) dense {
	g := &p.grades[i]
	if g.nodes == nil {
		g.nodes = p.gather(mark(g.score))
	}
	return g.nodes
}

func (p *partition) gather(wanted mark) dense {
	nodes, raises := p.scratch.empty(), p.last.raises
	if wanted == 0 && p.ignored != nil {
		copy(nodes, p.ignored)
	}
	for i, t := range p.tiers {
		marks := p.marks[i*(len(raises)+1):][:len(raises)+1]
		// In a large workload a pod more or less on a node seldom changes its final score.
		if !slices.ContainsFunc(marks, func(m mark) bool { return m != wanted && m != unmarked }) {
			nodes.or(t.nodes)
			continue
		}
		for j, r := range raises {
			if marks[j] == wanted {
				nodes.includeWithin(r.nodes, t.nodes)
			}
		}
		if marks[len(raises)] == wanted {
			nodes.orWithout(t.nodes, p.raised)
		}
	}
	return nodes
}
