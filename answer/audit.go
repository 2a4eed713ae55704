package answer

import (
	v1 "k8s.io/api/core/v1"
)

// An Audit is the state of a cluster.
type Audit struct {
	Findings []Finding   `json:"findings"`
	Pools    []PoolUsage `json:"pools"`
	// Moves hold only in this order, each once the last one's replacement is ready.
	Moves []Eviction `json:"moves"`
	// Emptiable nodes can all be drained, in this order, once the moves are made.
	Emptiable   []string      `json:"emptiable"`
	Assumptions []string      `json:"assumptions"`
	Doubts      Doubts        `json:"doubts,omitempty"`
	Summary     FindingCounts `json:"summary"`
	// Map is set if it was asked for.
	Map *NodeMap `json:"-"`
}

// A PoolUsage is how full one group of nodes is. CPU is in millicores, the rest in units.
type PoolUsage struct {
	Name        string                    `json:"name"`
	Nodes       int                       `json:"nodes"`
	Allocatable map[v1.ResourceName]int64 `json:"allocatable"`
	Requested   map[v1.ResourceName]int64 `json:"requested"`
	// Used is measured, and only there if the metrics API knows every node of the pool.
	Used map[v1.ResourceName]int64 `json:"used,omitempty"`
	// Resources are those worth showing: CPU, memory and any GPUs or devices.
	Resources []v1.ResourceName `json:"-"`
}

// An Eviction is one after which the pod's replacement lands somewhere better.
type Eviction struct {
	Namespace string   `json:"namespace"`
	Pod       string   `json:"pod"`
	Workload  string   `json:"workload"`
	From      string   `json:"from"`
	To        string   `json:"to"`    // or another node as good, since Kubernetes breaks ties at random
	Cures     []string `json:"cures"` // names of findings
	// Outage is set if the workload has no other ready pod meanwhile.
	Outage bool `json:"outage,omitempty"`
}
