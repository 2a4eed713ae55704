package sim

import (
	"github.com/berth-scheduler/berth/internal/kinds"
)

// Restart begins a rollout of the same template, as kubectl rollout restart does.
// It reports false, and does nothing, for a workload that would replace no pod.
func (w *World) Restart(wl *Workload) bool {
	if !wl.Adapter.Rolls || wl.Set.Template == nil || wl.Active() == 0 || wl.Strategy().Type == kinds.NoRollout {
		return false
	}
	save(w, wl)
	wl.Action, wl.Before, wl.Steps = Rollout, wl.Replicas, nil
	w.newRevision(wl, wl.Set.Template)
	w.agenda.callEverywhere(wl)
	return true
}

// Retire deletes a node whose pods are all to be made again, even those that have no controller.
func (w *World) Retire(name string) {
	for _, p := range w.PodsOn(name) {
		again := p.Workload.Is(kinds.Bare) && p.active() && !p.BelongsToNode()
		if w.DeletePod(p); again {
			set(w, &p.revision.replicas, 1)
		}
	}
	w.Delete(w.engine.Node(name))
}

// WakeShort has each controller that is short of pods try for them at the next Settle. In a snapshot, none has run.
func (w *World) WakeShort() {
	for _, wl := range w.Workloads("") {
		if wl.Object != nil && wl.Unchecked == "" && !wl.Is(kinds.Bare) && wl.Active() < wl.Replicas {
			w.agenda.callEverywhere(wl)
		}
	}
}
