package sim

import "github.com/berth-scheduler/berth/internal/kinds"

// Shortfall is how many pods a workload's controller wants and has failed to create, by its own status in the
// snapshot. It is 0 if the status is missing or stale, or if the controller has a reason to wait. Ask before any Settle.
func (w *World) Shortfall(wl *Workload) int {
	if wl.Set.Rollout.Paused || wl.Terminating() > 0 || wl.Set.InOrder && wl.Ready() < wl.Active() {
		return 0
	}
	if wl.Kind == kinds.Deployment && wl.Object != nil {
		if rs := w.objects[Ref{wl.Namespace, kinds.ReplicaSet, wl.current().owner}]; rs != nil {
			return kinds.Describe(rs).Uncreated // which also shows the pod that a rollout adds
		}
	}
	return wl.Set.Uncreated
}
