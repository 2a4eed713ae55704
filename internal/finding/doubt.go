package finding

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/sim"
)

// A DoubtKind is one of the ways in which berth can fall short of vouching for an answer.
// Its name is what --allow and the ignore annotation take.
type DoubtKind string

// Each fails a command unless the user accepts it.
const (
	Unchecked DoubtKind = "unchecked"    // a workload that berth could not model
	Luck      DoubtKind = "luck"         // another order or tie-break ends badly
	Gaps      DoubtKind = sim.IgnoreGaps // the answer rests on something unread
)

// A Doubt keeps an answer with no bad news in it from being a pass.
type Doubt struct {
	Kind      DoubtKind `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Workload  string    `json:"workload,omitempty"`
	Resource  string    `json:"resource,omitempty"` // that could not be listed
	Text      string    `json:"text"`
	Allowed   bool      `json:"allowed"`
}

// Doubts are all those of one answer.
type Doubts []Doubt

// Fail reports whether the user has not accepted them all.
func (doubts Doubts) Fail() bool {
	return slices.ContainsFunc(doubts, func(d Doubt) bool { return !d.Allowed })
}

// Allow says which doubts are reported, and let pass.
type Allow struct{ Unchecked, Luck, Gaps bool }

// Accepts reports whether a doubt about a workload, which may be nil, is allowed or annotated away.
func (a Allow) Accepts(kind DoubtKind, wl *sim.Workload) bool {
	return kind == Unchecked && a.Unchecked || kind == Luck && a.Luck || kind == Gaps && a.Gaps || wl != nil && wl.Ignores(string(kind))
}

// Doubt returns a doubt about a workload.
func (a Allow) Doubt(kind DoubtKind, wl *sim.Workload, text string) Doubt {
	return Doubt{Kind: kind, Namespace: wl.Namespace, Workload: wl.String(), Text: text, Allowed: a.Accepts(kind, wl)}
}

// GapsOf returns a doubt for each gap that the World's answer so far rests on.
func (a Allow) GapsOf(w *sim.World) (doubts Doubts) {
	for _, gap := range w.Gaps() {
		doubts = append(doubts, Doubt{Kind: Gaps, Resource: gap.Resource, Text: gap.Text, Allowed: a.Gaps})
	}
	return doubts
}

// UncheckedIn returns a doubt for each applied workload whose pods berth cannot tell or cannot place.
func (a Allow) UncheckedIn(w *sim.World, installation *sim.Installation) (doubts Doubts) {
	for _, wl := range installation.Workloads {
		text := wl.Opaque()
		for p := range wl.EachPod() {
			if text == "" && p.Status == sim.Unchecked {
				text = w.Message(p)
			}
		}
		if text != "" {
			doubts = append(doubts, a.Doubt(Unchecked, wl, text))
		}
	}
	return doubts
}
