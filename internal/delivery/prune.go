package delivery

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/internal/nearmiss"
)

// A Request is what the user says of how the manifests are applied. The zero Request deletes nothing.
type Request struct {
	// Release names the Helm release, Argo CD application or Flux Kustomization that the manifests are the whole of.
	Release string
	// Selector, if not nil, is that of kubectl apply --prune.
	Selector labels.Selector
	// ForceConflicts lets a server-side apply take fields from others.
	ForceConflicts bool

	// Removals are what goes. [Request.Resolve] finds them.
	Removals []Removal
	tool     Tool // of the release, if it is installed
}

// A Removal is a live object that is pruned, at the start of a turn.
type Removal struct {
	Turn
	Object runtime.Object
}

func (r Request) selects(object metav1.Object) bool {
	return r.Selector == nil || r.Selector.Matches(labels.Set(object.GetLabels()))
}

// Resolve finds what goes among the absent, the live objects that no manifest names.
// It returns a warning if the request may not be what was meant, and an error if it cannot be.
func (r *Request) Resolve(pairs []Pair, absent []runtime.Object) (warning string, err error) {
	absent = slices.DeleteFunc(slices.Clone(absent), func(object runtime.Object) bool {
		meta := object.(metav1.Object)
		return metav1.GetControllerOfNoCopy(meta) != nil || isHook(meta) // an owner hands its marks down
	})
	namespaces := sets.New[string]()
	for _, p := range pairs {
		if meta := p.Manifest.(metav1.Object); r.selects(meta) {
			namespaces.Insert(meta.GetNamespace())
		}
	}
	switch {
	case r.Release != "":
		return r.resolveRelease(pairs, absent, namespaces)
	case r.Selector == nil:
		return "", nil
	case namespaces.Len() == 0:
		return "", fmt.Errorf("no manifest has labels that match %s, so kubectl would apply nothing", r.Selector)
	}
	for _, object := range absent {
		meta := object.(metav1.Object)
		switch {
		case !r.selects(meta), !kubectlPrunes(object), meta.GetNamespace() != "" && !namespaces.Has(meta.GetNamespace()):
		case has(meta, v1.LastAppliedConfigAnnotation):
			r.Removals = append(r.Removals, Removal{Main, object})
		case makesPods(object):
			warning = cmp.Or(warning, describe(object)+" matches the selector and stays: kubectl prunes only what a client-side apply made")
		}
	}
	return warning, nil
}

// kubectlPrunes reports whether an object's kind is on kubectl's default list.
func kubectlPrunes(object runtime.Object) bool {
	switch object.(type) {
	case *v1.Service, *v1.PersistentVolumeClaim, *v1.PersistentVolume, *v1.Namespace:
		return true
	}
	return makesPods(object)
}

// A release is a Helm release, an Argo CD application or a Flux Kustomization.
type release struct {
	tool            Tool
	name, namespace string
}

// releasesOf reads an object's marks.
func releasesOf(object runtime.Object) (marks []release) {
	meta := object.(metav1.Object)
	annotations, labels := meta.GetAnnotations(), meta.GetLabels()
	for _, name := range [...]string{annotations[helmRelease], labels[fluxHelmRelease]} {
		if name != "" {
			marks = append(marks, release{Helm, name, annotations[helmNamespace]})
		}
	}
	if name := labels[fluxName]; name != "" {
		marks = append(marks, release{Flux, name, labels[fluxNamespace]})
	}
	// An id that names another object was copied from it.
	app, target, tracked := strings.Cut(annotations[argoTrackingID], ":")
	if strings.Contains(target, "/"+kindOf(object)+":") && strings.HasSuffix(target, meta.GetNamespace()+"/"+meta.GetName()) {
		marks = append(marks, release{tool: ArgoCD, name: app})
	}
	// Before 3.0 Argo CD went by this label, which charts write too.
	if name := labels[instanceLabel]; name != "" && !tracked && marks == nil && delivererOf(meta).tool == ArgoCD {
		marks = append(marks, release{tool: ArgoCD, name: name})
	}
	return marks
}

// Spared reports whether an object asks any tool not to prune it.
func Spared(object metav1.Object) bool {
	return slices.ContainsFunc([]Tool{Helm, ArgoCD, Flux}, func(tool Tool) bool { return release{tool: tool}.spares(object) })
}

func (rel release) spares(object metav1.Object) bool {
	switch rel.tool {
	case Helm:
		return says(object, helmPolicy, "keep")
	case ArgoCD:
		return says(object, argoOptions, "Prune=false")
	}
	return says(object, fluxPrune, "disabled") || object.GetLabels()[fluxPrune] == "disabled" || says(object, fluxReconcile, "disabled") || says(object, fluxApply, "Ignore")
}

func (r *Request) resolveRelease(pairs []Pair, absent []runtime.Object, namespaces sets.Set[string]) (warning string, err error) {
	// One name may be in use in several namespaces. The objects that the manifests update tell which is meant, or else their namespaces do.
	meant, names := sets.New[release](), sets.New[string]()
	for _, p := range pairs {
		if p.Live == nil {
			continue
		}
		for _, rel := range releasesOf(p.Live) {
			if rel.name == r.Release {
				meant.Insert(rel)
			} else if err == nil && makesPods(p.Live) {
				err = fmt.Errorf("--release %s: the manifests update %s, which %s delivered as part of %s\nhelp: did you mean --release %[4]s?", r.Release, describe(p.Live), rel.tool, rel.name)
			}
		}
	}
	updated := meant.Len() > 0
	if !updated && err != nil {
		return "", err
	}
	namespaces.Delete("")
	marks := make([][]release, len(absent))
	for i, object := range absent {
		marks[i] = releasesOf(object)
		for _, rel := range marks[i] {
			names.Insert(rel.name)
			if !updated && rel.name == r.Release && (namespaces.Has(rel.namespace) || namespaces.Has(object.(metav1.Object).GetNamespace())) {
				meant.Insert(rel)
			}
		}
	}
	if meant.Len() == 0 {
		warning = fmt.Sprintf("nothing in the manifests' namespaces is marked as part of %s, so this is taken to be its first install", r.Release)
		if names.Has(r.Release) {
			warning += "; that name is in use in another namespace, which -n can give"
		} else if name, ok := nearmiss.Best(r.Release, sets.List(names)); ok {
			warning += "; did you mean " + name + "?"
		}
		return warning, nil
	}
	r.tool = slices.MinFunc(slices.Collect(maps.Keys(meant)), func(a, b release) int { return cmp.Compare(a.tool, b.tool) }).tool
	for i, object := range absent {
		if at := slices.IndexFunc(marks[i], meant.Has); at >= 0 && !marks[i][at].spares(object.(metav1.Object)) {
			r.Removals = append(r.Removals, Removal{Main, object})
		}
	}
	if r.tool == ArgoCD {
		reverseWaves(r.Removals)
	}
	return "", nil
}

// reverseWaves has the objects of the last wave go in the first, and so on.
func reverseWaves(removals []Removal) {
	waves := make([]int, len(removals))
	for i, removal := range removals {
		waves[i] = number(removal.Object.(metav1.Object), argoWave)
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(waves)))
	for i, wave := range waves {
		at, _ := slices.BinarySearch(distinct, wave)
		removals[i].wave = distinct[len(distinct)-1-at]
	}
}

func kindOf(object runtime.Object) string {
	return cmp.Or(object.GetObjectKind().GroupVersionKind().Kind, reflect.TypeOf(object).Elem().Name())
}

func describe(object runtime.Object) string {
	meta := object.(metav1.Object)
	return meta.GetNamespace() + "/" + kindOf(object) + "/" + meta.GetName()
}
