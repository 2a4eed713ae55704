package drill

import "slices"

// tryLuck replays a small scenario with other tie-breaks, orders and timing. It returns the
// scenario with what they showed or, since a drain that may stick must not be said to finish,
// the first replay in which it does.
func (d *drill) tryLuck(t target, s Scenario) Scenario {
	const small = 300
	if s.Displaced == 0 || s.Displaced > small || len(t.nodes) > small {
		return s
	}
	replays := uint64(12)
	if s.Drain != nil && slices.ContainsFunc(s.Workloads, func(i Impact) bool { return i.Preempted > 0 }) {
		replays = 60 // preemption and eviction draw on the same budgets, in very many orders
	}
	d.progress = func(int, int) {}
	var luck, timing bool
	for seed := uint64(1); seed <= replays && (!luck || s.Drain != nil && !timing); seed++ {
		other := d.replay(t, seed, false)
		luck = luck || other.OK != s.OK
		if s.Drain != nil && other.Drain.Finishes != s.Drain.Finishes {
			if timing = true; s.Drain.Finishes {
				s = d.replay(t, seed, true)
			}
			s.Drain.DependsOnTiming = true
		}
	}
	s.DependsOnLuck = luck
	return s
}

func (d *drill) replay(t target, seed uint64, detailed bool) Scenario {
	defer d.world.Checkpoint()()
	d.world.Shuffle(seed)
	s := d.scenario(t, detailed)
	s.seed = seed
	return s
}
