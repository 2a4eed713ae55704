package sim

import (
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/kinds"
)

// replicaSets is the ReplicaSet and Deployment controllers. It also serves
// Jobs and bare pods, which differ only in how many pods they want.
type replicaSets struct{ *World }

func (c replicaSets) nextSlot(wl *Workload) slot {
	s, _ := c.freeSlot(wl, wl.serial)
	s.ordinal = wl.freeIndexes()()
	return s
}

func (c replicaSets) missing(wl *Workload, yield func(slot, string)) {
	r, serial := wl.current(), wl.serial
	for n := r.active; n < r.replicas && wl.refusal != nil; n++ {
		var s slot
		s, serial = c.freeSlot(wl, serial)
		yield(s, "")
	}
}

func (replicaSets) fit(*Workload, *revision, *v1.Pod, slot) {}

// freeSlot makes up a name that no other pod has or could claim, and returns the serial to go on from.
func (c replicaSets) freeSlot(wl *Workload, serial int) (slot, int) {
	if wl.Is(kinds.Bare) {
		return slot{name: wl.Name}, serial
	}
	stem := wl.stem()
	if c.Workload(Ref{wl.Namespace, kinds.StatefulSet, stem}) != nil {
		stem += "-" + strings.ToLower(wl.Kind)
	}
	for ; ; serial++ {
		if name := stem + "-" + strconv.Itoa(serial); c.nameFree(wl.Namespace, name) {
			return slot{name: name}, serial + 1
		}
	}
}

// syncReplicas gives each revision its number of pods.
func (c replicaSets) syncReplicas(wl *Workload) {
	for _, r := range wl.revisions {
		for nextIndex := wl.freeIndexes(); r.active < r.replicas; {
			s, serial := c.freeSlot(wl, wl.serial)
			if s.ordinal = nextIndex(); !c.create(wl, r, s) {
				break
			}
			set(c, &wl.serial, serial)
		}
		if r.active > r.replicas {
			for _, p := range c.rankingOf(wl).firstToGo(r, r.active-r.replicas) {
				c.stop(p, Deleted)
			}
		}
	}
}

func (c replicaSets) sync(wl *Workload, _ task) {
	c.syncReplicas(wl)
	for c.stepDeployment(wl) {
		c.syncReplicas(wl)
		if c.interrupted() {
			c.agenda.call(wl, "")
			return
		}
	}
}

// stepDeployment resizes ReplicaSets as one sync of the Deployment controller does, and reports whether it did.
func (c replicaSets) stepDeployment(wl *Workload) bool {
	if wl.Custom != nil && wl.Action == "" {
		return false // a rollout that the snapshot shows half done may be waiting to be promoted
	}
	strategy, current, old := wl.Strategy(), wl.current(), wl.revisions[:len(wl.revisions)-1]
	total := wl.sum(func(r *revision) int { return r.replicas })
	resized := false
	resize := func(r *revision, by int) {
		if by != 0 {
			set(c, &r.replicas, r.replicas+by)
			resized = true
		}
	}
	switch strategy.Type {
	case kinds.NoRollout:
		return false
	case kinds.Recreate:
		for _, r := range old {
			resize(r, -r.replicas)
		}
		if !resized && current.present == wl.podCount() {
			resize(current, wl.Replicas-current.replicas)
		}
		return resized
	}

	resize(current, min(wl.Replicas-current.replicas, max(0, wl.Replicas+strategy.MaxSurge-total)))
	needed := wl.Replicas - strategy.MaxUnavailable
	spare := total - needed - (current.replicas - current.ready)
	if resized || spare <= 0 || wl.holdsOldPods() {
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
