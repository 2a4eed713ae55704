package sim

import (
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/internal/kinds"
)

// A Strategy is how a workload replaces its pods when its template changes.
type Strategy struct {
	Type kinds.RolloutType
	// MaxSurge and MaxUnavailable are in pods, rounded as the controller rounds them.
	MaxSurge, MaxUnavailable int
	// Partition is the lowest ordinal that a StatefulSet updates.
	Partition int
}

// Strategy returns its strategy at its present number of replicas.
func (wl *Workload) Strategy() Strategy {
	pods := func(amount *intstr.IntOrString, roundUp bool) int {
		n, _ := intstr.GetScaledValueFromIntOrPercent(amount, wl.Replicas, roundUp) // absent counts as 0
		return n
	}
	rollout := &wl.Set.Rollout
	s := Strategy{Type: rollout.Type}
	switch s.Type {
	case kinds.NoRollout:
		return s
	case kinds.Recreate:
		s.MaxUnavailable = wl.Replicas
		return s
	}
	s.MaxSurge, s.MaxUnavailable = pods(rollout.MaxSurge, true), pods(rollout.MaxUnavailable, wl.Is(kinds.PerNode))
	if !wl.Is(kinds.PerNode) {
		s.MaxUnavailable = min(s.MaxUnavailable, wl.Replicas)
	}
	if rollout.Partition > 0 {
		s.Partition = wl.Set.FirstOrdinal + rollout.Partition
	}
	if s.MaxSurge == 0 && s.MaxUnavailable == 0 {
		s.MaxUnavailable = 1
	}
	return s
}
