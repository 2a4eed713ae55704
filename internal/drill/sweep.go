package drill

import (
	"cmp"
	"math"
	"slices"

	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/workload"
)

// detailedScenarios is how many of a sweep's worst list every pod.
const detailedScenarios = 10

// sweep does the action to every node in turn, and loses every zone, and ranks what came of it.
func (d *drill) sweep(result *Result) {
	targets := d.everyTarget()
	total, done := 0, 0
	for _, t := range targets {
		total += len(t.nodes)
	}
	progress := d.progress
	d.progress = func(int, int) {} // one scenario's progress is too fine a grain

	type played struct {
		*Scenario
		target target
	}
	all := make([]played, len(targets))
	weak := map[*workload.Workload]int{} // positions in result.Weaknesses
	for i, t := range targets {
		s := d.scenario(t, len(t.selectors) > 0) // a zone is too much work to play twice
		for _, impact := range s.Workloads {
			if !impact.Fails() {
				continue
			}
			at, known := weak[impact.workload]
			if !known {
				at, weak[impact.workload] = len(weak), len(weak)
				result.Weaknesses = append(result.Weaknesses, Weakness{Impact: impact, Scenario: s.Name})
				d.explained[impact.workload] = true
			}
			result.Weaknesses[at].Scenarios++
		}
		all[i] = played{&s, t}
		done += len(t.nodes)
		progress(done, total)
	}

	slices.SortFunc(all, func(a, b played) int { return compareScenarios(a.Scenario, b.Scenario) })
	result.Sweep, result.Scenarios = true, make([]Scenario, len(all))
	for i, p := range all {
		s := *p.Scenario
		if i >= detailedScenarios {
			s.Detailed, s.Moves = false, nil
			s.Workloads = slices.DeleteFunc(s.Workloads, func(impact Impact) bool { return !impact.Fails() })
		} else if !s.Detailed {
			s = d.scenario(p.target, true)
		}
		result.Scenarios[i] = s
	}
	slices.SortFunc(result.Weaknesses, func(a, b Weakness) int {
		return cmp.Or(cmp.Compare(b.Scenarios, a.Scenarios), compareImpacts(a.Impact, b.Impact))
	})
}

func (d *drill) everyTarget() []target {
	c := d.world.Engine()
	var targets []target
	for node := range c.Nodes().All() {
		if !finding.Ignored(node.Annotations, ignoreName) && !d.dead[node.Name] {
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

// A Scope is how much is lost at a time.
type Scope int

// The scopes of [Survival].
const (
	EachNode Scope = iota
	EachZone
)

// A Casualty says which loss a workload does not survive.
type Casualty struct {
	Scenario  string
	Text      string // why
	Unchecked bool   // it may survive, but berth cannot tell
}

// Survival loses each node or zone in turn, and returns those of the workloads
// that are stranded or lose all of several replicas at once, ignored or not.
// The World must be settled, and is left as it was.
func Survival(w *workload.World, scope Scope, workloads []*workload.Workload) map[*workload.Workload]Casualty {
	defer func(saved workload.Options) { w.Options = saved }(w.Options)
	open := map[*workload.Workload]bool{}
	for _, wl := range workloads {
		open[wl] = true
	}
	d := newDrill(w, Lose{})
	d.judges = func(wl *workload.Workload) bool { return open[wl] }

	casualties := map[*workload.Workload]Casualty{}
	targets := survivalTargets(w, scope, workloads)
	if scope == EachZone && len(targets) == 0 {
		for _, wl := range workloads {
			casualties[wl] = Casualty{Text: "no node says which zone it is in", Unchecked: true}
		}
	}
	for _, t := range targets {
		if len(open) == 0 {
			break
		}
		s := d.scenario(t, true)
		for _, impact := range s.Workloads {
			c := Casualty{Scenario: s.Name, Text: "all of its replicas go down at once"}
			if !impact.Outage && impact.Cause != nil {
				c.Text = impact.Cause.Text
			}
			if impact.harmed() {
				casualties[impact.workload] = c
				delete(open, impact.workload)
			} else if _, known := casualties[impact.workload]; !known && impact.Unchecked > 0 {
				c.Unchecked = true
				casualties[impact.workload] = c
			}
		}
	}
	return casualties
}

// survivalTargets leaves out the nodes whose loss cannot touch the workloads: those
// that run none of their pods, and no pod that could preempt one.
func survivalTargets(w *workload.World, scope Scope, workloads []*workload.Workload) []target {
	c := w.Engine()
	var targets []target
	if scope == EachZone {
		for _, zone := range zones(c) {
			targets = append(targets, zoneTarget(c, zone))
		}
		return targets
	}
	hosts, lowest := map[string]bool{}, int32(math.MaxInt32)
	for _, wl := range workloads {
		for p := range wl.EachPod() {
			hosts[p.Node], lowest = true, min(lowest, corehelpers.PodPriority(p.Pod))
		}
	}
	outranks := func(p *workload.Pod) bool { return !p.BelongsToNode() && corehelpers.PodPriority(p.Pod) > lowest }
	for node := range c.Nodes().All() {
		if hosts[node.Name] || slices.ContainsFunc(w.PodsOn(node.Name), outranks) {
			targets = append(targets, nodeTarget(node.Name))
		}
	}
	return targets
}
