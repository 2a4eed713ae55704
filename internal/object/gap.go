// Package object holds what all of berth means by a cluster's objects, whoever read them.
package object

// A Gap is something about a cluster that berth could not find out.
type Gap struct {
	// Resource is what could not be listed, as an RBAC rule names it: "poddisruptionbudgets.policy".
	// It is empty for a gap of another sort, such as a node pool whose limit is unknown.
	Resource string `json:"resource,omitempty"`
	// Text says what is missing, and what that leaves unchecked.
	Text string `json:"text"`
}
