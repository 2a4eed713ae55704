package devices

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Backing names the class whose devices stand for an extended resource on nodes that have none of it, or returns "".
func (x *Index) Backing(name v1.ResourceName) string {
	if !x.features.ExtendedResources {
		return ""
	}
	if class, implicit := strings.CutPrefix(string(name), resourcev1.ResourceDeviceClassPrefix); implicit && x.classes[class] != nil {
		return class
	}
	if x.backing == nil {
		x.backing = map[v1.ResourceName]string{}
		for _, class := range x.classes {
			backed := v1.ResourceName(ptr.Deref(class.Spec.ExtendedResourceName, ""))
			rival := x.classes[x.backing[backed]]
			if rival == nil || cmp.Or(rival.CreationTimestamp.Compare(class.CreationTimestamp.Time), cmp.Compare(class.Name, rival.Name)) < 0 {
				x.backing[backed] = class.Name
			}
		}
	}
	return x.backing[name]
}

// AllocatedExtendedClaim returns the claim that a pod's status names for its extended resources, if that has devices.
func (x *Index) AllocatedExtendedClaim(pod *v1.Pod) (_ Claim, found bool) {
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil {
		if c := x.ownedClaim(pod, status.ResourceClaimName); c != nil && c.holding != nil {
			return c.export(-1), true
		}
	}
	return Claim{}, false
}

func (x *Index) ownedClaim(pod *v1.Pod, name string) *claim {
	if c := x.claims[objectKey{pod.Namespace, name}]; c != nil && c.object != nil && c.object.DeletionTimestamp == nil && metav1.IsControlledBy(c.object, pod) {
		return c
	}
	return nil
}

// ExtendedClaim returns the claim for some of a pod's resources that devices back.
// Its name follows from the pod and the requests, so that to make it twice does no harm.
func (x *Index) ExtendedClaim(pod *v1.Pod, names []v1.ResourceName) Claim {
	spec, mappings := x.extendedRequests(pod, names)
	c := Claim{Namespace: pod.Namespace, Spec: spec, Entry: -1, key: keyOf(spec)}
	c.Name = fmt.Sprintf("%s-extended-resources-%.5x", strings.TrimRight(pod.Name[:min(len(pod.Name), 200)], ".-"), sha256.Sum256([]byte(pod.Name+string(pod.UID)+c.key)))
	if made := x.ownedClaim(pod, c.Name); made != nil {
		c = made.export(-1)
	}
	c.Mappings = mappings
	return c
}

// extendedRequests has a request for each container and resource. An init container
// borrows the devices of those that start after it, and asks only for what it still lacks.
func (x *Index) extendedRequests(pod *v1.Pod, names []v1.ResourceName) (*resourcev1.ResourceClaimSpec, []v1.ContainerExtendedResourceRequest) {
	var requests []resourcev1.DeviceRequest
	var mappings []v1.ContainerExtendedResourceRequest
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for j, name := range names {
		first := len(requests)
		for i, c := range slices.Backward(containers) {
			use := func(request string) {
				mappings = append(mappings, v1.ContainerExtendedResourceRequest{ContainerName: c.Name, ResourceName: string(name), RequestName: request})
			}
			lacking := c.Resources.Requests.Name(name, "").Value()
			if ends := i < len(pod.Spec.InitContainers) && ptr.Deref(c.RestartPolicy, "") != v1.ContainerRestartPolicyAlways; ends {
				for _, r := range requests[first:] {
					if lacking > 0 {
						use(r.Name)
						lacking -= r.Exactly.Count
					}
				}
			}
			if lacking > 0 {
				r := resourcev1.DeviceRequest{Name: fmt.Sprintf("container-%d-request-%d", i, j), Exactly: &resourcev1.ExactDeviceRequest{
					DeviceClassName: x.Backing(name), AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: lacking,
				}}
				requests = append(requests, r)
				use(r.Name)
			}
		}
	}
	slices.Reverse(requests)
	slices.Reverse(mappings)
	return &resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: requests}}, mappings
}
