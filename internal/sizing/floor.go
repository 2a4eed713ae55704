package sizing

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/sim"
)

// floor returns a cost below which no set of new nodes holds the demand, however it is placed, and the rules
// that it rests on. Pods that could use a node which is kept are left out, since they might all fit there.
func (s *search) floor() (sum float64, binding []Rule) {
	const depth = 4
	bounds := s.bounds(slices.DeleteFunc(s.demand(s.best.lacks), func(c *class) bool { return c.existing }), depth)
	for _, b := range bounds {
		if b.by != nil && b.by.perNode == 1 && b.by.count > 1 {
			binding = append(binding, s.ruleBehind(b)...)
		}
	}
	return total(bounds), binding
}

// bounds returns some that add up, as they are for classes that share no offer.
func (s *search) bounds(classes []*class, depth int) (all []lowerBound) {
	for _, group := range connected(classes) {
		best := []lowerBound{bound(group, 1)}
		consider := func(other ...lowerBound) {
			if cheaper(total(best), total(other)) {
				best = other
			}
		}
		// The dearest zone has at least its share of the cost, and the others must do without it.
		movers := slices.DeleteFunc(slices.Clone(group), func(c *class) bool { return !s.mustMove(c) })
		if zones := zonesOf(movers); len(zones) > 1 && !zones[""] {
			consider(bound(movers, len(zones)))
		}
		// A few pods that could go anywhere may be all that joins groups which are better bounded apart.
		if reaches := reachesOf(group); depth > 0 && len(reaches) > 1 {
			widest := slices.MaxFunc(reaches, func(a, b *reach) int { return len(a.offers) - len(b.offers) })
			consider(s.bounds(slices.DeleteFunc(slices.Clone(group), func(c *class) bool { return c.reach == widest }), depth-1)...)
		}
		all = append(all, best...)
	}
	return all
}

func total(bounds []lowerBound) (sum float64) {
	for _, b := range bounds {
		sum += b.cost
	}
	return sum
}

// mustMove reports whether a class has to find room on the same nodes when any one zone is lost.
func (s *search) mustMove(c *class) bool {
	wl := s.world.Workload(c.workload)
	_, unplaced := s.best.lacks[need{c.workload, Placement}]
	_, unsaved := s.best.lacks[need{c.workload, ZoneLoss}]
	return slices.Contains(s.tests, ZoneLoss) && wl.Scalable() && !c.mounts && !unplaced && !unsaved && !wl.Ignores(disruption.IgnoreName) &&
		!slices.ContainsFunc(c.offers, func(o *offer) bool { return o.Pool.Grows() })
}

// ruleBehind returns the rule that gives each pod of a bound's class a node of its own, if it is one that has a field.
func (s *search) ruleBehind(b lowerBound) []Rule {
	for _, rule := range rulesOf([]*sim.Workload{s.world.Workload(b.by.workload)}) {
		if rule.Kind == HostPort || rule.Kind == AntiAffinity && rule.TopologyKey == v1.LabelHostname {
			rule.Nodes, rule.Pools = b.nodes, map[string]int{}
			for _, o := range b.by.offers {
				if !cheaper(b.by.offers[0].cost, o.cost) { // the bound is for the cheapest
					rule.Pools[o.Pool.Name] = b.nodes
				}
			}
			return []Rule{rule.Rule}
		}
	}
	return nil
}

func zonesOf(classes []*class) map[string]bool {
	zones := map[string]bool{}
	for _, r := range reachesOf(classes) {
		for _, o := range r.offers {
			zones[o.Zone] = true
		}
	}
	return zones
}

func reachesOf(classes []*class) (reaches []*reach) {
	seen := map[*reach]bool{}
	for _, c := range classes {
		if !seen[c.reach] {
			seen[c.reach], reaches = true, append(reaches, c.reach)
		}
	}
	return reaches
}

// connected groups the classes that could meet on a node.
func connected(classes []*class) (groups [][]*class) {
	parent := map[*offer]*offer{}
	root := func(o *offer) *offer {
		for parent[o] != nil {
			o = parent[o]
		}
		return o
	}
	for _, r := range reachesOf(classes) {
		for _, o := range r.offers {
			if a, b := root(r.offers[0]), root(o); a != b {
				parent[b] = a
			}
		}
	}
	index := map[*offer]int{}
	for _, c := range classes {
		if len(c.offers) == 0 {
			continue
		}
		i, known := index[root(c.offers[0])]
		if !known {
			i, index[root(c.offers[0])], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], c)
	}
	return groups
}

// A lowerBound is a cost and, if one class alone sets it, that class and the nodes that it needs.
type lowerBound struct {
	cost  float64
	by    *class
	nodes int
}

// bound is the greatest of several true bounds. One class needs whole nodes. And under any way of
// weighing resources, each pod costs at least its weight at the best rate of the offers that it can use.
// Given several zones, the classes must fit without any one of them.
func bound(classes []*class, zones int) (least lowerBound) {
	left := max(1, zones-1)
	factor := float64(zones) / float64(left)
	var sums []float64
	for _, c := range classes {
		each, cheapest, most := math.Inf(1), math.Inf(1), 0
		for _, o := range c.offers {
			if slots := c.slots(o); slots > 0 {
				each, cheapest, most = min(each, o.cost/float64(slots)), min(cheapest, o.cost), max(most, slots)
			}
		}
		if most > 0 {
			nodes := ((c.count+most-1)/most*zones + left - 1) / left
			if cost := max(factor*each*float64(c.count), cheapest*float64(nodes)); cost > least.cost {
				least = lowerBound{cost, c, nodes}
			}
		}
		if sums == nil {
			sums = make([]float64, len(c.need))
		}
		for i, amount := range c.need {
			sums[i] += float64(amount) * float64(c.count)
		}
	}
	const steps = 16
	weights := make([]float64, len(sums))
	for i := range sums {
		for j := range i {
			for step := 0; step <= steps && sums[i]+sums[j] > 0; step++ {
				clear(weights)
				weights[i], weights[j] = float64(step)/max(1, sums[i]), float64(steps-step)/max(1, sums[j])
				if cost := factor * weighed(classes, weights); cheaper(least.cost, cost) {
					least = lowerBound{cost: cost}
				}
			}
		}
	}
	return least
}

func weighed(classes []*class, weights []float64) (sum float64) {
	weigh := func(a amounts) (weight float64) {
		for i, amount := range a {
			weight += weights[i] * float64(amount)
		}
		return weight
	}
	rates := map[*reach]float64{}
	for _, c := range classes {
		rate, known := rates[c.reach]
		if !known {
			for _, o := range c.offers {
				if room := weigh(o.free); room > 0 && (rate == 0 || o.cost/room < rate) {
					rate = o.cost / room
				}
			}
			rates[c.reach] = rate
		}
		sum += rate * weigh(c.need) * float64(c.count)
	}
	return sum
}

// A sieve turns down proposals that plainly lack the room, before any is simulated.
type sieve struct {
	classes []*class
	// needs is, for each reach, what the pods request that can go nowhere else.
	needs map[*reach]amounts
}

func newSieve(classes []*class) sieve {
	s := sieve{classes, map[*reach]amounts{}}
	reaches := reachesOf(classes)
	for _, outer := range reaches {
		within := map[*reach]bool{}
		for _, inner := range reaches {
			within[inner] = !slices.ContainsFunc(inner.offers, func(o *offer) bool { return !outer.has(o) })
		}
		need := make(amounts, len(classes[0].need))
		for _, c := range classes {
			if within[c.reach] {
				need.take(c.need, -c.count)
			}
		}
		s.needs[outer] = need
	}
	return s
}

func (s sieve) passes(p proposal) bool {
	for r, need := range s.needs {
		for i, left := range need {
			for _, l := range p {
				if r.has(l.offer) {
					left -= l.free[i] * int64(l.count)
				}
			}
			if left > 0 {
				return false
			}
		}
	}
	for _, c := range s.classes {
		left := c.count
		for _, l := range p {
			left -= c.slots(l.offer) * l.count
		}
		if left > 0 {
			return false
		}
	}
	return true
}
