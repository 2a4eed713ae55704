package sim

import (
	"errors"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// A Refusal is the API server turning down one sound manifest, which leaves the others to go on.
type Refusal struct {
	Ref
	Manifest *object.Manifest
	Reason   string
	// Waits is set if the server would take it, and it is the delivery that hangs on it.
	Waits bool
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%s: %s: %s", r.Manifest.Origin, r.Ref, r.Reason)
}

// HasPods reports whether the refused object would have led to pods.
func (r *Refusal) HasPods() bool {
	return leadsToPods(r.Manifest.Object)
}

// HidesDemand reports whether the World lacks pods that the manifest asks for, or has only their live version.
func (r *Refusal) HidesDemand() bool {
	template, _ := admission.Template(r.Manifest.Object)
	return !r.Waits && (template != nil || r.HasPods())
}

// Apply creates a manifest's object, or updates the one of its name as the tool
// that delivered that would. It returns the workload, if the object is one.
// The error is a [*Refusal], or else says what makes the manifest invalid.
func (w *World) Apply(m *object.Manifest) (*Workload, error) {
	ref := RefOf(m.Object)
	if m.Unserved != "" {
		ref.Kind = m.Object.GetObjectKind().GroupVersionKind().Kind
		return nil, &Refusal{Ref: ref, Manifest: m, Reason: m.Unserved}
	}
	if err := checkSize(m); err != nil {
		return nil, err
	}
	object, err := w.merged(ref, m)
	if err != nil {
		return nil, err
	}
	if w.resources.adapterOf(object) != nil {
		put(w, w.resources.manifests, nameOf(m), m)
	}
	wl, err := w.Put(object)
	switch {
	case err != nil && (ref.Kind == kindClaim || ref.Kind == api.ResourceClaims.Kind):
		return nil, &Refusal{Ref: ref, Manifest: m, Reason: err.Error()}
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

// live returns the cluster's object of a name, or nil.
func (w *World) live(ref Ref) runtime.Object {
	if ref.Kind == kinds.Pod {
		if p := w.Pod(ref.Namespace, ref.Name); p != nil && !p.New {
			return p.Whole()
		}
	}
	return w.objects[ref]
}

// merged returns the object to store. If the live one must be made anew, it deletes that.
func (w *World) merged(ref Ref, m *object.Manifest) (runtime.Object, error) {
	create := func() (runtime.Object, error) {
		put(w, w.applied, ref, true)
		return m.Object, nil
	}
	live := w.live(ref)
	previous := w.previous[ref]
	if live == nil || w.applied[ref] && previous == nil || reflect.TypeOf(live) != reflect.TypeOf(m.Object) {
		return create()
	}
	if w.applied[ref] && delivery.Vanishes(previous.Object) {
		w.Delete(live)
		return create()
	}
	if known := w.merges[m]; known.live == live {
		return known.result, nil
	}
	update := delivery.UpdateOf(m.Object.(metav1.Object), live.(metav1.Object))
	switch update {
	case delivery.Leave:
		return live, nil
	case delivery.Recreate:
		w.Delete(live)
		return create()
	}
	result, err := w.mergeOnto(live, previous, m)
	if conflict, ok := errors.AsType[*delivery.Conflict](err); ok {
		return nil, &Refusal{Ref: ref, Manifest: m, Reason: conflict.Error()}
	} else if err != nil {
		return nil, fmt.Errorf("%s: %s: %w", m.Origin, ref, err)
	}
	if objections := admission.ValidateUpdate(result, live); len(objections) > 0 {
		switch {
		case update == delivery.RecreateIfNeeded:
			w.Delete(live)
			return create()
		case w.RefuseUpdates:
			return nil, &Refusal{Ref: ref, Manifest: m, Reason: objections.ToAggregate().Error()}
		}
		return nil, m.Refusal(objections)
	}
	if ref.Kind == kinds.Pod {
		result = m.Object // what it may change is all in the manifest
	}
	w.merges[m] = merge{live, result}
	return result, nil
}

// mergeOnto returns what an update makes of a live object. The previous manifest is nil if it is unknown.
func (w *World) mergeOnto(live runtime.Object, previous, m *object.Manifest) (runtime.Object, error) {
	if w.applied[RefOf(live)] { // it is the previous manifest, whole, and nobody else has had a hand in it
		whole := m.Object.DeepCopyObject()
		admission.Default(whole)
		return whole, nil
	}
	modified, err := m.JSONFor(live)
	if a := w.resources.adapterOf(live); a != nil {
		modified, err = m.JSONBy(a)
	}
	switch {
	case err != nil:
		return nil, err
	case previous == nil:
		return delivery.Merge(live, modified, w.Delivery.ForceConflicts)
	}
	original, err := previous.JSONFor(live)
	if err != nil {
		return nil, err
	}
	return delivery.MergeAfter(live, original, modified)
}
