package disruption

import (
	"cmp"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/sim"
)

// Sweep does the action to every node in turn, and loses every zone, and ranks what came of it.
func (d *Player) Sweep() (scenarios []Played, weaknesses []answer.Weakness) {
	targets := d.everyTarget()
	total, done := 0, 0
	for _, t := range targets {
		total += len(t.nodes)
	}
	progress := d.progress
	d.progress = func(int, int) {} // one scenario's progress is too fine a grain

	all := make([]*Played, len(targets))
	type weakSpot struct {
		worst     workloadImpact
		scenario  string
		scenarios int
	}
	weak := map[*sim.Workload]*weakSpot{}
	for i, t := range targets {
		s := d.tryLuck(t, d.scenario(t, len(t.selectors) > 0 && !d.brief), false) // a zone is too much work to play twice
		for _, impact := range s.impacts {
			if !impact.Fails() {
				continue
			}
			spot := memo.Get(weak, impact.workload, func() *weakSpot { return new(weakSpot) })
			if spot.scenarios++; impact.gravity() > spot.worst.gravity() {
				spot.worst, spot.scenario, d.explained[impact.workload] = impact, s.Name, impact.gravity()
			}
		}
		all[i] = &s
		done += len(t.nodes)
		progress(done, total)
	}

	slices.SortFunc(all, compareScenarios)
	scenarios = make([]Played, len(all))
	for i, p := range all {
		s := *p
		if i >= answer.WorstScenarios || d.brief {
			s.Detailed, s.Moves = false, nil
			s.impacts = slices.DeleteFunc(s.impacts, func(impact workloadImpact) bool { return !impact.Fails() })
		} else if !s.Detailed {
			s = d.replay(p.target, s.seed, true)
			s.DependsOnLuck, s.doubts, s.Drain = p.DependsOnLuck, p.doubts, p.Drain
		}
		s.Zone = p.target.zone
		scenarios[i] = s
	}
	for _, spot := range slices.SortedFunc(maps.Values(weak), func(a, b *weakSpot) int {
		return cmp.Or(cmp.Compare(b.worst.gravity(), a.worst.gravity()), cmp.Compare(b.scenarios, a.scenarios), compareImpacts(a.worst, b.worst))
	}) {
		weaknesses = append(weaknesses, answer.Weakness{Impact: spot.worst.Impact, Scenario: spot.scenario, Scenarios: spot.scenarios})
	}
	return scenarios, weaknesses
}

func (d *Player) everyTarget() []target {
	c := d.world.Engine()
	var targets []target
	for node := range c.Nodes().All() {
		if !sim.Ignored(node.Annotations, IgnoreName) && !d.dead[node.Name] {
			targets = append(targets, nodeTarget(node.Name))
		}
	}
	if _, loss := d.action.(Lose); !loss {
		return targets
	}
	zones := zones(c)
	if len(zones) == 1 {
		d.world.Assume("the cluster's only zone, " + zones[0] + ", is assumed to stay up")
		return targets
	}
	for _, zone := range zones {
		targets = append(targets, zoneTarget(c, zone))
	}
	return targets
}
