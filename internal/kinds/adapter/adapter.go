// Package adapter turns a custom resource into the pod sets and budgets that its operator would make.
//
// Each kind has an [Adapter], which is data: a berth.dev/v1 object that lists the resource's fields and
// gives its sets as templates with ${expressions}. The built-in ones are files in the format that users
// write, which docs/operators.md describes. Every value that a template copies remembers the field that
// it came from, so a [Set] can name the line behind a rule, and turn a change to its pods into a change
// to the resource. The package does no I/O.
package adapter

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/berth-scheduler/berth/internal/fieldtype"
)

// Kind is the kind of an adapter itself.
var Kind = schema.GroupVersionKind{Group: "berth.dev", Version: "v1", Kind: "Adapter"}

// An Adapter describes one namespaced custom kind. It is safe for concurrent use.
type Adapter struct {
	schema.GroupKind
	// Resource is the kind's name in URLs and RBAC rules.
	Resource string

	spec        description
	env         func() (*cel.Env, error)
	expressions sync.Map // of func() (expression, error), by their text
}

// A description is an adapter's spec. Each field of type any is a template: see [scope.render].
type description struct {
	Kind    string         `json:"kind"`
	Fields  map[string]any `json:"fields"`
	Related map[string]any `json:"related"`
	Let     map[string]any `json:"let"`
	Sets    any            `json:"sets"`
	Budgets any            `json:"budgets"`
	// Unchecked gives reasons why this resource's pods cannot be told.
	Unchecked any `json:"unchecked"`
	// Ends is set for work that finishes, so that a resource in the cluster may rightly have no pods.
	Ends bool `json:"ends"`
	// Via is a kind that owns each set's pods under the set's name, and that snapshots leave out.
	Via string `json:"via"`
	// PartOf is the kind whose adapter tells this one's pods.
	PartOf string `json:"partOf"`
}

// Defines reports whether an object is an adapter.
func Defines(object *unstructured.Unstructured) bool { return object.GroupVersionKind() == Kind }

// Parse reads a user's adapter, and checks all that can be checked without a resource.
func Parse(object *unstructured.Unstructured) (*Adapter, field.ErrorList) {
	a, errs := decode(object)
	if len(errs) == 0 {
		errs = a.check()
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return a, nil
}

func decode(object *unstructured.Unstructured) (*Adapter, field.ErrorList) {
	a, spec := &Adapter{}, field.NewPath("spec")
	text, _ := json.Marshal(object.Object["spec"]) // it was read from JSON
	unknown, err := kjson.UnmarshalStrict(text, &a.spec)
	if err != nil {
		return nil, field.ErrorList{fieldtype.Fault[map[string]description](slices.Concat([]byte(`{"spec":`), text, []byte("}")), spec)}
	}
	var errs field.ErrorList
	for _, err := range unknown {
		if err, ok := errors.AsType[kjson.FieldError](err); ok {
			errs = append(errs, noSuchField(reflect.TypeFor[description](), spec, err.FieldPath()))
		}
	}
	a.Resource, a.Group, _ = strings.Cut(object.GetName(), ".")
	a.Kind = a.spec.Kind
	if !strings.Contains(a.Group, ".") || len(validation.IsDNS1123Subdomain(object.GetName())) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), object.GetName(), "must be the name of the kind's CustomResourceDefinition, such as caches.example.com"))
	}
	if a.spec.Kind == "" {
		errs = append(errs, field.Required(spec.Child("kind"), "the kind that it describes"))
	}
	a.env = sync.OnceValues(a.newEnv)
	return a, errs
}

// MakesPods reports whether it has sets. Other adapters only say what to keep of objects that others read.
func (a *Adapter) MakesPods() bool { return a.spec.Sets != nil }

// HasWorkloads reports whether it makes pods, or is part of a kind that does.
func (a *Adapter) HasWorkloads() bool { return a.MakesPods() || a.spec.PartOf != "" }

// Whole is the kind that tells this one's pods, as a Kafka does a node pool's. It is empty for most.
func (a *Adapter) Whole() schema.GroupKind { return schema.ParseGroupKind(a.spec.PartOf) }
