package sizing

import (
	"cmp"
	"math"
	"slices"
)

// A move makes a proposal cheaper.
type move struct {
	name moveName
	to   proposal
	cost float64
}

// A moveName stays the same while the rest of the proposal changes, so that one that failed is not tried again.
type moveName struct {
	family              bool // out and in are families, not offers
	out, outs, also, in int
	ins                 int
}

// manyNodes is where swapping single nodes stops being worth a trial.
const manyNodes = 150

// A descent is a trail of ever cheaper proposals that pass the telling checks.
type descent struct {
	*search
	trail   []proposal
	excused lacks
	sieve   sieve
	failed  map[moveName]bool
	until   int // effort
}

func (s *search) descend(from candidate, until int) *descent {
	return &descent{s, []proposal{from.proposal}, from.lacks, newSieve(s.demand(from.lacks)), map[moveName]bool{}, until}
}

func (d *descent) last() proposal { return d.trail[len(d.trail)-1] }

// step goes on to a proposal if it passes.
func (d *descent) step(name moveName, to proposal) bool {
	if d.failed[name] || d.effort() >= d.until {
		return false
	}
	_, ok := d.holds(to, d.telling, d.excused)
	if d.failed[name] = !ok; ok {
		d.trail = append(d.trail, to)
	}
	return ok
}

// trim drops nodes, and then swaps some for cheaper ones, until neither helps or the effort runs out.
func (d *descent) trim() {
	for {
		d.shave()
		swaps := d.swaps(d.last())
		if !slices.ContainsFunc(swaps, func(m move) bool { return d.step(m.name, m.to) }) {
			return
		}
	}
}

// shave drops nodes from each family's zones evenly, the dearest family first, and then from each zone.
func (d *descent) shave() {
	lots := slices.Clone(d.last())
	slices.Reverse(lots)
	for i, l := range lots {
		if !slices.ContainsFunc(lots[:i], func(other lot) bool { return other.family == l.family }) {
			d.shaveOff(moveName{family: true, out: l.family}, func(o *offer) bool { return o.family == l.family })
		}
	}
	for _, l := range lots {
		d.shaveOff(moveName{out: l.id}, func(o *offer) bool { return o == l.offer })
	}
}

// shaveOff takes ever larger steps while they pass, and then ever smaller ones.
func (d *descent) shaveOff(name moveName, of func(*offer) bool) {
	count := func() (nodes int) {
		for _, l := range d.last() {
			if of(l.offer) {
				nodes += l.count
			}
		}
		return nodes
	}
	least := max(1, count()/64)
	name.in = none
	for n, growing := max(1, count()/32), true; n >= least && count() > 0; {
		n = min(n, count())
		to := thinned(d.last(), of, n)
		// The sieve does not know the room on nodes that exist.
		name.outs = n
		passed := (!d.afresh || d.sieve.passes(to)) && d.step(name, to)
		if growing = growing && passed; growing {
			n *= 2
		} else if !passed {
			n /= 2
		}
	}
}

const none = -1

// swaps lists ways to put cheaper nodes in the place of some, the greatest saving first.
func (d *descent) swaps(p proposal) (moves []move) {
	if p.size() > manyNodes || d.effort() >= d.until {
		return nil
	}
	cost, considered := p.cost(), 0
	consider := func(name moveName, to proposal) (sound bool) {
		considered++
		if sound = d.sieve.passes(to); sound && !d.failed[name] && cheaper(to.cost(), cost) &&
			!slices.ContainsFunc(to, func(l lot) bool { return d.room(to, l.offer) < 0 }) {
			moves = append(moves, move{name, to, to.cost()})
		}
		return sound
	}
	// affordable is how many of an offer cost less than a sum.
	affordable := func(o *offer, sum float64) int { return int(math.Ceil(sum/o.cost-1e-9)) - 1 }
	// standsIn reports whether any pod that could use one offer could use another.
	standsIn := func(o, old *offer) bool {
		for r := range d.sieve.needs {
			if r.has(o) && r.has(old) {
				return true
			}
		}
		return o.Pool == old.Pool
	}

	for i, l := range p {
		for _, o := range d.offers {
			if o == l.offer || !standsIn(o, l.offer) {
				continue
			}
			for outs := 1; outs <= min(l.count, 3) && o.Zone == l.Zone; outs++ {
				for ins := affordable(o, l.cost*float64(outs)); 0 < ins && ins <= 4; ins-- {
					if !consider(moveName{out: l.id, outs: outs, also: none, in: o.id, ins: ins}, p.with(l.offer, -outs).with(o, ins)) {
						break
					}
				}
			}
			for _, other := range p[:i] {
				if (o.Zone == l.Zone || o.Zone == other.Zone) && o.cost > other.cost && affordable(o, l.cost+other.cost) > 0 && standsIn(o, other.offer) {
					consider(moveName{out: l.id, outs: 1, also: other.id, in: o.id, ins: 1}, p.with(l.offer, -1).with(other.offer, -1).with(o, 1))
				}
			}
		}

		mine := func(other lot) bool { return other.family == l.family }
		if slices.ContainsFunc(p[:i], mine) {
			continue
		}
		rest := slices.DeleteFunc(slices.Clone(p), mine)
		nodes := p.size() - rest.size()
		for id, family := range d.families {
			most := affordable(family[0], cost-rest.cost())
			for ins := most; ins > max(0, most-3) && most <= 4*nodes && standsIn(family[0], l.offer); ins-- {
				if !consider(moveName{family: true, out: l.family, outs: nodes, in: id, ins: ins}, dealt(rest, family, ins)) {
					break
				}
			}
		}
	}
	d.joined += considered / 50
	slices.SortStableFunc(moves, func(a, b move) int { return cmp.Compare(a.cost, b.cost) })
	return moves
}

// thinned takes nodes from the fullest lots of some offers.
func thinned(p proposal, of func(*offer) bool, nodes int) proposal {
	for range nodes {
		var fullest lot
		for _, l := range p {
			if of(l.offer) && l.count > fullest.count {
				fullest = l
			}
		}
		p = p.with(fullest.offer, -1)
	}
	return p
}

// dealt adds nodes of a family to its zones in turn.
func dealt(p proposal, family []*offer, nodes int) proposal {
	for i, o := range family {
		p = p.with(o, (nodes+len(family)-1-i)/len(family))
	}
	return p
}
