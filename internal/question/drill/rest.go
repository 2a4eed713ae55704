package drill

import (
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/sim"
)

// AtRest lends a player of losses on the cluster as a drill would find it. It leaves the World as it was.
func AtRest(w *sim.World, options Options, use func(*disruption.Player)) error {
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	defer w.Checkpoint()()
	if _, err := prepare(w, nil); err != nil {
		return err
	}
	use(disruption.NewPlayer(w, disruption.Options{Action: disruption.Lose{}, Allow: options.Allow}))
	return nil
}
