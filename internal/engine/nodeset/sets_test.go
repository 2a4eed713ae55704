package nodeset

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

// The vector routines differ by processor and treat the last few words apart, so every length is tried.
func TestDenseOperationsGoWordByWord(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	words := func(n int) Dense {
		d := make(Dense, n)
		for w := range d {
			d[w] = random.Uint64()
		}
		return d
	}
	operations := map[string]struct {
		onSets  func(a, b Dense)
		onWords func(a, b uint64) uint64
	}{
		"and":    {Dense.And, func(a, b uint64) uint64 { return a & b }},
		"or":     {Dense.Or, func(a, b uint64) uint64 { return a | b }},
		"andNot": {Dense.AndNot, func(a, b uint64) uint64 { return a &^ b }},
	}
	for name, op := range operations {
		for n := range 200 {
			for _, length := range []int{n, random.IntN(n + 1), n + 3} {
				got, other := words(n+8), words(length) // the words past n must stay as they are
				want, members := slices.Clone(got), 0
				for w, word := range Extend(slices.Clip(other), n)[:n] {
					want[w] = op.onWords(want[w], word)
					members += bits.OnesCount64(want[w])
				}
				if op.onSets(got[:n], other); !slices.Equal(got, want) || got[:n].Count() != members {
					t.Fatalf("%s of %d words with %d: got %x, want %x", name, n, length, got, want)
				}
			}
		}
	}
}

func TestSparseSetActsAlikeWithAndWithoutItsMirror(t *testing.T) {
	const words = 700
	random := rand.New(rand.NewPCG(1, 0))
	var set Sparse
	var s Scratch
	model, mirrored, dropped := make(Dense, words), 0, 0
	for round := range 60 {
		had, reach := set.mirror != nil, 1+random.IntN(words*BlockSize)
		for range random.IntN(400) {
			id := ID(random.IntN(reach))
			set.Add(id)
			model.Add(id)
		}
		staying := []float64{1, 0.5, 0.02}[random.IntN(3)]
		for id := range slices.Clone(model).IDs() {
			if random.Float64() > staying {
				set.Remove(id)
				model.Remove(id)
			}
		}
		if set.mirror != nil {
			mirrored++
		} else if had {
			dropped++
		}

		s.Reset(words)
		start := someNodes(random, &s)
		for i, op := range []struct {
			onSparse func(Dense, Sparse)
			onDense  func(Dense, Dense)
		}{
			{Dense.Include, Dense.Or},
			{Dense.Exclude, Dense.AndNot},
			{Dense.Restrict, Dense.And},
			{func(d Dense, other Sparse) { clear(d); s.IncludeShared(d, start, other) }, Dense.And},
		} {
			got, want := s.Clone(start), s.Clone(start)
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

// someNodes has anything from no node to all of them.
func someNodes(random *rand.Rand, s *Scratch) Dense {
	set, density := s.Empty(), []float64{0.005, 0.1, 0.5, 0.9, 1}[random.IntN(5)]
	for id := range ID(s.Words * BlockSize) {
		if random.Float64() < density {
			set.Add(id)
		}
	}
	return set
}
