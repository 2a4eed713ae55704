package engine

import (
	"math"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/engine/scoresum"
)

// A tieredScore is a plugin whose score takes few values over a cluster. Its
// function fills in and normalises the partition, or reports false if the plugin sits this pod out.
type tieredScore struct {
	plugin profile.Plugin
	score  func(*cycle, *scoresum.Partition) bool
}

const tieredCount = 7

var tieredScores = [tieredCount]tieredScore{
	{profile.TaintToleration, (*cycle).scoreTaints},
	{profile.VolumeBinding, (*cycle).scoreVolumes},
	{profile.NodeAffinity, (*cycle).scoreNodeAffinity},
	{profile.PodTopologySpread, (*cycle).scoreSpread},
	{profile.InterPodAffinity, (*cycle).scorePodAffinity},
	{profile.DynamicResources, (*cycle).scoreClaims},
	{profile.ImageLocality, (*cycle).scoreImages},
}

// scores is a cycle's work on its feasible nodes.
type scores struct {
	partitions [tieredCount]scoresum.Partition
	scored     profile.PluginSet
	layers     []layer
	resources  resourceScorer
	ranking    *ranking
	best       standing

	resourceCeiling int64 // the most that the resource scores can add

	unrated, doubtful []int // scratch for improve: blocks
}

// A layer is a plugin that tells some feasible nodes from others.
type layer struct {
	*scoresum.Partition
	weight int64
	ahead  int64 // the most that later layers and the resource scores can add
}

// A standing orders nodes: by score, then fewer pods, then name.
type standing struct {
	score int64
	tie   uint64
	id    nodeID
}

var unranked = standing{score: math.MinInt32, id: noNode}

// score works out every plugin's grades. Resource scores differ from node to
// node, so they are left until the search asks for them.
func (cy *cycle) score(feasible dense) { cy.scoreBut(0, 0, feasible) }

// scoreBut leaves out some plugins: idle ones, and those whose scores whoever searches must add.
func (cy *cycle) scoreBut(idle, omitted profile.PluginSet, feasible dense) {
	s, ahead := &cy.scoring, int64(0)
	s.scored, s.layers = 0, s.layers[:0]
	for i := range tieredScores {
		t := &tieredScores[i]
		if idle.Has(t.plugin) {
			continue
		}
		weight, p := cy.profile.Weights[t.plugin], &s.partitions[i]
		if omitted.Has(t.plugin) {
			ahead += weight * scoresum.MaxScore
			continue
		}
		if p.Reset(&cy.scratch, feasible, cy.size); weight == 0 || !t.score(cy, p) {
			continue
		}
		s.scored |= profile.Plugins(t.plugin)
		if len(p.Grades) > 1 {
			s.layers = append(s.layers, layer{Partition: p, weight: weight})
		}
	}
	s.resources.prepare(cy)
	if s.resourceCeiling = s.resources.ceiling(); len(s.layers) > 0 || omitted != 0 {
		s.resourceCeiling = s.resources.reachable(cy.size)
	}
	ahead += s.resourceCeiling
	for i := len(s.layers) - 1; i >= 0; i-- {
		l := &s.layers[i]
		l.ahead = ahead
		ahead += l.weight * l.Grades[0].Score
	}
}

// choose scores the feasible nodes and returns the best.
func (cy *cycle) choose(feasible dense) nodeID {
	l := cy.ladderFor()
	if l == nil {
		cy.scoreBut(cy.idle, 0, feasible)
		return cy.winner(feasible, cy.improve).id
	}
	rungs := l.upTo(feasible)
	cy.scoreBut(cy.idle, profile.Plugins(profile.NodeAffinity), feasible)
	return cy.winner(feasible, func(nodes dense, score int64) { cy.descend(rungs, nodes, score) }).id
}

// winner returns the best of the feasible nodes, which have been scored.
func (cy *cycle) winner(feasible dense, improve func(nodes dense, score int64)) standing {
	s := &cy.scoring
	s.best, s.ranking = unranked, cy.rankingFor(&s.resources)
	cy.search(0, feasible, 0, improve)
	return s.best
}

// search visits, best first, each set of nodes that share a grade in every layer, for as long as one
// could reach the best score so far. The nodes that it is given have one score from the layers above.
func (cy *cycle) search(depth int, nodes dense, score int64, visit func(nodes dense, score int64)) {
	if depth == len(cy.scoring.layers) {
		visit(nodes, score)
		return
	}
	l, part := &cy.scoring.layers[depth], cy.scratch.Dirty()
	for i := range l.Grades {
		reached := score + l.weight*l.Grades[i].Score
		if reached+l.ahead < cy.scoring.best.score {
			break
		}
		if depth == 0 { // every grade lies within the feasible nodes
			cy.search(1, l.Graded(i), reached, visit)
		} else if part.Intersect(nodes, l.Graded(i)) {
			cy.search(depth+1, part, reached, visit)
		}
	}
	cy.scratch.Release(part)
}

// tiedWithWinner lends the nodes whose total score is the winner's.
func (cy *cycle) tiedWithWinner(feasible dense) dense {
	tied := cy.scratch.Empty()
	top := cy.winner(feasible, cy.improve).score
	cy.search(0, feasible, 0, func(nodes dense, score int64) {
		sieve := cy.newSieve()
		sieve.setBar(top-score, tieMask)
		for w, word := range nodes {
			for word &= sieve.hopeful(w); word != 0; word &= word - 1 {
				if id := nodeset.Lowest(w, word); score+cy.resourceScore(id) == top {
					tied.Add(id)
				}
			}
		}
	})
	return tied
}
