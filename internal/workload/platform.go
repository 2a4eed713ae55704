package workload

import "github.com/berth-scheduler/berth/internal/platform"

// Platform returns what runs the cluster. Losing the nodes that showed it does not change it.
func (w *World) Platform() platform.Platform { return w.chain.Platform() }
