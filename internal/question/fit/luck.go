package fit

import (
	"github.com/berth-scheduler/berth/internal/sim"
)

// tryLuck applies the manifests in other orders, and returns the places of the workloads that then do not fit.
func (q *question) tryLuck() (unlucky map[int]bool, err error) {
	w := q.world
	undo, mark, before := w.Checkpoint(), w.Mark(), w.Effort()
	if _, err := q.install(); err != nil {
		return nil, err
	}
	seeds := w.Seeds(mark, w.Effort().Decisions-before.Decisions, len(q.manifests))
	undo()
	unlucky = map[int]bool{}
	for _, seed := range seeds {
		if err := q.replay(seed, unlucky); err != nil {
			return nil, err
		}
	}
	return unlucky, nil
}

func (q *question) replay(seed uint64, unlucky map[int]bool) error {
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
		// A rollout that sticks is plan's to report: this count is then from no replicas.
		if preempts[wl] || len(q.missing(wl)) > 0 && (wl.Action != sim.Rollout || !wl.Scalable()) {
			unlucky[i] = true
		}
	}
	return nil
}
