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
	scale   scale
	scales  map[*profile.Profile]scale
	usual   bool // both scores read just CPU and memory, with equal weights and no shape
	bounded bool // a sieve holds for this profile and pod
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
	if p != s.key.profile {
		s.configure(cy)
	}
	s.key = rankingKey{profile: p, cpu: cy.request.cpu, memory: cy.request.memory, scoredCPU: cy.containers.scoredCPU, scoredMemory: cy.containers.scoredMemory}
	requestsAny := s.key.cpu > 0 || s.key.memory > 0
	if !s.usual || !t.cpu.allocatable.Ample(0, cy.size) || !t.memory.allocatable.Ample(0, cy.size) {
		requestsAny = s.listResources(cy)
	}
	s.balancedWeight = p.Weights[profile.NodeResourcesBalancedAllocation]
	if !requestsAny && cy.has(release.BalanceSkipsBestEffort) && p.PreScores.Has(profile.NodeResourcesBalancedAllocation) {
		s.balancedWeight = 0
	}
	s.bounded = s.usual && s.strategy == leastAllocated && s.fitWeight > 0 && s.balancedWeight > 0 &&
		s.key.scoredCPU >= s.key.cpu && s.key.scoredMemory >= s.key.memory && t.underscored == 0
}

// configure sets what depends on the profile alone.
func (s *resourceScorer) configure(cy *cycle) {
	p := cy.profile
	switch p.Strategy {
	case configv1.MostAllocated:
		s.strategy = mostAllocated
	case configv1.RequestedToCapacityRatio:
		s.strategy = byShape
	default:
		s.strategy = leastAllocated
	}
	s.table, s.shape, s.fitWeight = &cy.resources, p.Shape, p.Weights[profile.NodeResourcesFit]
	s.usual, s.byChange = p.ScoresCPUAndMemory && s.strategy != byShape, cy.has(release.BalanceScoresChange)
	if _, known := s.scales[p]; !known {
		store(&s.scales, p, scaleFor(s.fitWeight, p.Weights[profile.NodeResourcesBalancedAllocation]), true)
	}
	s.scale = s.scales[p]
}

// listResources must come before fitScore and balancedScore. It reports whether the pod requests any that the second reads.
func (s *resourceScorer) listResources(cy *cycle) (requestsAny bool) {
	p, t := cy.profile, &cy.resources
	s.fit, s.balanced = s.fit[:0], s.balanced[:0]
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
	for _, spec := range p.BalancedResources {
		s.balanced = scored(s.balanced, spec, &cy.request)
		requestsAny = requestsAny || cy.request.amount(v1.ResourceName(spec.Name)) > 0
	}
	s.key.others = string(others)
	return requestsAny
}

func (s *resourceScorer) ceiling() int64 { return scoresum.MaxScore * (s.fitWeight + s.balancedWeight) }

// rate rates some nodes of a block by the weighted sum of the two scores. It returns the best rating, and the bit of its node.
// The search spends more time here than anywhere, so the usual case does without the loops of fitScore and balancedScore.
func (s *resourceScorer) rate(w int, word uint64, ties *[blockSize]uint64, into *[blockSize]rating) (best rating, leader uint64) {
	cpu, memory := s.table.cpu.block(w), s.table.memory.block(w)
	for ; word != 0; word &= word - 1 {
		var fit, balance int64
		i := uint(bits.TrailingZeros64(word)) % blockSize
		if cores, bytes := cpu.allocatable[i], memory.allocatable[i]; s.usual && cores > 0 && bytes > 0 {
			fit = (s.strategy.score(cpu.scored[i]+s.key.scoredCPU, cores) + s.strategy.score(memory.scored[i]+s.key.scoredMemory, bytes)) >> 1
			balance = balanceOfTwo(fraction(cpu.requested[i]+s.key.cpu, cores), fraction(memory.requested[i]+s.key.memory, bytes))
			if s.byChange {
				balance = changeScore(balanceOfTwo(fraction(cpu.requested[i], cores), fraction(memory.requested[i], bytes)), balance)
			}
		} else {
			fit, balance = s.fitScore(nodeset.Lowest(w, word)), s.balancedScore(nodeset.Lowest(w, word))
		}
		if into[i] = s.scale.rate(s.fitWeight*fit+s.balancedWeight*balance, ties[i]); into[i] > best {
			best, leader = into[i], word&-word
		}
	}
	return best, leader
}

// A scoredBlock is one block's part of a scoredColumn.
type scoredBlock struct{ allocatable, requested, scored *[blockSize]int64 }

func (col *scoredColumn) block(w int) scoredBlock {
	return scoredBlock{nodeset.Block(col.allocatable.Of, w), nodeset.Block(col.requested, w), nodeset.Block(col.scored, w)}
}

// score is for one resource. A shape has yet to be applied to it.
func (s strategy) score(requested, allocatable int64) int64 {
	counted := min(requested, allocatable)
	if s == leastAllocated {
		counted = allocatable - counted
	}
	return counted * scoresum.MaxScore / allocatable
}

func (s *resourceScorer) fitScore(id nodeID) int64 {
	var sum, weights int64
	for i := range s.fit {
		r := &s.fit[i]
		allocatable := r.allocatable[id]
		if allocatable == 0 {
			continue
		}
		score := s.strategy.score(r.requested[id]+r.amount, allocatable)
		if s.strategy == byShape {
			if score = shapeAt(s.shape, score); score == 0 {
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
			used := fraction(r.requested[id]+copies*r.amount, r.allocatable[id])
			fractions, sum = append(fractions, used), sum+used
		}
	}
	s.fractions = fractions
	var deviation float64
	if n := float64(len(fractions)); n == 2 {
		return balanceOfTwo(fractions[0], fractions[1])
	} else if n > 2 {
		var squares float64
		for _, f := range fractions {
			squares += float64((f - sum/n) * (f - sum/n))
		}
		deviation = math.Sqrt(squares / n)
	}
	return int64((1 - deviation) * scoresum.MaxScore)
}

func balanceOfTwo(a, b float64) int64 { return int64((1 - math.Abs((a-b)/2)) * scoresum.MaxScore) }

func fraction(requested, allocatable int64) float64 {
	return float64(min(requested, allocatable)) / float64(allocatable)
}
