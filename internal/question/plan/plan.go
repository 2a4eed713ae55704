// Package plan answers: if I apply this, where do the pods land, and what stays Pending?
package plan

import (
	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/forecast"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
)

// Options say how much to find out.
type Options struct {
	forecast.Options
	// Map adds a map of the cluster before and after.
	Map bool
}

// Run plans the applying of manifests, and leaves the World as it was.
func Run(w *sim.World, manifests []*object.Manifest, options Options) (*answer.Plan, error) {
	var m *nodemap.Map
	if options.Map {
		m = nodemap.Of(w, options.Namespace)
		options.Applied = func() { m.Add("applying", w) }
	}
	planned, err := forecast.Make(w, manifests, options.Options)
	if err != nil {
		return nil, err
	}
	planned.Map = m.Finish()
	return &planned.Plan, nil
}
