package engine

import (
	"math"
	"math/bits"
	"slices"
	"sort"
)

// planes is the grader for many terms of whole numbers. It keeps one set for each binary
// digit of the sums, and so adds and compares those of 64 nodes at a time.
type planes struct {
	scratch *scratch
	left    dense   // the nodes that are yet to be gathered
	digits  []dense // lowest first, of each sum less floor
	floor   int64   // no sum is lower
	carries []uint64

	final  scale
	all    span
	rising bool // higher sums score more
}

// sum reports false unless the terms raise only the nodes that they name, by whole amounts of moderate size.
func (ps *planes) sum(terms []term, nodes dense, s *scratch) bool {
	var floor, ceiling float64
	for _, t := range terms {
		if t.rest != 0 || slices.ContainsFunc(t.raises, func(r raise) bool { return r.amount != math.Trunc(r.amount) }) {
			return false
		}
		var amounts span
		for _, r := range t.raises {
			amounts.widen(r.amount)
		}
		floor, ceiling = floor+amounts.least, ceiling+amounts.most
	}
	if ceiling-floor > math.MaxInt32 {
		return false
	}
	ps.scratch, ps.left, ps.floor, ps.digits = s, s.clone(nodes), int64(floor), ps.digits[:0]
	for k := range bits.Len64(uint64(ceiling - floor)) {
		if -ps.floor>>k&1 == 0 {
			ps.digits = append(ps.digits, s.empty())
		} else {
			ps.digits = append(ps.digits, s.clone(nodes))
		}
	}
	for _, t := range terms {
		for _, r := range t.raises {
			ps.add(r.nodes.chunks, int64(r.amount))
		}
	}
	return true
}

// add takes a negative amount in two's complement.
func (ps *planes) add(chunks []chunk, amount int64) {
	ps.carries = zeroed(ps.carries, len(chunks))
	carries := ps.carries[:len(chunks)]
	for k := bits.TrailingZeros64(uint64(amount)); k < len(ps.digits); k++ {
		digit, ones := ps.digits[k], -uint64(amount>>k&1)
		for i, c := range chunks {
			a, b, carry := digit[c.word], c.bits&ones, carries[i]
			digit[c.word], carries[i] = a^b^carry, a&b|carry&(a^b)
		}
	}
}

// extreme finds the highest or lowest sum a digit at a time, among the nodes that are still in the running.
func (ps *planes) extreme(highest bool) float64 {
	running, sum := ps.scratch.clone(ps.left), ps.floor
	for k, digit := range slices.Backward(ps.digits) {
		switch {
		case highest && running.meetsDense(digit):
			running.and(digit)
			sum += 1 << k
		case highest:
		case running.exceeds(digit):
			running.andNot(digit)
		default:
			sum += 1 << k
		}
	}
	ps.scratch.release(running)
	return float64(sum)
}

func (ps *planes) normalise(final scale) (given markSet) {
	ps.final, ps.all = final, span{ps.extreme(false), ps.extreme(true)}
	a, b := final.mark(ps.all.least, ps.all), final.mark(ps.all.most, ps.all)
	ps.rising = a <= b
	for m := min(a, b); m <= max(a, b); m++ {
		given.add(m)
	}
	return given
}

// gather takes from the nodes that are left those that score as much as is wanted.
func (ps *planes) gather(into dense, wanted mark) {
	least, sums := int(ps.all.least), int(ps.all.most-ps.all.least)+1
	edge := least + sort.Search(sums, func(i int) bool { return (ps.final.mark(float64(least+i), ps.all) >= wanted) == ps.rising })
	above := ps.atLeast(edge)
	if copy(into, ps.left); ps.rising {
		into.and(above)
	} else {
		into.andNot(above)
	}
	ps.left.andNot(into)
	ps.scratch.release(above)
}

// atLeast lends a set that, of the nodes that are left, has those whose sums are raw or more.
// Each digit overrules what the lower ones said, unless it is equal.
func (ps *planes) atLeast(raw int) dense {
	if float64(raw) > ps.all.most {
		return ps.scratch.empty()
	}
	set, bound := ps.scratch.clone(ps.left), int64(raw)-ps.floor
	for k := bits.TrailingZeros64(uint64(bound)); k < len(ps.digits); k++ {
		if bound>>k&1 == 1 {
			set.and(ps.digits[k])
		} else {
			set.or(ps.digits[k])
		}
	}
	return set
}
