package engine

import (
	"encoding/binary"
	"math"
	"math/bits"

	v1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/engine/scoresum"
	"github.com/berth-scheduler/berth/internal/release"
)

// A resourceScorer gives one pod's NodeResourcesFit and
// NodeResourcesBalancedAllocation scores on any node.
type resourceScorer struct {
	key                       rankingKey
	fitWeight, balancedWeight int64
	strategy                  strategy
	shape                     []configv1.UtilizationShapePoint
	fit, balanced             []scoredResource
	fractions                 []float64
	byChange                  bool // the balance score is of the change that the pod makes

	table   *resourceTable
	bounded bool // fullest and contenders hold for this profile and pod
}

type strategy uint8

const (
	leastAllocated strategy = iota
	mostAllocated
	byShape
)

type scoredResource struct {
	allocatable, requested []int64
	amount, weight         int64
}

func (s *resourceScorer) prepare(cy *cycle) {
	p, t := cy.profile, &cy.resources
	s.table, s.shape, s.fit, s.balanced = t, p.Shape, s.fit[:0], s.balanced[:0]
	s.fitWeight, s.balancedWeight = p.Weights[profile.NodeResourcesFit], p.Weights[profile.NodeResourcesBalancedAllocation]
	s.key = rankingKey{profile: p, cpu: cy.request.cpu, memory: cy.request.memory, scoredCPU: cy.containers.scoredCPU, scoredMemory: cy.containers.scoredMemory}
	switch p.Strategy {
	case configv1.MostAllocated:
		s.strategy = mostAllocated
	case configv1.RequestedToCapacityRatio:
		s.strategy = byShape
	default:
		s.strategy = leastAllocated
	}

	var others []byte
	scored := func(list []scoredResource, spec configv1.ResourceSpec, r *request) []scoredResource {
		name := v1.ResourceName(spec.Name)
		col, amount := t.column(name), r.amount(name)
		if name != v1.ResourceCPU && name != v1.ResourceMemory {
			others = binary.AppendVarint(others, amount)
			if col == nil || name != v1.ResourceEphemeralStorage && (amount == 0 || !isScalar(name)) {
				return list
			}
		}
		return append(list, scoredResource{col.allocatable.Of, col.requested, amount, spec.Weight})
	}
	for _, spec := range p.FitResources {
		switch v1.ResourceName(spec.Name) {
		case v1.ResourceCPU:
			s.fit = append(s.fit, scoredResource{t.cpu.allocatable.Of, t.cpu.scored, s.key.scoredCPU, spec.Weight})
		case v1.ResourceMemory:
			s.fit = append(s.fit, scoredResource{t.memory.allocatable.Of, t.memory.scored, s.key.scoredMemory, spec.Weight})
		default:
			s.fit = scored(s.fit, spec, &cy.containers)
		}
	}
	requestsAny := false
	for _, spec := range p.BalancedResources {
		s.balanced = scored(s.balanced, spec, &cy.request)
		requestsAny = requestsAny || cy.request.amount(v1.ResourceName(spec.Name)) > 0
	}
	s.byChange = cy.has(release.BalanceScoresChange)
	if !requestsAny && cy.has(release.BalanceSkipsBestEffort) && p.PreScores.Has(profile.NodeResourcesBalancedAllocation) {
		s.balancedWeight = 0
	}
	s.key.others = string(others)
	s.bounded = s.strategy == leastAllocated && p.ScoresCPUAndMemory && s.fitWeight > 0 && s.balancedWeight > 0 &&
		s.key.scoredCPU >= s.key.cpu && s.key.scoredMemory >= s.key.memory && t.underscored == 0
}

func (s *resourceScorer) ceiling() int64 { return scoresum.MaxScore * (s.fitWeight + s.balancedWeight) }

// rounding is more than any error in the floating-point bounds below.
const rounding = 1e-6

// fullest is how full a node can be, in percent of CPU or of memory, and still reach a score.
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
	return percent + rounding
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

// contenders keeps those nodes of a block that might beat a standing. It bounds
// each total from above, seldom loosely, and with no division.
func (s *resourceScorer) contenders(w int, word uint64, best standing, ties *[blockSize]uint64) uint64 {
	const full = scoresum.MaxScore + rounding
	cpu, memory := &s.table.cpu, &s.table.memory
	cpuUsed, cpuShare, memoryUsed, memoryShare := nodeset.Block(cpu.requested, w), nodeset.Block(cpu.share, w), nodeset.Block(memory.requested, w), nodeset.Block(memory.share, w)
	for rest := word; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros64(rest) % blockSize
		c, m := float64(cpuUsed[i]+s.key.cpu)*cpuShare[i], float64(memoryUsed[i]+s.key.memory)*memoryShare[i]
		balance := int64(full - math.Abs(c-m)/2)
		if s.byChange {
			before := float64(cpuUsed[i])*cpuShare[i] - float64(memoryUsed[i])*memoryShare[i]
			balance = changeScore(int64(scoresum.MaxScore-rounding-math.Abs(before)/2), balance)
		}
		atMost := s.fitWeight*((int64(full-c)+int64(full-m))>>1) + s.balancedWeight*balance
		if ties[i] > best.tie {
			atMost--
		}
		if atMost < best.score && c > 0 && m > 0 && c <= 100 && m <= 100 {
			word &^= 1 << i
		}
	}
	return word
}

// hopeful returns the nodes of a block that might be no fuller than percent.
func (s *resourceScorer) hopeful(word int, percent float64) uint64 {
	if percent > 100 {
		return math.MaxUint64
	}
	return s.table.cpu.lighter(word, s.key.cpu, percent) & s.table.memory.lighter(word, s.key.memory, percent)
}

func (s *resourceScorer) total(id nodeID) int64 {
	return s.fitWeight*s.fitScore(id) + s.balancedWeight*s.balancedScore(id)
}

func (s *resourceScorer) fitScore(id nodeID) int64 {
	var sum, weights int64
	for i := range s.fit {
		r := &s.fit[i]
		allocatable := r.allocatable[id]
		if allocatable == 0 {
			continue
		}
		var score int64
		switch used := min(r.requested[id]+r.amount, allocatable); s.strategy {
		case leastAllocated:
			score = (allocatable - used) * scoresum.MaxScore / allocatable
		case mostAllocated:
			score = used * scoresum.MaxScore / allocatable
		case byShape:
			if score = shapeAt(s.shape, used*scoresum.MaxScore/allocatable); score == 0 {
				continue // kube-scheduler leaves it out of the mean
			}
		}
		sum, weights = sum+r.weight*score, weights+r.weight
	}
	switch {
	case weights == 0:
		return 0
	case s.strategy == byShape:
		return int64(math.Round(float64(sum) / float64(weights)))
	}
	return sum / weights
}

func shapeAt(shape []configv1.UtilizationShapePoint, utilization int64) int64 {
	const scale = scoresum.MaxScore / 10 // the shape's scores run to 10
	var x0, y0 int64
	for i, point := range shape {
		x, y := int64(point.Utilization), int64(point.Score)*scale
		if utilization <= x && i == 0 {
			return y
		} else if utilization <= x {
			return y0 + (y-y0)*(utilization-x0)/(x-x0)
		}
		x0, y0 = x, y
	}
	return y0
}

func (s *resourceScorer) balancedScore(id nodeID) int64 {
	if s.byChange {
		return changeScore(s.balance(id, 0), s.balance(id, 1))
	}
	return s.balance(id, 1)
}

func changeScore(before, after int64) int64 {
	const half = scoresum.MaxScore / 2
	return half + (half+after-before)/2
}

// balance is that of a node with no copy of the pod, or one. It keeps kube-scheduler's order of operations, on which the last digit depends.
func (s *resourceScorer) balance(id nodeID, copies int64) int64 {
	fractions, sum := s.fractions[:0], 0.0
	for i := range s.balanced {
		if r := &s.balanced[i]; r.allocatable[id] != 0 {
			used := float64(min(r.requested[id]+copies*r.amount, r.allocatable[id])) / float64(r.allocatable[id])
			fractions, sum = append(fractions, used), sum+used
		}
	}
	s.fractions = fractions
	var deviation float64
	if n := float64(len(fractions)); n == 2 {
		deviation = math.Abs((fractions[0] - fractions[1]) / 2)
	} else if n > 2 {
		var squares float64
		for _, f := range fractions {
			squares += float64((f - sum/n) * (f - sum/n))
		}
		deviation = math.Sqrt(squares / n)
	}
	return int64((1 - deviation) * scoresum.MaxScore)
}
