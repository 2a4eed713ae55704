package object

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A Snapshot is a cluster as it stands.
type Snapshot struct {
	// Objects are all but the pods, sorted by kind, namespace and name, and not defaulted.
	// Custom kinds are *unstructured.Unstructured.
	Objects []runtime.Object
	// Pods are sorted by namespace and name.
	Pods []*Pod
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

// SnapshotOf takes over objects of any kind, and leaves them in their order.
func SnapshotOf(objects []runtime.Object) *Snapshot {
	s := &Snapshot{}
	for _, object := range objects {
		if pod, ok := object.(*v1.Pod); ok {
			pod.Status.Conditions = slices.Clone(pod.Status.Conditions) // pods may share them
			s.Pods = append(s.Pods, new(Split(pod)))
		} else {
			s.Objects = append(s.Objects, object)
		}
	}
	return s
}

// All lists the objects and then the pods, each of which it builds whole.
func (s *Snapshot) All() []runtime.Object {
	all := slices.Clip(s.Objects)
	for _, pod := range s.Pods {
		all = append(all, pod.Whole())
	}
	return all
}

// A NodeGroup is a node group as cluster-autoscaler's status lists it.
type NodeGroup struct {
	Name   string `json:"name"`
	Target int    `json:"target"` // its nodes, with those on their way
	Max    int    `json:"max"`
	// Stalled is set while cluster-autoscaler backs off from it, or finds it unhealthy.
	Stalled bool `json:"stalled,omitempty"`
}
