package engine

import (
	"math"
	"math/bits"
)

// manyTiers is where a pass over the nodes becomes cheaper than a pass over the
// words of each tier. Every term of a rule can double their number.
const manyTiers = 40

// A column holds a partition's raw scores node by node, once there are too many tiers.
type column struct {
	raw       []float64
	members   dense // nil while the partition has tiers
	unshifted dense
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
	c.unshifted = s.clone(c.members)
}

func (c *column) raise(w int, word uint64, amount float64) {
	for raw := block(c.raw, w); word != 0; word &= word - 1 {
		raw[bits.TrailingZeros64(word)%blockSize] += amount
	}
}

func (c *column) shift(nodes sparse, amount float64) {
	for _, chunk := range nodes.chunks {
		c.raise(chunk.word, chunk.bits&c.unshifted[chunk.word], amount)
		c.unshifted[chunk.word] &^= chunk.bits
	}
}

func (c *column) settle(rest float64) {
	for w := 0; rest != 0 && w < len(c.unshifted); w++ {
		c.raise(w, c.unshifted[w], rest)
	}
	copy(c.unshifted, c.members)
}

func (c *column) bounds() (least, most float64) {
	least, most = math.Inf(1), math.Inf(-1)
	for id := range c.members.ids() {
		if raw := c.raw[id]; raw < least || raw > most {
			least, most = min(least, raw), max(most, raw)
		}
	}
	return least, most
}

// appendTiers gathers the nodes by their final scores.
func (c *column) appendTiers(tiers []tier, score func(raw float64) int64, s *scratch) []tier {
	var byScore [maxScore + 1]dense
	for id := range c.members.ids() {
		final := min(max(score(c.raw[id]), 0), maxScore) // only a weight that the API server refuses gives another
		if byScore[final] == nil {
			byScore[final] = s.empty()
		}
		byScore[final].add(id)
	}
	for final := maxScore; final >= 0; final-- {
		if byScore[final] != nil {
			tiers = append(tiers, tier{nodes: byScore[final], score: int64(final)})
		}
	}
	return tiers
}
