package finding

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/sim"
)

// Allow says which doubts are reported, and let pass.
type Allow struct{ Unchecked, Luck, Gaps bool }

// Accepts reports whether a doubt about a workload, which may be nil, is allowed or annotated away.
func (a Allow) Accepts(kind answer.DoubtKind, wl *sim.Workload) bool {
	return kind == answer.DoubtUnchecked && a.Unchecked || kind == answer.DoubtLuck && a.Luck || kind == answer.DoubtGaps && a.Gaps || wl != nil && wl.Ignores(string(kind))
}

// Doubt returns a doubt about a workload.
func (a Allow) Doubt(kind answer.DoubtKind, wl *sim.Workload, text string) answer.Doubt {
	d := answer.Doubt{Kind: kind, Namespace: wl.Namespace, Workload: wl.String(), Text: text, Allowed: a.Accepts(kind, wl)}
	if m := wl.Manifest; m != nil {
		d.File, d.Line, d.Template = m.File, m.Line, m.Template
	}
	return d
}

// GapsOf returns a doubt for each gap that the World's answer so far rests on, and for each harm that the removal of nodes did.
func (a Allow) GapsOf(w *sim.World) (doubts answer.Doubts) {
	for _, text := range w.Harms() {
		doubts = append(doubts, answer.Doubt{Kind: answer.DoubtRemoval, Text: text})
	}
	for _, gap := range w.Gaps() {
		doubts = append(doubts, answer.Doubt{Kind: answer.DoubtGaps, Resource: gap.Resource, Text: gap.Text, Allowed: a.Gaps})
	}
	return doubts
}

// UncheckedIn returns a doubt for each applied workload whose pods berth cannot tell or cannot place.
func (a Allow) UncheckedIn(w *sim.World, installation *sim.Installation) (doubts answer.Doubts) {
	for _, wl := range installation.Workloads {
		text := wl.Opaque()
		for p := range wl.EachPod() {
			if text == "" && p.Status == sim.Unchecked {
				text = w.Message(p)
			}
		}
		if text != "" {
			doubts = append(doubts, a.Doubt(answer.DoubtUnchecked, wl, text))
		}
	}
	return doubts
}

// LeftOut returns a doubt for each manifest that is refused, for an answer that has no other place for them.
func (a Allow) LeftOut(refusals ...*sim.Refusal) (doubts answer.Doubts) {
	for _, r := range refusals {
		doubts = append(doubts, answer.Doubt{
			Kind: answer.DoubtUnchecked, Namespace: r.Namespace, Workload: r.String(),
			Allowed: a.Unchecked || sim.Ignored(r.Manifest.Object.(metav1.Object).GetAnnotations(), string(answer.DoubtUnchecked)),
			Text:    fmt.Sprintf("the answer takes no account of this, at %s: %s", r.Manifest.Origin, r.Reason),
		})
	}
	return doubts
}

// Distinct keeps the first doubt of each kind about each workload, and the first of any others that are the same.
func Distinct(doubts answer.Doubts) answer.Doubts {
	seen := map[answer.Doubt]bool{}
	return slices.DeleteFunc(doubts, func(d answer.Doubt) bool {
		if d.Workload != "" {
			d.Text = ""
		}
		again := seen[d]
		seen[d] = true
		return again
	})
}
