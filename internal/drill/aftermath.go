package drill

import "github.com/berth-scheduler/berth/internal/workload"

// Aftermath plays the detailed scenarios of a result again, and lets see look at
// the World as each leaves it. Call it from [Options.Inspect].
func Aftermath(w *workload.World, options Options, result *Result, see func(scenario string)) {
	defer func(saved workload.Options) { w.Options = saved }(w.Options)
	d := newDrill(w, options.Action)
	d.judges = func(*workload.Workload) bool { return false }
	targets := map[string]target{}
	if result.Sweep {
		for _, t := range d.everyTarget() {
			targets[d.action.name(t.text)] = t
		}
	} else {
		targets[result.Scenarios[0].Name], _ = parseTarget(w.Engine(), options.Target) // Run has accepted it
	}
	for i := range result.Scenarios {
		if s := &result.Scenarios[i]; s.Detailed {
			undo := w.Checkpoint()
			w.Autoscale = s.WithoutAutoscaler != nil
			// A trial that judges no workload has no reason to go on and remove the dead nodes.
			d.action.play(newTrial(d, false), targets[s.Name])
			see(s.Name)
			undo()
		}
	}
}
