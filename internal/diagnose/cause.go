package diagnose

import (
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/sim"
)

// Blocker returns the most telling cause that keeps a pod without a node, as the World now stands.
func (s *Survey) Blocker(p *sim.Pod) answer.Cause {
	c := s.Diagnose(p).causes()[0]
	if c.Field != "" {
		c.Field, _ = s.world.Locate(p.Workload, c.Field)
	}
	return c
}

// Displaced is [Survey.Blocker] for a caller who knows that nodes are down or cordoned.
// It says what keeps the pod off the nodes that are left, and only then which are out.
func Displaced(w *sim.World, p *sim.Pod) answer.Cause { return NewSurvey(w).Displaced(p) }

// Displaced is [Displaced] for a caller with many pods to ask about.
func (s *Survey) Displaced(p *sim.Pod) answer.Cause {
	d := s.Diagnose(p)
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
	var texts []string
	left = d.all
	for _, r := range outages {
		texts, left = append(texts, r.explain(left.And(r.base().Nodes)).Text), left.AndNot(r.base().Nodes)
	}
	cause := d.causesOf(d.cover[len(outages):], left)[0]
	for _, text := range slices.Backward(texts) {
		cause.Text += "; " + text
	}
	return cause
}
