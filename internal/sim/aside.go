package sim

// SetAside has the pods that wait in a settled World, and the workloads that admission refused, tried no more until
// they are resumed or gain a pod. A what-if about one of them then costs the same however many there are.
func (w *World) SetAside() {
	for _, g := range w.queue.parked {
		set(w, &g.state, idle)
	}
	set(w, &w.queue.parked, nil)
	set(w, &w.refused, map[*Workload]bool{})
}

// Resume takes back [World.SetAside] for one workload, which the next Settle tries again.
func (w *World) Resume(wl *Workload) {
	for _, p := range wl.Pods() {
		if p.Node == "" && p.cohort != nil && p.cohort.state == idle {
			w.queue.requeue(p.cohort)
		}
	}
	if wl.refusal != nil {
		w.agenda.callEverywhere(wl)
	}
}
