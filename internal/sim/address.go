package sim

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/kinds/adapter"
)

// An address is where an operator looks for objects: a kind in a namespace, and a name or a label if it seeks one.
type address struct {
	Ref
	label label
}

func addressOf(namespace string, q adapter.Query) address {
	at := address{Ref: Ref{namespace, q.Kind, q.Name}}
	if q.Name == "" && len(q.Labels) > 0 {
		key := slices.Min(slices.Collect(maps.Keys(q.Labels)))
		at.label = label{key, q.Labels[key]}
	}
	return at
}

// addressesOf lists those, besides its name, at which an object is found.
func addressesOf(ref Ref, object runtime.Object) (all []address) {
	for l := range labelsOf(object.(metav1.Object).GetLabels()) {
		all = append(all, address{Ref{ref.Namespace, ref.Kind, ""}, l})
	}
	return all
}

// namesAt lists in order the objects that are at an address, and any that were.
func (r *resources) namesAt(at address) []string {
	if at.Name != "" {
		return []string{at.Name}
	}
	return slices.Compact(slices.Sorted(slices.Values(r.filed[at])))
}

// follow has a resource's operator hear of changes at an address.
func (r *resources) follow(res *resource, at address) {
	if !slices.Contains(r.askers[at], res) {
		put(r, r.askers, at, append(r.askers[at], res))
	}
}
