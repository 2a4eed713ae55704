package forecast

import (
	"fmt"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/sim"
)

// mostReplicasTried bounds the work for a maximum that means "no limit".
const mostReplicasTried = 20_000

// reachMaximum scales a workload toward its HorizontalPodAutoscaler's maximum, in a what-if.
func reachMaximum(w *sim.World, wl *sim.Workload) *answer.Autoscaler {
	hpa := w.Autoscaler(wl)
	if hpa == nil || !wl.Scalable() {
		return nil
	}
	defer w.Checkpoint()()
	mark := w.Mark()
	a := &answer.Autoscaler{Name: hpa.Name, MaxReplicas: hpa.Max}
	// Doubling stops soon after the first pod that does not fit.
	for countReplicas(a, w, wl); a.Message == "" && wl.Replicas < min(hpa.Max, mostReplicasTried); countReplicas(a, w, wl) {
		w.Scale(wl, min(hpa.Max, mostReplicasTried, 2*wl.Replicas+16))
		w.Settle()
	}
	for _, e := range w.Since(mark) {
		if e.Kind == sim.Preempted {
			a.Victims++
		}
	}
	if a.Fits = a.Message == "" && a.Replicas >= hpa.Max; !a.Fits && a.Message == "" {
		a.Message = fmt.Sprintf("no more than %d replicas were tried", wl.Replicas)
		a.Reasons = a.Message
	}
	return a
}

func countReplicas(a *answer.Autoscaler, w *sim.World, wl *sim.Workload) {
	a.Replicas, a.NeedsNode = 0, 0
	for _, p := range append(wl.Pods(), w.Uncreated(wl)...) {
		switch {
		case p.Terminating:
		case p.Node != "":
			a.Replicas++
			if p.Status == sim.NeedsNode {
				a.NeedsNode++
			}
		case a.Message == "":
			words := w.Words(p)
			a.Message, a.Reasons = words.String(), words.Reasons
		}
	}
}
