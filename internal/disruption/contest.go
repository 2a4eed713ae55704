package disruption

import (
	"iter"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A contest checks that each pod which an abridged loss places would have had a node beside the pods that are left out.
// Those could also have turned the earlier pods aside, so none of them is taken to be where it is.
type contest struct {
	engine   *engine.Cluster
	rivals   engine.Crowd // the pods that are left out, and those placed so far
	siblings map[*sim.Workload]siblings
	doubtful bool

	// contested holds the nodes that could fill otherwise in a full play. It is seldom needed, so shapes wait to be added.
	contested      engine.NodeSet
	absent, placed []*v1.Pod
}

// siblings are a workload's pods that have been placed.
type siblings struct {
	pods     int
	unsteady bool // one could have been kept out of a domain, and so have taken another's
}

// place sees a pod just before it gets its node.
func (x *contest) place(p *sim.Pod) {
	if x.doubtful {
		return
	}
	kin, open := x.siblings[p.Workload], x.engine.Feasible(p.Pod)
	spared := func(nodes engine.NodeSet) bool {
		return x.rivals.SparesAmong(p.Pod, nodes, kin.pods) || !nodes.Within(x.contestedNodes())
	}
	x.doubtful = kin.unsteady || !spared(open)
	for domain := range x.engine.DomainsOfRules(p.Pod, open) {
		if kin.unsteady = !spared(domain); kin.unsteady {
			break
		}
	}
	kin.pods++
	x.siblings[p.Workload], x.placed = kin, append(x.placed, p.Pod)
	x.rivals.Add(p.Pod)
}

// shutsOut reports whether a new pod lacks only room on one of the nodes that the others took, which a full play might leave to it.
func (x *contest) shutsOut(unplaced iter.Seq[*sim.Pod], landings []string) bool {
	taken, seen := x.engine.NodesNamed(landings...), map[*v1.Pod]bool{}
	for p := range unplaced {
		if !p.New || seen[p.Pod] || len(landings) == 0 {
			continue
		}
		seen[p.Pod] = true
		wanted := taken
		rejection := x.engine.EachObjection(p.Pod, func(s engine.Step) {
			switch s.Reason {
			case engine.Insufficient, engine.TooManyPods, engine.PortTaken, engine.TooManyVolumes, engine.NoDevices:
			default:
				wanted = wanted.AndNot(s.Nodes)
			}
		})
		if rejection == "" && wanted.Len() > 0 && wanted.Meets(x.contestedNodes()) {
			return true
		}
	}
	return false
}

func (x *contest) contestedNodes() engine.NodeSet {
	for _, pod := range x.absent {
		x.contested = x.contested.Or(x.engine.Eligible(pod))
	}
	for _, pod := range x.placed {
		if reach := x.engine.Eligible(pod); reach.Meets(x.contested) {
			x.contested = x.contested.Or(reach)
		}
	}
	x.absent, x.placed = nil, nil
	return x.contested
}
