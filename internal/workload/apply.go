package workload

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/source"
)

// A Refusal is the API server turning down one sound manifest, which leaves the others to go on.
type Refusal struct {
	Ref
	Manifest *source.Manifest
	Reason   string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%s: %s: %s", r.Manifest.Origin, r.Ref, r.Reason)
}

// HasPods reports whether the refused object would have led to pods.
func (r *Refusal) HasPods() bool {
	return leadsToPods(r.Manifest.Object)
}

// Apply does what kubectl apply does with one manifest: it creates the object,
// or merges it onto the one of its name. It returns the workload, if the object is one.
// The error is a [*Refusal], or else says what makes the manifest invalid.
func (w *World) Apply(m *source.Manifest) (*Workload, error) {
	ref := RefOf(m.Object)
	if m.Unserved != "" {
		ref.Kind = m.Object.GetObjectKind().GroupVersionKind().Kind
		return nil, &Refusal{ref, m, m.Unserved}
	}
	if err := checkSize(m); err != nil {
		return nil, err
	}
	object, err := w.merged(ref, m)
	if err != nil {
		return nil, err
	}
	wl, err := w.Put(object)
	switch {
	case err != nil && ref.Kind == kindClaim:
		return nil, &Refusal{ref, m, err.Error()}
	case err != nil:
		return nil, fmt.Errorf("%s: %w", m.Origin, err)
	}
	if wl != nil {
		set(w, &wl.Manifest, m)
		w.NeedWorkload(wl)
	}
	return wl, nil
}

// A merge is remembered because it is slow, and a replayed plan repeats it.
type merge struct{ live, result runtime.Object }

func (w *World) merged(ref Ref, m *source.Manifest) (runtime.Object, error) {
	live := w.objects[ref]
	if p := w.Pod(ref.Namespace, ref.Name); p != nil && !p.New && ref.Kind == KindPod {
		live = p.Pod
	}
	if live == nil || w.applied[ref] || reflect.TypeOf(live) != reflect.TypeOf(m.Object) {
		put(w, w.applied, ref, true)
		return m.Object, nil
	}
	if known := w.merges[m]; known.live == live {
		return known.result, nil
	}
	var result runtime.Object
	modified, err := m.JSONFor(live)
	if err == nil {
		result, _, err = admission.Merge(live, modified)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s: %w", m.Origin, ref, err)
	}
	if err := m.Refusal(admission.ValidateUpdate(result, live)); err != nil {
		return nil, err
	}
	if ref.Kind == KindPod {
		result = m.Object // what it may change is all in the manifest
	}
	w.merges[m] = merge{live, result}
	return result, nil
}
