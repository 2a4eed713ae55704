package source

import (
	"bytes"
	"cmp"
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/kinds/adapter"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

// Adapters picks out the adapters among manifests, for reading a cluster with.
func Adapters(manifests []*object.Manifest) (adapters []*unstructured.Unstructured) {
	for _, m := range manifests {
		if custom, ok := m.Object.(*unstructured.Unstructured); ok && adapter.Defines(custom) {
			adapters = append(adapters, custom)
		}
	}
	return adapters
}

func validateAdapter(object runtime.Object) (errs field.ErrorList) {
	if custom, ok := object.(*unstructured.Unstructured); ok && adapter.Defines(custom) {
		_, errs = adapter.Parse(custom)
	}
	return errs
}

func adapterEntry(a *unstructured.Unstructured) entry {
	bare := &unstructured.Unstructured{Object: map[string]any{"spec": a.Object["spec"]}}
	bare.SetGroupVersionKind(adapter.Kind)
	bare.SetName(a.GetName())
	return entry{other: &other{object: bare, rank: -1, namespace: adapter.Kind.Kind, name: a.GetName()}}
}

// isCustom reports whether an object is of a kind that an adapter might describe.
func isCustom(o *item) bool {
	group, _, _ := strings.Cut(o.apiVersion, "/")
	return strings.Contains(group, ".") && rawjson.Get(o.json, "spec") != nil
}

// holdCustom keeps a custom resource's text, since its adapter may come later.
func holdCustom(o *item) entry {
	held := *o
	held.json, held.piece = bytes.Clone(o.json), &piece{Origin: o.piece.Origin}
	return entry{other: &other{custom: &held}}
}

// reduceCustom reduces the custom resources that have an adapter, among the entries or those given, and drops the rest.
func reduceCustom(batches [][]entry, given []*unstructured.Unstructured, namespace string) ([][]entry, error) {
	for _, a := range given {
		batches = append(batches, []entry{adapterEntry(a)})
	}
	var own []*unstructured.Unstructured
	for e := range each(batches) {
		if e.other != nil && e.rank < 0 && e.namespace == adapter.Kind.Kind {
			own = append(own, e.object.(*unstructured.Unstructured))
		}
	}
	catalog, r, budget := catalogOf(own), new(reducer), newBudget(maxClusterText)
	for e := range each(batches) {
		if e.other != nil && e.custom != nil {
			o := e.custom
			a := catalog.For(o.groupVersionKind().GroupKind())
			if a == nil {
				continue
			}
			var reduced *unstructured.Unstructured
			err := budget.admit(o.json, ordinaryValues)
			if err == nil {
				reduced, err = r.reduceBy(a, o.json)
			}
			if err == nil && reduced.GetName() == "" {
				err = errors.New("it has no metadata.name")
			}
			if err != nil {
				return nil, &Error{Origin: o.piece.Origin, Cause: o.subject() + err.Error()}
			}
			reduced.SetGroupVersionKind(o.groupVersionKind())
			reduced.SetNamespace(cmp.Or(reduced.GetNamespace(), namespace))
			// They rank after the kinds of the table, and so after the objects that their operators make.
			e.other = &other{object: reduced, rank: len(kinds), namespace: reduced.GetNamespace(), name: a.String() + "/" + reduced.GetName()}
		}
	}
	for i, batch := range batches {
		batches[i] = slices.DeleteFunc(batch, func(e entry) bool { return e.other != nil && e.custom != nil })
	}
	return batches, nil
}

func catalogOf(own []*unstructured.Unstructured) (catalog adapter.Catalog) {
	for _, object := range own {
		if a, _ := adapter.Parse(object); a != nil { // it was checked as it was read
			catalog = catalog.With(a)
		}
	}
	return catalog
}

func (r *reducer) reduceBy(a object.Reducer, text []byte) (*unstructured.Unstructured, error) {
	reduce := func(text []byte) (reduced, whole *unstructured.Unstructured, err error) {
		whole = &unstructured.Unstructured{}
		if err := utiljson.Unmarshal(text, &whole.Object); err != nil {
			return nil, nil, errors.New("it is not valid JSON")
		}
		if reduced, err = a.Reduce(whole, r.trim); err == nil {
			err = checkQuantities(reduced.Object, nil)
		}
		return reduced, whole, err
	}
	reduced, whole, err := reduce(text)
	if err != nil {
		return nil, err
	}
	// The record of the last apply is a whole manifest, and is reduced in the same way.
	if applied, _, _ := unstructured.NestedString(whole.Object, lastAppliedPath...); applied != "" {
		if record, _, err := reduce([]byte(applied)); err == nil {
			text, _ := stdjson.Marshal(record.Object) // it came from JSON
			_ = unstructured.SetNestedField(reduced.Object, string(text), "metadata", "annotations", v1.LastAppliedConfigAnnotation)
		}
	}
	return reduced, nil
}

var (
	resourceMetadataShape = sync.OnceValue(func() *rawjson.Shape { return rawjson.NewShape(metadataFields) })
	claimTemplateShape    = sync.OnceValue(func() *rawjson.Shape {
		return rawjson.NewShape(`metadata{name labels annotations{` + api.Annotations + `}} spec`)
	})
)

// trim is an [object.Trim]. It puts a part where a built-in kind has it, and so keeps the same of it.
func (r *reducer) trim(part string, value map[string]any) (map[string]any, error) {
	shape, at := templateShape(), []string(nil)
	var whole any = value
	switch adapter.Treatment(part) {
	case adapter.Metadata:
		shape, at, whole = resourceMetadataShape(), []string{"metadata"}, map[string]any{"metadata": value}
	case adapter.Containers, adapter.Volumes:
		at, whole = []string{"spec", part}, map[string]any{"spec": map[string]any{part: value}}
	case adapter.ClaimTemplate:
		shape = claimTemplateShape()
	}
	text, _ := stdjson.Marshal(whole) // it came from JSON
	kept, err := shape.Keep(nil, text)
	if err != nil {
		return nil, err
	}
	if adapter.Treatment(part) == adapter.PodTemplate {
		if digest, err := r.digest(text); err == nil { // the operator will meet what is wrong with the rest
			kept = rawjson.Set(kept, digest, digestPath...)
		}
	}
	value = map[string]any{}
	return value, utiljson.Unmarshal(rawjson.Get(kept, at...), &value)
}

func (m *document) JSONBy(a object.Reducer) ([]byte, error) {
	reduced, err := new(reducer).reduceBy(a, m.JSON())
	if err != nil {
		return nil, err
	}
	return stdjson.Marshal(reduced.Object)
}

// listCustom lists the kinds that have an adapter and that the cluster serves. Whatever goes wrong with one is a gap.
func (l *lister) listCustom(ctx context.Context) (entries []entry, _ error) {
	discover := func(into any, path ...string) error {
		text, err := l.client.Get().AbsPath(path...).Do(ctx).Raw()
		if err != nil {
			return err
		}
		return stdjson.Unmarshal(text, into)
	}
	var served metav1.APIGroupList
	if err := discover(&served, "/apis"); err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("cannot list the cluster's API groups: %w", err)
	}
	versions := map[string]*metav1.APIResourceList{}
	for _, a := range catalogOf(l.Adapters).All() {
		group := slices.IndexFunc(served.Groups, func(g metav1.APIGroup) bool { return g.Name == a.Group })
		if group < 0 {
			continue
		}
		for _, version := range served.Groups[group].Versions { // the preferred one is first
			var err error
			if versions[version.GroupVersion] == nil {
				list := &metav1.APIResourceList{}
				if err = discover(list, "/apis", version.GroupVersion); err == nil {
					versions[version.GroupVersion] = list
				}
			}
			if err == nil && !slices.ContainsFunc(versions[version.GroupVersion].APIResources, func(r metav1.APIResource) bool { return r.Name == a.Resource }) {
				continue
			}
			k := &kind{Resource: &api.Resource{APIVersion: version.GroupVersion, Kind: a.Kind, Name: a.Resource, Namespaced: true, Without: "what they ask of pods is unknown"}}
			listed, err := l.listOrGap(ctx, k)
			if ctx.Err() != nil {
				return nil, ctx.Err()
			} else if err != nil { // such as a conversion webhook that is down
				gap := object.Gap{Resource: k.String(), Text: fmt.Sprintf("the cluster could not list %s: %s", k, k.Without)}
				listed = []entry{(&snapshotInfo{Unlisted: []object.Gap{gap}}).entry()}
			}
			entries = append(entries, listed...)
			break
		}
	}
	return entries, nil
}
