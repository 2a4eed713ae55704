package sizing

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// A recipe is one way to pack.
type recipe struct {
	// favourite, if set, is the family that takes every pod that it can.
	favourite []*offer
	// headroom is the share of each node's CPU, memory and pod slots to leave free.
	headroom float64
}

// A parcel is a class, or several alike, as it is being packed.
type parcel struct {
	class
	worth float64 // what one pod costs on the machine that suits it best
}

// manyClasses is where packing stops telling workloads apart, to stay quick.
const manyClasses = 200

// pack proposes nodes for some classes, to go beside others. It starts each node for the choosiest
// pod that is left, fills it with the rest, and takes the machine that holds the most for its cost.
func (m *market) pack(classes []*class, beside proposal, how recipe) (added proposal) {
	parcels := parcelsOf(classes)
	taken, free := make([]int, len(parcels)), make(amounts, len(m.resources))
	// fill returns the worth of a node that starts with the parcel at first.
	fill := func(o *offer, first int) (worth float64) {
		copy(free, o.free)
		for _, i := range [...]int{cpu, memory, podSlots} {
			free[i] -= int64(how.headroom * float64(free[i]))
		}
		for i := first; i < len(parcels); i++ {
			p := &parcels[i]
			if taken[i] = 0; p.count > 0 && p.has(o) {
				if taken[i] = min(p.count, p.perNode, free.holds(p.need)); i == first {
					taken[i] = max(1, taken[i])
				}
				free.take(p.need, taken[i])
				worth += float64(taken[i]) * p.worth
			}
		}
		return worth
	}
	for first := range parcels {
		for p := &parcels[first]; p.count > 0; {
			var best *offer
			var value float64
			for _, offers := range [...][]*offer{how.favourite, p.offers} {
				for _, o := range offers {
					if p.slots(o) == 0 || m.room(beside, o) <= 0 {
						continue
					}
					if v := fill(o, first) / o.cost; best == nil || cheaper(value, v) || !cheaper(v, value) && beside.beside(o) < beside.beside(best) {
						best, value = o, v
					}
				}
				if best != nil {
					break
				}
			}
			if best == nil {
				break
			}
			fill(best, first)
			times := math.MaxInt
			for i := first; i < len(parcels); i++ {
				if taken[i] > 0 {
					times = min(times, parcels[i].count/taken[i])
				}
			}
			times = min(max(1, times/8), m.room(beside, best)) // a share at a time lets the zones take turns
			for i := first; i < len(parcels); i++ {
				parcels[i].count -= times * taken[i]
			}
			beside, added = beside.with(best, times), added.with(best, times)
		}
	}
	return added
}

func parcelsOf(classes []*class) (parcels []parcel) {
	type kind struct {
		*reach
		cpu, memory, others int64
		apart               bool
	}
	merged := map[kind]int{}
	for _, c := range classes {
		if len(classes) > manyClasses {
			k := kind{reach: c.reach, cpu: roughly(c.need[cpu]), memory: roughly(c.need[memory]), apart: c.perNode == 1}
			for _, amount := range c.need[podSlots:] {
				k.others = k.others*31 + roughly(amount)
			}
			if i, ok := merged[k]; ok {
				parcels[i].count += c.count
				parcels[i].perNode += c.perNode
				continue
			}
			merged[k] = len(parcels)
		}
		p := parcel{class: *c, worth: math.Inf(1)}
		for _, o := range c.offers {
			if slots := c.slots(o); slots > 0 {
				p.worth = min(p.worth, o.cost/float64(slots))
			}
		}
		parcels = append(parcels, p)
	}
	parcels = slices.DeleteFunc(parcels, func(p parcel) bool { return math.IsInf(p.worth, 1) })
	slices.SortStableFunc(parcels, func(a, b parcel) int {
		return cmp.Or(cmp.Compare(len(a.offers), len(b.offers)), cmp.Compare(b.worth, a.worth))
	})
	return parcels
}

// roughly keeps a number's first four binary digits.
func roughly(amount int64) int64 {
	rest := max(0, bits.Len64(uint64(amount))-4)
	return amount >> rest << rest
}
