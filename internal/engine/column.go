package engine

import "math/bits"

// A column is the grader of last resort, for many terms that planes cannot add. It goes node by node.
type column struct {
	scratch *scratch
	nodes   dense
	raw     []float64
	byMark  [maxScore + 1]dense
}

func (c *column) sum(terms []term, nodes dense, s *scratch) {
	c.scratch, c.nodes, c.raw = s, nodes, zeroed(c.raw, s.words*blockSize)
	for _, t := range terms {
		rest := s.clone(nodes)
		for _, r := range t.raises {
			for _, chunk := range r.nodes.chunks {
				c.raise(chunk.word, chunk.bits&nodes[chunk.word], r.amount)
			}
			rest.exclude(r.nodes)
		}
		for w := 0; t.rest != 0 && w < len(rest); w++ {
			c.raise(w, rest[w], t.rest)
		}
		s.release(rest)
	}
}

func (c *column) raise(w int, word uint64, amount float64) {
	for raw := block(c.raw, w); word != 0; word &= word - 1 {
		raw[bits.TrailingZeros64(word)%blockSize] += amount
	}
}

func (c *column) normalise(final scale) (given markSet) {
	all := noSpan
	for id := range c.nodes.ids() {
		if !all.holds(c.raw[id]) {
			all.widen(c.raw[id])
		}
	}
	clear(c.byMark[:])
	for id := range c.nodes.ids() {
		m := final.mark(c.raw[id], all)
		if c.byMark[m] == nil {
			c.byMark[m] = c.scratch.empty()
			given.add(m)
		}
		c.byMark[m].add(id)
	}
	return given
}

func (c *column) gather(into dense, wanted mark) {
	if nodes := c.byMark[wanted]; nodes != nil {
		into.or(nodes)
	}
}
