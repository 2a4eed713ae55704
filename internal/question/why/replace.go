package why

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// replaceByHand deletes the old pods of the OnDelete workloads that a fix concerns, as someone will one day.
// Until then, a fix that suits only the pod that is Pending would seem to work.
func (t *attempt) replaceByHand() {
	workloads := []*sim.Workload{t.workload}
	for _, p := range t.draft.patches {
		workloads = append(workloads, t.world.Workload(p.ref))
	}
	for _, wl := range workloads {
		if wl == nil || !wl.Adapter.Rolls || wl.Set.Rollout.Type != kinds.NoRollout || wl.Set.Rollout.Paused || !t.succeeded() {
			continue
		}
		for _, p := range slices.Backward(wl.Pods()) {
			if p.Gone || p.Terminating || !p.Outdated() {
				continue
			}
			t.world.DeletePod(p)
			t.world.Settle()
			if t.replaced = true; wl.Ready() < wl.Replicas && !t.succeeded() {
				return
			}
		}
	}
}
