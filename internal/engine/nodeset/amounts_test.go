package nodeset

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAmountsKeepExactlyTheNodesWithEnough(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	// Nearly all amounts share a level or two, as on like nodes, so the levels alone cannot tell.
	amount := func() int64 {
		if random.IntN(20) == 0 {
			return random.Int64N(3) - 1
		}
		return 4000 + random.Int64N(600)
	}
	var g Amounts
	words, need, exact := 0, int64(4200), 0
	for step := range 5000 {
		switch {
		case step%1000 == 0:
			words++
			g.Grow(words)
		case random.IntN(40) == 0:
			need = max(amount()/10*10, 1) // more than are kept, and few enough to come again
		}
		for range 5 {
			g.Set(ID(random.IntN(len(g.Of))), amount())
		}
		among := make(Dense, words)
		for w := range among {
			among[w] = random.Uint64()
		}
		kept := slices.Clone(among)
		g.KeepEnough(kept, need)
		for i, has := range g.Of {
			if id := ID(i); kept.Has(id) != (among.Has(id) && has >= need) {
				t.Fatalf("step %d: node %d has %d of %d, and kept is %v", step, id, has, need, kept.Has(id))
			}
		}
		if g.exactSetFor(need).enough != nil {
			exact++
		}
	}
	if exact < 500 || exact > 4500 {
		t.Errorf("%d of 5000 answers came from the exact set, so one way of answering is hardly tested", exact)
	}
}
