package berth

import (
	"context"
	"slices"

	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
)

// Options are those that all questions share. The zero value asks about the whole cluster.
type Options struct {
	// Namespace narrows the workloads reported on to its own and those of the manifests.
	Namespace string
	Allow     Allow
	// Without holds names of nodes and label selectors. Those nodes are drained and removed before the question is
	// answered. A drain that sticks, or strands a pod, is a doubt of the kind [answer.DoubtRemoval].
	Without []string
	// Warn, if set, hears of likely mistakes that are no part of the answer.
	Warn func(message string)
	// Progress, if set, hears how much of a long question's work is done.
	Progress func(done, total int)
}

// Allow says which doubts are reported and let pass. Any other keeps an answer from being OK.
type Allow struct {
	Unchecked bool // a workload that berth could not model
	Luck      bool // another order or tie-break ends badly
	Gaps      bool // the answer rests on something that could not be read
}

func (o Options) allow() finding.Allow { return finding.Allow(o.Allow) }

// A question is answered on a World, which it may leave in any state. O is its own options.
type question[O, A any] func(*sim.World, []*object.Manifest, O) (*A, error)

// ask is all that a method of Cluster needs: it waits for its turn, stops once ctx is done, and puts the cluster back as it was.
func ask[O, A any](ctx context.Context, c *Cluster, manifests *Manifests, shared Options, run question[O, A], options O) (result *A, err error) {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	err = c.world.Session(ctx, func() error {
		list, warning, err := c.prepare(manifests, shared.Namespace)
		if warning != "" && shared.Warn != nil {
			shared.Warn(warning)
		}
		if err == nil && len(shared.Without) > 0 {
			err = disruption.Remove(c.world, shared.Without)
		}
		if err == nil {
			result, err = run(c.world, list, options)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// prepare holds manifests to the cluster's release, and tells the World how they would be applied.
func (c *Cluster) prepare(manifests *Manifests, namespace string) (list []*object.Manifest, warning string, err error) {
	if manifests == nil {
		return nil, emptyNamespace(c.world, namespace), nil
	}
	request, err := manifests.Delivery.request()
	if err != nil {
		return nil, "", err
	}
	if list, err = source.Check(manifests.list, c.world.Release()); err != nil {
		return nil, "", err
	}
	if c.unknown {
		request.Release = "" // there is nothing to look it up in
	}
	warning, err = c.world.Deliver(request, list)
	return list, warning, err
}

// emptyNamespace keeps a misspelled namespace from passing for a clean bill of health.
func emptyNamespace(w *sim.World, namespace string) (warning string) {
	if namespace == "" || len(w.Workloads(namespace)) > 0 {
		return ""
	}
	var namespaces []string
	for _, wl := range w.Workloads("") {
		namespaces = append(namespaces, wl.Namespace)
	}
	warning = "namespace " + namespace + " has no pods or workloads"
	if meant, ok := nearmiss.Best(namespace, slices.Compact(namespaces)); ok {
		warning += "; did you mean " + meant + "?"
	}
	return warning
}
