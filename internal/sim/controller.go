package sim

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/kinds/adapter"
)

// A controller keeps the pods of workloads of one [kinds.Style]. It reads only their pod sets, never their objects.
type controller interface {
	// sync creates and deletes pods, as far as it can without waiting.
	sync(wl *Workload, t task)
	// nextSlot is that of the pod that it would create next.
	nextSlot(wl *Workload) slot
	// missing yields each pod that a settled workload lacks, with the pod that it waits for, or "" if it was refused.
	missing(wl *Workload, yield func(s slot, waitsFor string))
	// fit makes a copy of a revision's admitted pod into the pod of a slot.
	fit(wl *Workload, r *revision, pod *v1.Pod, s slot)
}

func (w *World) controller(wl *Workload) controller {
	switch wl.Set.Style {
	case kinds.Ordinal:
		return statefulSets{w}
	case kinds.PerNode:
		return daemonSets{replicaSets{w}}
	case kinds.Operated:
		return operators{replicaSets{w}}
	}
	return replicaSets{w}
}

// A slot is what sets one replica apart.
type slot struct {
	name    string
	ordinal int
	node    string
	heirOf  *v1.Pod // for an operator, whose pods may all differ
	member  *adapter.Member
}
