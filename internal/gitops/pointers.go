package gitops

import (
	"cmp"
	"encoding/json"
	"path"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/internal/object"
)

// A pointer is what an object of a delivery tool says to install from this repository.
type pointer struct {
	path, namespace, release string
	values                   []string
	inline                   []byte
	chart                    bool // it must be one
}

// pointerKinds read such an object's spec. Each returns nil if it points elsewhere, or has a setting that berth would not follow.
var pointerKinds = map[schema.GroupKind]func(r *reader, meta metav1.Object, spec []byte) *pointer{
	{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}:        (*reader).helmRelease,
	{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}: (*reader).fluxKustomization,
	{Group: "argoproj.io", Kind: "Application"}:                   (*reader).application,
}

// follow returns the recipes for what a manifest installs, or none if it installs nothing that is here.
func (r *reader) follow(m *object.Manifest) []recipe {
	kind, meta := m.Object.GetObjectKind().GroupVersionKind().GroupKind(), m.Object.(metav1.Object)
	var document struct{ Spec json.RawMessage }
	if pointerKinds[kind] == nil || json.Unmarshal(m.JSON(), &document) != nil {
		return nil
	}
	p := pointerKinds[kind](r, meta, document.Spec)
	if p == nil {
		return nil
	}
	paths := append([]string{p.path}, p.values...)
	for i, local := range paths {
		if paths[i] = r.within(local); paths[i] == "" {
			return nil
		}
	}
	switch isChart := exists(filepath.Join(paths[0], chartFile)); {
	case isChart && p.release != "":
		r.replaced[r.nameOf(paths[0])] = true
		name := kind.Kind + " " + meta.GetNamespace() + "/" + meta.GetName() + " of " + r.nameOf(m.File)
		return []recipe{{name: name, path: paths[0], method: helm, namespace: p.namespace, release: p.release, values: paths[1:], inline: p.inline}}
	case isChart || p.chart:
		return nil
	}
	recipes, err := r.discover(paths[0], cmp.Or(p.namespace, r.Files.Namespace))
	if err != nil {
		return nil
	}
	for i := range recipes {
		if recipes[i].namespace != r.Files.Namespace {
			r.replaced[r.nameOf(recipes[i].path)] = true
			recipes[i].name += " in " + recipes[i].namespace
		}
	}
	return recipes
}

// within returns the file that a path from the root names, or "" if there is none or it lies outside.
func (r *reader) within(local string) string {
	local = filepath.FromSlash(path.Clean(strings.TrimPrefix(local, "/")))
	file := filepath.Join(r.Root, local)
	if !filepath.IsLocal(local) || !exists(file) {
		return ""
	}
	here, _ := filepath.Abs(".")
	if relative, err := filepath.Rel(here, file); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return file
}

// sets reports whether an object has any of some fields.
func sets(text []byte, names ...string) bool {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(text, &fields) // what is no object has none
	return slices.ContainsFunc(names, func(name string) bool { return fields[name] != nil })
}

type sourceRef struct{ Kind string }

const gitSource = "GitRepository"

func (r *reader) helmRelease(meta metav1.Object, text []byte) *pointer {
	var spec struct {
		ReleaseName, TargetNamespace string
		Values                       json.RawMessage
		Chart                        struct {
			Spec struct {
				Chart       string
				SourceRef   sourceRef
				ValuesFiles []string
			}
		}
	}
	if json.Unmarshal(text, &spec) != nil || spec.Chart.Spec.SourceRef.Kind != gitSource || sets(text, "valuesFrom", "postRenderers", "kubeConfig") {
		return nil
	}
	return &pointer{
		path: spec.Chart.Spec.Chart, chart: true, values: spec.Chart.Spec.ValuesFiles, inline: spec.Values,
		namespace: cmp.Or(spec.TargetNamespace, meta.GetNamespace()),
		release:   cmp.Or(spec.ReleaseName, strings.TrimPrefix(spec.TargetNamespace+"-"+meta.GetName(), "-")),
	}
}

// fluxKustomization does not follow the root, which every other repository has too.
func (r *reader) fluxKustomization(_ metav1.Object, text []byte) *pointer {
	var spec struct {
		Path      string
		SourceRef sourceRef
	}
	if json.Unmarshal(text, &spec) != nil || spec.SourceRef.Kind != gitSource || path.Clean(spec.Path) == "." ||
		sets(text, "targetNamespace", "patches", "images", "components", "postBuild", "namePrefix", "nameSuffix", "commonMetadata", "kubeConfig") {
		return nil
	}
	return &pointer{path: spec.Path}
}

func (r *reader) application(meta metav1.Object, text []byte) *pointer {
	var (
		spec struct {
			Destination struct{ Namespace string }
			Source      json.RawMessage
		}
		from struct {
			RepoURL, Path, TargetRevision string
			Helm                          json.RawMessage
		}
		settings struct {
			ReleaseName, Values string
			ValueFiles          []string
			ValuesObject        json.RawMessage
		}
	)
	if json.Unmarshal(text, &spec) != nil || json.Unmarshal(spec.Source, &from) != nil || from.Helm != nil && json.Unmarshal(from.Helm, &settings) != nil {
		return nil
	}
	// A pinned revision is not what the working tree holds.
	if from.Path == "" || !r.isHere(from.RepoURL) || !slices.Contains([]string{"", "HEAD", "main", "master"}, from.TargetRevision) ||
		sets(spec.Source, "kustomize", "plugin", "chart") || sets(from.Helm, "parameters", "fileParameters") {
		return nil
	}
	p := &pointer{
		path: from.Path, chart: from.Helm != nil, namespace: spec.Destination.Namespace,
		release: cmp.Or(settings.ReleaseName, meta.GetName()), inline: settings.ValuesObject,
	}
	if p.inline == nil && settings.Values != "" {
		p.inline = []byte(settings.Values)
	}
	for _, file := range settings.ValueFiles {
		if !path.IsAbs(file) {
			file = path.Join(from.Path, file)
		}
		p.values = append(p.values, file)
	}
	return p
}

// isHere compares the owner and name of a repository, which SSH and HTTPS addresses spell alike. Without remotes, the path must tell.
func (r *reader) isHere(url string) bool {
	tail := func(url string) string {
		url = strings.TrimSuffix(strings.ToLower(strings.TrimSuffix(url, "/")), ".git")
		parts := strings.FieldsFunc(url, func(c rune) bool { return c == '/' || c == ':' })
		return strings.Join(parts[max(0, len(parts)-2):], "/")
	}
	return len(r.Remotes) == 0 || slices.ContainsFunc(r.Remotes, func(remote string) bool { return tail(remote) == tail(url) })
}
