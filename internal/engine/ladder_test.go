package engine

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestGaugeKeepsExactlyTheNodesWithEnough(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Nearly all amounts share a level or two, as on like nodes, so the ladder alone cannot tell.
	amount := func() int64 {
		if random.IntN(20) == 0 {
			return random.Int64N(3) - 1
		}
		return 4000 + random.Int64N(600)
	}
	var g gauge
	words, need, exact := 0, int64(4200), 0
	for step := range 5000 {
		switch {
		case step%1000 == 0:
			words++
			g.grow(words)
		case random.IntN(40) == 0:
			need = max(amount(), 1)
		}
		for range 5 {
			g.set(nodeID(random.IntN(len(g.amount))), amount())
		}
		among := make(dense, words)
		for w := range among {
			among[w] = random.Uint64()
		}
		kept := slices.Clone(among)
		g.keepEnough(kept, need)
		for i, has := range g.amount {
			if id := nodeID(i); kept.has(id) != (among.has(id) && has >= need) {
				t.Fatalf("step %d: node %d has %d of %d, and kept is %v", step, id, has, need, kept.has(id))
			}
		}
		exact += min(len(g.exact.enough), 1)
	}
	if exact < 500 || exact > 4500 {
		t.Errorf("%d of 5000 answers came from the exact rung, so one way of answering is hardly tested", exact)
	}
}
