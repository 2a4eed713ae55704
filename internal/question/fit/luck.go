package fit

import (
	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/sim"
)

// tryLuck applies the manifests again under each seed, and doubts the workloads that fit and then do not.
func (q *question) tryLuck(result *answer.Fit, seeds []uint64) error {
	for _, seed := range seeds {
		if err := q.replay(result, seed); err != nil {
			return err
		}
	}
	return nil
}

func (q *question) replay(result *answer.Fit, seed uint64) error {
	w := q.world
	defer w.Checkpoint()()
	w.Shuffle(seed)
	mark := w.Mark()
	workloads, err := q.install()
	if err != nil {
		return err
	}
	preempts := map[*sim.Workload]bool{}
	for _, e := range w.Since(mark) {
		if e.Kind == sim.Preempted && e.By.Workload.Action != sim.Rollout {
			preempts[e.By.Workload] = true
		}
	}
	for i, wl := range workloads {
		m := &result.Workloads[i]
		// A rollout that sticks is plan's to report: this count is then from no replicas.
		short := preempts[wl] || len(q.missing(wl)) > 0 && (wl.Action != sim.Rollout || !wl.Scalable())
		if short && !m.Short() && !m.Unchecked && !m.DependsOnLuck {
			m.DependsOnLuck = true
			result.Doubts = append(result.Doubts, q.Allow.Doubt(answer.DoubtLuck, wl, "not all of its pods fit if they come in another order, or ties fall otherwise"))
		}
	}
	return nil
}
