package disruption

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/internal/sim"
)

// detailedScenarios is how many of a sweep's worst list every pod.
const detailedScenarios = 10

// Sweep does the action to every node in turn, and loses every zone, and ranks what came of it.
func (d *Player) Sweep() (scenarios []Scenario, weaknesses []Weakness) {
	targets := d.everyTarget()
	total, done := 0, 0
	for _, t := range targets {
		total += len(t.nodes)
	}
	progress := d.progress
	d.progress = func(int, int) {} // one scenario's progress is too fine a grain

	all := make([]*Scenario, len(targets))
	weak := map[*sim.Workload]int{} // positions in weaknesses
	for i, t := range targets {
		s := d.tryLuck(t, d.scenario(t, len(t.selectors) > 0), false) // a zone is too much work to play twice
		for _, impact := range s.Workloads {
			if !impact.Fails() {
				continue
			}
			at, known := weak[impact.workload]
			if !known {
				at, weak[impact.workload] = len(weak), len(weak)
				weaknesses = append(weaknesses, Weakness{})
			}
			weakness := &weaknesses[at]
			if weakness.Scenarios++; impact.gravity() > weakness.gravity() {
				weakness.Impact, weakness.Scenario, d.explained[impact.workload] = impact, s.Name, impact.gravity()
			}
		}
		all[i] = &s
		done += len(t.nodes)
		progress(done, total)
	}

	slices.SortFunc(all, compareScenarios)
	scenarios = make([]Scenario, len(all))
	for i, p := range all {
		s := *p
		if i >= detailedScenarios {
			s.Detailed, s.Moves = false, nil
			s.Workloads = slices.DeleteFunc(s.Workloads, func(impact Impact) bool { return !impact.Fails() })
		} else if !s.Detailed {
			s = d.replay(p.target, s.seed, true)
			s.DependsOnLuck, s.doubts, s.Drain = p.DependsOnLuck, p.doubts, p.Drain
		}
		scenarios[i] = s
	}
	slices.SortFunc(weaknesses, func(a, b Weakness) int {
		return cmp.Or(cmp.Compare(b.gravity(), a.gravity()), cmp.Compare(b.Scenarios, a.Scenarios), compareImpacts(a.Impact, b.Impact))
	})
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
