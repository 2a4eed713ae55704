package source

import (
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Rewritten returns the manifest that the user would have after editing this one
// into text. It is not validated, and its lines are still those of the original.
func (m *Manifest) Rewritten(text []byte) (*Manifest, error) {
	edited := *m
	edited.given.json = text
	edited.Object = reflect.New(reflect.TypeOf(m.Object).Elem()).Interface().(runtime.Object)
	if err := unmarshal(text, edited.Object, strict); err != nil {
		return nil, fmt.Errorf("%s: %w", m.Origin, err)
	}
	edited.Object.(metav1.Object).SetNamespace(m.Object.(metav1.Object).GetNamespace())
	return &edited, nil
}
