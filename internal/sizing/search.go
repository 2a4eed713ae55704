package sizing

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/internal/sim"
)

// A search looks for the cheapest proposal that passes some tests.
type search struct {
	*rig
	*market
	world *sim.World

	classes []*class // the pods that wait when no node is added
	pods    int      // that a trial places
	tests   []Test
	checks  []check // all of them
	telling []check // those that some proposal has failed, the latest first
	today   lacks   // what the cluster lacks as it stands, if that is known

	recipe   recipe // of the proposal in hand
	patience int    // rounds of mending before it starts to add more than is asked for
	best     candidate

	began, budget int // of effort
	progress      func(done, total int)
}

// manyPods is where a search can afford few trials, and so starts with room to spare.
const manyPods = 5_000

// newSearch takes the pods that wait for nodes in the World as it stands.
func newSearch(r *rig, m *market, workloads []*sim.Workload, tests []Test) *search {
	s := &search{rig: r, market: m, world: r.world, tests: tests, patience: 4, progress: func(int, int) {}}
	var pods []*sim.Pod
	for _, wl := range workloads {
		pods, s.pods = append(pods, waiting(s.world, wl)...), s.pods+wl.Replicas
	}
	s.classes = m.classify(pods, m.offers, false)
	s.checks = checksFor(tests, s.pods)
	if s.pods > manyPods {
		s.patience = -2
	}
	return s
}

func (s *search) report() {
	// The first answer must be found whatever it takes, so the bar slows down and never fills.
	const whole = 1000
	done := s.effort() - s.began
	s.progress(whole*done/(done+max(s.budget, 8*s.pods)/2+1), whole)
}

// solve finds a first answer, and spends what is left of a budget on better ones.
func (s *search) solve(budget int) {
	s.began, s.budget = s.effort(), budget
	until := s.began + budget
	s.telling = []check{s.checks[0]}
	starts := s.starts()
	s.recipe = starts[0].recipe
	s.best, _ = s.mend(starts[0].proposal, true, nil, noCeiling)
	if s.err != nil || len(s.best.proposal) == 0 && len(s.best.lacks) == 0 {
		return
	}
	// Mending is cheap beside trimming, so every start is mended and the most promising are trimmed.
	mended := []candidate{s.best}
	for _, start := range starts[1:] {
		lacking := s.gravity(s.best.lacks)
		best := slices.MinFunc(mended, s.compare)
		if s.effort() > s.began+budget/3 || lacking[0]+lacking[1] == 0 && start.cost() > 1.1*best.cost() {
			break
		}
		excused := maps.Clone(s.best.lacks)
		maps.DeleteFunc(excused, func(n need, _ lack) bool {
			_, already := s.today[n]
			return n.test == Placement || s.today != nil && !already
		})
		s.recipe = start.recipe
		if c, ok := s.mend(start.proposal, false, excused, 1.5*max(s.best.cost(), start.cost())); ok {
			mended = append(mended, c)
		}
	}
	s.recipe = starts[0].recipe
	slices.SortStableFunc(mended, s.compare)
	mended = slices.CompactFunc(mended, func(a, b candidate) bool { return slices.Equal(a.proposal, b.proposal) })
	for i, c := range mended[:min(len(mended), 6)] {
		if left := until - s.effort(); left > 0 {
			s.refine(c, s.effort()+left/min(2, len(mended)-i))
		}
	}
}

func (s *search) compare(a, b candidate) int {
	x, y := s.gravity(a.lacks), s.gravity(b.lacks)
	switch order := slices.Compare(x[:], y[:]); {
	case order != 0:
		return order
	case cheaper(a.cost(), b.cost()):
		return -1
	case cheaper(b.cost(), a.cost()):
		return 1
	}
	return cmp.Compare(a.size(), b.size())
}

// refine trims a candidate, and makes it the best if it is better and passes every check.
// A check that it fails joins the telling ones, and the trimming goes back to before it.
func (s *search) refine(c candidate, until int) {
	for d := s.descend(c, until); s.effort() < until; {
		d.trim()
		if c.proposal = d.last(); s.compare(c, s.best) >= 0 {
			return
		}
		if seen, ok := s.holds(c.proposal, s.checks, c.lacks); ok {
			s.best = candidate{c.proposal, seen}
			return
		}
		for d.trail = d.trail[:len(d.trail)-1]; len(d.trail) > 0; d.trail = d.trail[:len(d.trail)-1] {
			if _, ok := s.holds(d.last(), s.telling[:1], c.lacks); ok {
				c.proposal = d.last()
				break
			}
		}
		if len(d.trail) == 0 {
			var ok bool
			if c, ok = s.mend(c.proposal, false, c.lacks, 1.5*s.best.cost()); !ok {
				return
			}
			d.trail, d.excused = []proposal{c.proposal}, c.lacks
		}
	}
	if s.compare(c, s.best) < 0 {
		if c, ok := s.mend(c.proposal, true, c.lacks, noCeiling); ok && s.compare(c, s.best) < 0 {
			s.best = c
		}
	}
}

type start struct {
	proposal
	recipe recipe
}

// starts packs the demand freely, and then with each family as the favourite, cheapest first.
func (s *search) starts() []start {
	var how recipe
	if s.pods > manyPods {
		how.headroom = 0.08
		if zones := len(zonesOf(s.classes)); zones > 1 && slices.Contains(s.tests, ZoneLoss) && !s.world.Pools().Grows() {
			how.headroom += (1 - how.headroom) / float64(zones)
		}
	}
	starts := []start{{s.pack(s.classes, nil, how), how}}
	var recipes []recipe
	for _, family := range s.families {
		if s.effort() > s.began+s.budget/6 || s.pods > manyPods {
			break
		}
		how.favourite = family
		recipes = append(recipes, how)
		s.joined += len(s.classes) * len(s.offers) / 200
	}
	seen := map[string]bool{starts[0].key(): true}
	for i, p := range inParallel(recipes, func(how recipe) proposal { return s.pack(s.classes, nil, how) }) {
		if !seen[p.key()] {
			seen[p.key()], starts = true, append(starts, start{p, recipes[i]})
		}
	}
	slices.SortStableFunc(starts[1:], func(a, b start) int { return cmp.Compare(a.cost(), b.cost()) })
	return starts
}

// demand is the classes without as many pods as may be missing.
func (s *search) demand(excused lacks) (classes []*class) {
	for _, c := range s.classes {
		fewer := *c
		if fewer.count -= excused[need{c.workload, Placement}].pods; fewer.count > 0 {
			classes = append(classes, &fewer)
		}
	}
	return classes
}

func compareChecks(a, b check) int {
	switch order := cmp.Or(cmp.Compare(a.seed, b.seed), cmp.Compare(a.test, b.test)); {
	case order != 0 || a.replays == b.replays:
		return order
	case a.replays:
		return 1
	}
	return -1
}
