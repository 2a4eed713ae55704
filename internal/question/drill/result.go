package drill

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/forecast"
	"github.com/berth-scheduler/berth/internal/nodemap"
)

// A Result is a plain value that refers to nothing in the World.
type Result struct {
	// Scenarios come worst first.
	Scenarios []disruption.Scenario `json:"scenarios"`
	// Sweep is set if there is a scenario for each node or zone. Only the worst then have every detail.
	Sweep bool `json:"sweep"`
	// Weaknesses are the workloads that fail a scenario of a sweep, the gravest first, and then those that fail most.
	Weaknesses []disruption.Weakness `json:"weaknesses,omitempty"`
	// AlreadyShort lists the workloads that lack pods before anything is done. No scenario is blamed for those pods.
	AlreadyShort []Shortfall `json:"alreadyShort,omitempty"`
	// Refused are the manifests that the API server would turn down. The scenarios go without them.
	Refused     []forecast.Refusal `json:"refused,omitempty"`
	Doubts      finding.Doubts     `json:"doubts,omitempty"`
	Assumptions []string           `json:"assumptions"`
	// Map is set if it was asked for.
	Map *nodemap.Map `json:"-"`
}

// Finding reports whether any scenario fails, something was wrong to begin with, or berth cannot vouch for the answer.
func (r *Result) Finding() bool {
	return r.Unfit()+r.Down()+len(r.Refused) > 0 || r.Doubts.Fail() || slices.ContainsFunc(r.Scenarios, func(s disruption.Scenario) bool { return !s.OK })
}

// Down counts the workloads of AlreadyShort that are [Shortfall.Down].
func (r *Result) Down() (workloads int) {
	for _, s := range r.AlreadyShort {
		if s.Down {
			workloads++
		}
	}
	return workloads
}

// Unfit counts the workloads of AlreadyShort that are [Shortfall.Unfit].
func (r *Result) Unfit() (workloads int) {
	for _, s := range r.AlreadyShort {
		if s.Unfit {
			workloads++
		}
	}
	return workloads
}

// A Shortfall is a workload with fewer pods on working nodes than it asks for.
type Shortfall struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	Running   int    `json:"running"`
	Replicas  int    `json:"replicas"`
	// Unfit is set if the manifests create or change it, and its pods are Pending or rejected.
	// That fails the drill, which would otherwise pass for having nothing to lose.
	Unfit bool `json:"unfit,omitzero"`
	// Down is set, in a sweep, if it has no pod on any working node. That fails too: an alert must not clear during an outage.
	Down bool `json:"down,omitzero"`
}
