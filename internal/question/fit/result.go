package fit

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/finding"
)

// A Result is a plain value that refers to nothing in the World.
type Result struct {
	Workloads []Workload `json:"workloads"`
	// Nodes is set if nodes were asked about.
	Nodes       *Nodes         `json:"nodes,omitempty"`
	Assumptions []string       `json:"assumptions"`
	Doubts      finding.Doubts `json:"doubts,omitempty"`
}

// Finding reports whether what was asked for does not fit as the cluster stands, or could not be checked.
func (r *Result) Finding() bool {
	return r.Nodes != nil && !r.Nodes.Enough || slices.ContainsFunc(r.Workloads, Workload.Short) || r.Doubts.Fail()
}

// A Workload is how far one workload can grow, with the others at the size that they ask for.
type Workload struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	// Replicas is the most that fit, in total, on the nodes that exist and without evicting anything.
	Replicas int `json:"replicas"`
	Wanted   int `json:"wanted"`
	// Limit says what keeps the next one out. Rule and Field name that, and Message is in Kubernetes' words.
	Limit   string `json:"limit"`
	Rule    string `json:"rule,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message,omitempty"`
	// WithPreemption is how many fit if pods of lower priority are evicted, where that is more.
	WithPreemption int `json:"withPreemption,omitzero"`
	// Afresh is set if its rollout would stick, so that Replicas is for starting from none.
	Afresh    bool `json:"afresh,omitzero"`
	Unchecked bool `json:"unchecked,omitzero"`
	// DependsOnLuck is set if what it asks for fits in the run measured, and not in another.
	DependsOnLuck bool `json:"dependsOnLuck,omitzero"`
}

// Short reports whether fewer fit than it asks for.
func (wl Workload) Short() bool { return !wl.Unchecked && wl.Replicas < wl.Wanted }

// Nodes says what to add so that all the workloads fit together.
type Nodes struct {
	SurviveZone bool `json:"surviveZone"` // with room to lose any one zone
	Enough      bool `json:"enough"`      // nothing need be added
	// Options are alternatives, best first. If none is sufficient, the one given does all that nodes can.
	Options []Option `json:"options"`
}

// An Option is one set of nodes to add.
type Option struct {
	Add []Addition `json:"add"`
	// Victims counts the pods that are preempted on the way.
	Victims int `json:"victims,omitzero"`
	// Unhelped lists what stays short all the same.
	Unhelped []Unhelped `json:"unhelped,omitempty"`

	crowdedOut int // pods of any workload that are left Pending, over all the zones lost
}

// An Addition is some nodes of one pool.
type Addition struct {
	Pool  string         `json:"pool"`
	Nodes int            `json:"nodes"`
	Zones map[string]int `json:"zones,omitempty"`
	Types map[string]int `json:"instanceTypes,omitempty"`
	// Daemons is the most DaemonSet pods that one of them runs.
	Daemons int `json:"daemonSetPods"`
	// Size is how many nodes the pool has now, and Max the most that it may have, if that is known.
	Size int `json:"size"`
	Max  int `json:"max,omitzero"`
}

// OverMax reports whether the pool would outgrow its maximum.
func (a Addition) OverMax() bool { return a.Max > 0 && a.Size+a.Nodes > a.Max }

// Unhelped is a workload with pods that no new node would take.
type Unhelped struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	Pods      int    `json:"pods"`
	LostZone  string `json:"lostZone,omitempty"` // set if that is only so once this zone is lost
	Limit     string `json:"limit"`
}
