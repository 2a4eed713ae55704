package sim

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
)

// Pruned is an object that goes because the manifests lack it.
type Pruned struct {
	Ref
	Workload bool
	Pods     int // that go with it
}

// Deliver sets [Options.Delivery] for the manifests that will be installed, and finds what they prune.
// It returns a warning, which is an assumption too, if the request may not be what the user meant.
func (w *World) Deliver(request delivery.Request, manifests []*object.Manifest) (warning string, err error) {
	if request.Release != "" || request.Selector != nil {
		if warning, err = request.Resolve(w.pairs(manifests), w.absent(manifests)); warning != "" {
			w.Assume(warning)
		}
	}
	w.Delivery = request
	return warning, err
}

func (w *World) pairs(manifests []*object.Manifest) []delivery.Pair {
	pairs := make([]delivery.Pair, len(manifests))
	for i, m := range manifests {
		pairs[i] = delivery.Pair{Manifest: m.Object, Live: w.live(RefOf(m.Object))}
	}
	return pairs
}

// absent lists, in order, the objects and bare pods that no manifest names.
func (w *World) absent(manifests []*object.Manifest) []runtime.Object {
	objects := maps.Clone(w.objects)
	for _, wl := range w.Workloads("") {
		if wl.Is(kinds.Bare) && wl.Object != nil {
			objects[wl.Ref] = wl.Object
		}
	}
	for _, m := range manifests {
		ref := RefOf(m.Object)
		if m.Unserved != "" {
			ref.Kind = m.Object.GetObjectKind().GroupVersionKind().Kind
		}
		delete(objects, ref)
	}
	list := make([]runtime.Object, 0, len(objects))
	for _, ref := range slices.SortedFunc(maps.Keys(objects), Ref.Compare) {
		list = append(list, objects[ref])
	}
	return list
}

// prune deletes objects, and the workloads that the cluster would delete with them.
func (w *World) prune(removals []delivery.Removal) (pruned []Pruned) {
	var remove func(ref Ref, object runtime.Object)
	remove = func(ref Ref, object runtime.Object) {
		if wl := w.Workload(ref); wl != nil {
			pruned = append(pruned, Pruned{ref, true, wl.Active()})
			w.deleteWorkload(wl)
		} else if w.objects[ref] != nil {
			pruned = append(pruned, Pruned{Ref: ref})
		}
		if res := w.resources.all[ref]; res != nil {
			for _, wl := range res.sets {
				remove(wl.Ref, nil)
			}
		}
		if object != nil {
			w.Delete(object)
		}
		switch ref.Kind {
		case "Namespace":
			for _, wl := range w.Workloads(ref.Name) {
				remove(wl.Ref, wl.Object)
			}
		case kinds.CronJob:
			for _, wl := range w.Workloads(ref.Namespace) {
				if job, ok := wl.Object.(metav1.Object); ok && controllerOf(job) == ref {
					remove(wl.Ref, wl.Object)
				}
			}
		}
	}
	for _, r := range removals {
		remove(RefOf(r.Object), r.Object)
	}
	return pruned
}
