package source

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/words"
)

// Kustomize builds a kustomization as kubectl apply -k does. Its manifests are
// generated, so they point at the kustomization file and have no lines. The paths of files are not read.
func Kustomize(dir string, files Files) ([]*object.Manifest, error) {
	disk := filesys.MakeFsOnDisk()
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, dir)
	if err != nil {
		return nil, kustomizeFault(dir, err)
	}
	built, err := resources.AsYaml()
	if err != nil {
		return nil, kustomizeFault(dir, err)
	}
	origin := object.Origin{File: words.WithoutSecrets(dir)}
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if path := filepath.Join(dir, name); disk.Exists(path) {
			origin.File = path
		}
	}

	r, err := newManifestPipeline(files).read(bytes.NewReader(built), origin.File)
	if err != nil {
		return nil, kustomizeFault(dir, err)
	}
	manifests := slices.Concat(r.values...)
	for _, m := range manifests {
		Generated(m, origin)
	}
	for _, fault := range r.faults {
		fault.Origin = origin
	}
	return manifests, joinFaults(r.faults)
}

// Generated points a manifest at the file that it was generated from, whose lines are not its own.
func Generated(m *object.Manifest, origin object.Origin) {
	m.Origin, m.Text.(*document).given.piece = origin, nil
}

// quotesContent matches the words after which kustomize's errors quote a literal, a patch, a line or an object.
var quotesContent = regexp.MustCompile(`literal sources?|env source files: \[.*?\]|JSON patch|unknown anchor|anchor '|invalid map key|cannot (?:unmarshal|decode)|in object|node contents|map\[|\bpatch: |[{\n]`)

// kustomizeFault keeps of an error what says where to look, and drops what may be secret.
func kustomizeFault(dir string, err error) error {
	fault := &Error{Origin: object.Origin{File: words.WithoutSecrets(dir)}, Cause: err.Error()}
	if at := quotesContent.FindStringIndex(fault.Cause); at != nil {
		fault.Cause = strings.TrimSpace(fault.Cause[:at[1]]) + " " + elided
		fault.Help = "the rest may quote a secret; kubectl kustomize shows it"
	}
	return fault
}
