package answer

import (
	"slices"
)

// A Plan says where the pods of some manifests land, and what stays Pending.
type Plan struct {
	// Pods are those that the manifests lead to, once things have settled.
	Pods      []Pod      `json:"pods"`
	Workloads []Workload `json:"workloads"`
	// Others competed for room: pods that were Pending already, and victims' replacements.
	Others  []Pod     `json:"others"`
	Refused []Refusal `json:"refused,omitempty"`
	Pruned  []Pruned  `json:"pruned,omitempty"`
	// NewNodes counts, by pool, the nodes that an autoscaler would add.
	NewNodes map[string]int `json:"newNodes,omitempty"`
	// Pools are those that can grow. None of them would help a pod that is pending.
	Pools       []string    `json:"pools,omitempty"`
	Assumptions []string    `json:"assumptions"`
	Doubts      Doubts      `json:"doubts,omitempty"`
	Summary     PlanSummary `json:"summary"`
	// Map is set if it was asked for.
	Map *NodeMap `json:"-"`
}

// A Pod is where one pod ends up.
type Pod struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Workload  string   `json:"workload"`
	Kind      string   `json:"-"` // of the workload
	Status    Status   `json:"status"`
	Node      string   `json:"node"`
	Pool      string   `json:"pool,omitempty"`    // for needs-node
	Victims   []string `json:"victims,omitempty"` // as namespace/name
	Message   string   `json:"message"`
	// In a plan, Reasons and Preemption are the parts of Message.
	Reasons    string       `json:"-"`
	Preemption string       `json:"-"`
	Nodes      []NodeResult `json:"nodes,omitempty"` // if a trace was asked for
}

// A NodeResult is how one node came out for one pod.
type NodeResult struct {
	Name    string           `json:"name"`
	Reasons []string         `json:"reasons"`
	Scores  map[string]int64 `json:"scores"` // weighted, zeros left out
	Total   int64            `json:"total"`
}

// A Workload is what applying does to one workload.
type Workload struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	Kind      string `json:"-"`
	Action    Action `json:"action"`
	Replicas  int    `json:"replicas"`
	Before    int    `json:"replicasBefore"`
	Outcome
	// DependsOnLuck is set if Outcomes has more than one.
	DependsOnLuck bool `json:"dependsOnLuck"`
	// Outcomes are those seen with other tie-breaks and orders, this plan's first.
	Outcomes []Seen `json:"outcomes"`

	// Nodes and Zones count its pods, old and new, on the nodes that exist today.
	Nodes map[string]int `json:"nodes"`
	Zones map[string]int `json:"zones"`
	// Skews are the hard spread constraints that it ends up beyond.
	Skews []Skew `json:"skews,omitempty"`

	// Stalled are its pods that have a node and cannot start. They make it Stuck.
	Stalled []Stall `json:"stalled,omitempty"`

	// Untolerated counts the nodes that a DaemonSet selects, and skips for their taints.
	Untolerated int `json:"untolerated,omitzero"`

	Rollout    *Rollout    `json:"rollout,omitempty"`
	Autoscaler *Autoscaler `json:"autoscaler,omitempty"`
	Refused    bool        `json:"refused,omitzero"` // see Plan.Refused
	Hook       bool        `json:"hook,omitzero"`    // a hook whose pods ran and finished
}

// An Outcome is how a workload fares, whichever nodes it gets.
type Outcome struct {
	PodCounts
	// StillPending counts its pods that were Pending before, and stay so. They are among Plan.Others.
	StillPending int  `json:"stillPending,omitzero"`
	Stuck        bool `json:"stuck"`
	Preempts     bool `json:"preempts"`
	Skewed       bool `json:"skewed"`
}

// Fails reports whether the outcome is bad news. To end beyond maxSkew is not.
func (o Outcome) Fails() bool {
	return o.Pending+o.Rejected+o.StillPending > 0 || o.Stuck || o.Preempts
}

// Seen is an outcome and the number of runs that had it.
type Seen struct {
	Outcome
	Runs int `json:"runs"`
}

// PodCounts are by status.
type PodCounts struct {
	Placed    int `json:"placed"`
	Pending   int `json:"pending"`
	NeedsNode int `json:"needsNode"`
	Rejected  int `json:"rejected"`
	Held      int `json:"held"`
	Unchecked int `json:"unchecked"`
}

// Add counts one pod.
func (t *PodCounts) Add(status Status) {
	switch status {
	case Placed:
		t.Placed++
	case Pending:
		t.Pending++
	case NeedsNode:
		t.NeedsNode++
	case Rejected:
		t.Rejected++
	case Held:
		t.Held++
	case Unchecked:
		t.Unchecked++
	}
}

// A Stall is a pod whose ReadWriteOnce disk is attached to another node.
type Stall struct {
	Pod    string `json:"pod"`
	Claim  string `json:"claim"`
	HeldBy string `json:"heldBy"` // a pod
	HeldOn string `json:"heldOn"` // its node
}

// A Skew is a DoNotSchedule spread constraint that no longer holds. The scheduler
// checks one only as it places a pod, so deleting pods can break it.
type Skew struct {
	TopologyKey string `json:"topologyKey"`
	MaxSkew     int    `json:"maxSkew"`
	Skew        int    `json:"skew"`
}

// A Rollout is the course of an update.
type Rollout struct {
	Strategy       string `json:"strategy"` // "" if running pods are left alone
	MaxSurge       int    `json:"maxSurge"`
	MaxUnavailable int    `json:"maxUnavailable"`
	// Steps start with how things stood before. A stuck rollout stays at the last.
	Steps []RolloutStep `json:"steps"`
}

// A RolloutStep counts a workload's pods at one moment of a rollout.
type RolloutStep struct {
	Old   int `json:"old"`   // pods of earlier templates, terminating ones left out
	New   int `json:"new"`   // pods of the new template
	Ready int `json:"ready"` // of both
}

// An Autoscaler says whether a HorizontalPodAutoscaler could reach its maximum,
// with all else as the plan leaves it.
type Autoscaler struct {
	Name        string `json:"name"`
	MaxReplicas int    `json:"maxReplicas"`
	Fits        bool   `json:"fits"`
	Replicas    int    `json:"replicas"`  // how many got a node
	NeedsNode   int    `json:"needsNode"` // of those, on nodes yet to be added
	Victims     int    `json:"victims"`
	Message     string `json:"message,omitempty"` // why the next did not
	Reasons     string `json:"-"`                 // Message, without what it says of preemption
}

// A Refusal is a manifest that the API server would turn down.
type Refusal struct {
	Namespace string `json:"namespace"`
	Object    string `json:"object"`
	File      string `json:"file"`
	Line      int    `json:"line"`
	Message   string `json:"message"`
}

// A PlanSummary counts Plan.Pods.
type PlanSummary struct {
	PodCounts
	StillPending int `json:"stillPending,omitzero"` // see Outcome
	Victims      int `json:"victims"`
	// Runs is how many times the plan was played, to see whether luck matters.
	Runs            int      `json:"runs"`
	DecisionSeconds *float64 `json:"decisionSeconds,omitzero"`
}

// Fails reports whether the run shown holds bad news.
func (r *Plan) Fails() bool {
	s := r.Summary
	return s.Pending+s.Rejected+s.Victims+len(r.Refused) > 0 || slices.ContainsFunc(r.Workloads, func(wl Workload) bool { return wl.Fails() })
}

// OK reports whether the plan succeeds, and berth can vouch for that.
func (r *Plan) OK() bool { return !r.Fails() && !r.Doubts.Fail() }

// Pruned is an object that goes because the manifests lack it.
type Pruned struct {
	Namespace string `json:"namespace"`
	Object    string `json:"object"`
}
