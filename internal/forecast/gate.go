package forecast

import (
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/sim"
)

// tryGates lifts the scheduling gates of the plan's pods in a what-if, so that a gate hides no pod that has no room. That
// is only a doubt, since the owner of a gate may wait for room, or change the pod's node rules, before it lifts the gate.
func (r *run) tryGates(result *Forecast, allow finding.Allow) {
	w := r.world
	gated := func(p *sim.Pod) bool {
		return p.Status == sim.Held && len(p.Spec.SchedulingGates) > 0 && w.Pod(p.Namespace, p.Name) == p
	}
	if !slices.ContainsFunc(r.pods, gated) {
		return
	}
	defer w.Checkpoint()()
	lifted := slices.DeleteFunc(slices.Clone(r.pods), func(p *sim.Pod) bool { return !gated(p) })
	w.LiftGates(lifted)
	w.Settle()
	var last *sim.Workload
	var text string
	for i, p := range r.pods {
		if len(lifted) == 0 || lifted[0] != p {
			continue
		}
		if lifted = lifted[1:]; p.Node != "" && len(p.Victims) == 0 {
			continue
		}
		if p.Workload != last {
			last, text = p.Workload, "if the gate were lifted today, it would preempt other pods"
			if p.Node == "" {
				text = "if the gate were lifted today, it would get no node: " + w.Words(p).Reasons
			}
			result.Gated = append(result.Gated, allow.Doubt(answer.DoubtUnchecked, last, "a pod waits at a scheduling gate; "+text))
		}
		result.Pods[i].Reasons += "; " + text
		result.Pods[i].Message = result.Pods[i].Reasons
	}
	result.Doubts = append(result.Doubts, result.Gated...)
}
