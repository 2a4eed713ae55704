package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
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
	"github.com/berth-scheduler/berth/internal/pools"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

// An Origin is a place in the user's input.
type Origin struct {
	File     string
	Line     int    // 0 if unknown
	Template string // the chart file named by Helm's "# Source:" comment
}

func (o Origin) String() string {
	if o.Line == 0 {
		return o.File
	}
	return fmt.Sprintf("%s:%d", o.File, o.Line)
}

// A Manifest is one object that the user means to apply.
type Manifest struct {
	// Object has its kind and namespace filled in but is not defaulted. It is
	// *unstructured.Unstructured for custom kinds and when Unserved is set.
	Object runtime.Object
	Origin
	// Unserved explains an API version that Kubernetes no longer serves.
	Unserved string

	given object // with no piece if the text is generated, and so has no lines to point at
}

// JSON returns the object as the user gave it.
func (m *Manifest) JSON() []byte { return m.given.json }

// JSONFor returns the object reduced as a snapshot's objects are, ready to be
// merged onto live, the snapshot's object of the same name, which may be nil.
// The merge changes live's pod template if and only if the whole manifest would
// change the whole template.
func (m *Manifest) JSONFor(live runtime.Object) ([]byte, error) {
	k := kindOf(m.given.typeMeta)
	if k == nil {
		return m.JSON(), nil
	}
	reduced, err := new(reducer).reduce(nil, k, m.JSON())
	stored, exists := live.(metav1.Object)
	if err != nil || k.template == "" || !exists {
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
func (m *Manifest) storedDigest() []byte {
	object := m.Object.DeepCopyObject()
	admission.Default(object)
	template, _ := admission.Template(object)
	if template == nil {
		return nil
	}
	text, _ := jsonv1.Marshal(template) // it came from JSON
	digest, _ := new(reducer).digest(text)
	return digest
}

// LineOf returns the line of a field such as
// "spec.template.spec.tolerations[0].key" or "metadata.labels[app.kubernetes.io/name]",
// or else of its nearest ancestor that the file spells out.
func (m *Manifest) LineOf(fieldPath string) int {
	if m.given.piece == nil {
		return m.Line
	}
	return m.given.locate(fieldPath).Line
}

// Refusal returns the API server's objections to the object as one error that
// gives the file and line of each. It is nil if there are none.
func (m *Manifest) Refusal(objections field.ErrorList) error {
	return joinFaults(m.faults(objections))
}

func (m *Manifest) faults(objections field.ErrorList) []*Error {
	var faults []*Error
	for _, objection := range objections[:min(len(objections), maxFaults)] {
		at := m.Origin
		at.Line = m.LineOf(objection.Field)
		faults = append(faults, &Error{Origin: at, Cause: m.given.subject() + objection.Error()})
	}
	return faults
}

// ReadManifests reads what would be applied, in the order given, and refuses
// what kubectl apply would be refused.
func ReadManifests(ctx context.Context, files Files) ([]*Manifest, error) {
	manifests, err := readFiles(ctx, files, newManifestPipeline(files.namespace()))
	if err == nil && len(manifests) == 0 && len(files.Paths) > 0 {
		err = errors.New("no objects in " + files.names())
	}
	return manifests, err
}

type manifestDecoder struct{ namespace string }

func newManifestPipeline(namespace string) *pipeline[*Manifest] {
	return newPipeline(func() decoder[*Manifest] { return manifestDecoder{namespace} }, true)
}

// The API server takes base64 with line breaks.
var strict = json.JoinOptions(json.RejectUnknownMembers(true), jsonv1.ParseBytesWithLooseRFC4648(true))

func (manifestDecoder) accepts(text []byte) bool { return jsontext.Value(text).IsValid() }

func (d manifestDecoder) decode(dst []*Manifest, o *object) ([]*Manifest, []*Error) {
	unserved, fault := servedAs(o)
	if fault != nil {
		return dst, []*Error{fault}
	}
	m := &Manifest{Origin: o.locate(""), Unserved: unserved, given: *o}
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
		meta.SetNamespace(cmp.Or(meta.GetNamespace(), d.namespace))
	} else {
		meta.SetNamespace("")
	}

	defaulted := m.Object.DeepCopyObject()
	admission.Default(defaulted)
	return append(dst, m), m.faults(append(admission.Validate(defaulted), pools.Validate(defaulted)...))
}
