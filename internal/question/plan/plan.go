// Package plan answers: if I apply this, where do the pods land, and what stays Pending?
package plan

import (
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

// A Result is a plan. It is a plain value that refers to nothing in the World.
type Result struct {
	forecast.Result
	// Map is set if it was asked for.
	Map *nodemap.Map `json:"-"`
}

// Run plans the applying of manifests, and leaves the World as it was.
func Run(w *sim.World, manifests []*object.Manifest, options Options) (*Result, error) {
	var m *nodemap.Map
	if options.Map {
		m = nodemap.Of(w, options.Namespace)
		options.Applied = func() { nodemap.Add(m, "applying", w) }
	}
	planned, err := forecast.Make(w, manifests, options.Options)
	if err != nil {
		return nil, err
	}
	return &Result{*planned, m}, nil
}
