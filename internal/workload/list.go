package workload

import (
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// List returns, in order, the stored objects of one type, such as *v1.PersistentVolume. Pods are not among them.
func List[T runtime.Object](w *World) []T {
	var refs []Ref
	for ref, object := range w.objects {
		if _, ok := object.(T); ok {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, Ref.Compare)
	list := make([]T, len(refs))
	for i, ref := range refs {
		list[i] = w.objects[ref].(T)
	}
	return list
}

// EachUnplaced yields the pods of [World.Unplaced] in no order, which is quicker.
func (w *World) EachUnplaced() iter.Seq[*Pod] { return maps.Keys(w.unplaced) }
