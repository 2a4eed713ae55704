package berth

import (
	"context"
	"errors"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/question/fit"
)

// FitOptions say what [Cluster.Fit] measures.
type FitOptions struct {
	Options
	// Targets are the workloads to measure. Without any, they are those of the manifests.
	Targets []Ref
	// Nodes asks which nodes to add so that all of them fit together.
	Nodes bool
	// Pools, if any, are the only ones to add nodes to. They imply Nodes.
	Pools []string
	// SurviveZone asks for room to lose any one zone as well. It implies Nodes.
	SurviveZone bool
}

// Fit says how many replicas of each workload fit, and what keeps the next one out.
func (c *Cluster) Fit(ctx context.Context, manifests *Manifests, o FitOptions) (*answer.Fit, error) {
	if manifests == nil && len(o.Targets) == 0 {
		return nil, errors.New("there are no manifests or targets to fit")
	}
	options := fit.Options{Allow: o.allow(), Progress: o.Progress, Nodes: o.Nodes || o.SurviveZone || len(o.Pools) > 0, Pools: o.Pools, SurviveZone: o.SurviveZone}
	for _, target := range o.Targets {
		options.Targets = append(options.Targets, target.ref())
	}
	return ask(ctx, c, manifests, o.Options, fit.Run, options)
}
