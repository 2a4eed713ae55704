package kinds

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A Style is a way of keeping pods running. The simulator has one controller for each.
type Style uint8

// Every kind of workload, built in or custom, works in one of these ways.
const (
	Operated   Style = iota // by a controller that berth knows only from its pods, which come back as they were
	Bare                    // by nothing: a pod that goes is gone
	Replicated              // so many alike pods, as a Deployment or ReplicaSet keeps
	Ordinal                 // pods that keep their names and claims, as a StatefulSet's do
	PerNode                 // one on each node that suits, as a DaemonSet's
	Batch                   // pods that run to an end, as a Job's
)

// A PodSet is the pods that an object asks for from one template. Most objects have one.
type PodSet struct {
	// Name starts the names of its pods, and tells it from the object's other sets.
	Name     string
	Style    Style
	Template *v1.PodTemplateSpec
	// Replicas is how many pods it asks for at once. For PerNode the nodes decide.
	Replicas int
	Selector *metav1.LabelSelector
	Rollout  Rollout

	// InOrder, FirstOrdinal and Claims are for Ordinal sets.
	InOrder      bool
	FirstOrdinal int
	Claims       []v1.PersistentVolumeClaim

	// Indexed and CompletedIndexes are for Batch sets.
	Indexed          bool
	CompletedIndexes string

	// Uncreated is how many pods its controller has failed to create, by a status that is up to date.
	Uncreated int
	// Opaque says why berth cannot tell which pods it leads to, if that is so.
	Opaque string
	// Queued is how many pods a suspended Job would have once Kueue started it.
	Queued int

	// TemplatePath is where Template lies in the object, or nil if it is made from single fields.
	TemplatePath *field.Path
	// ReplicasPath is the field to raise for more pods, or nil if there is none.
	ReplicasPath *field.Path
}

// A Rollout is how a set replaces its pods when its template changes.
type Rollout struct {
	Type RolloutType
	// MaxSurge and MaxUnavailable are as the object gives them. Absent counts as 0.
	MaxSurge, MaxUnavailable *intstr.IntOrString
	// Partition is how many ordinals, from the first, keep the old template.
	Partition int
	// Paused is set if not even new replicas get the new template.
	Paused bool
}

// A RolloutType is a way of replacing pods.
type RolloutType string

// NoRollout covers OnDelete, a paused Deployment, and kinds that never replace running pods.
const (
	RollingUpdate RolloutType = "RollingUpdate"
	Recreate      RolloutType = "Recreate"
	NoRollout     RolloutType = ""
)
