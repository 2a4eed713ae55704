package forecast

import "github.com/berth-scheduler/berth/internal/sim"

// Pruned is an object that goes because the manifests lack it.
type Pruned struct {
	Namespace string `json:"namespace"`
	Object    string `json:"object"`
}

// addPruned lists what goes, and gives each workload among it a row.
func (r *Result) addPruned(pruned []sim.Pruned) {
	for _, p := range pruned {
		r.Pruned = append(r.Pruned, Pruned{p.Namespace, p.String()})
		if p.Workload {
			r.Workloads = append(r.Workloads, Workload{
				Namespace: p.Namespace, Workload: p.String(), Kind: p.Kind, Action: sim.Prune, Before: p.Pods, Outcomes: []Seen{{Runs: 1}},
			})
		}
	}
}
