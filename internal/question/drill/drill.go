// Package drill answers: what happens when these nodes fail, are drained, or change?
//
// It lets the cluster come to rest, notes what is wrong already, and has package disruption play the scenarios.
package drill

import (
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
)

// Options say what to drill.
type Options struct {
	Action disruption.Action
	// Target holds node names and label selectors. Without any, the action is done
	// to each node in turn and, if it is a loss, to each zone.
	Target []string
	// Namespace narrows the workloads that are judged to its own and those of the manifests.
	Namespace string
	// Allow says which doubts pass.
	Allow finding.Allow
	// Progress, if set, hears how much of the work is done.
	Progress func(done, total int)
	// Brief is as in [disruption.Options].
	Brief bool
	// Map adds a map of the cluster before, and after each scenario that is detailed or shows a weakness.
	Map bool
}

// A drill is one call of Run, once the cluster is at rest.
type drill struct {
	world *sim.World
	allow finding.Allow
	*disruption.Player
}

// Run applies the manifests, if any, and drills. It leaves the World for the caller to undo.
func Run(w *sim.World, manifests []*object.Manifest, options Options) (*answer.Drill, error) {
	undo := w.Checkpoint()
	result, seeds, err := play(w, manifests, options)
	if err != nil {
		return nil, err
	}
	if len(seeds) > 0 {
		undo()
	}
	unlucky, err := unluckyManifests(w, manifests, seeds, options.Allow)
	result.Doubts = finding.Distinct(append(result.Doubts, unlucky...))
	return result, err
}

// play also returns the seeds under which the manifests are worth applying again.
func play(w *sim.World, manifests []*object.Manifest, options Options) (_ *answer.Drill, seeds []uint64, _ error) {
	sweep := len(options.Target) == 0
	var down map[*sim.Workload]bool
	if sweep && len(manifests) == 0 { // manifests may be the cure
		down = seenDown(w)
	}
	mark, effort := w.Mark(), w.Effort()
	installation, err := prepare(w, manifests)
	if err != nil {
		return nil, nil, err
	}
	d := &drill{w, options.Allow, disruption.NewPlayer(w, disruption.Options{
		Action: options.Action, Namespace: options.Namespace, Allow: options.Allow, Brief: options.Brief, Progress: options.Progress,
	})}
	result := &answer.Drill{Sweep: sweep, AlreadyShort: d.shortfalls(sweep, down)}
	d.leftOut(installation, result)
	if len(installation.Workloads) > 0 && result.Unfit() == 0 {
		seeds = w.Seeds(mark, w.Effort().Decisions-effort.Decisions, len(manifests))
	}

	var played []disruption.Played
	assumptions, undo := w.Assumptions(), w.Checkpoint()
	if sweep {
		w.NeedAllWorkloads()
		played, result.Weaknesses = d.Sweep()
		assumptions = w.Assumptions()
	} else {
		s, err := d.Play(options.Target)
		if err != nil {
			return nil, nil, err
		}
		played = append(played, s)
	}
	for i := range played {
		assumed, doubts := played[i].Caveats()
		assumptions, result.Doubts = append(assumptions, assumed...), append(result.Doubts, doubts...)
		result.Scenarios = append(result.Scenarios, played[i].Answer())
	}
	slices.Sort(assumptions)
	result.Assumptions = slices.Compact(assumptions)
	result.Doubts = append(result.Doubts, options.Allow.GapsOf(w)...)
	if options.Map {
		undo()
		result.Map = mapOf(w, played, result.Weaknesses, options)
	}
	return result, seeds, nil
}
