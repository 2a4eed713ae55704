package source

import (
	"context"
	"fmt"

	"github.com/berth-scheduler/berth/internal/kinds/adapter"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/words"
)

// ReadAdapters reads manifests for the sake of the adapters among them, and so refuses a path that has none.
func ReadAdapters(ctx context.Context, files Files) (all []*object.Manifest, _ error) {
	for _, path := range files.Paths {
		files.Paths = []string{path}
		manifests, err := ReadManifests(ctx, files)
		if err != nil {
			return nil, err
		} else if Adapters(manifests) == nil {
			return nil, fmt.Errorf("%s holds no %s of %s", words.WithoutSecrets(path), adapter.Kind.Kind, adapter.Kind.GroupVersion())
		}
		all = append(all, manifests...)
	}
	return all, nil
}
