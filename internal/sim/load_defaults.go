package sim

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/admission"
)

// A defaulter defaults a snapshot's workloads. Templates that the readers gave one list of
// containers or volumes, as a Deployment's and its ReplicaSet's, go on sharing it.
type defaulter struct {
	chain      *admission.Chain
	containers defaulted[v1.Container]
	volumes    defaulted[v1.Volume]
}

// defaulted holds lists by the first item of the one that each was made from.
type defaulted[T any] map[*T]*[]T

// apply returns the workload's template.
func (d defaulter) apply(object runtime.Object) *v1.PodTemplateSpec {
	template, _ := admission.Template(object)
	spec := &template.Spec
	containers, inits, volumes := d.containers.hide(&spec.Containers), d.containers.hide(&spec.InitContainers), d.volumes.hide(&spec.Volumes)
	d.chain.Default(object)
	template, _ = admission.Template(object) // a ReplicationController's is now a copy
	spec = &template.Spec
	d.containers.restore(&spec.Containers, containers)
	d.containers.restore(&spec.InitContainers, inits)
	d.volumes.restore(&spec.Volumes, volumes)
	return template
}

// hide takes a list out of the way if it has been defaulted before. It returns the list as it was.
func (d defaulted[T]) hide(list *[]T) (given []T) {
	if given = *list; len(given) > 0 {
		if known := d[&given[0]]; known != nil && len(*known) == len(given) {
			*list = nil
		}
	}
	return given
}

func (d defaulted[T]) restore(list *[]T, given []T) {
	switch {
	case len(given) == 0:
	case *list == nil:
		*list = *d[&given[0]]
	default:
		d[&given[0]] = list
	}
}
