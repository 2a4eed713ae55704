package scoresum

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// Every grader must give each node what its own sum gives, whichever a partition happens to choose.
func TestPartitionGradesEachNodeByItsSum(t *testing.T) {
	scales := []Scale{
		func(raw float64, all Span) int64 { return Share(raw-all.Least, all.Most-all.Least+1) },
		func(raw float64, all Span) int64 { return MaxScore - Share(raw-all.Least, all.Most-all.Least+1) },
		func(raw float64, _ Span) int64 { return int64(min(max(raw, 0), 300) / 3) },
	}
	const words = 4
	var p Partition
	var s nodeset.Scratch
	used := map[string]int{}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		s.Reset(words)
		feasible, counted := randomNodes(random, &s), randomNodes(random, &s)
		if random.IntN(3) > 0 {
			counted = feasible
		}
		p.Reset(&s, feasible, words*nodeset.BlockSize)
		scored := p.IgnoreBeyond(counted)
		sums, whole, size := make([]float64, words*nodeset.BlockSize), random.IntN(3) > 0, []int{3, 100, 1 << 20, 1 << 33}[random.IntN(4)]
		for range 1 + random.IntN(12) {
			addRandomTerm(random, &p, sums, func() float64 {
				if whole {
					return float64(random.IntN(2*size) - size/2)
				}
				return random.Float64() * float64(size)
			}, whole)
		}
		final, all := scales[random.IntN(len(scales))], noSpan
		for id := range scored.IDs() {
			all.widen(sums[id])
		}
		p.Normalise(final)
		used[fmt.Sprintf("%T", p.grader)]++
		if p.grader == &p.tiers && len(p.tiers.list) > manySplits {
			t.Fatalf("seed %d: %d tiers are each marked for every raise of the last term", seed, len(p.tiers.list))
		}

		left := s.Clone(feasible)
		for i, g := range p.Grades {
			if i > 0 && g.Score >= p.Grades[i-1].Score {
				t.Fatalf("seed %d: grades are out of order: %v", seed, p.Grades)
			}
			for id := range p.Graded(i).IDs() {
				var want int64
				if scored.Has(id) {
					want = final(sums[id], all)
				}
				if g.Score != want || !left.Has(id) {
					t.Fatalf("seed %d, %T: node %d (feasible and new: %t) scores %d, want %d", seed, p.grader, id, left.Has(id), g.Score, want)
				}
				left.Remove(id)
			}
		}
		if p.grader == &p.branches && p.branches.gaveUp {
			used["branches, then nodeByNode"]++
		}
		if !left.Empty() {
			t.Fatalf("seed %d, %T: node %d has no grade", seed, p.grader, left.First())
		}
	}
	if len(used) != 5 {
		t.Errorf("want every grader tried, got %v", used)
	}
}

func addRandomTerm(random *rand.Rand, p *Partition, sums []float64, amount func() float64, noRest bool) {
	var rest float64
	if !noRest {
		rest = amount()
	}
	term, raised := p.NewTerm(rest), p.scratch.Empty()
	raises := random.IntN(4)
	if random.IntN(40) == 0 {
		raises = 2 * maxLevels
	}
	for i := range raises {
		nodes, by := p.scratch.Without(randomNodes(random, p.scratch), raised), amount()
		if raises > maxLevels {
			clear(nodes)
			nodes.Add(nodeset.ID(2 * i))
		}
		term.Raise(p.scratch.Pack(nodes), by)
		raised.Or(nodes)
		for id := range nodes.IDs() {
			sums[id] += by
		}
	}
	for id := range sums {
		if !raised.Has(nodeset.ID(id)) {
			sums[id] += rest
		}
	}
}

// randomNodes has anything from no node to all of them.
func randomNodes(random *rand.Rand, s *nodeset.Scratch) nodeset.Dense {
	set, density := s.Empty(), []float64{0.005, 0.1, 0.5, 0.9, 1}[random.IntN(5)]
	for id := range nodeset.ID(s.Words * nodeset.BlockSize) {
		if random.Float64() < density {
			set.Add(id)
		}
	}
	return set
}
