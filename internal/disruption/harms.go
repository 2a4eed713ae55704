package disruption

import (
	"iter"

	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A Harm is one playing of a loss that some workloads fail.
type Harm struct {
	Name string // as in [Scenario]
	Zone string // that is lost, or "" for a node
	// Stranded are left short of pods. Bunched only lose all their replicas at once.
	Stranded, Bunched []*sim.Workload

	player *Player
	target target
	seed   uint64
	grown  bool // autoscalers had a part in it
}

// Harms loses each node or zone in turn and, if asked, plays the replays that a drill would. It works out
// no cause, and so suits a search. The World must be settled, and is as it was whenever a Harm is yielded.
func Harms(w *sim.World, scope Scope, replays bool) iter.Seq[Harm] {
	return func(yield func(Harm) bool) {
		defer func(saved sim.Options) { w.Options = saved }(w.Options)
		d := NewPlayer(w, Options{Action: Lose{}, Allow: finding.Allow{Unchecked: true}})
		d.silent = true
		play := func(t target, zone string) bool {
			s := d.scenario(t, false)
			last := uint64(0)
			if s.OK = true; replays { // that one workload fails says nothing of the others
				last = d.seeds(t, &s, false)
			}
			for seed := uint64(0); seed <= last; seed++ {
				if seed > 0 {
					s = d.replay(t, seed, false)
				}
				if h := d.harm(&s, zone); len(h.Stranded)+len(h.Bunched) > 0 && !yield(h) {
					return false
				}
			}
			return true
		}
		c := w.Engine()
		if scope == EachZone {
			for _, zone := range zones(c) {
				if !play(zoneTarget(c, zone), zone) {
					return
				}
			}
			return
		}
		for _, name := range c.Nodes().Names() {
			if !d.dead[name] && !sim.Ignored(c.Node(name).Annotations, IgnoreName) && !play(nodeTarget(name), "") {
				return
			}
		}
	}
}

func (d *Player) harm(s *Played, zone string) Harm {
	h := Harm{Name: s.Name, Zone: zone, player: d, target: s.target, seed: s.seed, grown: s.WithoutAutoscaler != nil}
	for _, impact := range s.impacts {
		switch {
		case !impact.Fails():
		case impact.Stranded > 0:
			h.Stranded = append(h.Stranded, impact.workload)
		default:
			h.Bunched = append(h.Bunched, impact.workload)
		}
	}
	return h
}

// Revisit plays the loss again, and lets see look at the World and change it, with the autoscalers off.
func (h Harm) Revisit(see func()) {
	w := h.player.world
	defer w.Checkpoint()()
	if w.Autoscale = h.grown; h.seed > 0 {
		w.Shuffle(h.seed)
	}
	h.player.action.play(newRun(h.player, false), h.target)
	w.Autoscale = false
	see()
}

// Causes plays the loss again, and says why each workload fails it.
func (h Harm) Causes() map[*sim.Workload]string {
	causes := map[*sim.Workload]string{}
	for _, impact := range h.player.replay(h.target, h.seed, true).impacts {
		if causes[impact.workload] = "all of its replicas go down at once"; impact.Stranded > 0 && impact.Cause != nil {
			causes[impact.workload] = impact.Cause.Text
		}
	}
	return causes
}

// Replayed reports whether it took a replay to show the harm.
func (h Harm) Replayed() bool { return h.seed > 0 }
