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
