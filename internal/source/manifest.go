package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

// A document is a manifest and its [object.Text].
type document struct {
	object.Manifest
	given item // with no piece if the text is generated, and so has no lines to point at
}

func (m *document) JSON() []byte { return m.given.json }

func (m *document) JSONFor(live runtime.Object) ([]byte, error) {
	k := kindOf(m.given.typeMeta)
	if k == nil {
		return m.JSON(), nil
	}
	reduced, err := new(reducer).reduce(nil, k, m.JSON())
	stored, exists := live.(metav1.Object)
	if err != nil || k.Template == "" || !exists {
		return reduced, err
	}
	template, _ := admission.Template(live)
	if template == nil {
		return reduced, nil
	}
	path, digest := k.templatePath(digestPath...), rawjson.Quote(template.Annotations[DigestAnnotation])
	unchanged := [][]byte{digest}
	if !delivery.Replaces(m.Object.(metav1.Object), stored) { // so others' additions stay: see equivalentDigest and deliveredAnnotation
		annotations := stored.GetAnnotations()
		unchanged = append(unchanged, rawjson.Get([]byte(annotations[v1.LastAppliedConfigAnnotation]), path...), rawjson.Quote(annotations[deliveredAnnotation]))
	}
	matches := func(own []byte) bool {
		return own != nil && slices.ContainsFunc(unchanged, func(known []byte) bool { return bytes.Equal(known, own) })
	}
	if matches(rawjson.Get(reduced, path...)) || matches(m.storedDigest()) {
		reduced = rawjson.Set(reduced, digest, path...)
	}
	return reduced, nil
}

// storedDigest is the digest that the manifest's template would have in a cluster, or nil. It differs from that of
// the text where a snapshot keeps all that is written of some containers, which then leave no place for their defaults.
func (m *document) storedDigest() []byte {
	defaulted := m.Object.DeepCopyObject()
	admission.Default(defaulted)
	template, _ := admission.Template(defaulted)
	if template == nil {
		return nil
	}
	text, _ := jsonv1.Marshal(template) // it came from JSON
	digest, _ := new(reducer).digest(text)
	return digest
}

func (m *document) LineOf(fieldPath string) int {
	if m.given.piece == nil {
		return m.Line
	}
	return m.given.locate(fieldPath).Line
}

func (m *document) Refusal(objections field.ErrorList) error {
	return joinFaults(m.faults(objections))
}

func (m *document) Rewritten(text []byte) (*object.Manifest, error) {
	edited := *m
	edited.Text, edited.given.json = &edited, text
	edited.Object = reflect.New(reflect.TypeOf(m.Object).Elem()).Interface().(runtime.Object)
	if err := unmarshal(text, edited.Object, strict); err != nil {
		return nil, fmt.Errorf("%s: %w", m.Origin, err)
	}
	edited.Object.(metav1.Object).SetNamespace(m.Object.(metav1.Object).GetNamespace())
	return &edited.Manifest, nil
}

func (m *document) faults(objections field.ErrorList) []*Error {
	var faults []*Error
	for _, objection := range objections[:min(len(objections), maxFaults)] {
		at := m.Origin
		at.Line = m.LineOf(objection.Field)
		faults = append(faults, &Error{Origin: at, Cause: m.given.subject() + objection.Error()})
	}
	return faults
}

// ReadManifests reads what would be applied, in the order given, and refuses
// what every release would refuse. [Check] holds them to one release.
func ReadManifests(ctx context.Context, files Files) ([]*object.Manifest, error) {
	manifests, err := readFiles(ctx, files, newManifestPipeline(files))
	if err == nil && len(manifests) == 0 && len(files.Paths) > 0 && !files.Found {
		err = errors.New("no objects in " + files.names())
	}
	return slices.Concat(manifests...), err
}

// Check holds manifests to a release, which is known only once the cluster has been read.
// It returns them as that release sees them, and leaves those given fit for another.
func Check(manifests []*object.Manifest, r release.Release) ([]*object.Manifest, error) {
	var faults []*Error
	checked := make([]*object.Manifest, len(manifests))
	for i, given := range manifests {
		d := new(*given.Text.(*document))
		m := &d.Manifest
		m.Text, checked[i] = d, m
		if m.Unserved, _ = servedAs(&d.given, r); m.Unserved != "" {
			untyped, err := runtime.DefaultUnstructuredConverter.ToUnstructured(m.Object)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", m.Origin, err)
			}
			m.Object = &unstructured.Unstructured{Object: untyped}
		}
		faults = append(faults, d.faults(admission.ValidateFor(r, m.Object))...)
	}
	return checked, joinFaults(faults)
}

type manifestDecoder struct{ Files }

func newManifestPipeline(files Files) *pipeline[*object.Manifest] {
	return newPipeline(func() decoder[*object.Manifest] { return manifestDecoder{files} }, true)
}

// The API server takes base64 with line breaks.
var strict = json.JoinOptions(json.RejectUnknownMembers(true), jsonv1.ParseBytesWithLooseRFC4648(true))

func (manifestDecoder) accepts(text []byte) bool { return jsontext.Value(text).IsValid() }

func (d manifestDecoder) decode(dst []*object.Manifest, o *item) ([]*object.Manifest, []*Error) {
	unserved, fault := servedAs(o, release.Oldest)
	if fault != nil {
		return dst, []*Error{fault}
	}
	m := &document{object.Manifest{Origin: o.locate(""), Unserved: unserved}, *o}
	m.Text = m
	// kubectl sends 3.0 as 3.
	text, err := jsontext.AppendFormat(nil, o.json, jsontext.CanonicalizeRawFloats(true))
	m.given.json = text

	gvk := o.groupVersionKind()
	if m.Object, _ = scheme.Scheme.New(gvk); m.Object == nil || unserved != "" {
		m.Object = &unstructured.Unstructured{}
	}
	if err == nil {
		err = unmarshal(text, m.Object, strict)
	}
	if err != nil {
		return dst, []*Error{explain(o, m.Object, err)}
	}
	m.Object.GetObjectKind().SetGroupVersionKind(gvk)
	meta, ok := m.Object.(metav1.Object)
	if !ok {
		return dst, []*Error{o.fault("kind", "a "+o.kind+" is not an object that can be applied", "")}
	}
	if isNamespaced(gvk.GroupKind()) {
		meta.SetNamespace(cmp.Or(meta.GetNamespace(), d.namespace()))
	} else {
		meta.SetNamespace("")
	}

	defaulted := m.Object.DeepCopyObject()
	admission.Default(defaulted)
	return append(dst, &m.Manifest), m.faults(append(admission.Validate(defaulted), d.validate(defaulted)...))
}
