package engine

import (
	"math/bits"
	"slices"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/engine/profile"
)

// A ranking keeps the ratings for one size of request, so that a node is
// scored again only after it has changed, and only if it could win.
type ranking struct {
	ratings []rating // by node; zero unless it is fresh
	fresh   dense
	tops    []rating // by block: no fresh node has more
	leaders dense    // the node that has each top, unless it has changed since
	seen    uint64   // position in the change log
	sifted  int      // what ruling nodes out has cost so far, in nodes looked at
}

type rankingKey struct {
	profile                              *profile.Profile
	cpu, memory, scoredCPU, scoredMemory int64
	others                               string // amounts of any other resources that the profile scores
}

// maxRankings is enough for the sizes in flight in a busy cluster. Keeping more pays only
// on a larger one: each must score again what has changed, and a new one scores few nodes.
func (c *Cluster) maxRankings() int { return min(max(64, len(c.all)/4), 256) }

func (cy *cycle) rankingFor(scorer *resourceScorer) *ranking {
	r, found := cy.rankings.get(scorer.key, cy.maxRankings())
	if words := len(cy.all); len(r.tops) < words {
		r.ratings, r.tops = nodeset.Extend(r.ratings, len(cy.nodes)), nodeset.Extend(r.tops, words)
		r.fresh, r.leaders = nodeset.Extend(r.fresh, words), nodeset.Extend(r.leaders, words)
	}
	forget := func(id nodeID) {
		if r.fresh.Has(id) {
			r.ratings[id] = 0
			r.fresh.Remove(id)
			r.leaders.Remove(id)
		}
	}
	if !found || !cy.changes.replay(&r.seen, forget) {
		for id := range r.fresh.IDs() {
			forget(id)
		}
		clear(r.tops)
		r.seen, r.sifted = cy.changes.count, 0
	}
	return r
}

// resourceScore is the weighted sum of a node's two resource scores.
func (cy *cycle) resourceScore(id nodeID) int64 {
	s := &cy.scoring
	if !s.ranking.fresh.Has(id) {
		cy.refresh(id.Word(), id.Bit())
	}
	return s.resources.scale.score(s.ranking.ratings[id])
}

// refresh rates some nodes of a block, and returns the best of their ratings.
func (cy *cycle) refresh(w int, word uint64) rating {
	r := cy.scoring.ranking
	r.fresh[w] |= word
	best, leader := cy.scoring.resources.rate(w, word, nodeset.Block(cy.order.key, w), nodeset.Block(r.ratings, w))
	if best >= r.tops[w] {
		r.tops[w], r.leaders[w] = best, leader
	}
	return best
}

// A mark is the rating to beat, and the block that has it.
type mark struct {
	rating rating
	word   int // -1 if it is no node's among those being searched
}

func (m *mark) raise(to rating, w int) (raised bool) {
	if raised = to > m.rating; raised {
		*m = mark{to, w}
	}
	return raised
}

// improve looks among nodes that have one score from all other plugins for a better winner.
func (cy *cycle) improve(nodes dense, score int64) {
	s, r := &cy.scoring, cy.scoring.ranking
	best := mark{s.resources.scale.bar(s.best.score-score, s.best.tie), -1}
	s.unrated, s.doubtful = s.unrated[:0], s.doubtful[:0]
	for w := r.next(nodes, 0, best.rating); w < len(nodes); w = r.next(nodes, w+1, best.rating) {
		if nodes[w]&^r.fresh[w] != 0 {
			s.unrated = append(s.unrated, w)
		}
		if nodes[w]&r.leaders[w] != 0 {
			best.raise(r.tops[w], w)
		} else if r.tops[w] > best.rating {
			s.doubtful = append(s.doubtful, w)
		}
	}
	cy.rateChallengers(nodes, &best)
	// Blocks that must be searched come last, when fewest can beat the mark.
	for _, w := range s.doubtful {
		if r.tops[w] > best.rating {
			best.raise(r.bestOf(w, nodes[w], best.rating), w)
		}
	}
	if w := best.word; w >= 0 {
		id := nodeset.Lowest(w, r.leaders[w])
		if r.leaders[w] == 0 || r.tops[w] != best.rating {
			id = nodeID(w*blockSize + slices.Index(nodeset.Block(r.ratings, w)[:], best.rating))
		}
		s.best = standing{score + s.resources.scale.score(best.rating), best.rating.tie(), id}
	}
}

// improveAmong is improve for those of a few nodes that lie within a set.
func (cy *cycle) improveAmong(few []nodeset.Chunk, within dense, score int64) {
	s, r := &cy.scoring, cy.scoring.ranking
	best := s.resources.scale.bar(s.best.score-score, s.best.tie)
	for _, c := range few {
		word := c.Bits & within[c.Word]
		if unrated := word &^ r.fresh[c.Word]; unrated != 0 {
			cy.refresh(c.Word, unrated)
		}
		for ; word != 0; word &= word - 1 {
			if id := nodeset.Lowest(c.Word, word); r.ratings[id] > best {
				best = r.ratings[id]
				s.best = standing{score + s.resources.scale.score(best), best.tie(), id}
			}
		}
	}
}

// next skips to a block in which one of the nodes might beat a rating. Apart from its caller, its loop keeps to registers.
//
//go:noinline
func (r *ranking) next(nodes dense, w int, floor rating) int {
	fresh, tops := r.fresh[:len(nodes)], r.tops[:len(nodes)]
	for ; uint(w) < uint(len(nodes)); w++ {
		_, higher := bits.Sub64(uint64(floor), uint64(tops[w]), 0)
		if nodes[w]&(^fresh[w]|-higher) != 0 {
			break
		}
	}
	return w
}

// bestOf returns the best rating among some nodes of a block, or any that does not exceed the floor if that does not.
func (r *ranking) bestOf(w int, word uint64, floor rating) (best rating) {
	ratings := nodeset.Block(r.ratings, w)
	if r.leaders[w] == 0 {
		r.elect(w)
	}
	if word&r.leaders[w] != 0 || r.tops[w] <= floor {
		return r.tops[w]
	}
	for word &= r.fresh[w]; word != 0; word &= word - 1 {
		best = max(best, ratings[bits.TrailingZeros64(word)%blockSize])
	}
	return best
}

// elect finds a block's leader. It takes eight nodes at a time, which the processor can compare side by side.
func (r *ranking) elect(w int) {
	ratings, top, from := nodeset.Block(r.ratings, w), rating(0), 0
	for i := 0; i < blockSize; i += 8 {
		e := (*[8]rating)(ratings[i:])
		if best := max(max(max(e[0], e[1]), max(e[2], e[3])), max(max(e[4], e[5]), max(e[6], e[7]))); best > top {
			top, from = best, i
		}
	}
	if r.tops[w] = top; top > 0 {
		r.leaders[w] = 1 << (from + slices.Index(ratings[from:], top))
	}
}

// blockCost is that of sifting a block, in nodes looked at.
const blockCost = 2

// rateChallengers rates those of the nodes that are not fresh, and might beat the mark. Ruling a node out is a little
// cheaper than rating it, but must be done every time. So a ranking does that until it has looked at as many nodes as there are.
func (cy *cycle) rateChallengers(nodes dense, best *mark) {
	s, r := &cy.scoring, cy.scoring.ranking
	if !s.resources.bounded || r.sifted > cy.size {
		for _, w := range s.unrated {
			best.raise(cy.refresh(w, nodes[w]&^r.fresh[w]), w)
		}
		return
	}
	sieve := cy.newSieve()
	sieve.setBar(s.resources.scale.score(best.rating), best.rating.tie())
	for _, w := range s.unrated {
		r.sifted += blockCost
		for word := nodes[w] &^ r.fresh[w]; word != 0; word &= word - 1 {
			if word &= sieve.hopeful(w); word == 0 {
				break
			}
			passed := sieve.fromContender(w, word)
			if r.sifted += bits.OnesCount64(word &^ passed); passed == 0 {
				break
			}
			r.sifted++
			if word = passed; best.raise(cy.refresh(w, word&-word), w) {
				sieve.setBar(s.resources.scale.score(best.rating), best.rating.tie())
			}
		}
	}
}
