package answer

import (
	"slices"
)

// A Fit says how many replicas fit, and which nodes to add.
type Fit struct {
	Workloads []Headroom `json:"workloads"`
	// Nodes is set if nodes were asked about.
	Nodes       *NodesNeeded `json:"nodes,omitempty"`
	Assumptions []string     `json:"assumptions"`
	Doubts      Doubts       `json:"doubts,omitempty"`
}

// OK reports whether what was asked for fits as the cluster stands, and berth can vouch for that.
func (r *Fit) OK() bool {
	return (r.Nodes == nil || r.Nodes.Enough) && !slices.ContainsFunc(r.Workloads, Headroom.Short) && !r.Doubts.Fail()
}

// A Headroom is how far one workload can grow, with the others at the size that they ask for.
type Headroom struct {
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
func (wl Headroom) Short() bool { return !wl.Unchecked && wl.Replicas < wl.Wanted }

// NodesNeeded says what to add so that all the workloads fit together.
type NodesNeeded struct {
	SurviveZone bool `json:"surviveZone"` // with room to lose any one zone
	Enough      bool `json:"enough"`      // nothing need be added
	// Options are alternatives, best first. If none is sufficient, the one given does all that nodes can.
	Options []NodeOption `json:"options"`
}

// A NodeOption is one set of nodes to add.
type NodeOption struct {
	Add []Addition `json:"add"`
	// Victims counts the pods that are preempted on the way.
	Victims int `json:"victims,omitzero"`
	// Unhelped lists what stays short all the same.
	Unhelped []Unhelped `json:"unhelped,omitempty"`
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
