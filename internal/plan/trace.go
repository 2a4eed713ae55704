package plan

import "github.com/berth-scheduler/berth/internal/workload"

// Trace returns every node's verdict on a pod that has no node, as the World now stands.
func Trace(w *workload.World, p *workload.Pod) []Verdict { return trace(w, p) }
