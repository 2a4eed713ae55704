package forecast

import (
	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/sim"
)

// addPruned lists what goes, and gives each workload among it a row.
func (r *Forecast) addPruned(pruned []sim.Pruned) {
	for _, p := range pruned {
		r.Pruned = append(r.Pruned, answer.Pruned{Namespace: p.Namespace, Object: p.String()})
		if p.Workload {
			r.Workloads = append(r.Workloads, answer.Workload{
				Namespace: p.Namespace, Workload: p.String(), Kind: p.Kind, Action: sim.Prune, Before: p.Pods, Outcomes: []answer.Seen{{Runs: 1}},
			})
		}
	}
}
