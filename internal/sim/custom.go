package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/words"
)

// putCustom stores a custom resource, and returns its first workload. One that
// may lead to pods and has no adapter is a workload that cannot be checked.
func (w *World) putCustom(object *unstructured.Unstructured) (*Workload, error) {
	if w.resources.adapterOf(object) != nil {
		return w.resources.put(object)
	}
	w.write(w.keyOf(object), object)
	if autoscale.Defines(object) {
		return nil, w.scaler.poolsChanged(object)
	}
	if w.effectOf(object) != kinds.Pods {
		return nil, nil
	}
	return w.putOpaque(object), nil
}

func (w *World) putOpaque(object *unstructured.Unstructured) *Workload {
	wl := w.workload(ownRef(object))
	save(w, wl)
	wl.Object, wl.Action, wl.Set.Opaque = object, Rollout, wl.Unchecked
	if wl.revisions == nil {
		wl.Action, wl.revisions = Create, []*revision{{}}
	}
	return wl
}

// effectOf lets the cluster's evidence outrank what is known of a kind.
func (w *World) effectOf(object *unstructured.Unstructured) kinds.Effect {
	if w.owners[object.GroupVersionKind().GroupKind()] {
		return kinds.Pods
	}
	return kinds.EffectOf(object)
}

// noteOwners records the custom kinds that own a pod or a workload.
func (w *World) noteOwners(object metav1.Object) {
	for _, owner := range object.GetOwnerReferences() {
		if group, _, _ := strings.Cut(owner.APIVersion, "/"); strings.Contains(group, ".") {
			w.owners[schema.GroupKind{Group: group, Kind: owner.Kind}] = true
		}
	}
}

// assumeInert counts, in one line, the manifests of kinds that berth knows nothing about.
func (w *World) assumeInert(manifests []*object.Manifest) {
	unknown, total := map[string]bool{}, 0
	for _, m := range manifests {
		if custom, ok := m.Object.(*unstructured.Unstructured); ok && m.Unserved == "" && w.resources.adapterOf(custom) == nil && w.effectOf(custom) == kinds.Unknown {
			unknown[custom.GroupVersionKind().GroupKind().String()] = true
			total++
		}
	}
	if total > 0 {
		w.Assume(fmt.Sprintf("%s of unknown kind %s assumed to make no pods: %s",
			words.Count(total, "object"), words.Plural(total, "is", "are"), words.List(slices.Sorted(maps.Keys(unknown)), 8)))
	}
}

// Opaque says why berth cannot tell which pods its object asks for, or returns "".
func (wl *Workload) Opaque() string { return wl.Set.Opaque }

// Unmodelled says why berth cannot place a pod, or returns "".
func (w *World) Unmodelled(pod *v1.Pod) string {
	if key, grouped := engine.GroupOf(pod); grouped {
		return cmp.Or(w.podDoubt(pod), w.groupDoubt(key))
	}
	return w.podDoubt(pod)
}

// podDoubt is the part of Unmodelled that no PodGroup can change.
func (w *World) podDoubt(pod *v1.Pod) string {
	if gang := kinds.GangOf(pod); gang != "" {
		return fmt.Sprintf("it starts with the rest of pod group %q or not at all, which is not modelled", gang)
	}
	return cmp.Or(w.engine.Unmodelled(pod), w.deviceDoubt(pod))
}

// leadsToPods reports whether a manifest that could not be read as its kind would have made pods.
func leadsToPods(object runtime.Object) bool {
	custom, ok := object.(*unstructured.Unstructured)
	return ok && kinds.EffectOf(custom) == kinds.Pods
}
