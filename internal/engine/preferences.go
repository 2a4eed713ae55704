package engine

import (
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
	asked int      // by this many pods, until it is built
	seen  uint64   // position in the log of relabelled nodes
	sums  []int    // by node
	rungs []sparse // by sum; a node that has gone stays until its ID is used again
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
		if l.sums[id] < len(l.rungs) {
			l.rungs[l.sums[id]].Remove(id)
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
		l.rungs = nodeset.Extend(l.rungs, l.sums[id]+1)
		l.rungs[l.sums[id]].Add(id)
	}
}

// upTo returns the rungs up to the highest that has one of the nodes, by whose sum the scores are normalised.
func (l *ladder) upTo(nodes dense) []sparse {
	top := len(l.rungs) - 1
	for !nodes.Meets(l.rungs[top]) {
		top--
	}
	return l.rungs[:top+1]
}

// descend is improve for nodes whose score still lacks that of NodeAffinity, which their rungs give.
func (cy *cycle) descend(rungs []sparse, nodes dense, score int64) {
	s, weight, most := &cy.scoring, cy.profile.Weights[profile.NodeAffinity], len(rungs)-1
	for sum := most; sum >= 0; sum-- {
		rung := &rungs[sum]
		if rung.Count == 0 {
			continue
		}
		reached := score + weight*int64(scoresum.MaxScore*sum/max(most, 1))
		if reached+s.resourceCeiling < s.best.score {
			return
		}
		if rung.Count > narrowRung {
			part := cy.scratch.Shared(nodes, *rung)
			cy.improve(part, reached)
			cy.scratch.Release(part)
		} else {
			cy.improveAmong(rung.Chunks, nodes, reached)
		}
	}
}
