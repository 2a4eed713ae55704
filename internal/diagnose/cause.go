package diagnose

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/sim"
)

// A Cause is one rule in the pod's way.
type Cause struct {
	Rule  string `json:"rule"`
	Field string `json:"field"` // in the workload's object; "" if no field of it is to blame
	Text  string `json:"text"`
	File  string `json:"file,omitempty"`
	Line  int    `json:"line,omitzero"`
	// Parties are the first few other objects involved, such as "Pod shop/db-0".
	Parties []string `json:"parties,omitempty"`
}

// A Stage is one step of the funnel from all nodes down to none.
type Stage struct {
	Rule    string `json:"rule"`
	Text    string `json:"text"`
	Removed int    `json:"removed"`
	Left    int    `json:"left"`
}

// Blocker returns the most telling cause that keeps a pod without a node, as the World now stands.
func Blocker(w *sim.World, p *sim.Pod) Cause {
	return NewSurvey(w).Diagnose(p).causes()[0]
}

// Displaced is [Blocker] for a caller who knows that nodes are down or cordoned.
// It says what keeps the pod off the nodes that are left, and only then which are out.
func Displaced(w *sim.World, p *sim.Pod) Cause {
	d := NewSurvey(w).Diagnose(p)
	var outages, others []rule
	left := d.all
	for _, r := range d.rules {
		switch r.(type) {
		case *cordonRule, *troubleRule:
			outages, left = append(outages, r), left.AndNot(r.base().Nodes)
		default:
			others = append(others, r)
		}
	}
	if len(outages) == 0 || left.Len() == 0 || !slices.Contains(d.rules, d.cover[0]) {
		return d.causes()[0]
	}
	d.cover = append(outages, smallestCover(others, left)...)
	causes := d.causes()
	cause := causes[0]
	for _, outage := range causes[len(causes)-len(outages):] {
		cause.Text += "; " + outage.Text
	}
	return cause
}
