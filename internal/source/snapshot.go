package source

import (
	"k8s.io/apimachinery/pkg/runtime"
)

// A Snapshot is a cluster as it stands.
type Snapshot struct {
	// Objects are sorted by kind, namespace and name, with nodes before pods,
	// and are not defaulted. Custom kinds are *unstructured.Unstructured.
	Objects []runtime.Object
	// Gaps name each kind that could not be listed and what that leaves unchecked.
	Gaps []string
	// Version is the API server's release, such as "v1.34.3", if known.
	Version string
	// ClusterAutoscaler is set if the cluster holds that program's status record,
	// which shows it running even where the provider hides its pods.
	ClusterAutoscaler bool
}
