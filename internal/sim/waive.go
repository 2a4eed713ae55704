package sim

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/kinds"
)

// Replacement returns the shape of the pod that would replace any of a workload's, provided that the
// workload is whole and that such a pod needs nothing but a node to become Ready. Otherwise it returns nil.
func (w *World) Replacement(wl *Workload) *v1.Pod {
	r := wl.current()
	whole := r.ready == wl.Replicas && r.replicas == wl.Replicas && wl.Active() == wl.Replicas && wl.refusal == nil
	if !whole || !wl.Is(kinds.Replicated) || wl.Custom != nil || w.chain.HasQuota(wl.Namespace) {
		return nil
	}
	defer w.Checkpoint()()
	mark := w.Mark()
	if !w.create(wl, r, w.controller(wl).nextSlot(wl)) {
		return nil
	}
	if p := w.Since(mark)[0].Pod; p.cohort != nil && !p.inGang() && p.Pod == r.admitted.pod {
		return p.Pod
	}
	return nil
}

// Waive leaves a workload out of what follows, until undone, on the caller's word that each [World.Replacement]
// would find a node. Its pods neither fail nor go with their nodes.
func (w *World) Waive(wl *Workload) {
	put(w, w.waived, wl, true)
	w.noteCreation(wl, wl.current(), wl.current().admitted.pod)
	w.Assume(assumeReady)
}
