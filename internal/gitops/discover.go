package gitops

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/words"
)

const chartFile = "Chart.yaml"

// discover returns a recipe for each overlay, chart and loose file under a path.
func (r *reader) discover(path, namespace string) ([]recipe, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		if !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) {
			return []recipe{{name: r.nameOf(path), path: path, namespace: namespace}}, nil
		}
		path = filepath.Dir(path)
	}
	var recipes []recipe
	// parts are the files and folders that a kustomization names, and kustomized the folders that have one.
	parts, kustomized := map[string]bool{}, map[string]bool{}
	// With the separator, a link to a folder is followed.
	err := filepath.WalkDir(path+string(filepath.Separator), func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		file = filepath.Clean(file)
		hidden := file != filepath.Clean(path) && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules" || slices.Contains(r.Except, r.nameOf(file)))
		switch {
		case !entry.IsDir():
			if !hidden && source.IsManifestName(file) && !source.IsSavedSnapshot(file) {
				recipes = append(recipes, recipe{name: r.nameOf(file), path: file, method: foundFile, namespace: namespace})
			}
		case hidden:
			return fs.SkipDir
		case exists(filepath.Join(file, chartFile)):
			recipes = append(recipes, r.charts(file, namespace)...)
			return fs.SkipDir
		default:
			if k := kustomizationIn(file); k != nil {
				for _, part := range partsOf(k, file) {
					parts[part] = true
				}
				if kustomized[file] = true; k.Kind != types.ComponentKind {
					recipes = append(recipes, recipe{name: r.nameOf(file), path: file, method: kustomize, namespace: namespace})
				}
			}
		}
		return nil
	})
	// A base is built through its overlays, and a file beside a kustomization is applied only if that names it.
	return slices.DeleteFunc(recipes, func(recipe recipe) bool {
		return parts[recipe.path] || recipe.method == foundFile && kustomized[filepath.Dir(recipe.path)]
	}), err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// nameOf is a path from the root, which is the same wherever a commit is laid out.
func (r *reader) nameOf(path string) string {
	absolute, _ := filepath.Abs(path)
	if target, err := filepath.EvalSymlinks(absolute); err == nil {
		if relative, err := filepath.Rel(r.Root, target); err == nil && filepath.IsLocal(relative) {
			return filepath.ToSlash(relative)
		}
	}
	return words.WithoutSecrets(path)
}

// kustomizationIn returns nil if a folder has none. One that cannot be read is empty, and building it says why.
func kustomizationIn(folder string) *types.Kustomization {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if text, err := os.ReadFile(filepath.Join(folder, name)); err == nil {
			var k types.Kustomization
			_ = yaml.Unmarshal(text, &k)
			k.FixKustomization()
			return &k
		}
	}
	return nil
}

// partsOf lists the files and folders that a kustomization is made from.
func partsOf(k *types.Kustomization, folder string) (paths []string) {
	parts := slices.Concat(k.Resources, k.Components, k.Crds, k.Configurations, k.Generators, k.Transformers)
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // repositories still use it
		parts = append(parts, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // and this
		parts = append(parts, string(patch))
	}
	for _, replacement := range k.Replacements {
		parts = append(parts, replacement.Path)
	}
	var keyed []string
	for _, generator := range k.ConfigMapGenerator {
		keyed = append(keyed, generator.FileSources...)
	}
	for _, generator := range k.SecretGenerator {
		keyed = append(keyed, generator.FileSources...)
	}
	for _, file := range keyed {
		parts = append(parts, file[strings.LastIndex(file, "=")+1:])
	}
	for _, part := range parts {
		if part != "" {
			paths = append(paths, filepath.Join(folder, part))
		}
	}
	return paths
}

// digest sums up all the local files that a recipe could read.
func digest(recipe recipe) string {
	sum, seen := sha256.New(), map[string]bool{}
	sum.Write(recipe.inline)
	for paths := append([]string{recipe.path}, recipe.values...); len(paths) > 0; paths = paths[1:] {
		path := paths[0]
		if seen[path] {
			continue
		}
		seen[path] = true
		_ = filepath.WalkDir(path, func(file string, _ fs.DirEntry, _ error) error {
			if text, err := os.ReadFile(file); err == nil {
				fmt.Fprintf(sum, "%s %d %s", filepath.Base(file), len(text), text)
			}
			return nil // what cannot be read may be why there is a digest
		})
		if k := kustomizationIn(path); k != nil {
			paths = append(paths, partsOf(k, path)...)
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}
