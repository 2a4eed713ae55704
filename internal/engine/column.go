package engine

import (
	"math/bits"
	"slices"
)

// manyTiers is where a pass over the nodes becomes cheaper than a pass over the
// words of each tier. Every term of a rule can double their number.
const manyTiers = 40

// A column holds a partition's raw scores node by node, once there are too many tiers.
type column struct {
	raw     []float64
	members dense // nil while the partition has tiers
}

func (c *column) fill(tiers []tier, s *scratch) {
	c.raw, c.members = extend(c.raw, s.words*blockSize), s.empty()
	for _, t := range tiers {
		for id := range t.nodes.ids() {
			c.raw[id] = t.raw
		}
		c.members.or(t.nodes)
		s.release(t.nodes)
	}
}

func (c *column) add(t term, s *scratch) {
	for _, r := range t.raises {
		for _, chunk := range r.nodes.chunks {
			c.raise(chunk.word, chunk.bits&c.members[chunk.word], r.amount)
		}
	}
	if t.rest == 0 {
		return
	}
	rest := s.clone(c.members)
	for _, r := range t.raises {
		rest.exclude(r.nodes)
	}
	for w, word := range rest {
		c.raise(w, word, t.rest)
	}
	s.release(rest)
}

func (c *column) raise(w int, word uint64, amount float64) {
	for raw := block(c.raw, w); word != 0; word &= word - 1 {
		raw[bits.TrailingZeros64(word)%blockSize] += amount
	}
}

// appendGrades gathers the nodes by their final scores. The ignored ones, which may be nil, score nothing.
func (c *column) appendGrades(grades []grade, final scale, ignored dense, s *scratch) []grade {
	all := noSpan
	for id := range c.members.ids() {
		if !all.holds(c.raw[id]) {
			all.widen(c.raw[id])
		}
	}
	byScore := [maxScore + 1]dense{ignored}
	for id := range c.members.ids() {
		m := final.mark(c.raw[id], all)
		if byScore[m] == nil {
			byScore[m] = s.empty()
		}
		byScore[m].add(id)
	}
	for score, nodes := range slices.Backward(byScore[:]) {
		if nodes != nil {
			grades = append(grades, grade{int64(score), nodes})
		}
	}
	return grades
}
