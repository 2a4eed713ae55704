package sizing

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A Growth asks which nodes to add to a cluster. A pool's maximum is no bar: the answer may well be to raise it.
type Growth struct {
	Pools []*autoscale.Pool
	// Start makes the change that needs room, and settles. It returns the workloads that must fit, as must those that it displaces.
	Start func() ([]*sim.Workload, error)
	// Tests are those beyond Placement.
	Tests []Test
	// Lucky accepts an answer that holds without replays.
	Lucky bool
	// Effort bounds the search for a cheaper answer than the first, in decisions.
	Effort int
	// Inspect sees the World with the nodes added and the change made.
	Inspect func(Addition)
}

// An Addition is the answer to a Growth.
type Addition struct {
	Nodes []*v1.Node
	// Events are what has happened since they joined.
	Events []sim.Event
	// Unmet is what they do not help with.
	Unmet []Unmet
	// Alone are the pools that could take every pod that waits, and that any pool could.
	Alone []*autoscale.Pool
}

// Add finds the cheapest nodes to add.
func Add(w *sim.World, g Growth) error {
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	defer w.Checkpoint()()
	r := &rig{world: w, start: g.Start}
	var s *search
	err := r.started(func(workloads []*sim.Workload) {
		s = newSearch(r, newMarket(w, g.Pools, nil), workloads, g.Tests)
	})
	if err != nil {
		return err
	}
	if len(g.Tests) > 0 { // a loss moves every workload's pods
		s.checks = checksFor(g.Tests, max(s.pods, running(w)))
	}
	// There may be a search for each of many pools, so one with little effort has only about as many replays as a plan.
	last := max(sim.HardOrders+1, uint64(600/max(1, s.pods)), uint64(g.Effort/500))
	s.checks = slices.DeleteFunc(s.checks, func(c check) bool { return c.seed > last || g.Lucky && c.seed > 0 })
	if s.solve(g.Effort); s.err != nil {
		return s.err
	}
	a, mark := Addition{Alone: slices.Clone(g.Pools)}, w.Mark()
	for _, r := range reachesOf(s.demand(s.best.lacks)) {
		has := map[*autoscale.Pool]bool{}
		for _, o := range r.offers {
			has[o.Pool] = true
		}
		a.Alone = slices.DeleteFunc(a.Alone, func(pool *autoscale.Pool) bool { return len(has) > 0 && !has[pool] })
	}
	a.Nodes, a.Unmet = s.conclude()
	a.Events = w.Since(mark)
	g.Inspect(a)
	return nil
}

// started lets see look at a trial with no new node, to learn which pods wait.
func (r *rig) started(see func([]*sim.Workload)) error {
	defer r.world.Checkpoint()()
	if _, workloads := r.place(nil, 0); r.err == nil {
		see(workloads)
	}
	return r.err
}
