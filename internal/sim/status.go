package sim

import "github.com/berth-scheduler/berth/answer"

// The simulator's words for what becomes of pods and workloads are those of the answers.
type (
	Status = answer.Status
	Action = answer.Action
)

// Only [World.Uncreated] returns Rejected pods, and only a workload that is [Pruned] has the action Prune.
const (
	Placed    = answer.Placed
	Pending   = answer.Pending
	NeedsNode = answer.NeedsNode
	Rejected  = answer.Rejected
	Held      = answer.Held
	Unchecked = answer.Unchecked

	Create  = answer.ActionCreate
	Scale   = answer.ActionScale
	Rollout = answer.ActionRollout
	None    = answer.ActionNone
	Prune   = answer.ActionPrune
)
