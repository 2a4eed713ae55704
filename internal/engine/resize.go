package engine

import (
	v1 "k8s.io/api/core/v1"
	resourcehelpers "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
)

// A resizer returns what a container takes, given what it asks for and what its status says that it has.
type resizer func(asked sum, status *v1.ContainerStatus, endsEarly bool) sum

var noStatus v1.ContainerStatus

// resize raises a request to what is held. A request that the kubelet has found infeasible does not count.
func (s *sum) resize(pod *v1.Pod, held ...v1.ResourceList) {
	if resourcehelpers.IsPodResizeInfeasible(pod) {
		*s = sum{}
	}
	for _, list := range held {
		var actual sum
		actual.read(list)
		s.raise(&actual)
	}
}

// resizedContainer takes the larger of old and new for each container that keeps running.
func resizedContainer(pod *v1.Pod) resizer {
	if len(pod.Status.ContainerStatuses)+len(pod.Status.InitContainerStatuses) == 0 {
		return nil
	}
	return func(s sum, status *v1.ContainerStatus, endsEarly bool) sum {
		if status.Resources != nil && !endsEarly {
			s.resize(pod, status.Resources.Requests, status.AllocatedResources)
		}
		return s
	}
}

// readResizedPod takes the largest of three totals: what is asked for, what is allocated, and what is in force.
func (s *sum) readResizedPod(pod *v1.Pod) {
	infeasible := resourcehelpers.IsPodResizeInfeasible(pod)
	if !infeasible {
		s.readContainers(pod, nil)
	}
	if status := &pod.Status; status.AllocatedResources != nil && status.Resources != nil && status.Resources.Requests != nil {
		s.resize(pod, status.AllocatedResources, status.Resources.Requests)
		return
	}
	for _, inForce := range [...]bool{false, true} {
		var total sum
		total.readContainers(pod, func(s sum, status *v1.ContainerStatus, _ bool) sum {
			switch actual := ptr.Deref(status.Resources, v1.ResourceRequirements{}).Requests; {
			case inForce && actual != nil:
				s.read(actual)
			case status.AllocatedResources != nil || infeasible:
				s.read(status.AllocatedResources)
			}
			return s
		})
		s.raise(&total)
	}
}
