package nearmiss

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestIndexAgreesWithScan(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 1))
	parts := []string{"", "a", "B", "b", "1", "2", "-", "_", "/", "node", "true", "x86_64", "amd64"}
	draw := func() (name string) {
		for range dice.IntN(7) {
			name += parts[dice.IntN(len(parts))]
		}
		return name
	}
	kinds := map[Kind]bool{}
	for range 20 {
		names := make([]string, 100)
		for i := range names {
			names[i] = draw()
		}
		index := NewIndex(names)
		for range 100 {
			written := draw()
			want := Find(written, names)
			if got := index.Find(written); !slices.Equal(got, want) || index.Has(written) != slices.Contains(names, written) {
				t.Fatalf("for %q the index finds %v and has it: %v; a scan finds %v", written, got, index.Has(written), want)
			}
			for _, m := range want {
				kinds[m.Kind] = true
			}
		}
	}
	if len(kinds) < int(Sibling) {
		t.Errorf("only the kinds %v came up", kinds)
	}
}
