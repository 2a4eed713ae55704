package engine

import (
	"cmp"
	"encoding/binary"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/engine/scoresum"
)

// A ladder lists the nodes by what one list of preferred node terms adds up to on each.
// The sums depend on labels alone, so all pods that have those terms share it.
type ladder struct {
	asked int    // by this many pods, until it is built
	seen  uint64 // position in the log of relabelled nodes
	sums  []int  // by node
	rungs []band // by descending sum; a node that has gone stays until its ID is used again
}

// preferenceIndex keeps the ladders of the lists in use, by their spelling.
type preferenceIndex struct {
	ladders    cache[string, ladder]
	relabelled changeLog
	key        spelling
}

const (
	maxLadders = 32
	// Fewer terms are added up in no more time than it takes to find their ladder.
	ladderTerms = 3
	// A ladder is built once adding up the terms for each pod has cost about as much.
	ladderCost = 24
	// A rung with more nodes is searched by blocks.
	narrowRung = 32
)

// ladderFor returns the ladder of the pod's preferences, or nil if it is not worth having.
func (cy *cycle) ladderFor() *ladder {
	own := nodeAffinityOf(cy.pod).PreferredDuringSchedulingIgnoredDuringExecution
	added, x := cy.profile.AddedAffinity.PreferredDuringSchedulingIgnoredDuringExecution, &cy.preferences
	if len(own)+len(added) < ladderTerms || cy.profile.Weights[profile.NodeAffinity] == 0 {
		return nil
	}
	key := x.key.bytes[:0]
	for _, terms := range [...][]v1.PreferredSchedulingTerm{own, added} {
		for i := range terms {
			if terms[i].Weight < 1 || terms[i].Weight > 100 { // which the API server refuses
				return nil
			}
			key = binary.AppendUvarint(key, uint64(terms[i].Weight))
			key = appendNodeRequirements(key, terms[i].Preference.MatchExpressions)
			key = appendNodeRequirements(key, terms[i].Preference.MatchFields)
		}
	}
	l, found := x.ladders.get(x.key.spell(key), maxLadders)
	outdated := cy.scratch.Empty()
	if !found || l.asked == ladderCost && !x.relabelled.replay(&l.seen, outdated.Add) {
		*l = ladder{}
	}
	if l.asked < ladderCost {
		if l.asked++; l.asked < ladderCost {
			return nil
		}
		l.seen, outdated = x.relabelled.count, cy.all
	}
	if !outdated.Empty() {
		cy.repairLadder(l, slices.Concat(own, added), outdated)
	}
	return l
}

func appendNodeRequirements(key []byte, list []v1.NodeSelectorRequirement) []byte {
	key = binary.AppendUvarint(key, uint64(len(list)))
	for i := range list {
		key = appendStrings(appendString(appendString(key, list[i].Key), string(list[i].Operator)), list[i].Values)
	}
	return key
}

// repairLadder puts some nodes on their rungs.
func (c *Cluster) repairLadder(l *ladder, terms []v1.PreferredSchedulingTerm, nodes dense) {
	l.sums = nodeset.Extend(l.sums, len(c.nodes))
	for id := range nodes.IDs() {
		if i, found := l.rung(l.sums[id]); found && l.rungs[i].nodes.Remove(id) && l.rungs[i].nodes.Count == 0 {
			l.rungs = slices.Delete(l.rungs, i, i+1)
		}
		l.sums[id] = 0
	}
	for i := range terms {
		preferred := c.matchTerm(&terms[i].Preference, withFields)
		preferred.And(nodes)
		for id := range preferred.IDs() {
			l.sums[id] += int(terms[i].Weight)
		}
		c.scratch.Release(preferred)
	}
	for id := range nodes.IDs() {
		i, found := l.rung(l.sums[id])
		if !found {
			l.rungs = slices.Insert(l.rungs, i, band{count: l.sums[id]})
		}
		l.rungs[i].nodes.Add(id)
	}
}

func (l *ladder) rung(sum int) (int, bool) {
	return slices.BinarySearchFunc(l.rungs, sum, func(b band, sum int) int { return cmp.Compare(sum, b.count) })
}

// from returns the rungs from the highest that has one of the nodes, by whose sum the scores are normalised.
func (l *ladder) from(nodes dense) []band {
	return l.rungs[slices.IndexFunc(l.rungs, func(b band) bool { return nodes.Meets(b.nodes) }):]
}

// descend is improve for nodes whose score still lacks that of NodeAffinity, which their rungs give.
func (cy *cycle) descend(rungs []band, nodes dense, score int64) {
	s, weight, most := &cy.scoring, cy.profile.Weights[profile.NodeAffinity], int64(rungs[0].count)
	for i := range rungs {
		// Most rungs have none of the nodes, so the bound does without Share's division.
		rung, sum := &rungs[i].nodes, int64(rungs[i].count)
		if weight*scoresum.MaxScore*sum < (s.best.score-s.resourceCeiling-score)*most {
			return
		}
		if !nodes.Meets(*rung) {
			continue
		}
		reached := score + weight*scoresum.Share(float64(sum), float64(most))
		if rung.Count > narrowRung {
			part := cy.scratch.Shared(nodes, *rung)
			cy.improve(part, reached)
			cy.scratch.Release(part)
			continue
		}
		for _, c := range rung.Chunks {
			for word := c.Bits & nodes[c.Word]; word != 0; word &= word - 1 {
				id := nodeset.Lowest(c.Word, word)
				if now := (standing{reached + cy.resourceScore(id), cy.order.key[id], id}); now.beats(s.best) {
					s.best = now
				}
			}
		}
	}
}
