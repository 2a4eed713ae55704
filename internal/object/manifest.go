package object

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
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
	// Unserved explains an API version that the cluster's release does not serve.
	Unserved string
	Text
}

// A Reducer cuts a custom resource down to what a snapshot holds.
type Reducer interface {
	Reduce(*unstructured.Unstructured, Trim) (*unstructured.Unstructured, error)
}

// A Trim does the same for a part of one that has a type of Kubernetes' own, such as a "podTemplate". Lists go item by item.
type Trim func(part string, value map[string]any) (map[string]any, error)

// Text is a manifest as the user wrote it.
type Text interface {
	// JSON returns it whole.
	JSON() []byte
	// JSONFor returns it reduced as a snapshot's objects are, ready to be merged onto live,
	// the snapshot's object of the same name, which may be nil. The merge changes live's
	// pod template if and only if the whole manifest would change the whole template.
	JSONFor(live runtime.Object) ([]byte, error)
	// JSONBy is JSONFor for a custom resource, which its adapter reduces.
	JSONBy(adapter Reducer) ([]byte, error)
	// LineOf returns the line of a field such as "spec.template.spec.tolerations[0].key" or
	// "metadata.labels[app.kubernetes.io/name]", or else of its nearest ancestor that the file spells out.
	LineOf(fieldPath string) int
	// Refusal returns the API server's objections to the object as one error that
	// gives the file and line of each. It is nil if there are none.
	Refusal(objections field.ErrorList) error
	// Rewritten returns the manifest that the user would have after editing this one
	// into text. It is not validated, and its lines are still those of the original.
	Rewritten(text []byte) (*Manifest, error)
}
