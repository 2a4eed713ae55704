package scoresum

import (
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// bitSlices is the grader for many terms of whole numbers. It keeps one set for each binary
// digit of the sums, and so adds and compares those of 64 nodes at a time.
type bitSlices struct {
	scratch *nodeset.Scratch
	left    nodeset.Dense   // the nodes that are yet to be gathered
	digits  []nodeset.Dense // lowest first, of each sum less floor
	floor   int64           // no sum is lower
	carries []uint64

	final  Scale
	all    Span
	rising bool // higher sums score more
}

// sum reports false unless the terms raise only the nodes that they name, by whole amounts of moderate size.
func (ps *bitSlices) sum(terms []Term, nodes nodeset.Dense, s *nodeset.Scratch) bool {
	var floor, ceiling float64
	for _, t := range terms {
		if t.rest != 0 || slices.ContainsFunc(t.raises, func(r raise) bool { return r.amount != math.Trunc(r.amount) }) {
			return false
		}
		var amounts Span
		for _, r := range t.raises {
			amounts.widen(r.amount)
		}
		floor, ceiling = floor+amounts.Least, ceiling+amounts.Most
	}
	if ceiling-floor > math.MaxInt32 {
		return false
	}
	ps.scratch, ps.left, ps.floor, ps.digits = s, s.Clone(nodes), int64(floor), ps.digits[:0]
	for k := range bits.Len64(uint64(ceiling - floor)) {
		if -ps.floor>>k&1 == 0 {
			ps.digits = append(ps.digits, s.Empty())
		} else {
			ps.digits = append(ps.digits, s.Clone(nodes))
		}
	}
	for _, t := range terms {
		for _, r := range t.raises {
			ps.add(r.nodes.Chunks, int64(r.amount))
		}
	}
	return true
}

// add takes a negative amount in two's complement.
func (ps *bitSlices) add(chunks []nodeset.Chunk, amount int64) {
	ps.carries = nodeset.Zeroed(ps.carries, len(chunks))
	carries := ps.carries[:len(chunks)]
	for k := bits.TrailingZeros64(uint64(amount)); k < len(ps.digits); k++ {
		digit, ones := ps.digits[k], -uint64(amount>>k&1)
		for i, c := range chunks {
			a, b, carry := digit[c.Word], c.Bits&ones, carries[i]
			digit[c.Word], carries[i] = a^b^carry, a&b|carry&(a^b)
		}
	}
}

// extreme finds the highest or lowest sum a digit at a time, among the nodes that are still in the running.
func (ps *bitSlices) extreme(highest bool) float64 {
	running, sum := ps.scratch.Clone(ps.left), ps.floor
	for k, digit := range slices.Backward(ps.digits) {
		switch {
		case highest && running.MeetsDense(digit):
			running.And(digit)
			sum += 1 << k
		case highest:
		case running.Exceeds(digit):
			running.AndNot(digit)
		default:
			sum += 1 << k
		}
	}
	ps.scratch.Release(running)
	return float64(sum)
}

func (ps *bitSlices) normalise(final Scale) markSet {
	ps.final, ps.all = final, Span{ps.extreme(false), ps.extreme(true)}
	a, b := final.mark(ps.all.Least, ps.all), final.mark(ps.all.Most, ps.all)
	ps.rising = a <= b
	return marksBetween(a, b)
}

// gather takes from the nodes that are left those that score as much as is wanted.
func (ps *bitSlices) gather(into nodeset.Dense, wanted mark) {
	least, sums := int(ps.all.Least), int(ps.all.Most-ps.all.Least)+1
	edge := least + sort.Search(sums, func(i int) bool { return (ps.final.mark(float64(least+i), ps.all) >= wanted) == ps.rising })
	above := ps.atLeast(edge)
	if copy(into, ps.left); ps.rising {
		into.And(above)
	} else {
		into.AndNot(above)
	}
	ps.left.AndNot(into)
	ps.scratch.Release(above)
}

// atLeast lends a set that, of the nodes that are left, has those whose sums are raw or more.
// Each digit overrules what the lower ones said, unless it is equal.
func (ps *bitSlices) atLeast(raw int) nodeset.Dense {
	if float64(raw) > ps.all.Most {
		return ps.scratch.Empty()
	}
	set, bound := ps.scratch.Clone(ps.left), int64(raw)-ps.floor
	for k := bits.TrailingZeros64(uint64(bound)); k < len(ps.digits); k++ {
		if bound>>k&1 == 1 {
			set.And(ps.digits[k])
		} else {
			set.Or(ps.digits[k])
		}
	}
	return set
}
