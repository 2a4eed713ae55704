package source

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// Kustomize builds a kustomization as kubectl apply -k does. Its manifests are
// generated, so they point at the kustomization file and have no lines.
func Kustomize(dir, namespace string) ([]*Manifest, error) {
	disk := filesys.MakeFsOnDisk()
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	built, err := resources.AsYaml()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	origin := Origin{File: dir}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if path := filepath.Join(dir, name); disk.Exists(path) {
			origin.File = path
		}
	}

	r, err := newManifestPipeline(cmp.Or(namespace, "default")).read(bytes.NewReader(built), origin.File)
	if err != nil {
		return nil, err
	}
	for _, m := range r.values {
		m.Origin, m.given.piece = origin, nil
	}
	for _, fault := range r.faults {
		fault.Origin = origin
	}
	return r.values, joinFaults(r.faults)
}
