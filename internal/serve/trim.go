package serve

import (
	"hash/maphash"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
)

// A trimmer cuts freshly decoded objects down to what scheduling reads, and has like objects
// share what is left. Environment values and commands are thus dropped on arrival.
type trimmer struct {
	shapes  recent[*podShape]
	strings recent[string]
	encoded []byte
}

// A podShape is the part of a pod that its replicas have in common.
type podShape struct {
	encoded            string
	spec               v1.PodSpec
	statuses, initials []v1.ContainerStatus
	labels             map[string]string
}

func (t *trimmer) trim(o object) {
	o.SetManagedFields(nil)
	o.SetFinalizers(nil)
	switch o := o.(type) {
	case *v1.Pod:
		t.trimPod(o)
	case *v1.Node:
		t.trimNode(o)
	case *v1.Service:
		o.Annotations, o.Labels, o.Status = nil, nil, v1.ServiceStatus{}
		o.Spec = v1.ServiceSpec{Selector: o.Spec.Selector}
	case *appsv1.ReplicaSet:
		o.Annotations, o.Labels, o.Status = nil, nil, appsv1.ReplicaSetStatus{}
		o.Spec = appsv1.ReplicaSetSpec{Selector: o.Spec.Selector}
	case *appsv1.StatefulSet:
		o.Annotations, o.Labels, o.Status = nil, nil, appsv1.StatefulSetStatus{}
		o.Spec = appsv1.StatefulSetSpec{Selector: o.Spec.Selector}
	case *v1.ReplicationController:
		o.Annotations, o.Labels, o.Status = nil, nil, v1.ReplicationControllerStatus{}
		o.Spec = v1.ReplicationControllerSpec{Selector: o.Spec.Selector}
	default:
		delete(o.GetAnnotations(), v1.LastAppliedConfigAnnotation)
	}
}

func (t *trimmer) trimNode(node *v1.Node) {
	node.Annotations, node.OwnerReferences = nil, nil
	node.Spec = v1.NodeSpec{Taints: node.Spec.Taints, Unschedulable: node.Spec.Unschedulable}
	node.Status = v1.NodeStatus{Allocatable: node.Status.Allocatable, Images: node.Status.Images}
	for _, image := range node.Status.Images {
		for i, name := range image.Names {
			slot := t.strings.slot(maphash.String(seed, name))
			if *slot != name {
				*slot = name
			}
			image.Names[i] = *slot
		}
	}
}

func (t *trimmer) trimPod(pod *v1.Pod) {
	shape := t.share(&v1.Pod{
		Spec: v1.PodSpec{
			Containers:                trimContainers(pod.Spec.Containers),
			InitContainers:            trimContainers(pod.Spec.InitContainers),
			Resources:                 pod.Spec.Resources,
			Overhead:                  pod.Spec.Overhead,
			ResourceClaims:            pod.Spec.ResourceClaims,
			HostNetwork:               pod.Spec.HostNetwork,
			NodeSelector:              pod.Spec.NodeSelector,
			Affinity:                  pod.Spec.Affinity,
			Tolerations:               pod.Spec.Tolerations,
			TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints,
			SchedulerName:             pod.Spec.SchedulerName,
			SchedulingGates:           pod.Spec.SchedulingGates,
			Priority:                  pod.Spec.Priority,
			PreemptionPolicy:          pod.Spec.PreemptionPolicy,
		},
		Status: v1.PodStatus{
			ContainerStatuses:     trimStatuses(pod.Status.ContainerStatuses),
			InitContainerStatuses: trimStatuses(pod.Status.InitContainerStatuses),
		},
	})
	if !maps.Equal(shape.labels, pod.Labels) {
		shape.labels = pod.Labels
	}
	pod.Labels, pod.Annotations, pod.GenerateName = shape.labels, nil, ""

	node, volumes := pod.Spec.NodeName, keep(pod.Spec.Volumes, restrictsPlacement)
	pod.Spec = shape.spec
	pod.Spec.NodeName, pod.Spec.Volumes = node, volumes
	pod.Status = v1.PodStatus{
		Phase:                 pod.Status.Phase,
		StartTime:             pod.Status.StartTime,
		NominatedNodeName:     pod.Status.NominatedNodeName,
		Resources:             pod.Status.Resources,
		AllocatedResources:    pod.Status.AllocatedResources,
		ContainerStatuses:     shape.statuses,
		InitContainerStatuses: shape.initials,
		Conditions: keep(pod.Status.Conditions, func(c *v1.PodCondition) bool {
			return c.Type == v1.DisruptionTarget || c.Type == v1.PodResizePending || c.Type == v1.PodScheduled && node == ""
		}),
	}
}

// share returns the shape of a recent pod that encodes as this one does, or else this one's.
func (t *trimmer) share(pod *v1.Pod) *podShape {
	size := pod.Size()
	t.encoded = slices.Grow(t.encoded[:0], size)[:size]
	_, err := pod.MarshalToSizedBuffer(t.encoded)
	slot := t.shapes.slot(maphash.Bytes(seed, t.encoded))
	if err != nil || *slot == nil || (*slot).encoded != string(t.encoded) {
		*slot = &podShape{encoded: string(t.encoded), spec: pod.Spec, statuses: pod.Status.ContainerStatuses, initials: pod.Status.InitContainerStatuses}
	}
	return *slot
}

func trimContainers(containers []v1.Container) []v1.Container {
	for i := range containers {
		c := &containers[i]
		*c = v1.Container{
			Name: c.Name, Image: c.Image, RestartPolicy: c.RestartPolicy,
			Resources: v1.ResourceRequirements{Requests: c.Resources.Requests},
			Ports:     keep(c.Ports, func(p *v1.ContainerPort) bool { return p.HostPort > 0 }),
		}
	}
	return containers
}

// trimStatuses keeps what counts while a pod is being resized.
func trimStatuses(statuses []v1.ContainerStatus) []v1.ContainerStatus {
	for i := range statuses {
		s := &statuses[i]
		*s = v1.ContainerStatus{Name: s.Name, AllocatedResources: s.AllocatedResources, Resources: s.Resources}
		if s.Resources != nil {
			s.Resources.Limits = nil
		}
	}
	return statuses
}

func restrictsPlacement(v *v1.Volume) bool {
	return v.Projected == nil && v.ConfigMap == nil && v.Secret == nil && v.DownwardAPI == nil && v.EmptyDir == nil && v.HostPath == nil
}

// keep copies the wanted items, so that the rest can be collected.
func keep[T any](items []T, wanted func(*T) bool) (kept []T) {
	for i := range items {
		if wanted(&items[i]) {
			kept = append(kept, items[i])
		}
	}
	return kept
}

// recent is a cache of fixed size in which a value displaces any other with its hash.
type recent[T any] []T

const recentSlots = 4096

var seed = maphash.MakeSeed()

func (r *recent[T]) slot(hash uint64) *T {
	if *r == nil {
		*r = make([]T, recentSlots)
	}
	return &(*r)[hash%recentSlots]
}
