package engine

import (
	"math"
	"math/bits"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/engine/profile"
)

// A ranking keeps the resource scores of one size of request, so that a node is
// scored again only after it has changed, and only if it could win.
type ranking struct {
	scores []int32
	fresh  dense // the nodes whose score is known
	// No fresh node of a block beats its top. If the id is noNode, the node that set it has changed since.
	tops   []top
	seen   uint64 // position in the change log
	sifted int    // what ruling nodes out has cost so far, in nodes looked at
}

// A top is a standing in half the room, since a search reads one for every block.
type top struct {
	score int32
	id    nodeID
	tie   uint64
}

var noTop = top{score: math.MinInt32, id: noNode}

func (t top) standing() standing { return standing{int64(t.score), t.tie, t.id} }
func (s standing) top() top      { return top{int32(s.score), s.id, s.tie} }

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
	r.scores, r.fresh = nodeset.Extend(r.scores, len(cy.nodes)), nodeset.Extend(r.fresh, len(cy.all))
	for len(r.tops) < len(cy.all) {
		r.tops = append(r.tops, noTop)
	}
	outdate := func(id nodeID) {
		if r.fresh.Remove(id); r.tops[id.Word()].id == id {
			r.tops[id.Word()].id = noNode
		}
	}
	if !found || !cy.changes.replay(&r.seen, outdate) {
		clear(r.fresh)
		for w := range r.tops {
			r.tops[w] = noTop
		}
		r.seen, r.sifted = cy.changes.count, 0
	}
	return r
}

// resourceScore is the weighted sum of a node's two resource scores.
func (cy *cycle) resourceScore(id nodeID) int64 {
	r := cy.scoring.ranking
	if !r.fresh.Has(id) {
		cy.refresh(id)
	}
	return int64(r.scores[id])
}

func (cy *cycle) refresh(id nodeID) standing {
	r, now := cy.scoring.ranking, standing{cy.scoring.resources.total(id), cy.order.key[id], id}
	r.scores[id] = int32(now.score)
	if r.fresh.Add(id); now.beats(r.tops[id.Word()].standing()) {
		r.tops[id.Word()] = now.top()
	}
	return now
}

// bestOf returns the best of some fresh nodes of a block.
func (cy *cycle) bestOf(w int, word uint64) standing {
	if word == 0 {
		return unranked
	}
	scores, ties := nodeset.Block(cy.scoring.ranking.scores, w), nodeset.Block(cy.order.key, w)
	best := uint(bits.TrailingZeros64(word)) % blockSize
	for score, tie := scores[best], ties[best]; word != 0; word &= word - 1 {
		if i := uint(bits.TrailingZeros64(word)) % blockSize; scores[i] > score || scores[i] == score && ties[i] < tie {
			best, score, tie = i, scores[i], ties[i]
		}
	}
	return standing{int64(scores[best]), ties[best], nodeID(w*blockSize + int(best))}
}

// improve looks among nodes that have one score from all other plugins for a better winner.
func (cy *cycle) improve(nodes dense, score int64) {
	s := &cy.scoring
	best, fresh, tops := s.best.plus(-score), s.ranking.fresh[:len(nodes)], s.ranking.tops[:len(nodes)]
	s.unscored, s.doubtful = s.unscored[:0], s.doubtful[:0]
	for w, word := range nodes {
		if word == 0 {
			continue
		}
		known := word & fresh[w]
		if known != word {
			s.unscored = append(s.unscored, nodeset.Chunk{Word: w, Bits: word &^ known})
		}
		switch leader := tops[w].standing(); {
		case known == 0 || !leader.beats(best):
		case leader.id != noNode && known&leader.id.Bit() != 0:
			best = leader
		default:
			s.doubtful = append(s.doubtful, nodeset.Chunk{Word: w, Bits: known})
		}
	}
	// Blocks that must be searched come second, when fewer can beat the mark.
	for _, c := range s.doubtful {
		if tops[c.Word].standing().beats(best) {
			best = cy.challenge(best, c.Word, c.Bits)
		}
	}
	s.best = cy.scoreChallengers(s.unscored, best).plus(score)
}

// challenge returns the best of a standing and some fresh nodes of a block.
func (cy *cycle) challenge(best standing, w int, known uint64) standing {
	r := cy.scoring.ranking
	if r.tops[w].id == noNode {
		r.tops[w] = cy.bestOf(w, r.fresh[w]).top()
	}
	leader := r.tops[w].standing()
	if known&leader.id.Bit() == 0 && leader.beats(best) {
		leader = cy.bestOf(w, known)
	}
	if leader.beats(best) {
		return leader
	}
	return best
}

// Ruling a node out is cheaper than scoring it, but must be done every time. So a
// ranking does that until it has spent what scoring every node would have cost.
const (
	scoringCost = 6 // in nodes sifted
	blockCost   = 3
)

func (cy *cycle) scoreChallengers(unscored []nodeset.Chunk, best standing) standing {
	scorer, r := &cy.scoring.resources, cy.scoring.ranking
	if !scorer.bounded || r.sifted > scoringCost*cy.size {
		for id := range (sparse{Chunks: unscored}).IDs() {
			if now := cy.refresh(id); now.beats(best) {
				best = now
			}
		}
		return best
	}
	fullest := scorer.fullest(best.score)
	for _, c := range unscored {
		r.sifted += blockCost
		for w, word, sift := c.Word, c.Bits, true; word != 0; word &= word - 1 {
			if sift {
				word &= scorer.hopeful(w, fullest)
				r.sifted += bits.OnesCount64(word)
				if word == 0 {
					break
				}
				if word = scorer.contenders(w, word, best, nodeset.Block(cy.order.key, w)); word == 0 {
					break
				}
			}
			now := cy.refresh(nodeset.Lowest(w, word))
			if sift = now.score > best.score; now.beats(best) {
				best, fullest = now, scorer.fullest(now.score)
			}
		}
	}
	return best
}
