package forecast

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
)

// Waiting forecasts only luck, for the pods that the cluster has yet to place. If a workload
// in question fails as it is, there is no more to find out. It leaves the World as it was.
func Waiting(w *sim.World, inQuestion func(*sim.Workload) bool, allow finding.Allow) (*Forecast, error) {
	result := &Forecast{failing: map[sim.Ref]bool{}, unlucky: map[sim.Ref]uint64{}}
	if !slices.ContainsFunc(w.Unplaced(), func(p *sim.Pod) bool { return inQuestion(p.Workload) }) {
		return result, nil
	}
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	w.Autoscale = true
	undo, mark, before := w.Checkpoint(), w.Mark(), w.Effort()
	r, err := play(w, nil)
	var seeds []uint64
	if err == nil && !slices.ContainsFunc(r.failing(nil), inQuestion) {
		seeds = w.Seeds(mark, w.Effort().Decisions-before.Decisions, 0)
	}
	undo()
	if err != nil {
		return nil, err
	}
	result.Summary.Runs = 1
	return result, replay(w, nil, result, seeds, allow)
}

// replay plays the plan under each seed, and adds the outcomes to the result.
// A workload that fails in a replay and not in the plan shown is a doubt.
func replay(w *sim.World, manifests []*object.Manifest, result *Forecast, seeds []uint64, allow finding.Allow) error {
	type misfortune struct {
		doubt answer.Doubt
		runs  int
	}
	var refs []sim.Ref
	unlucky := map[sim.Ref]*misfortune{}
	for _, seed := range seeds {
		err := shuffled(w, manifests, seed, func(r *run) {
			outcomes := r.outcomes()
			for i, outcome := range outcomes {
				see(&result.Workloads[i], outcome)
			}
			for _, wl := range r.failing(outcomes) {
				if result.failing[wl.Ref] {
					continue
				}
				if unlucky[wl.Ref] == nil {
					refs, unlucky[wl.Ref] = append(refs, wl.Ref), &misfortune{doubt: allow.Doubt(answer.DoubtLuck, wl, "")}
					result.unlucky[wl.Ref] = seed
				}
				unlucky[wl.Ref].runs++
			}
		})
		if err != nil {
			return err
		}
		result.Summary.Runs++
	}
	slices.SortFunc(refs, sim.Ref.Compare)
	for _, ref := range refs {
		m := unlucky[ref]
		m.doubt.Text = fmt.Sprintf("it fails in %d of %d runs, which differ in order, timing and tie-breaks", m.runs, result.Summary.Runs)
		result.Doubts = append(result.Doubts, m.doubt)
	}
	return nil
}

func see(wl *answer.Workload, outcome answer.Outcome) {
	if i := slices.IndexFunc(wl.Outcomes, func(s answer.Seen) bool { return s.Outcome == outcome }); i >= 0 {
		wl.Outcomes[i].Runs++
		return
	}
	wl.Outcomes, wl.DependsOnLuck = append(wl.Outcomes, answer.Seen{Outcome: outcome, Runs: 1}), true
}

func shuffled(w *sim.World, manifests []*object.Manifest, seed uint64, read func(*run)) error {
	defer w.Checkpoint()()
	w.Shuffle(seed)
	r, err := play(w, manifests)
	if err == nil {
		read(r)
	}
	return err
}

// Unlucky returns the workload that a doubt about luck is about, and the seed of a replay in which it fails.
func (r *Forecast) Unlucky(doubt answer.Doubt) (sim.Ref, uint64) {
	for ref, seed := range r.unlucky {
		if ref.Namespace == doubt.Namespace && ref.String() == doubt.Workload {
			return ref, seed
		}
	}
	return sim.Ref{}, 0
}
