package disruption

import "github.com/berth-scheduler/berth/internal/sim"

// Replays returns the first n replays of a drill, of which Play tells only the sum. The World must be at rest.
func Replays(w *sim.World, options Options, targets []string, n int) (scenarios []Played, err error) {
	d := NewPlayer(w, options)
	d.judges = func(wl *sim.Workload) bool { return wl.Namespace == options.Namespace }
	t, err := parseTarget(w.Engine(), targets)
	for seed := 1; seed <= n && err == nil; seed++ {
		scenarios = append(scenarios, d.replay(t, uint64(seed), true))
	}
	return scenarios, err
}

// BothWays yields each loss that can be abridged, as it then goes and as it goes in full. The World must be at rest.
func BothWays(w *sim.World, action Lose, yield func(abridged, full Played)) {
	d := NewPlayer(w, Options{Action: action})
	d.silent = true
	for _, t := range d.everyTarget() {
		undo := w.Checkpoint()
		short, ok := d.abridged(t, false)
		undo()
		if ok {
			undo = w.Checkpoint()
			full := d.play(newRun(d, false), t, false)
			undo()
			short.sum()
			full.sum()
			yield(short, full)
		}
	}
}

// LoseOnce plays a loss without replays. It may be abridged unless it is detailed.
func LoseOnce(w *sim.World, target string, detailed bool) (Played, error) {
	t, err := parseTarget(w.Engine(), []string{target})
	if err != nil {
		return Played{}, err
	}
	return NewPlayer(w, Options{Action: Lose{}}).scenario(t, detailed), nil
}

// Tight reports whether it is worth replays on a large cluster.
func (s *Played) Tight() bool { return s.tight }
