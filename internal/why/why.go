// Package why answers: why is it Pending, and what is the smallest change that fixes it? Or: why did it land there?
package why

import "github.com/berth-scheduler/berth/internal/workload"

// Brief says in one line why a pod has no node, as the World now stands.
func Brief(w *workload.World, p *workload.Pod) string { return w.Message(p) }
