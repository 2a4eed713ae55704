package sizing

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// Unmet is a test that a workload fails, and that no node which the search could find would help it pass.
type Unmet struct {
	sim.Ref
	Test Test
	// Pods is how many it lacks, for Placement and ZoneRoom.
	Pods int
	// Zone is the one that is lost, and Scenario the drill that shows it.
	Zone, Scenario string
	// Luck is set if it fails only in a replay.
	Luck bool
	Text string
}

// mostWithRoom bounds the causes that are sought beside spare nodes, since each settles the World again.
const mostWithRoom = 40

// conclude leaves the World settled on the best proposal, whose nodes it returns. It plays again what that fails, to say why.
func (s *search) conclude() (nodes []*v1.Node, unmet []Unmet) {
	checks := s.best.lacks.checks()
	replays := slices.DeleteFunc(slices.Clone(checks), func(c check) bool { return c.seed == 0 })
	s.walk(s.best.proposal, replays, s.explain(&unmet))
	nodes, workloads := s.place(s.best.proposal, 0)
	if own := checks[:len(checks)-len(replays)]; len(own) > 0 {
		undo := s.world.Checkpoint()
		s.examine(workloads, own, s.explain(&unmet))
		undo()
	}
	order := []Test{Placement, Rollout, ZoneRoom, ZoneLoss, NodeLoss}
	slices.SortFunc(unmet, func(a, b Unmet) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.Test), slices.Index(order, b.Test)), a.Compare(b.Ref))
	})
	return nodes, unmet
}

// explain returns a visitor that adds to a list each of the best proposal's lacks, under the seed that showed it at its worst.
func (s *search) explain(list *[]Unmet) func(*failure) bool {
	told, withRoom := map[need]bool{}, 0
	return func(f *failure) bool {
		survey := diagnose.NewSurvey(s.world)
		var causes map[*sim.Workload]string
		for _, fault := range f.faults {
			n := f.need(fault)
			if lack, ok := s.best.lacks[n]; !ok || told[n] || fault.pods < lack.pods || f.seed != lack.check.seed {
				continue
			}
			u := Unmet{Ref: n.Ref, Test: f.test, Zone: f.zone, Luck: f.seed > 0 || f.harm != nil && f.harm.Replayed()}
			if f.test == Placement || f.test == ZoneRoom {
				u.Pods = fault.pods
			}
			if withRoom++; withRoom <= mostWithRoom && s.afresh && s.pods <= manyPods {
				u.Text = s.causeWithRoom(f, fault.workload)
			}
			switch {
			case u.Text != "":
			case f.harm == nil:
				u.Text = s.cause(survey, fault.workload)
			default:
				if causes == nil {
					causes = f.harm.Causes()
				}
				u.Text = causes[fault.workload]
			}
			if f.harm != nil {
				u.Scenario = f.harm.Name
			}
			told[n], *list = true, append(*list, u)
		}
		return len(*list) < len(s.best.lacks)
	}
}

// causeWithRoom says why a workload fails beside an empty node of each pool and zone, so that the proposal's
// being full does not hide the reason. It returns "" if the workload then passes.
func (s *search) causeWithRoom(f *failure, wl *sim.Workload) string {
	var suited []*offer
	for _, c := range s.classes {
		if c.workload == wl.Ref {
			suited = append(suited, c.offers...)
		}
	}
	if len(suited) > 0 && !slices.ContainsFunc(suited, func(o *offer) bool { return s.room(s.best.proposal, o) > 0 }) {
		var names []string
		for _, o := range suited {
			names = append(names, o.Pool.Name)
		}
		slices.Sort(names)
		return "every pool that could take it is at its limit: " + words.List(slices.Compact(names), 5)
	}
	unsuited := len(suited) == 0
	if unsuited {
		suited = s.offers
	}
	var spare proposal
	for _, o := range slices.Backward(suited) { // the dearest is about the largest
		if (f.zone == "" || o.Zone != f.zone) && spare.beside(o) == 0 && s.room(s.best.proposal, o) > 0 {
			spare = spare.with(o, 1)
		}
	}
	w := s.world
	defer w.Checkpoint()()
	w.Autoscale = false
	s.open(slices.Concat(s.join(spare, map[*autoscale.Pool]int{})...))
	if w.Settle(); f.harm != nil {
		return f.harm.Causes()[wl]
	}
	missing := Missing(w, wl)
	if len(missing) == 0 {
		return ""
	} else if !unsuited || f.test != Placement || missing[0].Stalled() {
		return s.cause(diagnose.NewSurvey(w), wl)
	}
	// Each pool may turn it away for a reason of its own.
	causes, _ := diagnose.NewSurvey(w).Diagnose(missing[0]).Explain()
	var texts []string
	for _, cause := range slices.Backward(causes) { // the one that rules out most first
		texts = append(texts, cause.Text)
	}
	return strings.Join(texts, "; ")
}

func (s *search) cause(survey *diagnose.Survey, wl *sim.Workload) string {
	missing := Missing(s.world, wl)
	switch {
	case len(missing) == 0:
		return "its controller stops short of the end"
	case missing[0].Stalled():
		return s.world.Message(missing[0])
	}
	return survey.Displaced(missing[0]).Text
}
