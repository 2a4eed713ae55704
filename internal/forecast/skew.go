package forecast

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
)

// skews measures the spread of a workload that lost pods to its own controller.
func (r *run) skews(wl *sim.Workload) []answer.Skew {
	if !r.shrunk[wl] {
		return nil
	}
	pod, err := r.world.NextPod(wl)
	if err != nil {
		return nil
	}
	byPods := func(a, b engine.SpreadDomain) int { return cmp.Compare(a.Pods, b.Pods) }
	var skews []answer.Skew
	for i, c := range pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable != v1.DoNotSchedule {
			continue
		}
		if domains := r.world.Engine().SpreadDomains(pod, i); len(domains) > 0 {
			if skew := slices.MaxFunc(domains, byPods).Pods - slices.MinFunc(domains, byPods).Pods; skew > int(c.MaxSkew) {
				skews = append(skews, answer.Skew{TopologyKey: c.TopologyKey, MaxSkew: int(c.MaxSkew), Skew: skew})
			}
		}
	}
	return skews
}
