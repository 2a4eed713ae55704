// Package fit answers: how many replicas fit, and how many nodes must I add?
//
// It finds out by trying, in what-ifs on a [sim.World], so quotas, volumes,
// DaemonSets and every placement rule have their say.
package fit

import (
	"errors"
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
)

// Options say what to find out.
type Options struct {
	// Targets are the workloads to report on. Without any, those of the manifests.
	Targets []sim.Ref
	// Nodes asks which nodes to add. Pools, if any, are the only ones to consider.
	Nodes bool
	Pools []string
	// SurviveZone asks for room to lose any one zone as well.
	SurviveZone bool
	// Allow says which doubts pass.
	Allow finding.Allow
	// Progress, if set, hears how much of the work is done.
	Progress func(done, total int)
}

// A question is what one Run asks.
type question struct {
	Options
	world     *sim.World
	manifests []*object.Manifest
	refused   []*sim.Refusal
	survey    func() *diagnose.Survey // of the World as it stands
}

// Run applies the manifests, if any, and measures. It leaves the World for the caller to undo.
func Run(w *sim.World, manifests []*object.Manifest, options Options) (*answer.Fit, error) {
	w.Autoscale = false
	w.Settle()
	if options.Progress == nil {
		options.Progress = func(int, int) {}
	}
	q := &question{Options: options, world: w, manifests: manifests, survey: func() *diagnose.Survey { return diagnose.NewSurvey(w) }}
	unlucky, err := q.tryLuck()
	if err != nil {
		return nil, err
	}
	result := &answer.Fit{}
	if options.Nodes {
		if result.Nodes, err = q.nodes(); err != nil {
			return nil, err
		}
	}
	// Filling the cluster is by far the most to undo, so it comes last.
	if err := q.replicas(result, unlucky); err != nil {
		return nil, err
	}
	result.Doubts = slices.Concat(result.Doubts, options.Allow.LeftOut(q.refused...), options.Allow.GapsOf(w))
	slices.Sort(result.Assumptions)
	result.Assumptions = slices.Compact(result.Assumptions)
	return result, nil
}

// install applies the manifests, and returns the workloads in question.
func (q *question) install() ([]*sim.Workload, error) {
	installation, err := q.world.Install(q.manifests)
	if err != nil {
		return nil, err
	}
	// Without one of its workloads, "all of them fit" would be untrue.
	if i := slices.IndexFunc(installation.Refusals, (*sim.Refusal).HidesDemand); i >= 0 {
		return nil, installation.Refusals[i]
	}
	q.refused = installation.Refusals
	if len(q.Targets) == 0 {
		if len(installation.Workloads) == 0 {
			return nil, errors.New("the manifests hold no workload")
		}
		return installation.Workloads, nil
	}
	var workloads []*sim.Workload
	for _, ref := range q.Targets {
		named := q.world.Named(ref)
		if len(named) == 0 {
			return nil, q.world.NotFound(ref)
		}
		workloads = append(workloads, slices.DeleteFunc(named, func(wl *sim.Workload) bool { return slices.Contains(workloads, wl) })...)
	}
	return workloads, nil
}
