package answer

import (
	"slices"
)

// A DoubtKind is one of the ways in which berth can fall short of vouching for an answer.
// Its name is what --allow and the ignore annotation take.
type DoubtKind string

// Each fails a command unless the user accepts it.
const (
	DoubtUnchecked DoubtKind = "unchecked" // a workload that berth could not model
	DoubtLuck      DoubtKind = "luck"      // another order or tie-break ends badly
	DoubtGaps      DoubtKind = "gaps"      // the answer rests on something unread
	// DoubtRemoval is a drain that sticks or strands pods, of the nodes that the question is asked without. It cannot be accepted.
	DoubtRemoval DoubtKind = "removal"
)

// A Doubt keeps an answer with no bad news in it from being a pass.
type Doubt struct {
	Kind      DoubtKind `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Workload  string    `json:"workload,omitempty"`
	Resource  string    `json:"resource,omitempty"` // that could not be listed
	Text      string    `json:"text"`
	Allowed   bool      `json:"allowed"`
	// File, Line and Template are as in [Finding], for a workload of the manifests.
	File     string `json:"-"`
	Line     int    `json:"-"`
	Template string `json:"-"`
}

// Doubts are all those of one answer.
type Doubts []Doubt

// Fail reports whether the user has not accepted them all.
func (doubts Doubts) Fail() bool {
	return slices.ContainsFunc(doubts, func(d Doubt) bool { return !d.Allowed })
}
