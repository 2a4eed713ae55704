package object

import "k8s.io/apimachinery/pkg/runtime"

// A Snapshot is a cluster as it stands.
type Snapshot struct {
	// Objects are sorted by kind, namespace and name, with pods after all that they
	// depend on, and are not defaulted. Custom kinds are *unstructured.Unstructured.
	Objects []runtime.Object
	// Gaps name each kind that could not be listed and what that leaves unchecked.
	Gaps []Gap
	// Version is the API server's release, such as "v1.34.3", if known.
	Version string
	// ClusterAutoscaler is set if the cluster holds that program's status record,
	// which shows it running even where the provider hides its pods.
	ClusterAutoscaler bool
	// NodeGroups are those in that record. Older snapshots lack them.
	NodeGroups []NodeGroup
}

// A NodeGroup is a node group as cluster-autoscaler's status lists it.
type NodeGroup struct {
	Name   string `json:"name"`
	Target int    `json:"target"` // its nodes, with those on their way
	Max    int    `json:"max"`
	// Stalled is set while cluster-autoscaler backs off from it, or finds it unhealthy.
	Stalled bool `json:"stalled,omitempty"`
}
