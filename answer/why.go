package answer

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// A Why says why pods are Pending and what would place them, or why they landed where they did.
type Why struct {
	Pods        []ExplainedPod `json:"pods"`
	Workloads   []Workload     `json:"workloads"` // those of the manifests
	Others      []Pod          `json:"others"`
	Refused     []Refusal      `json:"refused,omitempty"`
	Assumptions []string       `json:"assumptions"`
	Doubts      Doubts         `json:"doubts,omitempty"`
	Summary     PlanSummary    `json:"summary"`
	// NodesToAdd is set if more nodes would fix each of several workloads.
	NodesToAdd *NodeTotal `json:"nodesToAdd,omitzero"`
	// Groups say each explanation once, bad news first. In JSON every pod carries its own.
	Groups []PodGroup `json:"-"`
	// Narrow is set if the question was about a target or manifests, so that other pods may be Pending unseen.
	Narrow bool `json:"-"`
	// Confined is set if only one namespace could be read. No option accepts the doubts then.
	Confined bool `json:"-"`
	// Map is set if it was asked for.
	Map *NodeMap `json:"-"`
}

// An ExplainedPod is where one pod stands, and why.
type ExplainedPod struct {
	Pod
	Explanation
}

// A PodGroup is the pods of one workload that have one explanation. Its numbers are the first pod's.
type PodGroup struct {
	Namespace string
	Workload  string // "Deployment/web"
	Kind      string
	Replicas  int
	Status    Status
	Pods      []string
	Message   string // kube-scheduler's words
	Untried   bool   // berth had no nodes to try a fix on
	Explanation
}

// These are the statuses of a PodGroup only. The pods are placed, unchecked, and pending.
const (
	Stalled    Status = "stalled"
	NotCreated Status = "not-created"
	Disputed   Status = "disputed" // the cluster refuses them, and berth would not
)

// WantsFix reports whether its pods are in trouble that a change could end.
func (g *PodGroup) WantsFix() bool {
	return !g.Untried && (g.Status == Pending || g.Status == Rejected || g.Status == Stalled)
}

// An Explanation says why a pod has no node and what would give it one, or why it has the node that it has.
type Explanation struct {
	// Causes are the smallest set of rules that blocks the pod on its own, the most telling
	// first, with the rollout or preemption policy that keeps it from getting past them.
	Causes []Cause  `json:"causes"`
	Notes  []string `json:"notes,omitempty"`
	Funnel []Stage  `json:"funnel,omitempty"`
	// Fixes, best first, each place every pod of the workload.
	Fixes     []Fix      `json:"fixes"`
	Placement *Placement `json:"placement,omitzero"`
}

// A Cause is one rule in the pod's way.
type Cause struct {
	Rule  string `json:"rule"`
	Field string `json:"field"` // in the workload's object; "" if no field of it is to blame
	Text  string `json:"text"`
	File  string `json:"file,omitempty"`
	Line  int    `json:"line,omitzero"`
	// Parties are the first few other objects involved, such as "Pod shop/db-0".
	Parties []string `json:"parties,omitempty"`
}

// A Stage is one step of the funnel from all nodes down to none.
type Stage struct {
	Rule    string `json:"rule"`
	Text    string `json:"text"`
	Removed int    `json:"removed"`
	Left    int    `json:"left"`
}

// A Fix is a set of changes that was tried, and placed the whole workload.
type Fix struct {
	Text    string   `json:"text"`
	GivesUp string   `json:"givesUp,omitempty"`
	Outcome string   `json:"outcome"` // what the trial showed
	Changes []Change `json:"changes,omitzero"`
	// Nodes sums up those that Changes create.
	Nodes []NodeCount `json:"nodes,omitempty"`
	// DeletePods are Pending pods, as namespace/name, that their controller will not replace until they are deleted.
	DeletePods []string `json:"deletePods,omitempty"`
	// SameAs stands for Changes and DeletePods if they are too long to repeat. It names the pod, in this one's namespace, that has them.
	SameAs string `json:"sameAs,omitempty"`
	// BreaksIsolation marks a fix that lets pods past a boundary that someone drew. It never comes first.
	BreaksIsolation bool `json:"breaksIsolation,omitzero"`
}

// A NodeCount is some like nodes to add. What their labels do not tell is blank.
type NodeCount struct {
	Pool  string `json:"pool,omitempty"`
	Type  string `json:"type,omitempty"`
	Zone  string `json:"zone,omitempty"`
	Count int    `json:"count"`
}

// A NodeTotal is the nodes that were found to place several workloads at once.
type NodeTotal struct {
	Text      string      `json:"text"`
	Nodes     []NodeCount `json:"nodes"`
	Workloads []string    `json:"workloads"` // "shop/Deployment/web"
}

// A Change patches one object, or creates one.
type Change struct {
	Kind      string      `json:"kind,omitempty"`
	Namespace string      `json:"namespace,omitempty"`
	Name      string      `json:"name,omitempty"`
	Patch     []Operation `json:"patch,omitempty"`
	// Recreate is set if the patch touches an immutable field.
	Recreate bool `json:"recreate,omitzero"`
	// KeepsPods is set if the object is to be deleted without its pods, which the new one adopts.
	KeepsPods   bool           `json:"keepsPods,omitzero"`
	Subresource string         `json:"subresource,omitempty"`
	Create      jsontext.Value `json:"create,omitzero"`

	File string `json:"file,omitempty"` // the manifest that holds the object
	// Owner says where to make the change, if something would revert a patch to the cluster.
	Owner string `json:"owner,omitempty"`
	Diff  []Hunk `json:"diff,omitempty"`
}

// An Operation is one step of an RFC 6902 patch.
type Operation struct {
	Op    string         `json:"op"`
	Path  string         `json:"path"`
	Value jsontext.Value `json:"value,omitzero"`
}

// A Hunk is the lines of YAML that change under one field.
type Hunk struct {
	Field   string   `json:"field"`
	Line    int      `json:"line,omitzero"`
	Removed []string `json:"removed,omitempty"`
	Added   []string `json:"added,omitempty"`
}

// A Placement says why a pod has the node that it has.
type Placement struct {
	Node     string `json:"node"`
	Text     string `json:"text"`
	Feasible int    `json:"feasible"`
	// Rival is the best of the other nodes, if there is a choice.
	Rival  string  `json:"rival,omitempty"`
	Scores []Score `json:"scores,omitempty"`
	// Unmet are the pod's preferences that its node does not satisfy.
	Unmet []Cause `json:"unmet,omitempty"`
}

// A Score is what one plugin gives a pod's node and its rival, weighted.
type Score struct {
	Plugin string `json:"plugin"`
	Node   int64  `json:"node"`
	Rival  int64  `json:"rival"`
}

// OK reports whether it holds no bad news, and berth can vouch for that.
func (r *Why) OK() bool {
	s := r.Summary
	return s.Pending+s.Rejected+s.Victims+len(r.Refused) == 0 && !r.Doubts.Fail() &&
		!slices.ContainsFunc(r.Groups, func(g PodGroup) bool { return g.Status == Stalled }) &&
		!slices.ContainsFunc(r.Workloads, func(wl Workload) bool { return wl.Stuck })
}
