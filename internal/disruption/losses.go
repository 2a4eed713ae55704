package disruption

import (
	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A Loss is one scenario of a sweep, for a caller that picks among them.
type Loss struct {
	Name  string
	Nodes []string
	Zone  bool

	target target
}

// A Failure is a workload that fails a loss.
type Failure struct {
	sim.Ref
	answer.Impact
	Gravity int // above 0, and more for graver harm
}

// Losses lists the scenarios that Sweep would play.
func (d *Player) Losses() []Loss {
	var losses []Loss
	for _, t := range d.everyTarget() {
		losses = append(losses, Loss{d.action.name(t.text), t.nodes, len(t.selectors) > 0, t})
	}
	return losses
}

// Failures plays a loss as Sweep would, replays included, and seeks no cause.
func (d *Player) Failures(loss Loss) (failed []Failure) {
	d.silent = true
	s := d.tryLuck(loss.target, d.scenario(loss.target, false), false)
	d.silent = false
	for _, impact := range s.impacts {
		if impact.Fails() {
			failed = append(failed, Failure{impact.workload.Ref, impact.Impact, int(impact.gravity())})
		}
	}
	return failed
}

// Inspect plays a loss in detail, and lets see look at the World as that leaves it, with the cause of one workload's failure.
func (d *Player) Inspect(loss Loss, ref sim.Ref, see func(cause string)) {
	judges := d.judges
	defer func() { d.judges = judges }()
	d.judges = func(wl *sim.Workload) bool { return wl.Ref == ref }
	s, cause := d.tryLuck(loss.target, d.scenario(loss.target, true), false), ""
	if len(s.impacts) > 0 && s.impacts[0].Cause != nil {
		cause = s.impacts[0].Cause.Text
	}
	Aftermath(d.world, d.action, []Played{s}, func(*Played) { see(cause) })
}
