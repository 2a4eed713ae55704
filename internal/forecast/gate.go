package forecast

import (
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/sim"
)

// tryGates lifts the scheduling gates of the plan's pods in a what-if, so that a gate hides no pod that has no room. That
// is only a doubt, since the owner of a gate may wait for room, or change the pod's node rules, before it lifts the gate.
func (r *run) tryGates(result *Forecast, allow finding.Allow) {
	w, gated := r.world, map[*sim.Workload][]int{} // places in r.pods
	for i, p := range r.pods {
		if atGate(p) && w.Pod(p.Namespace, p.Name) == p {
			gated[p.Workload] = append(gated[p.Workload], i)
		}
	}
	if len(gated) == 0 {
		return
	}
	defer w.Checkpoint()()
	for { // a StatefulSet makes its next pod only now
		lifted := slices.DeleteFunc(w.Unplaced(), func(p *sim.Pod) bool { return !p.New || !atGate(p) || gated[p.Workload] == nil })
		if len(lifted) == 0 {
			break
		}
		w.LiftGates(lifted)
		w.Settle()
	}
	for _, wl := range slices.SortedFunc(maps.Keys(gated), func(a, b *sim.Workload) int { return a.Compare(b.Ref) }) {
		pods := wl.Pods()
		i := slices.IndexFunc(pods, func(p *sim.Pod) bool { return p.New && (p.Node == "" || len(p.Victims) > 0) })
		if i < 0 {
			continue
		}
		text := "if the gates were lifted today, " + pods[i].Name + " would preempt other pods"
		if pods[i].Node == "" {
			text = "if the gates were lifted today, " + pods[i].Name + " would get no node: " + w.Words(pods[i]).Reasons
		}
		result.Gated = append(result.Gated, allow.Doubt(answer.DoubtUnchecked, wl, "its pods wait at a scheduling gate; "+text))
		for _, place := range gated[wl] {
			p := &result.Pods[place]
			p.Reasons = strings.TrimSuffix(p.Reasons, ".") + "; " + text
			p.Message = p.Reasons
		}
	}
	result.Doubts = append(result.Doubts, result.Gated...)
}

func atGate(p *sim.Pod) bool { return p.Status == sim.Held && len(p.Spec.SchedulingGates) > 0 }
