package sim

import (
	"math"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

// An order is a way to queue pods of one priority that is likely to leave some without room.
type order uint8

const (
	anyOrder      order = iota
	smallestFirst       // small pods spread over the nodes that large ones need whole
	freestFirst         // pods that could go anywhere take the few nodes that others must have
)

// HardOrders is how many seeds, from 1, stand for the orders most likely to fail.
const HardOrders = uint64(freestFirst)

// rank is a pod's place in a hard order.
func (q *queue) rank(p *Pod) uint64 {
	r := p.revision
	if r.ranked.pod != r.admitted.pod || r.ranked.order != q.counters.order || r.admitted.pod == nil || p.Workload.Operated() {
		// A core weighs as much as 4 GiB, as on a general-purpose machine. A device outweighs both.
		size := uint64(0)
		for name, amount := range engine.Requests(p.Pod) {
			switch name {
			case v1.ResourceCPU:
				size += uint64(amount)
			case v1.ResourceMemory:
				size += uint64(amount) >> 22
			case v1.ResourceEphemeralStorage:
				size += uint64(amount) >> 26
			default:
				size += min(uint64(amount), 1<<8) << 20
			}
		}
		size = min(size, math.MaxUint32)
		// A pod with rules about other pods is easier to shut out than one without.
		bound := uint64(q.engine.Size()-q.engine.Eligible(p.Pod).Len()) * 2
		if terms := engine.TermsOf(&p.Spec); terms.Required() || len(p.Spec.TopologySpreadConstraints) > 0 {
			bound++
		}
		r.ranked = ranked{r.admitted.pod, q.counters.order, size<<32 | bound}
		if q.counters.order == freestFirst {
			r.ranked.rank = bound<<32 | size
		}
	}
	return r.ranked.rank
}

// ranked is a cache, which spares a StatefulSet's pods from each being ranked.
type ranked struct {
	pod   *v1.Pod
	order order
	rank  uint64
}

// Tight reports whether another order might have left one of the pods placed since a mark without room.
// That is so if, as things now stand, few of the nodes that some pod could use would take another like it.
// Waived is how many more pods would have been placed but for [World.Waive].
func (w *World) Tight(mark Mark, waived int) bool {
	var samples []*Pod
	seen, placed := map[*revision]bool{}, waived
	for _, e := range w.Since(mark) {
		if e.Kind != Scheduled {
			continue
		}
		if placed++; !seen[e.Pod.revision] || e.Pod.Workload.Operated() {
			seen[e.Pod.revision], samples = true, append(samples, e.Pod)
		}
	}
	if len(samples) < 2 {
		return false // pods that are alike fare the same in any order
	}
	for _, p := range samples {
		if left := w.engine.Feasible(p.Pod).Len(); left < placed && 4*left <= w.engine.Eligible(p.Pod).Len() {
			return true
		}
	}
	return false
}

// Seeds returns those under which the run since a mark is worth playing again, given the decisions
// that it took and the manifests that it applied. It goes by work done, not by the clock, so that the
// same question gives the same bytes.
func (w *World) Seeds(mark Mark, decisions, manifests int) []uint64 {
	const (
		most      = 40
		allowance = 600    // what all replays together may cost, in decisions on a small cluster
		oneReplay = 20_000 // but one is worth this much
	)
	if decisions <= 1 {
		return nil
	}
	cost := decisions*(1+w.engine.Size()/1_000) + manifests
	first, last := uint64(1), uint64(min(most, allowance/cost))
	if last <= HardOrders {
		if last = HardOrders; cost <= oneReplay {
			last++
		}
		if !w.Tight(mark, 0) {
			first += HardOrders
		}
	}
	var seeds []uint64
	for seed := first; seed <= last; seed++ {
		seeds = append(seeds, seed)
	}
	return seeds
}
