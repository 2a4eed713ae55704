package sizing

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/sim"
)

// lacks are the needs that a proposal does not meet, each at its worst.
type lacks map[need]lack

type lack struct {
	pods  int
	check check
}

func (l lacks) note(f *failure, faults []fault) {
	for _, fault := range faults {
		if n := f.need(fault); fault.pods > l[n].pods || fault.pods == l[n].pods && f.seed < l[n].check.seed {
			l[n] = lack{fault.pods, f.check}
		}
	}
}

// beyond returns the faults that are worse than those already accepted.
func (l lacks) beyond(f *failure) []fault {
	return slices.DeleteFunc(slices.Clone(f.faults), func(fault fault) bool { return fault.pods <= l[f.need(fault)].pods })
}

func (l lacks) checks() (checks []check) {
	for _, lack := range l {
		if !slices.Contains(checks, lack.check) {
			checks = append(checks, lack.check)
		}
	}
	slices.SortFunc(checks, compareChecks)
	return checks
}

// A candidate is a proposal, and what it was seen to lack.
type candidate struct {
	proposal
	lacks lacks
}

// holds reports whether a proposal passes checks but for what is excused, and returns what it lacks.
func (s *search) holds(p proposal, checks []check, excused lacks) (lacks, bool) {
	seen := lacks{}
	ok := s.walk(p, checks, func(f *failure) bool {
		if len(excused.beyond(f)) > 0 {
			s.learn(f.check)
			return false
		}
		seen.note(f, f.faults)
		return true
	})
	s.report()
	return seen, ok
}

// learn puts a check first among those that every step must pass.
func (s *search) learn(c check) {
	s.telling = append([]check{c}, slices.DeleteFunc(slices.Clone(s.telling), func(other check) bool { return other == c })...)
}

// mend adds nodes until a proposal passes the telling checks, or all of them, but for what no node helps. It gives up above a cost.
func (s *search) mend(p proposal, all bool, excused lacks, ceiling float64) (candidate, bool) {
	for round, lavished := 0, 0; p.cost() <= ceiling && s.err == nil; round++ {
		seen, stubborn := lacks{}, lacks{}
		var more proposal
		checks := slices.Clone(s.telling)
		for _, c := range s.checks {
			if all && !slices.Contains(s.telling, c) {
				checks = append(checks, c)
			}
		}
		s.walk(p, checks, func(f *failure) bool {
			seen.note(f, f.faults)
			faults := slices.DeleteFunc(excused.beyond(f), func(fault fault) bool { return fault.pods <= stubborn[f.need(fault)].pods })
			if len(faults) == 0 {
				return true
			}
			s.learn(f.check)
			if round < mostRounds {
				f.revisit(s.world, func() { more = s.cure(p, faults, f.zone) })
			}
			stubborn.note(f, faults)
			return len(more) == 0
		})
		s.report()
		if len(more) > 0 {
			// Pods that come first spread over the new nodes too, so a cure may have to be repeated.
			p = s.extend(p, more, 1<<min(max(0, round-s.patience)/2, 10))
			continue
		}
		if better := s.lavish(p, stubborn); better != nil && lavished < 3 {
			p, lavished = better, lavished+1
			continue
		}
		return candidate{p, seen}, true
	}
	return candidate{}, false
}

// mostRounds ends the mending of a fault that each new node seems to cure, and none does.
const mostRounds = 40

// cure returns new nodes, outside a lost zone, that take some of the pods that the workloads lack as the World stands.
func (s *search) cure(p proposal, faults []fault, lostZone string) (added proposal) {
	w := s.world
	if p.size() > 3*(s.pods+len(s.offers)) {
		return nil
	}
	numbers := map[*autoscale.Pool]int{}
	for {
		var pods []*sim.Pod
		due := map[*sim.Workload]bool{}
		for _, fault := range faults {
			pods, due[fault.workload] = append(pods, waiting(w, fault.workload)...), true
		}
		offers := slices.DeleteFunc(slices.Clone(s.offers), func(o *offer) bool { return lostZone != "" && o.Zone == lostZone || s.room(p, o) <= 0 })
		if len(pods) == 0 || len(offers) == 0 {
			return added
		}
		s.joined += len(offers) / 4
		more := s.pack(s.classify(pods, offers, true), p, s.recipe)
		lots, mark := s.join(more, numbers), w.Mark()
		s.open(slices.Concat(lots...))
		w.Settle()

		used := map[string]bool{}
		for _, e := range w.Since(mark) {
			if e.Kind == sim.Scheduled && due[e.Pod.Workload] {
				used[e.Node] = true
			}
		}
		before := added.size()
		for i, nodes := range lots {
			n := len(slices.DeleteFunc(nodes, func(node *v1.Node) bool { return !used[node.Name] }))
			p, added = p.with(more[i].offer, n), added.with(more[i].offer, n)
		}
		if added.size() == before {
			return added
		}
	}
}

// lavish returns a more generous proposal under which some need is better met, or nil. It is for what
// an empty node does not cure: replicas that land together, and pods that must join others on their node.
func (s *search) lavish(p proposal, stubborn lacks) proposal {
	if len(stubborn) == 0 || len(p) == 0 || s.pods > manyPods {
		return nil
	}
	var wider, larger proposal = p, nil
	for _, l := range p {
		for _, o := range s.families[l.family] {
			wider = s.extend(wider, proposal{{o, 1}}, 1)
		}
		largest := l.offer
		for _, o := range s.offers {
			grows := o.free[cpu] >= largest.free[cpu] && o.free[memory] >= largest.free[memory] && o.cost <= 4*l.cost
			if grows && o.Pool == l.Pool && o.Zone == l.Zone && o.Spot == l.Spot && o.Type.Arch == l.Type.Arch {
				largest = o
			}
		}
		larger = s.extend(larger, proposal{{largest, l.count}}, 1)
	}
	for _, q := range []proposal{wider, larger} {
		if slices.Equal(p, q) {
			continue
		}
		seen := lacks{}
		s.walk(q, stubborn.checks(), func(f *failure) bool {
			seen.note(f, f.faults)
			return true
		})
		if s.gravity(seen).less(s.gravity(stubborn)) {
			return q
		}
	}
	return nil
}

// A gravity ranks what candidates lack: pods without a node, then tests that pass today, then the rest.
type gravity [3]int

func (g gravity) less(other gravity) bool { return slices.Compare(g[:], other[:]) < 0 }

func (s *search) gravity(l lacks) (g gravity) {
	for n, lack := range l {
		switch _, already := s.today[n]; {
		case n.test == Placement:
			g[0] += lack.pods
		case s.today != nil && !already:
			g[1] += lack.pods
		default:
			g[2] += lack.pods
		}
	}
	return g
}

var noCeiling = math.Inf(1)
