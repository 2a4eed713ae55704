package answer

import "github.com/berth-scheduler/berth/internal/sim"

// A Status is what has become of a pod.
type Status = sim.Status

// A pod has one of these.
const (
	Placed    = sim.Placed
	Pending   = sim.Pending
	NeedsNode = sim.NeedsNode
	Rejected  = sim.Rejected
	Held      = sim.Held
	Unchecked = sim.Unchecked
)

// An Action is what applying does to a workload.
type Action = sim.Action
