package sim

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/admission"
)

// A defaulter defaults a snapshot's objects. Templates that the readers gave one list of
// containers or volumes, as a Deployment's and its ReplicaSet's, go on sharing it.
type defaulter struct {
	chain      *admission.Chain
	containers defaulted[v1.Container]
	volumes    defaulted[v1.Volume]
}

// defaulted holds lists by the first item of the one that each was made from.
type defaulted[T any] map[*T][]T

func (d defaulter) apply(object runtime.Object) {
	if template, _ := admission.Template(object); template != nil {
		defer d.containers.once(&template.Spec.Containers)()
		defer d.containers.once(&template.Spec.InitContainers)()
		defer d.volumes.once(&template.Spec.Volumes)()
	}
	d.chain.Default(object)
}

// once takes a list out of the way if it has been defaulted before. Call done after the defaulting.
func (d defaulted[T]) once(list *[]T) (done func()) {
	if len(*list) == 0 {
		return func() {}
	}
	key := &(*list)[0]
	if known := d[key]; len(known) == len(*list) {
		*list = nil
		return func() { *list = known }
	}
	return func() { d[key] = *list }
}
