package answer

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/internal/words"
)

const (
	// WorstScenarios is how many of a sweep's scenarios have every detail, unless it is brief.
	WorstScenarios = 10
	// LargeLoss is the most displaced pods whose new nodes a brief drill is sure to name.
	LargeLoss = 2_000
)

// A Drill says what happens when nodes fail, are drained, or change.
type Drill struct {
	// Scenarios come worst first.
	Scenarios []Scenario `json:"scenarios"`
	// Sweep is set if there is a scenario for each node or zone. Only the worst then have every detail.
	Sweep bool `json:"sweep"`
	// Weaknesses are the workloads that fail a scenario of a sweep, the gravest first, and then those that fail most.
	Weaknesses []Weakness `json:"weaknesses,omitempty"`
	// AlreadyShort lists the workloads that lack pods before anything is done. No scenario is blamed for those pods.
	AlreadyShort []Shortfall `json:"alreadyShort,omitempty"`
	// Refused are the manifests that the API server would turn down. The scenarios go without them.
	Refused     []Refusal `json:"refused,omitempty"`
	Doubts      Doubts    `json:"doubts,omitempty"`
	Assumptions []string  `json:"assumptions"`
	// Map is set if it was asked for.
	Map *NodeMap `json:"-"`
}

// OK reports whether every scenario passes, nothing was wrong to begin with, and berth can vouch for that.
func (r *Drill) OK() bool {
	return r.Unfit()+r.Down()+len(r.Refused) == 0 && !r.Doubts.Fail() && !slices.ContainsFunc(r.Scenarios, func(s Scenario) bool { return !s.OK })
}

// Down counts the workloads of AlreadyShort that are [Shortfall.Down].
func (r *Drill) Down() (workloads int) {
	for _, s := range r.AlreadyShort {
		if s.Down {
			workloads++
		}
	}
	return workloads
}

// Unfit counts the workloads of AlreadyShort that are [Shortfall.Unfit].
func (r *Drill) Unfit() (workloads int) {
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

// A Scenario is one thing done to some nodes, and what came of it once autoscalers had done what they could.
type Scenario struct {
	Name string `json:"name"` // the words that follow "berth drill" to run it
	Zone string `json:"-"`    // set if a sweep made it to lose that zone
	OK   bool   `json:"ok"`
	// DependsOnLuck is set if OK came out the other way with other tie-breaks and orders.
	// The scenario is then one that fails, unless the user accepts luck.
	DependsOnLuck bool `json:"dependsOnLuck,omitzero"`
	// Displacement sums the workloads. Of one that is ignored, only Displaced counts.
	Displacement
	// Outages counts the workloads that lose all of several replicas at once.
	Outages int `json:"outages"`
	// Down counts the workloads that are left with no pod.
	Down int `json:"down"`
	// BlockedBy names the budgets at which a drain sticks, as namespace/name.
	BlockedBy []string `json:"blockedBy"`

	Nodes    []string       `json:"nodes"`              // those that it is done to
	NewNodes []NewNode      `json:"newNodes,omitempty"` // those that come of it
	Drain    *DrainProgress `json:"drain,omitempty"`
	// WithoutAutoscaler is how it ends if no node is added. It is set only if one is.
	WithoutAutoscaler *Baseline `json:"withoutAutoscaler,omitempty"`

	// Workloads come worst first. Without Detailed, only those that fail are here, and no Moves.
	Workloads []Impact `json:"workloads"`
	Moves     []Move   `json:"moves,omitempty"`
	Detailed  bool     `json:"detailed"`
}

// A Displacement counts pods. DaemonSet, mirror and finished pods are never among them.
type Displacement struct {
	Displaced int `json:"displaced"` // lost their place, victims of preemption included
	Stranded  int `json:"stranded"`  // still missing once things settle
	Degraded  int `json:"degraded"`  // missing, as their volumes are lost, from a workload that keeps its [Minimum]
	Waiting   int `json:"waiting"`   // come back once the dead nodes are removed from the cluster
	NeedsNode int `json:"needsNode"` // come back only because an autoscaler adds nodes
	Unchecked int `json:"unchecked"` // it is up to something that berth does not model
	AtRisk    int `json:"atRisk"`    // run on, but could not come back if they were deleted
}

// A Baseline is how a scenario ends on the nodes that exist.
type Baseline struct {
	Stranded  int      `json:"stranded"`
	Degraded  int      `json:"degraded"`
	BlockedBy []string `json:"blockedBy"`
}

// A NewNode is a surge node, or one that an autoscaler adds.
type NewNode struct {
	Name     string `json:"name"`
	Pool     string `json:"pool"`
	Zone     string `json:"zone,omitempty"`
	Replaces string `json:"replaces,omitempty"` // set for a surge node
}

// An Impact is how one workload fares.
type Impact struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	// Before, During and After count its ready pods: During at their fewest, After without an autoscaler's help.
	Before int `json:"before"`
	During int `json:"during"`
	After  int `json:"after"`
	// AfterScaleUp is After once an autoscaler has added nodes, if one does.
	AfterScaleUp *int `json:"afterScaleUp,omitzero"`
	Displacement
	Preempted int  `json:"preempted,omitzero"`
	Outage    bool `json:"outage"`           // it loses all of several replicas at once
	Down      bool `json:"down,omitzero"`    // it is stranded, and has no pod left
	Doubted   bool `json:"doubted,omitzero"` // displaced pods are unchecked, and the user has not accepted that
	Ignored   bool `json:"ignored,omitzero"` // by its annotation
	// UntilRemoved is set if its stranded pods would find a place once the dead nodes were removed.
	UntilRemoved bool `json:"untilRemoved,omitzero"`
	// Repeats is set if a replacement lands where the same taint will evict it again.
	Repeats bool `json:"repeats,omitzero"`
	// Minimum is set if some of its volumes are lost. It decides between stranded and degraded.
	Minimum *Minimum `json:"minimum,omitempty"`
	// Cause says why pods are stranded, degraded, waiting, unchecked or at risk.
	Cause *ImpactCause `json:"cause,omitempty"`
}

// Fails reports whether it makes its scenario fail.
func (i *Impact) Fails() bool { return !i.Ignored && (i.Stranded > 0 || i.Outage || i.Doubted) }

// A Minimum is how many replicas must remain for the loss of others' volumes to pass.
type Minimum struct {
	Basis  Basis  `json:"basis"`
	Budget string `json:"budget,omitempty"` // its name, if that is the basis
	// Needs and Has count ready pods. For a budget they are those that it covers, of any workload.
	Needs int `json:"needs"`
	Has   int `json:"has"`
}

// MinimumAnnotation states how many replicas a workload needs while others are cut off from their volumes.
const MinimumAnnotation = "berth.dev/min-available"

// Met reports whether enough remain.
func (m *Minimum) Met() bool { return m.Has >= m.Needs }

// String sets what remains beside what is needed.
func (m *Minimum) String() string {
	source := map[Basis]string{
		ByPolicy: "the policy asks for", ByAnnotation: MinimumAnnotation + " asks for", ByBudget: "budget " + m.Budget + " asks for", ByHalf: "keeping half takes",
	}
	return fmt.Sprintf("%d %s ready, and %s %d", m.Has, words.Plural(m.Has, "stays", "stay"), source[m.Basis], m.Needs)
}

// A Basis is where a Minimum comes from.
type Basis string

// The first that a workload has counts.
const (
	ByPolicy     Basis = "policy"
	ByAnnotation Basis = "annotation"
	ByBudget     Basis = "budget"
	ByHalf       Basis = "half"
)

// An ImpactCause is why a pod has no place.
type ImpactCause struct {
	Rule    string `json:"rule"`
	Field   string `json:"field,omitempty"`
	Text    string `json:"text"`
	Message string `json:"message,omitempty"` // kube-scheduler's, or admission's
}

// A Move is what becomes of one pod. A pod that moves several times, as in an upgrade, has one.
type Move struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	Pod       string `json:"pod"`
	From      string `json:"from"`
	To        string `json:"to"` // where its replacement runs in the end, or ""
	Fate      Fate   `json:"fate"`
	// PreemptedBy names the workload that took its room, as namespace/Kind/name.
	PreemptedBy string `json:"preemptedBy,omitempty"`
	// AfterSeconds is how long it tolerated the taint that evicted it.
	AfterSeconds int64 `json:"afterSeconds,omitzero"`
}

// A Fate is how a Move ends.
type Fate string

// All but the first are as in [Displacement]. A pod that is at risk has not left its node.
const (
	FateMoved     Fate = "moved"
	FateStranded  Fate = "stranded"
	FateDegraded  Fate = "degraded"
	FateWaiting   Fate = "waiting"
	FateNeedsNode Fate = "needs-node"
	FateUnchecked Fate = "unchecked"
	FateAtRisk    Fate = "at-risk"
)

// DrainProgress is how far a drain gets.
type DrainProgress struct {
	Finishes bool `json:"finishes"`
	// DependsOnTiming is set if it may either finish or stick. The scenario is then one in which it sticks.
	DependsOnTiming bool `json:"dependsOnTiming,omitzero"`

	Upgrade   bool         `json:"upgrade"` // drained nodes come back, or are replaced
	Drained   int          `json:"drained"` // nodes
	Evictions int          `json:"evictions"`
	Stuck     []DrainBlock `json:"stuck,omitempty"`
	// Platform is set if an upgrade sticks at a budget, on a platform whose answer to that is known.
	Platform *DrainTimeout `json:"platform,omitempty"`
	// Needs lists the flags without which kubectl drain would refuse to start.
	Needs []string `json:"needs,omitempty"`
}

// A DrainTimeout is what a platform's own upgrade does about a node that will not drain.
type DrainTimeout struct {
	Name         string `json:"name"`
	AfterSeconds int64  `json:"afterSeconds"`
	EvictsAnyway bool   `json:"evictsAnyway"` // or else the upgrade stops
}

// A DrainBlock is a pod that a drain cannot get off its node.
type DrainBlock struct {
	Node      string   `json:"node"`
	Namespace string   `json:"namespace"`
	Pod       string   `json:"pod"`
	Workload  string   `json:"workload"`
	Budgets   []string `json:"budgets"` // as namespace/name; none if the node is down
	Message   string   `json:"message"`
}

// A Weakness is a workload that fails in a sweep, as in the first scenario to show it at its gravest.
type Weakness struct {
	Impact
	Scenario  string `json:"scenario"`
	Scenarios int    `json:"scenarios"` // how many it fails
}
