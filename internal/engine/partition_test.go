package engine

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// Every grader must give each node what its own sum gives, whichever a partition happens to choose.
func TestPartitionGradesEachNodeByItsSum(t *testing.T) {
	scales := []scale{
		func(raw float64, all span) int64 { return share(raw-all.least, all.most-all.least+1) },
		func(raw float64, all span) int64 { return maxScore - share(raw-all.least, all.most-all.least+1) },
		func(raw float64, _ span) int64 { return int64(min(max(raw, 0), 300) / 3) },
	}
	const words = 4
	var p partition
	var s scratch
	used := map[string]int{}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		s.reset(words)
		feasible, counted := randomNodes(random, &s), randomNodes(random, &s)
		if random.IntN(3) > 0 {
			counted = feasible
		}
		p.reset(&s, feasible)
		scored := p.ignoreBeyond(counted)
		sums, whole, size := make([]float64, words*blockSize), random.IntN(3) > 0, []int{3, 100, 1 << 20, 1 << 33}[random.IntN(4)]
		for range 1 + random.IntN(12) {
			addRandomTerm(random, &p, sums, func() float64 {
				if whole {
					return float64(random.IntN(2*size) - size/2)
				}
				return random.Float64() * float64(size)
			}, whole)
		}
		final, all := scales[random.IntN(len(scales))], noSpan
		for id := range scored.ids() {
			all.widen(sums[id])
		}
		p.normalise(final)
		used[fmt.Sprintf("%T", p.grader)]++
		if p.grader == &p.tiers && len(p.tiers.list) > manySplits {
			t.Fatalf("seed %d: %d tiers are each marked for every raise of the last term", seed, len(p.tiers.list))
		}

		left := s.clone(feasible)
		for i, g := range p.grades {
			if i > 0 && g.score >= p.grades[i-1].score {
				t.Fatalf("seed %d: grades are out of order: %v", seed, p.grades)
			}
			for id := range p.graded(i).ids() {
				var want int64
				if scored.has(id) {
					want = final(sums[id], all)
				}
				if g.score != want || !left.has(id) {
					t.Fatalf("seed %d, %T: node %d (feasible and new: %t) scores %d, want %d", seed, p.grader, id, left.has(id), g.score, want)
				}
				left.remove(id)
			}
		}
		if !left.empty() {
			t.Fatalf("seed %d, %T: node %d has no grade", seed, p.grader, left.first())
		}
	}
	if len(used) != 3 {
		t.Errorf("want all three graders tried, got %v", used)
	}
}

// randomNodes has anything from no node to all of them.
func randomNodes(random *rand.Rand, s *scratch) dense {
	set, density := s.empty(), []float64{0.005, 0.1, 0.5, 0.9, 1}[random.IntN(5)]
	for id := range nodeID(s.words * blockSize) {
		if random.Float64() < density {
			set.add(id)
		}
	}
	return set
}

func addRandomTerm(random *rand.Rand, p *partition, sums []float64, amount func() float64, noRest bool) {
	var rest float64
	if !noRest {
		rest = amount()
	}
	term, raised := p.newTerm(rest), p.scratch.empty()
	for range random.IntN(4) {
		nodes, by := p.scratch.without(randomNodes(random, p.scratch), raised), amount()
		term.raise(p.scratch.pack(nodes), by)
		raised.or(nodes)
		for id := range nodes.ids() {
			sums[id] += by
		}
	}
	for id := range sums {
		if !raised.has(nodeID(id)) {
			sums[id] += rest
		}
	}
}
