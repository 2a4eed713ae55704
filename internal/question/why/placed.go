package why

import (
	"cmp"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// affordsPlacement bounds the pods that are scored on every node.
func (q *question) affordsPlacement() bool {
	return len(q.placements) < min(max(10_000/(1+q.world.Engine().Size()), 1), 200)
}

// watchPlacing explains a pod as the cluster stands just before it is placed.
func (q *question) watchPlacing(p *sim.Pod) {
	wanted := q.Target == nil && (p.Workload.Manifest != nil || len(q.manifests) == 0 && !p.New)
	if t := q.Target; t != nil {
		wanted = t.Kind == kinds.Pod && t.Name == p.Name || q.world.GoesBy(p.Workload, *t)
	}
	if wanted && q.affordsPlacement() {
		q.placements[p] = diagnose.Place(q.world, p, p.Whole(), cmp.Or(p.Spec.NodeName, q.world.Engine().Decide(p.Pod).Node))
	}
}

// placementOf returns nil if the pod goes unexplained.
func (q *question) placementOf(p *sim.Pod) *answer.Placement {
	if placement := q.placements[p]; placement != nil || p.New || !q.affordsPlacement() {
		return placement
	}
	// How it came to its node is not on record, so it is weighed as if it arrived now.
	cluster := q.world.Engine()
	defer cluster.Checkpoint()()
	cluster.DeletePod(p.Namespace, p.Name)
	q.placements[p] = diagnose.Place(q.world, p, p.Unbound(), p.Node)
	return q.placements[p]
}

func placementNotes(p *sim.Pod) []string {
	switch {
	case p.New:
		return nil
	case p.NodeName == "":
		return []string{"it is Pending in the cluster, yet nothing is in its way: the scheduler has not tried again yet, is not running, or has a configuration that berth was not given (--config)"}
	}
	return []string{"this weighs the cluster as it is today, which may not be how it was when the pod was placed"}
}
