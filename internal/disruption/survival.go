package disruption

import (
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A Scope is how much is lost at a time.
type Scope int

// The scopes of [Survival].
const (
	EachNode Scope = iota
	EachZone
)

// A Casualty says which loss a workload does not survive.
type Casualty struct {
	Scenario      string
	Text          string          // why
	Minimum       *answer.Minimum // that it falls below, if that is why
	DependsOnLuck bool
	Unchecked     bool // it may survive, but berth cannot tell
}

// A Demand is what [Survival] holds workloads to.
type Demand struct {
	Scope Scope
	// Minimum, if set, stands in for each workload's own. See [Minimum].
	Minimum *intstr.IntOrString
	// AllowLuck lets a loss pass that fails only in replays.
	AllowLuck bool
}

// Survival loses each node or zone in turn, and returns those of the workloads that fail
// a drill in any replay, ignored or not. The World must be settled, and is left as it was.
func Survival(w *sim.World, demand Demand, workloads []*sim.Workload) map[*sim.Workload]Casualty {
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	open := map[*sim.Workload]bool{}
	for _, wl := range workloads {
		open[wl] = true
	}
	// What is unchecked stays open, in case another loss harms it for certain.
	d := NewPlayer(w, Options{Action: Lose{}, Allow: finding.Allow{Unchecked: true, Luck: demand.AllowLuck}})
	d.judges, d.exempts, d.policy = func(wl *sim.Workload) bool { return open[wl] }, false, demand.Minimum

	casualties := map[*sim.Workload]Casualty{}
	targets := survivalTargets(w, demand.Scope, workloads)
	if demand.Scope == EachZone && len(targets) == 0 {
		for _, wl := range workloads {
			casualties[wl] = Casualty{Text: "no node says which zone it is in", Unchecked: true}
		}
	}
	for len(targets) > 0 && len(open) > 0 {
		s := d.tryLuck(targets[0], d.scenario(targets[0], true), false)
		for _, impact := range s.impacts {
			c := Casualty{Scenario: s.Name, Text: "all of its replicas go down at once", Minimum: impact.Minimum, DependsOnLuck: s.DependsOnLuck}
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
		if s.OK { // or else the other workloads have yet to have their replays
			targets = targets[1:]
		}
	}
	return casualties
}

// survivalTargets leaves out the nodes whose loss cannot touch the workloads: those
// that run none of their pods, and no pod that could preempt one.
func survivalTargets(w *sim.World, scope Scope, workloads []*sim.Workload) []target {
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
	outranks := func(p *sim.Pod) bool { return !p.BelongsToNode() && corehelpers.PodPriority(p.Pod) > lowest }
	for node := range c.Nodes().All() {
		if hosts[node.Name] || slices.ContainsFunc(w.PodsOn(node.Name), outranks) {
			targets = append(targets, nodeTarget(node.Name))
		}
	}
	return targets
}
