package berth

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/forecast"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/question/plan"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
)

// PlanOptions say how much [Cluster.Plan] finds out.
type PlanOptions struct {
	Options
	// Replays is how often to play the plan again with other tie-breaks and orders. If nil, it is as often as is quick.
	Replays *int
	// DryRun, if set, is an API server that completes each new pod, webhooks included.
	// It stores nothing, but wants permission to create pods.
	DryRun *rest.Config
	Trace  bool // add how every node came out for every pod
	Timing bool // add the time spent deciding
	Map    bool // add the node map, before and after
}

// Plan says where the pods would land if the manifests were applied, and what would stay Pending.
func (c *Cluster) Plan(ctx context.Context, manifests *Manifests, o PlanOptions) (*answer.Plan, error) {
	switch {
	case manifests == nil:
		return nil, errors.New("a plan needs manifests")
	case o.Replays != nil && *o.Replays < 0:
		return nil, errors.New("the number of replays is negative")
	}
	run := func(w *sim.World, list []*object.Manifest, options plan.Options) (*answer.Plan, error) {
		if o.DryRun == nil {
			return plan.Run(w, list, options)
		}
		server, err := source.NewDryRun(o.DryRun)
		if err != nil {
			return nil, err
		}
		w.DryRun = func(pod *v1.Pod, m *object.Manifest) (*v1.Pod, error) { return server.Pod(ctx, pod, m) }
		result, err := plan.Run(w, list, options)
		if err == nil && server.Err() != nil {
			return nil, server.Err()
		}
		return result, err
	}
	return ask(ctx, c, manifests, o.Options, run, plan.Options{Map: o.Map, Options: forecast.Options{
		Namespace: o.Namespace, Allow: o.allow(), Replays: o.Replays, Trace: o.Trace, Timing: o.Timing,
	}})
}
