package disruption

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/sim"
)

// On a large cluster most pods of a lost node have more nodes to go to than the others could take from them. Such a pod
// gets one in any order, so a scenario that shows no moves need only count it, and can play just the rest.

// abridged plays the loss of one node in that way, and reports whether it could.
func (d *Player) abridged(t target) (s Played, ok bool) {
	w := d.world
	if _, loss := d.action.(Lose); !loss || len(t.nodes) != 1 || d.dead[t.nodes[0]] || w.HaltsEvictions(t.nodes[0], t.nodes) {
		return s, false
	}
	pods := slices.DeleteFunc(w.PodsOn(t.nodes[0]), (*sim.Pod).BelongsToNode)
	rivals := len(pods) + len(d.waiting)
	sure := d.sure(pods, rivals)
	if len(sure) == 0 {
		return s, false
	}

	defer w.Checkpoint()()
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	for wl := range sure {
		w.Waive(wl)
	}
	// The rest must not owe their places to room that those would have taken.
	ok = true
	w.BeforePlacing = func(p *sim.Pod) { ok = ok && w.Engine().Feasible(p.Pod).Len() > rivals }
	s = d.play(t, false, false)
	for wl, n := range sure {
		if d.judges(wl) {
			s.Displaced += n
		}
	}
	return s, ok && !s.tight
}

// sure returns the workloads that cannot be harmed by losing some pods, with the number that each loses.
func (d *Player) sure(pods []*sim.Pod, rivals int) map[*sim.Workload]int {
	sure := map[*sim.Workload]int{}
	for _, p := range pods {
		sure[p.Workload]++
	}
	for _, p := range pods {
		wl := p.Workload
		_, evicted := sim.Tolerance(p.Spec.Tolerations, unreachable)
		if !evicted || p.Terminating || sure[wl] == wl.Replicas && wl.Replicas > 1 || d.leeway(wl) <= rivals {
			delete(sure, wl)
		}
	}
	// The rules of a pod that is played must find all that they count where it would be.
	for _, p := range pods {
		if sure[p.Workload] == 0 && slices.ContainsFunc(pods, func(other *sim.Pod) bool { return p.Minds(other) && sure[other.Workload] > 0 }) {
			return nil
		}
	}
	return sure
}

var unreachable = []v1.Taint{{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute}}

// leeway is the [engine.Cluster.Leeway] of a workload's replacements, or 0 if something else could keep one from serving.
func (d *Player) leeway(wl *sim.Workload) int {
	return memo.Get(d.leeways, wl, func() int {
		c, pod := d.world.Engine(), d.world.Replacement(wl)
		if pod == nil || engine.Tolerates(pod.Spec.Tolerations, &v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoSchedule}) ||
			slices.ContainsFunc(d.deadNames, func(node string) bool { return c.IsEligible(pod, node) }) ||
			slices.ContainsFunc(d.waiting, func(p *sim.Pod) bool { return p.Minds(wl.StandIn(pod)) }) {
			return 0
		}
		return c.Leeway(pod)
	})
}
