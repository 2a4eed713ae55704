package berth

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/source"
)

// Manifests are what would be applied, in order. To a question, nil means none.
// A question leaves them as they were.
type Manifests struct {
	Delivery Delivery

	list []*object.Manifest
}

// A Delivery says how manifests would be applied. With the zero value, nothing is deleted.
type Delivery struct {
	// Release names the Helm release, Argo CD application or Flux Kustomization that they are the whole of: what they lack goes.
	Release string
	// Prune selects what goes unless they have it, as with kubectl apply --prune.
	Prune labels.Selector
	// ForceConflicts has a server-side apply take the fields that others own.
	ForceConflicts bool
}

func (d Delivery) request() (delivery.Request, error) {
	request := delivery.Request{Release: d.Release, Selector: d.Prune, ForceConflicts: d.ForceConflicts}
	if d.Prune != nil && (d.Release != "" || d.Prune.Empty()) {
		return request, errors.New("pruning needs a selector that is not empty, and no release")
	}
	return request, nil
}

// ReadManifests reads them as strictly as kubectl apply does. An error gives the file, line and cause.
func ReadManifests(ctx context.Context, from ManifestSource) (*Manifests, error) {
	list, err := from.manifests(ctx)
	if err != nil {
		return nil, err
	}
	return &Manifests{list: list}, nil
}

// ReadAdapters is [ReadManifests] for files that must each describe a custom kind. Give them to a [ClusterSource].
func ReadAdapters(ctx context.Context, files Files) (*Manifests, error) {
	list, err := source.ReadAdapters(ctx, files.source())
	if err != nil {
		return nil, err
	}
	return &Manifests{list: list}, nil
}

func adaptersOf(all []*Manifests) (adapters []*unstructured.Unstructured) {
	for _, m := range all {
		if m != nil {
			adapters = append(adapters, source.Adapters(m.list)...)
		}
	}
	return adapters
}
