package disruption

import (
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/sim"
)

// Replays are rationed by pods displaced, not by the clock, so that the same question gives the same bytes.
const (
	smallScenario = 300    // nodes, and pods displaced
	smallCluster  = 2_000  // running pods
	allowance     = 60_000 // pods displaced by the chance replays of one sweep
)

// seeds returns the last seed worth trying on a scenario. The first ones are the orders most likely to fail.
func (d *Player) seeds(t target, s *Played, alone bool) uint64 {
	chances := uint64(12)
	if s.Drain != nil && s.preempts {
		chances = 60 // preemption and eviction draw on the same budgets, in very many orders
	}
	small := s.Displaced <= smallScenario && len(t.nodes) <= smallScenario
	switch {
	case s.Displaced == 0 || !s.OK && (!alone || !small): // no replay could change the verdict
		return 0
	case small && (alone || d.running <= smallCluster):
	case !s.tight:
		return 0
	case !small || d.spent > allowance:
		chances = 1
	}
	d.spent += int(chances) * s.Displaced
	return sim.HardOrders + chances
}

// tryLuck replays a scenario with other tie-breaks, orders and timing. Since what may fail must not be
// said to pass, it returns the first replay that fails, or whose drain sticks, unless the user accepts that.
func (d *Player) tryLuck(t target, s Played, alone bool) Played {
	last, base := d.seeds(t, &s, alone), s
	if last == 0 {
		return s
	}
	defer func(progress func(int, int)) { d.progress = progress }(d.progress)
	d.progress = func(int, int) {}
	var luck, timing bool
	var doubts answer.Doubts
	finishes := func(s *Played) bool { return s.Drain == nil || s.Drain.Finishes }
	for seed := uint64(1); seed <= last && (s.OK || !luck || s.Drain != nil && !timing && alone); seed++ {
		d.silent = true
		other := d.replay(t, seed, false)
		d.silent = false
		luck = luck || other.OK != base.OK
		timing = timing || finishes(&other) != finishes(&base)
		accepted := base.OK
		if base.OK {
			for _, wl := range other.culprits() {
				doubt := d.allow.Doubt(answer.DoubtLuck, wl, "`"+s.Name+"` fails for it with some orders, timings or tie-breaks, and not with others")
				doubt.Allowed = doubt.Allowed && (d.exempts || d.allow.Luck)
				doubts, accepted = append(doubts, doubt), accepted && doubt.Allowed
			}
		}
		if !accepted && (s.OK && !other.OK || finishes(&s) && !finishes(&other)) {
			s = d.replay(t, seed, base.Detailed)
		}
	}
	s.DependsOnLuck, s.doubts = luck, append(s.doubts, doubts...)
	if !finishes(&s) {
		s.Drain.DependsOnTiming = timing
	}
	return s
}

// culprits are the workloads that make it fail.
func (s *Played) culprits() []*sim.Workload {
	list := slices.Clone(s.blocking)
	for _, impact := range s.impacts {
		if impact.Fails() {
			list = append(list, impact.workload)
		}
	}
	return list
}

// replay plays a scenario under a seed, or as it first went for 0.
func (d *Player) replay(t target, seed uint64, detailed bool) Played {
	defer d.world.Checkpoint()()
	if seed > 0 {
		d.world.Shuffle(seed)
	}
	d.replaying = true
	s := d.scenario(t, detailed)
	d.replaying, s.seed = false, seed
	return s
}
