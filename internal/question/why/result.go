package why

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/forecast"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A Result is the answer. It is a plain value that refers to nothing in the World.
type Result struct {
	Pods        []Pod               `json:"pods"`
	Workloads   []forecast.Workload `json:"workloads"` // those of the manifests
	Others      []forecast.Pod      `json:"others"`
	Refused     []forecast.Refusal  `json:"refused,omitempty"`
	Assumptions []string            `json:"assumptions"`
	Doubts      finding.Doubts      `json:"doubts,omitempty"`
	Summary     forecast.Summary    `json:"summary"`
	// Groups say each explanation once, bad news first. In JSON every pod carries its own.
	Groups []Group `json:"-"`
	// Narrow is set if the question was about a target or manifests, so that other pods may be Pending unseen.
	Narrow bool `json:"-"`
	// Map is set if it was asked for.
	Map *nodemap.Map `json:"-"`
}

// A Pod is where one pod stands, and why.
type Pod struct {
	forecast.Pod
	Explanation
}

// A Group is the pods of one workload that have one explanation. Its numbers are the first pod's.
type Group struct {
	Namespace string
	Workload  string // "Deployment/web"
	Kind      string
	Replicas  int
	Status    sim.Status
	Pods      []string
	Message   string // kube-scheduler's words
	Explanation
}

// These are the statuses of a Group only. The pods are placed, and unchecked.
const (
	Stalled    sim.Status = "stalled"
	NotCreated sim.Status = "not-created"
)

// WantsFix reports whether its pods are in trouble that a change could end.
func (g *Group) WantsFix() bool {
	return g.Status == sim.Pending || g.Status == sim.Rejected || g.Status == Stalled
}

// An Explanation says why a pod has no node and what would give it one, or why it has the node that it has.
type Explanation struct {
	// Causes are the smallest set of rules that blocks the pod on its own, the most telling
	// first, with the rollout or preemption policy that keeps it from getting past them.
	Causes []diagnose.Cause `json:"causes"`
	Notes  []string         `json:"notes,omitempty"`
	Funnel []diagnose.Stage `json:"funnel,omitempty"`
	// Fixes, best first, each place every pod of the workload.
	Fixes     []Fix               `json:"fixes"`
	Placement *diagnose.Placement `json:"placement,omitzero"`
}

// A Fix is a set of changes that was tried, and placed the whole workload.
type Fix struct {
	Text    string   `json:"text"`
	GivesUp string   `json:"givesUp,omitempty"`
	Outcome string   `json:"outcome"` // what the trial showed
	Changes []Change `json:"changes,omitzero"`
	// DeletePods are Pending pods, as namespace/name, that their controller will not replace until they are deleted.
	DeletePods []string `json:"deletePods,omitempty"`
	// SameAs stands for Changes and DeletePods if they are too long to repeat. It names the pod, in this one's namespace, that has them.
	SameAs string `json:"sameAs,omitempty"`
	// BreaksIsolation marks a fix that lets pods past a boundary that someone drew. It never comes first.
	BreaksIsolation bool `json:"breaksIsolation,omitzero"`
}

// A fix can add a node for each pod, so saying it for each pod would grow as their square.
const (
	shortFix          = 10     // steps
	mostRepeatedSteps = 10_000 // steps of one longer fix, over all its pods
)

// repeated is the explanation as each pod but the first carries it.
func (g *Group) repeated() Explanation {
	e := g.Explanation
	e.Fixes = slices.Clone(e.Fixes)
	for i := range e.Fixes {
		fix := &e.Fixes[i]
		if steps := len(fix.Changes) + len(fix.DeletePods); steps > shortFix && steps*len(g.Pods) > mostRepeatedSteps {
			fix.Changes, fix.DeletePods, fix.SameAs = nil, nil, g.Pods[0]
		}
	}
	return e
}

// A Change patches one object, or creates one.
type Change struct {
	Kind      string      `json:"kind,omitempty"`
	Namespace string      `json:"namespace,omitempty"`
	Name      string      `json:"name,omitempty"`
	Patch     []Operation `json:"patch,omitempty"`
	// Recreate is set if the patch touches an immutable field.
	Recreate    bool           `json:"recreate,omitzero"`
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

// Finding reports whether the answer holds bad news.
func (r *Result) Finding() bool {
	s := r.Summary
	return s.Pending+s.Rejected+s.Victims+len(r.Refused) > 0 || r.Doubts.Fail() ||
		slices.ContainsFunc(r.Groups, func(g Group) bool { return g.Status == Stalled }) ||
		slices.ContainsFunc(r.Workloads, func(wl forecast.Workload) bool { return wl.Stuck })
}
