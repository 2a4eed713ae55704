package engine

import (
	"math"
	"math/bits"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/engine/scoresum"
)

// A sieve rules out, without scoring them, nodes that cannot beat a resource score and a tie.
type sieve struct {
	*resourceScorer
	order *tieOrder
	score int64
	tie   uint64
	// How full a node can be, as a level of fullness, and still equal the score, or exceed it.
	toEqual, toExceed float64
}

func (cy *cycle) newSieve() sieve {
	return sieve{resourceScorer: &cy.scoring.resources, order: &cy.order, score: math.MinInt64}
}

// setBar sets what a node must beat.
func (s *sieve) setBar(score int64, tie uint64) {
	if s.tie = tie; score != s.score {
		s.score, s.toEqual, s.toExceed = score, s.fullest(score), s.fullest(score+1)
	}
}

// rounding is more than any error in the floating-point bounds below.
const rounding = 1e-6

// perPercent is how many levels of fullness make one percent.
const perPercent = nodeset.Full / 100.0

// fullest is how full a node can be, of CPU or of memory, and still reach a score.
//
// With c and m those two percentages, the default scores are at most
// 100 - (c+m)/2 and 100 - |c-m|/2, which add up to 200 - max(c, m).
func (s *resourceScorer) fullest(score int64) float64 {
	if !s.bounded || s.byChange {
		return math.Inf(1)
	}
	percent := float64(s.ceiling()-score) / float64(min(s.fitWeight, s.balancedWeight))
	if percent >= 100 {
		return math.Inf(1) // an overfull node scores as a full one
	}
	return percent*perPercent + rounding
}

// reachable is fullest the other way round: a score that none of so many nodes exceeds, as none is emptier than the emptiest.
func (s *resourceScorer) reachable(nodes int) int64 {
	cpu, memory := &s.table.cpu, &s.table.memory
	if !s.bounded || s.byChange || !cpu.allocatable.Ample(0, nodes) || !memory.allocatable.Ample(0, nodes) {
		return s.ceiling()
	}
	percent := min(max(cpu.lightest(s.key.cpu, nodes), memory.lightest(s.key.memory, nodes)), 100)
	return int64(float64(s.ceiling()) - percent*float64(min(s.fitWeight, s.balancedWeight)) + rounding)
}

// lightest is a percentage that each of so many nodes reaches once it takes the amount.
func (col *scoredColumn) lightest(amount int64, nodes int) float64 {
	return float64(col.fullness.Lowest(nodes))/perPercent + 100*float64(amount)/float64(col.largest)
}

// hopeful returns the nodes of a block that are not too full. One that would lose the tie for its many pods must be the emptier.
func (s *sieve) hopeful(w int) uint64 {
	if s.toExceed > nodeset.Full {
		return math.MaxUint64
	}
	cpu, memory := &s.table.cpu, &s.table.memory
	cpuTaken, memoryTaken := float64(s.key.cpu)*cpu.leastShare[w]*perPercent, float64(s.key.memory)*memory.leastShare[w]*perPercent
	cannotEqual := cpu.above(w, s.toEqual-cpuTaken) | memory.above(w, s.toEqual-memoryTaken)
	cannotExceed := cpu.above(w, s.toExceed-cpuTaken) | memory.above(w, s.toExceed-memoryTaken)
	return ^(cannotEqual | cannotExceed&s.order.morePods(w, s.tie))
}

// above returns nodes of a block that are fuller than a level.
func (col *scoredColumn) above(w int, level float64) uint64 {
	switch {
	case level < 0:
		return col.offered[w] // scores leave out a resource that a node has none of
	case level >= nodeset.Full:
		return 0
	}
	return col.fullness.Above(w, uint8(level))
}

// fromContender skips to the first of some nodes of a block that might pass. It
// bounds each total from above, seldom loosely, and with no division.
func (s *sieve) fromContender(w int, word uint64) uint64 {
	const full = scoresum.MaxScore + rounding
	cpu, memory, ties := &s.table.cpu, &s.table.memory, nodeset.Block(s.order.key, w)
	cpuUsed, cpuShare, memoryUsed, memoryShare := nodeset.Block(cpu.requested, w), nodeset.Block(cpu.share, w), nodeset.Block(memory.requested, w), nodeset.Block(memory.share, w)
	for ; word != 0; word &= word - 1 {
		i := bits.TrailingZeros64(word) % blockSize
		c, m := float64(cpuUsed[i]+s.key.cpu)*cpuShare[i], float64(memoryUsed[i]+s.key.memory)*memoryShare[i]
		balance := int64(full - math.Abs(c-m)/2)
		if s.byChange {
			before := float64(cpuUsed[i])*cpuShare[i] - float64(memoryUsed[i])*memoryShare[i]
			balance = changeScore(int64(scoresum.MaxScore-rounding-math.Abs(before)/2), balance)
		}
		atMost := s.fitWeight*((int64(full-c)+int64(full-m))>>1) + s.balancedWeight*balance
		if ties[i] > s.tie {
			atMost--
		}
		if atMost >= s.score || c <= 0 || m <= 0 || c > 100 || m > 100 {
			break
		}
	}
	return word
}
