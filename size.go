package berth

import (
	"context"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/question/size"
	"github.com/berth-scheduler/berth/internal/source"
)

// SizeOptions say what [Cluster.Size] holds a cluster to. Namespace narrows only the map.
type SizeOptions struct {
	Options
	Survive answer.Loss
	// Pools, if any, are the only ones to take nodes from.
	Pools []string
	Map   bool // add the node map
	// Proposed, if set, is given the proposed cluster with its pods placed.
	Proposed func(*Snapshot)
}

// Size finds the cheapest set of nodes on which the cluster's workloads, and those of the manifests, run and roll out.
func (c *Cluster) Size(ctx context.Context, manifests *Manifests, o SizeOptions) (*answer.Size, error) {
	options := size.Options{Survive: o.Survive, Pools: o.Pools, Map: o.Map, Namespace: o.Namespace, Allow: o.allow(), Progress: o.Progress}
	var proposed *object.Snapshot
	if o.Proposed != nil {
		options.Proposed = func(s *object.Snapshot) { proposed = s }
	}
	result, err := ask(ctx, c, manifests, o.Options, size.Run, options)
	if err != nil || proposed == nil {
		return result, err
	}
	if proposed, err = source.Reread(ctx, proposed); err != nil {
		return nil, err
	}
	o.Proposed(&Snapshot{proposed})
	return result, nil
}
