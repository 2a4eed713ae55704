package disruption

import (
	"cmp"

	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A Scenario is one thing done to some nodes, and what came of it once autoscalers had done what they could.
type Scenario struct {
	Name string `json:"name"` // the words that follow "berth drill" to run it
	OK   bool   `json:"ok"`
	// DependsOnLuck is set if OK came out the other way with other tie-breaks and orders.
	// The scenario is then one that fails, unless the user accepts luck.
	DependsOnLuck bool `json:"dependsOnLuck,omitzero"`
	// Counts sums the workloads. Of one that is ignored, only Displaced counts.
	Counts
	// Outages counts the workloads that lose all of several replicas at once.
	Outages int `json:"outages"`
	// Down counts the workloads that are left with no pod.
	Down int `json:"down"`
	// BlockedBy names the budgets at which a drain sticks, as namespace/name.
	BlockedBy []string `json:"blockedBy"`

	Nodes    []string  `json:"nodes"`              // those that it is done to
	NewNodes []NewNode `json:"newNodes,omitempty"` // those that come of it
	Drain    *Progress `json:"drain,omitempty"`
	// WithoutAutoscaler is how it ends if no node is added. It is set only if one is.
	WithoutAutoscaler *Baseline `json:"withoutAutoscaler,omitempty"`

	// Workloads come worst first. Without Detailed, only those that fail are here, and no Moves.
	Workloads []Impact `json:"workloads"`
	Moves     []Move   `json:"moves,omitempty"`
	Detailed  bool     `json:"detailed"`

	target      target
	assumptions []string
	doubts      finding.Doubts
	blocking    []*sim.Workload // those whose pods a drain sticks at
	preempts    bool            // some pod, judged or not, is preempted
	tight       bool            // another order may well end differently
	seed        uint64          // of the replay that it is, or 0
}

// Counts are of pods. DaemonSet, mirror and finished pods are never among them.
type Counts struct {
	Displaced int `json:"displaced"` // lost their place, victims of preemption included
	Stranded  int `json:"stranded"`  // still missing once things settle
	Degraded  int `json:"degraded"`  // missing, as their volumes are lost, from a workload that keeps its [Minimum]
	Waiting   int `json:"waiting"`   // come back once the dead nodes are removed from the cluster
	NeedsNode int `json:"needsNode"` // come back only because an autoscaler adds nodes
	Unchecked int `json:"unchecked"` // it is up to something that berth does not model
	AtRisk    int `json:"atRisk"`    // run on, but could not come back if they were deleted
}

func (t *Counts) add(other Counts) {
	t.Displaced += other.Displaced
	t.Stranded += other.Stranded
	t.Degraded += other.Degraded
	t.Waiting += other.Waiting
	t.NeedsNode += other.NeedsNode
	t.Unchecked += other.Unchecked
	t.AtRisk += other.AtRisk
}

func (t Counts) missing() int { return t.Stranded + t.Degraded }

func (t Counts) compare(other Counts) int {
	return cmp.Or(cmp.Compare(other.Stranded, t.Stranded), cmp.Compare(other.Degraded, t.Degraded), cmp.Compare(other.AtRisk, t.AtRisk),
		cmp.Compare(other.Waiting, t.Waiting), cmp.Compare(other.NeedsNode, t.NeedsNode), cmp.Compare(other.Unchecked, t.Unchecked))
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
	Counts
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
	Cause *Cause `json:"cause,omitempty"`

	workload *sim.Workload
}

// Fails reports whether it makes its scenario fail.
func (i *Impact) Fails() bool { return !i.Ignored && (i.harmed() || i.Doubted) }

func (i *Impact) harmed() bool { return i.Stranded > 0 || i.Outage }

// A gravity ranks harm: whatever the number of pods, a total outage comes first.
type gravity int

const (
	unharmed gravity = iota
	doubted
	partial
	allDownAtOnce
	leftDown
)

func (i *Impact) gravity() gravity {
	switch {
	case !i.Fails():
		return unharmed
	case i.Down:
		return leftDown
	case i.Outage:
		return allDownAtOnce
	case i.Stranded > 0:
		return partial
	}
	return doubted
}

// A Cause is why a pod has no place.
type Cause struct {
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

// All but Moved are as in [Counts]. A pod that is AtRisk has not left its node.
const (
	Moved     Fate = "moved"
	Stranded  Fate = "stranded"
	Degraded  Fate = "degraded"
	Waiting   Fate = "waiting"
	NeedsNode Fate = "needs-node"
	Unchecked Fate = "unchecked"
	AtRisk    Fate = "at-risk"
)

// Progress is how far a drain gets.
type Progress struct {
	Finishes bool `json:"finishes"`
	// DependsOnTiming is set if it may either finish or stick. The scenario is then one in which it sticks.
	DependsOnTiming bool `json:"dependsOnTiming,omitzero"`

	Upgrade   bool    `json:"upgrade"` // drained nodes come back, or are replaced
	Drained   int     `json:"drained"` // nodes
	Evictions int     `json:"evictions"`
	Stuck     []Block `json:"stuck,omitempty"`
	// Platform is set if an upgrade sticks at a budget, on a platform whose answer to that is known.
	Platform *Timeout `json:"platform,omitempty"`
	// Needs lists the flags without which kubectl drain would refuse to start.
	Needs []string `json:"needs,omitempty"`
}

// A Timeout is what a platform's own upgrade does about a node that will not drain.
type Timeout struct {
	Name         string `json:"name"`
	AfterSeconds int64  `json:"afterSeconds"`
	EvictsAnyway bool   `json:"evictsAnyway"` // or else the upgrade stops
}

// A Block is a pod that a drain cannot get off its node.
type Block struct {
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

// first orders true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func compareImpacts(a, b Impact) int {
	order := cmp.Or(cmp.Compare(b.gravity(), a.gravity()), a.compare(b.Counts), first(a.Outage, b.Outage), first(a.During == 0, b.During == 0))
	if order != 0 {
		return order
	}
	return a.workload.Compare(b.workload.Ref)
}

func compareScenarios(a, b *Scenario) int {
	return cmp.Or(first(!a.OK, !b.OK), cmp.Compare(b.Down, a.Down), cmp.Compare(b.Outages, a.Outages), a.compare(b.Counts),
		cmp.Compare(b.Displaced, a.Displaced), sim.CompareNames(a.Name, b.Name))
}
