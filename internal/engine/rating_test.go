package engine

import (
	"math/rand/v2"
	"testing"
)

// Weights from the usual ones to the largest allowed, which need a scale.
func TestRatingsOrderAsScoresAndTiesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, weights := range [][2]int64{{1, 1}, {0, 3}, {100, 63}, {100, 64}, {10_000, 1}, {999_983, 1_000_000}} {
		s := scaleFor(weights[0], weights[1])
		ties := []uint64{1, 2, 1 << rankBits, tieMask - 1}
		draw := func() (score int64, tie uint64) {
			return weights[0]*min(random.Int64N(120), 100) + weights[1]*min(random.Int64N(120), 100), ties[random.IntN(len(ties))]
		}
		for range 5000 {
			score, tie := draw()
			r := s.rate(score, tie)
			if r == 0 || s.score(r) != score || r.tie() != tie {
				t.Fatalf("weights %v: %d and %d came back as %d and %d", weights, score, tie, s.score(r), r.tie())
			}
			// Other plugins' scores shift the bar to where no node's may be.
			other, otherTie := draw()
			other = []int64{other, score, score - 1, score + 1, -other - 1, other + 1<<30}[random.IntN(6)]
			if got, want := r > s.bar(other, otherTie), score > other || score == other && tie < otherTie; got != want {
				t.Fatalf("weights %v: that %d and %d beat %d and %d is %t, want %t", weights, score, tie, other, otherTie, got, want)
			}
		}
	}
}
