package sim

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/kinds/adapter"
	"github.com/berth-scheduler/berth/internal/object"
)

// This file leads from a custom resource's names and fields to its workloads', and back.

// ownRef names a custom resource as its pods and workloads do, without its group.
func ownRef(object runtime.Object) Ref {
	custom := object.(*unstructured.Unstructured)
	return Ref{custom.GetNamespace(), kinds.Qualify(custom.GetAPIVersion(), custom.GetKind()), cmp.Or(custom.GetName(), custom.GetGenerateName())}
}

// refOfSet is "Rollout/api" for a resource's only set, and "Elasticsearch/logs/hot" for one of several.
func refOfSet(s *adapter.Set) Ref {
	ref := ownRef(s.Object)
	if s.Part != "" {
		ref.Name += "/" + s.Part
	}
	return ref
}

// Whole is the name of the object that it is a set of, or else its own.
func (r Ref) Whole() Ref {
	r.Name, _, _ = strings.Cut(r.Name, "/")
	return r
}

// Named lists the workloads that a user means by a name: one, or all the sets of a custom resource.
// The kind of a custom resource may be written in lower case, and in the plural.
func (w *World) Named(target Ref) (named []*Workload) {
	if wl := w.Workload(target); wl != nil && wl.resource == nil {
		return []*Workload{wl}
	}
	return slices.DeleteFunc(w.Workloads(target.Namespace), func(wl *Workload) bool { return !w.GoesBy(wl, target) })
}

// GoesBy reports whether a workload is among those that a name means, in any namespace.
func (w *World) GoesBy(wl *Workload, target Ref) bool {
	is := func(ref Ref, plural string) bool {
		kind, _, _ := strings.Cut(ref.Kind, ".")
		return (ref.Name == target.Name || ref.Whole().Name == target.Name) && (ref.Kind == target.Kind ||
			kinds.Named(target.Kind) == kinds.Foreign && (strings.EqualFold(kind, target.Kind) || target.Kind == plural))
	}
	if wl.resource == nil {
		// Where the snapshot lacks a resource, it goes by what its operator made.
		maker := wl.maker()
		return wl.Kind == target.Kind && wl.Name == target.Name || kinds.Named(maker.Kind) == kinds.Foreign && is(maker, strings.ToLower(maker.Kind)+"s")
	}
	r := &w.resources
	return is(wl.Ref, strings.ToLower(wl.Kind)+"s") || is(wl.resource.ref, r.catalog.For(groupKindOf(wl.resource.ref)).Resource) ||
		slices.Contains(wl.adopted, Ref{wl.Namespace, target.Kind, target.Name})
}

// ShapedBy lists the workloads whose pods a custom resource has a say in, less those whose operator is sure to replace a Pending pod.
func (w *World) ShapedBy(ref Ref) (workloads []*Workload) {
	r := &w.resources
	if res := r.all[ref]; res != nil {
		workloads = slices.Clone(res.sets)
	}
	for _, res := range r.askers[address{Ref: ref}] {
		if res.reads(ref) {
			workloads = append(workloads, res.sets...)
		}
	}
	workloads = slices.DeleteFunc(workloads, (*Workload).oneAtATime)
	if v := vpaOf(w.objects[ref]); v != nil {
		workloads = append(workloads, w.Named(v.target)...)
	}
	return workloads
}

// Locate returns the field behind one of a workload's Object, and the manifest, if any, that it is in.
// The field is "" for what an operator adds by itself.
func (w *World) Locate(wl *Workload, path string) (string, *object.Manifest) {
	if wl.Custom == nil {
		return path, wl.Manifest
	}
	f, ok := wl.Custom.Locate(path)
	if !ok {
		return "", wl.Manifest
	}
	return f.Path.String(), w.resources.manifestOf(StoredAs(f.Object))
}
