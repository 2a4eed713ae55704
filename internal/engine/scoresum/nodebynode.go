package scoresum

import (
	"math/bits"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// nodeByNode is the grader of last resort, for many terms that bitSlices cannot add. It goes node by node.
type nodeByNode struct {
	scratch *nodeset.Scratch
	nodes   nodeset.Dense
	raw     []float64
	byMark  [MaxScore + 1]nodeset.Dense
}

func (c *nodeByNode) sum(terms []Term, nodes nodeset.Dense, s *nodeset.Scratch) {
	c.scratch, c.nodes, c.raw = s, nodes, nodeset.Zeroed(c.raw, s.Words*nodeset.BlockSize)
	for _, t := range terms {
		rest := s.Clone(nodes)
		for _, r := range t.raises {
			for _, chunk := range r.nodes.Chunks {
				c.raise(chunk.Word, chunk.Bits&nodes[chunk.Word], r.amount)
			}
			rest.Exclude(r.nodes)
		}
		for w := 0; t.rest != 0 && w < len(rest); w++ {
			c.raise(w, rest[w], t.rest)
		}
		s.Release(rest)
	}
}

func (c *nodeByNode) raise(w int, word uint64, amount float64) {
	for raw := nodeset.Block(c.raw, w); word != 0; word &= word - 1 {
		raw[bits.TrailingZeros64(word)%nodeset.BlockSize] += amount
	}
}

func (c *nodeByNode) normalise(final Scale) (given markSet) {
	all := noSpan
	for id := range c.nodes.IDs() {
		if !all.holds(c.raw[id]) {
			all.widen(c.raw[id])
		}
	}
	clear(c.byMark[:])
	for id := range c.nodes.IDs() {
		m := final.mark(c.raw[id], all)
		if c.byMark[m] == nil {
			c.byMark[m] = c.scratch.Empty()
			given.add(m)
		}
		c.byMark[m].Add(id)
	}
	return given
}

func (c *nodeByNode) gather(into nodeset.Dense, wanted mark) {
	if nodes := c.byMark[wanted]; nodes != nil {
		into.Or(nodes)
	}
}
