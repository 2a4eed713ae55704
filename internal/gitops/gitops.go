// Package gitops reads a repository as it is laid out: it builds the kustomizations that it finds,
// renders local charts, and follows the HelmReleases and Applications that point into it.
package gitops

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/source"
)

// A Unit is manifests that are applied together: an overlay, a chart with one set of values, or a file.
type Unit struct {
	// Name is the same in every commit that has the unit.
	Name      string
	Manifests []*object.Manifest
	// Err says why it could not be read. Digest then sums up the files that it is made from.
	Err    error
	Digest string
}

// A Tree is one state of a repository.
type Tree struct {
	// Root is what the paths in a HelmRelease or an Application start from. It is absolute, and free of links.
	Root string
	// Remotes are the repository's addresses. An Application that names another is not followed.
	Remotes []string
	// Files says how to read. Its Paths are the files and folders to look in.
	Files source.Files
	// Except are files and folders, from Root, that a search passes over.
	Except []string
}

// A recipe says how to make a Unit.
type recipe struct {
	name, path string
	method     method
	namespace  string

	release string
	values  []string // files, in order
	inline  []byte   // values that come after those
}

type method uint8

const (
	namedFile method = iota
	foundFile        // which may hold no Kubernetes object
	kustomize
	helm
)

type reader struct {
	Tree
	units    map[string]*Unit
	replaced map[string]bool // the paths, by name, that a pointer installs with settings of its own
}

// Read returns the units, by name.
func (t Tree) Read(ctx context.Context) ([]*Unit, error) {
	r := &reader{Tree: t, units: map[string]*Unit{}, replaced: map[string]bool{}}
	var found []recipe
	for _, path := range t.Files.Paths {
		recipes, err := r.discover(path, t.Files.Namespace)
		if err != nil {
			return nil, err
		}
		found = append(found, recipes...)
	}
	// Charts come last, since one that a HelmRelease installs need not be rendered without its values.
	slices.SortStableFunc(found, func(a, b recipe) int { return cmp.Compare(a.method, b.method) })
	varied := map[string]bool{}
	for _, recipe := range found {
		if varied[recipe.path] = varied[recipe.path] || recipe.values != nil; !r.replaced[r.nameOf(recipe.path)] {
			r.add(ctx, recipe)
		}
	}
	for _, recipe := range found {
		// A chart that has files of values is not meant to render without them.
		unit := r.units[recipe.name]
		if r.replaced[r.nameOf(recipe.path)] || unit.Err != nil && varied[recipe.path] && recipe.values == nil {
			delete(r.units, recipe.name)
		}
	}
	return slices.SortedFunc(maps.Values(r.units), func(a, b *Unit) int { return cmp.Compare(a.Name, b.Name) }), ctx.Err()
}

// add makes a unit, and those that its manifests point to, which take the pointers' place.
func (r *reader) add(ctx context.Context, recipe recipe) {
	if r.units[recipe.name] != nil {
		return
	}
	unit := &Unit{Name: recipe.name}
	r.units[unit.Name] = unit
	if unit.Manifests, unit.Err = r.make(ctx, recipe); unit.Err != nil {
		unit.Manifests, unit.Digest = nil, digest(recipe)
	}
	unit.Manifests = slices.DeleteFunc(unit.Manifests, func(m *object.Manifest) bool {
		targets := r.follow(m)
		for _, target := range targets {
			r.add(ctx, target)
		}
		return len(targets) > 0
	})
}

func (r *reader) make(ctx context.Context, recipe recipe) ([]*object.Manifest, error) {
	files := r.Files
	files.Namespace, files.Paths, files.Found = recipe.namespace, []string{recipe.path}, recipe.method != namedFile
	switch recipe.method {
	case kustomize:
		return source.Kustomize(recipe.path, files)
	case helm:
		return render(ctx, recipe, files)
	case foundFile:
		files.Warn = nil // a repository is full of other YAML
	}
	return source.ReadManifests(ctx, files)
}
