package audit

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/sizing"
	"github.com/berth-scheduler/berth/internal/words"
)

const (
	// maxMoves is more than anyone carries out before the cluster has changed under them.
	maxMoves = 100
	// maxMisses ends the search in one workload, whose other pods would mostly fare the same.
	maxMisses = 5
	// maxInspected bounds the pods looked at again, over all trials.
	maxInspected = 100_000
	// replays are the other tie-breaks and timings under which a move must still help.
	replays = 6
)

// moves tries evicting each flawed pod, and makes the evictions that help.
func (a *auditor) moves(flawed []*inspection) (moves []answer.Eviction) {
	effort := 0
	for _, first := range flawed {
		now, misses := a.inspect(first.workload), 0
		flawedNow := now.suspects()
		for _, p := range slices.SortedFunc(maps.Keys(flawedNow), sim.ComparePods) {
			if len(moves) == maxMoves || effort > maxInspected {
				a.notes = append(a.notes, fmt.Sprintf("the search for moves stopped after %s; audit again once they are made", words.Count(len(moves), "move")))
				return moves
			}
			if misses == maxMisses || !sizing.Movable(p) || p.New || !flawedNow.Has(p) {
				continue
			}
			move := answer.Eviction{Namespace: p.Namespace, Pod: p.Name, Workload: p.Workload.String(), From: p.Node, Outage: p.Ready && p.Workload.Ready() == 1}
			trials, helps := a.alwaysHelps(p, now)
			if effort += trials * len(now.running); !helps {
				misses++
				continue
			}
			move.To = sizing.Move(a.world, p).Node
			after := a.inspect(now.workload)
			move.Cures, now, flawedNow = after.improvesOn(now), after, after.suspects()
			moves = append(moves, move)
		}
	}
	return moves
}

// suspects returns the pods that have a flaw.
func (in *inspection) suspects() sets.Set[*sim.Pod] {
	pods := sets.New[*sim.Pod]()
	for _, f := range in.flaws {
		pods.Insert(f.pods...)
	}
	return pods
}

func (a *auditor) alwaysHelps(p *sim.Pod, before *inspection) (trials int, helps bool) {
	helps = true
	for ; helps && trials <= replays; trials++ {
		undo := a.world.Checkpoint()
		if trials > 0 {
			a.world.Shuffle(uint64(trials))
		}
		helps = sizing.Move(a.world, p) != nil && len(a.inspect(before.workload).improvesOn(before)) > 0
		undo()
	}
	return trials, helps
}
