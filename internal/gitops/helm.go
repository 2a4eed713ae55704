package gitops

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/source"
)

// otherValues matches the files that charts keep for each environment, such as values-prod.yaml.
var otherValues = regexp.MustCompile(`^(values[-._].+|.+[-._]values)\.ya?ml$`)

// charts returns a recipe for a chart's own values, and one for each file of others beside them.
func (r *reader) charts(folder, namespace string) []recipe {
	var chart struct{ Name, Type string }
	text, _ := os.ReadFile(filepath.Join(folder, chartFile))
	if _ = yaml.Unmarshal(text, &chart); chart.Type == "library" { // helm says what is wrong with a bad one
		return nil
	}
	bare := recipe{name: r.nameOf(folder), path: folder, method: helm, namespace: namespace, release: cmp.Or(strings.ToLower(chart.Name), "release")}
	recipes := []recipe{bare}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if otherValues.MatchString(entry.Name()) {
			varied := bare
			varied.name, varied.values = bare.name+"/"+entry.Name(), []string{filepath.Join(folder, entry.Name())}
			recipes = append(recipes, varied)
		}
	}
	return recipes
}

// templatePlace finds where in a chart helm gave up. The rest of its message may quote a secret value.
var templatePlace = regexp.MustCompile(`[\w./-]+/templates/[\w./-]+(:\d+)?|missing in charts/ directory`)

// render runs the user's helm. Inline values go through standard input, so that they reach no disk.
func render(ctx context.Context, recipe recipe, files source.Files) ([]*object.Manifest, error) {
	args := []string{"template", "--namespace=" + cmp.Or(recipe.namespace, "default")}
	for _, file := range recipe.values {
		args = append(args, "--values="+file)
	}
	if recipe.inline != nil {
		args = append(args, "--values=-")
	}
	chart, err := filepath.Abs(recipe.path) // or helm could take it for a repository's
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, "helm", append(args, "--", recipe.release, chart)...)
	cmd.Stdin = bytes.NewReader(recipe.inline)
	text, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		place := cmp.Or(string(templatePlace.Find(failed.Stderr)), failed.String())
		return nil, fmt.Errorf("helm cannot render %s (%s)\nhelp: its message may quote a secret; helm template shows it", recipe.name, place)
	} else if err != nil {
		return nil, fmt.Errorf("cannot render %s: %w", recipe.name, err)
	}
	files.Paths, files.Stdin = []string{"-"}, bytes.NewReader(text)
	manifests, err := source.ReadManifests(ctx, files)
	if err != nil {
		return nil, fmt.Errorf("in what %s renders to: %w", recipe.name, err)
	}
	for _, m := range manifests {
		file := filepath.Join(recipe.path, chartFile)
		if _, within, _ := strings.Cut(m.Template, "/"); within != "" && exists(filepath.Join(recipe.path, within)) {
			file = filepath.Join(recipe.path, within)
		}
		source.Generated(m, object.Origin{File: file})
	}
	return manifests, nil
}
