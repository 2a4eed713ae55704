package answer

// A Size is the whole cluster as it should be.
type Size struct {
	Nodes []NodeGroup `json:"nodes"`
	NodeTotals
	Survive Loss `json:"survive,omitempty"`
	// InPlace is set if the answer holds with the pods left where they run. Placing them all anew would take more.
	InPlace bool  `json:"inPlace,omitzero"`
	Now     Fleet `json:"now"`
	Floor   Floor `json:"floor"`
	// CostlyRules come dearest first. RulesUntried counts those that the search had no time to do without.
	CostlyRules  []CostlyRule `json:"costlyRules"`
	RulesUntried int          `json:"rulesUntried,omitzero"`
	LeftOut      []LeftOut    `json:"leftOut"`
	Assumptions  []string     `json:"assumptions"`
	Doubts       Doubts       `json:"doubts,omitempty"`

	// Map is set if it was asked for. It has the cluster as it stands, and then the view "resizing".
	Map *NodeMap `json:"-"`
}

// OK reports whether every workload was checked, and none is left out.
func (r *Size) OK() bool { return len(r.LeftOut) == 0 && !r.Doubts.Fail() }

// Count is the number of nodes proposed.
func (r *Size) Count() (nodes int) {
	for _, g := range r.Nodes {
		nodes += g.Count
	}
	return nodes
}

// A NodeGroup is some nodes that are alike.
type NodeGroup struct {
	Pool         string `json:"pool"`
	Type         string `json:"type"` // "" for nodes that name none
	Zone         string `json:"zone"`
	CapacityType string `json:"capacityType"` // "on-demand" or "spot"
	Count        int    `json:"count"`
	// Kept is set for nodes that the cluster has today, and that stay as they are.
	Kept bool `json:"kept,omitzero"`
	// CPUs and MemoryGiB are those of one node, and USDPerHour is for them all.
	CPUs       int64   `json:"cpus"`
	MemoryGiB  int64   `json:"memoryGiB"`
	USDPerHour float64 `json:"usdPerHour,omitzero"`
}

// NodeTotals add up some nodes. USDPerHour is 0 unless each has a price.
type NodeTotals struct {
	CPUs       int64   `json:"cpus"`
	MemoryGiB  int64   `json:"memoryGiB"`
	USDPerHour float64 `json:"usdPerHour,omitzero"`
}

// A Fleet is the cluster as it stands.
type Fleet struct {
	Nodes int `json:"nodes"`
	NodeTotals
	Groups []NodeGroup `json:"groups"`
}

// A Floor is what no set of nodes can go below, however its pods are packed.
type Floor struct {
	USDPerHour float64 `json:"usdPerHour,omitzero"`
	// Share is the floor as a share of the proposal's price or, without prices, of its size.
	Share float64 `json:"share"`
	// Rules are those that it rests on: each gives every replica a node of its own.
	Rules []FloorRule `json:"rules,omitempty"`
}

// A FloorRule alone takes some nodes, of any of some pools.
type FloorRule struct {
	Namespace string   `json:"namespace"`
	Workload  string   `json:"workload"`
	Field     string   `json:"field"`
	Nodes     int      `json:"nodes"`
	Pools     []string `json:"pools"`
	Text      string   `json:"text"`
}

// A CostlyRule is one without which a cheaper cluster passes every test.
type CostlyRule struct {
	Namespace string `json:"namespace"`
	Workload  string `json:"workload"`
	Rule      string `json:"rule"`
	Field     string `json:"field"`
	// Nodes and USDPerHour are what that cluster saves. Pools has the nodes by pool.
	Nodes      int            `json:"nodes"`
	Pools      map[string]int `json:"pools"`
	USDPerHour float64        `json:"usdPerHour,omitzero"`
	Text       string         `json:"text"`
}

// LeftOut is a test that a workload fails on every set of nodes that was tried. The proposal buys nothing to make it pass.
type LeftOut struct {
	Namespace string   `json:"namespace"`
	Workload  string   `json:"workload"`
	Test      SizeTest `json:"test"`
	// Pods is how many have no node, for a placement.
	Pods int `json:"pods,omitzero"`
	// Scenario is a drill that shows it on the proposed cluster.
	Scenario      string `json:"scenario,omitempty"`
	DependsOnLuck bool   `json:"dependsOnLuck,omitzero"`
	Text          string `json:"text"`
}

// A Loss is what a cluster must survive.
type Loss string

// A cluster that survives the loss of a zone must survive that of each node too.
const (
	NoLoss   Loss = ""
	NodeLoss Loss = "node"
	ZoneLoss Loss = "zone"
)

// A SizeTest is something that a proposed cluster puts its workloads through.
type SizeTest string

// Autoscalers help with all but the first.
const (
	TestPlacement SizeTest = "placement" // every pod has a node
	TestRollout   SizeTest = "rollout"   // each workload in turn replaces its pods
	TestZoneLoss  SizeTest = "zone-loss" // as a drill judges it
	TestNodeLoss  SizeTest = "node-loss" // likewise
)
