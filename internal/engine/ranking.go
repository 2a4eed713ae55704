package engine

// A ranking keeps the resource scores of one size of request, so that a node is
// scored again only after it has changed, and only if it could win.
type ranking struct {
	scores []int32
	blocks []rankedBlock
	seen   uint64 // position in the change log
	uses   int
}

type rankedBlock struct {
	fresh uint64 // the nodes whose score is known
	// No fresh node beats top. If its id is noNode, the node that set it has changed since.
	top standing
}

type rankingKey struct {
	profile                              *profile
	cpu, memory, scoredCPU, scoredMemory int64
	others                               string // amounts of any other resources that the profile scores
}

// maxRankings is enough for the sizes in flight in a busy cluster. Others are
// not slow for long, as a new ranking scores few nodes.
const maxRankings = 64

func (cy *cycle) rankingFor(scorer *resourceScorer) *ranking {
	r, found := cy.rankings.get(scorer.key, maxRankings)
	outdate := func(id nodeID) {
		b := &r.blocks[id.word()]
		if b.fresh &^= id.bit(); b.top.id == id {
			b.top.id = noNode
		}
	}
	if found && cy.changes.replay(&r.seen, outdate) {
		r.uses++
		return r
	}
	r.scores, r.blocks, r.seen = extend(r.scores, len(cy.nodes)), extend(r.blocks, len(cy.all)), cy.changes.count
	r.uses = 0
	for w := range r.blocks {
		r.blocks[w] = rankedBlock{top: unranked}
	}
	return r
}

// resourceScore is the weighted sum of a node's two resource scores.
func (cy *cycle) resourceScore(id nodeID) int64 {
	r := cy.scoring.ranking
	if b := &r.blocks[id.word()]; b.fresh&id.bit() == 0 {
		cy.refresh(b, id)
	}
	return int64(r.scores[id])
}

func (cy *cycle) refresh(b *rankedBlock, id nodeID) standing {
	now := standing{cy.scoring.resources.total(id), cy.order.key[id], id}
	cy.scoring.ranking.scores[id] = int32(now.score)
	if b.fresh |= id.bit(); now.beats(b.top) {
		b.top = now
	}
	return now
}

// bestOf returns the best of some fresh nodes of a block.
func (cy *cycle) bestOf(w int, word uint64) standing {
	best, scores, ties := unranked, cy.scoring.ranking.scores, cy.order.key
	for ; word != 0; word &= word - 1 {
		id := lowest(w, word)
		if s := (standing{int64(scores[id]), ties[id], id}); s.beats(best) {
			best = s
		}
	}
	return best
}

// improve looks among nodes that have one score from all other plugins for a better winner.
func (cy *cycle) improve(nodes dense, score int64) {
	s := &cy.scoring
	best, blocks := s.best.plus(-score), s.ranking.blocks[:len(nodes)]
	var unscored uint64
	for w, word := range nodes {
		b := &blocks[w]
		unscored |= word &^ b.fresh
		if known := word & b.fresh; known != 0 && b.top.beats(best) {
			if b.top.id == noNode {
				b.top = cy.bestOf(w, b.fresh)
			}
			leader := b.top
			if known&leader.id.bit() == 0 && leader.beats(best) {
				leader = cy.bestOf(w, known)
			}
			if leader.beats(best) {
				best = leader
			}
		}
	}
	// Nodes that must be scored come second, when there is a mark to beat.
	if unscored != 0 {
		best = cy.scoreChallengers(nodes, best)
	}
	s.best = best.plus(score)
}

// provenAfter is the number of uses from which a ranking scores every node that
// it is asked about. Ruling a node out is cheaper, but must be done every time.
const provenAfter = 8

func (cy *cycle) scoreChallengers(nodes dense, best standing) standing {
	scorer, r := &cy.scoring.resources, cy.scoring.ranking
	thrifty := scorer.bounded && r.uses < provenAfter
	fullest := scorer.fullest(best.score)
	for w, word := range nodes {
		b := &r.blocks[w]
		word &^= b.fresh
		for sift := thrifty; word != 0; word &= word - 1 {
			if sift {
				if word = scorer.contenders(w, word&scorer.hopeful(w, fullest), best, block(cy.order.key, w)); word == 0 {
					break
				}
			}
			now := cy.refresh(b, lowest(w, word))
			if sift = thrifty && now.score > best.score; now.beats(best) {
				best, fullest = now, scorer.fullest(now.score)
			}
		}
	}
	return best
}
