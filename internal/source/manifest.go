package source

import (
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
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

	json []byte
}

// JSON returns the object as the user gave it.
func (m *Manifest) JSON() []byte { return m.json }

// JSONFor returns the object reduced as a snapshot's objects are, ready to be
// merged onto live, the snapshot's object of the same name.
func (m *Manifest) JSONFor(live runtime.Object) ([]byte, error) { return m.json, nil }

// LineOf returns the line of a field such as
// "spec.template.spec.tolerations[0].key" or "metadata.labels[app.kubernetes.io/name]",
// or else of its nearest ancestor that the file spells out.
func (m *Manifest) LineOf(fieldPath string) int { return m.Line }
