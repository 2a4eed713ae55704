package disruption

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/sim"
)

// Played is a scenario, and what it takes to rank it and to play it again.
type Played struct {
	answer.Scenario // but for its Workloads
	impacts         []workloadImpact
	target          target
	assumptions     []string
	doubts          answer.Doubts
	blocking        []*sim.Workload // those whose pods a drain sticks at
	preempts        bool            // some pod, judged or not, is preempted
	tight           bool            // another order may well end differently
	seed            uint64          // of the replay that it is, or 0
}

// Answer returns the scenario as a plain value.
func (s *Played) Answer() answer.Scenario {
	plain := s.Scenario
	plain.Workloads = slices.Grow(plain.Workloads, len(s.impacts))
	for _, impact := range s.impacts {
		plain.Workloads = append(plain.Workloads, impact.Impact)
	}
	return plain
}

type workloadImpact struct {
	answer.Impact
	workload *sim.Workload
}

func (i *workloadImpact) missing() int { return i.Stranded + i.Degraded }

func addUp(t *answer.Displacement, other answer.Displacement) {
	t.Displaced += other.Displaced
	t.Stranded += other.Stranded
	t.Degraded += other.Degraded
	t.Waiting += other.Waiting
	t.NeedsNode += other.NeedsNode
	t.Unchecked += other.Unchecked
	t.AtRisk += other.AtRisk
}

func compareDisplacements(t, other answer.Displacement) int {
	return cmp.Or(cmp.Compare(other.Stranded, t.Stranded), cmp.Compare(other.Degraded, t.Degraded), cmp.Compare(other.AtRisk, t.AtRisk),
		cmp.Compare(other.Waiting, t.Waiting), cmp.Compare(other.NeedsNode, t.NeedsNode), cmp.Compare(other.Unchecked, t.Unchecked))
}

func (i *workloadImpact) harmed() bool { return i.Stranded > 0 || i.Outage }

// A gravity ranks harm: whatever the number of pods, a total outage comes first.
type gravity int

const (
	unharmed gravity = iota
	doubted
	partial
	allDownAtOnce
	leftDown
)

func (i *workloadImpact) gravity() gravity {
	switch {
	case !i.Fails():
		return unharmed
	case i.Down:
		return leftDown
	case i.Outage:
		return allDownAtOnce
	case i.Stranded > 0:
		return partial
	}
	return doubted
}

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func compareImpacts(a, b workloadImpact) int {
	order := cmp.Or(cmp.Compare(b.gravity(), a.gravity()), compareDisplacements(a.Displacement, b.Displacement), first(a.Outage, b.Outage), first(a.During == 0, b.During == 0))
	if order != 0 {
		return order
	}
	return a.workload.Compare(b.workload.Ref)
}

func compareScenarios(a, b *Played) int {
	return cmp.Or(first(!a.OK, !b.OK), cmp.Compare(b.Down, a.Down), cmp.Compare(b.Outages, a.Outages), compareDisplacements(a.Displacement, b.Displacement),
		cmp.Compare(b.Displaced, a.Displaced), sim.CompareNames(a.Name, b.Name))
}
