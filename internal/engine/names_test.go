package engine

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/berth-scheduler/berth/internal/object"
)

func TestNameTableIsAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, names := range []int{1, 3, 40, 700} {
		var table nameTable
		want := map[string]*Pod{}
		for step := range 40 * names {
			run := []Pod{{Identity: &object.Identity{Name: fmt.Sprint(random.IntN(names))}}}
			p, name := &run[0], run[0].Name
			if random.IntN(40*names) < step { // it fills, then empties
				p = nil
			}
			if p != nil && want[name] == nil && random.IntN(3) == 0 {
				table.unnamed = append(table.unnamed, run)
			} else if p != want[name] {
				table.swap(hashName(name), want[name], p)
			}
			store(&want, name, p, p != nil)
			if table.empty() != (len(want) == 0) {
				t.Fatalf("%d names, step %d: with %d pods, empty is %t", names, step, len(want), table.empty())
			}
			if other := fmt.Sprint(random.IntN(names)); step%2 == 0 && table.get(hashName(other), other) != want[other] {
				t.Fatalf("%d names, step %d: %q is not %p", names, step, other, want[other])
			}
		}
	}
}
