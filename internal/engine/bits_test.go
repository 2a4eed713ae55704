package engine

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

// The vector routines differ by processor and treat the last few words apart, so every length is tried.
func TestDenseOperationsGoWordByWord(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	words := func(n int) dense {
		d := make(dense, n)
		for w := range d {
			d[w] = random.Uint64()
		}
		return d
	}
	operations := map[string]struct {
		onSets  func(a, b dense)
		onWords func(a, b uint64) uint64
	}{
		"and":    {dense.and, func(a, b uint64) uint64 { return a & b }},
		"or":     {dense.or, func(a, b uint64) uint64 { return a | b }},
		"andNot": {dense.andNot, func(a, b uint64) uint64 { return a &^ b }},
	}
	for name, op := range operations {
		for n := range 200 {
			for _, length := range []int{n, random.IntN(n + 1), n + 3} {
				got, other := words(n+8), words(length) // the words past n must stay as they are
				want, members := slices.Clone(got), 0
				for w, word := range extend(slices.Clip(other), n)[:n] {
					want[w] = op.onWords(want[w], word)
					members += bits.OnesCount64(want[w])
				}
				if op.onSets(got[:n], other); !slices.Equal(got, want) || got[:n].count() != members {
					t.Fatalf("%s of %d words with %d: got %x, want %x", name, n, length, got, want)
				}
			}
		}
	}
}

func TestSparseSetActsAlikeWithAndWithoutItsMirror(t *testing.T) {
	const words = 700
	random := rand.New(rand.NewPCG(1, 0))
	var set sparse
	var s scratch
	model, mirrored, dropped := make(dense, words), 0, 0
	for round := range 60 {
		had, reach := set.mirror != nil, 1+random.IntN(words*blockSize)
		for range random.IntN(400) {
			id := nodeID(random.IntN(reach))
			set.add(id)
			model.add(id)
		}
		staying := []float64{1, 0.5, 0.02}[random.IntN(3)]
		for id := range slices.Clone(model).ids() {
			if random.Float64() > staying {
				set.remove(id)
				model.remove(id)
			}
		}
		if set.mirror != nil {
			mirrored++
		} else if had {
			dropped++
		}

		s.reset(words)
		start := randomNodes(random, &s)
		for i, op := range []struct {
			onSparse func(dense, sparse)
			onDense  func(dense, dense)
		}{
			{dense.include, dense.or},
			{dense.exclude, dense.andNot},
			{dense.restrict, dense.and},
			{func(d dense, other sparse) { clear(d); s.includeShared(d, start, other) }, dense.and},
		} {
			got, want := s.clone(start), s.clone(start)
			op.onSparse(got, set)
			if op.onDense(want, model); !slices.Equal(got, want) {
				t.Fatalf("round %d: operation %d differs (mirrored: %t)", round, i, set.mirror != nil)
			}
		}
	}
	if mirrored == 0 || dropped == 0 {
		t.Errorf("the mirror was there %d times and dropped %d; want both", mirrored, dropped)
	}
}
