package sim

// syncReplicas is the ReplicaSet controller, for each revision. It also serves
// Jobs and bare pods, which differ only in how many pods they want.
func (w *World) syncReplicas(wl *Workload) {
	for _, r := range wl.revisions {
		for nextIndex := wl.freeIndexes(); r.active < r.replicas; {
			s, serial := w.freeSlot(wl, wl.serial)
			if s.ordinal = nextIndex(); !w.create(wl, r, s) {
				break
			}
			set(w, &wl.serial, serial)
		}
		if r.active > r.replicas {
			for _, p := range w.rankingOf(wl).firstToGo(r, r.active-r.replicas) {
				w.stop(p, Deleted)
			}
		}
	}
}

func (w *World) syncDeployment(wl *Workload) {
	w.syncReplicas(wl)
	for w.stepDeployment(wl) {
		w.syncReplicas(wl)
		if w.interrupted() {
			w.agenda.call(wl, "")
			return
		}
	}
}

// stepDeployment resizes ReplicaSets as one sync of the Deployment controller does, and reports whether it did.
func (w *World) stepDeployment(wl *Workload) bool {
	strategy, current, old := wl.Strategy(), wl.current(), wl.revisions[:len(wl.revisions)-1]
	total := wl.sum(func(r *revision) int { return r.replicas })
	resized := false
	resize := func(r *revision, by int) {
		if by != 0 {
			set(w, &r.replicas, r.replicas+by)
			resized = true
		}
	}
	switch strategy.Type {
	case NoRollout:
		return false
	case Recreate:
		for _, r := range old {
			resize(r, -r.replicas)
		}
		if !resized && current.present == len(wl.pods) {
			resize(current, wl.Replicas-current.replicas)
		}
		return resized
	}

	resize(current, min(wl.Replicas-current.replicas, max(0, wl.Replicas+strategy.MaxSurge-total)))
	needed := wl.Replicas - strategy.MaxUnavailable
	spare := total - needed - (current.replicas - current.ready)
	if resized || spare <= 0 {
		return resized
	}
	for _, r := range old {
		unready := min(spare, max(0, r.replicas-r.ready))
		resize(r, -unready)
		spare -= unready
	}
	surplus := max(0, wl.Ready()-needed)
	for _, r := range old {
		n := min(surplus, r.replicas)
		resize(r, -n)
		surplus -= n
	}
	return resized
}

// rescale gives a new number of replicas to the revision that has pods, or to the
// latest. A Deployment does so before it rolls out a template that came with the number.
func (w *World) rescale(wl *Workload) {
	target := wl.current()
	active := 0
	for _, r := range wl.revisions {
		if r.replicas > 0 {
			target = r
			active++
		}
	}
	if active <= 1 {
		set(w, &target.replicas, wl.Replicas)
	}
}
