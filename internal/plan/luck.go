package plan

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/workload"
)

// affordableReplays goes by work done, not by the clock, so that the same plan gives the same bytes.
func affordableReplays(decisions, manifests, nodes int) int {
	const (
		most      = 40
		budget    = 600    // what all replays together may cost, in decisions on a small cluster
		oneReplay = 20_000 // but one is worth this much
	)
	cost := decisions*(1+nodes/1_000) + manifests
	if decisions <= 1 || cost > oneReplay {
		return 0
	}
	return max(1, min(most, budget/cost))
}

// replay plays the plan under seeds 1 to n, and adds the outcomes to the result.
func replay(w *workload.World, manifests []*source.Manifest, result *Result, n int) error {
	for seed := range uint64(n) {
		err := shuffled(w, manifests, seed+1, func(r *run) {
			for i, outcome := range r.outcomes() {
				result.Workloads[i].see(outcome)
			}
		})
		if err != nil {
			return err
		}
		result.Summary.Runs++
	}
	return nil
}

func (wl *Workload) see(outcome Outcome) {
	if i := slices.IndexFunc(wl.Outcomes, func(s Seen) bool { return s.Outcome == outcome }); i >= 0 {
		wl.Outcomes[i].Runs++
		return
	}
	wl.Outcomes, wl.DependsOnLuck = append(wl.Outcomes, Seen{outcome, 1}), true
}

// Replay returns one of the ways in which the plan could go, down to each pod's
// node. Over many seeds, these are the outcomes that berth predicts. It leaves the World as it was.
func Replay(w *workload.World, manifests []*source.Manifest, seed uint64) (*Result, error) {
	var result *Result
	err := shuffled(w, manifests, seed, func(r *run) { result = r.result("") })
	return result, err
}

func shuffled(w *workload.World, manifests []*source.Manifest, seed uint64, read func(*run)) error {
	defer w.Checkpoint()()
	w.Shuffle(seed)
	r, err := play(w, manifests)
	if err == nil {
		read(r)
	}
	return err
}
