package serve

import (
	"hash/maphash"
	"maps"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-scheduler/berth/internal/object/api"
)

// A trimmer cuts freshly decoded objects down to what scheduling reads, and has like objects
// share what is left. Environment values and commands are thus dropped on arrival.
type trimmer struct {
	shapes  recent[*podShape]
	strings recent[string]
	encoded []byte
}

// pruners clear the fields that scheduling does not read.
var pruners = func() map[reflect.Type]func(reflect.Value) {
	all := map[reflect.Type]func(reflect.Value){}
	for _, r := range api.All {
		if r.Watch == api.Trimmed {
			all[reflect.TypeOf(r.Type)] = r.Pruner()
		}
	}
	return all
}()

// A podShape is the part of a pod that its replicas have in common.
type podShape struct {
	encoded            string
	spec               v1.PodSpec
	statuses, initials []v1.ContainerStatus
	labels             map[string]string
}

func (t *trimmer) trim(o object) {
	o.SetManagedFields(nil)
	if _, isClaim := o.(*resourcev1.ResourceClaim); !isClaim {
		o.SetFinalizers(nil)
	}
	prune := pruners[reflect.TypeOf(o)]
	if prune == nil {
		delete(o.GetAnnotations(), v1.LastAppliedConfigAnnotation)
		return
	}
	o.SetAnnotations(nil)
	prune(reflect.ValueOf(o))
	switch o := o.(type) {
	case *v1.Pod:
		t.trimPod(o)
	case *v1.Node:
		t.shareImages(o)
	default:
		o.SetLabels(nil)
	}
}

func (t *trimmer) shareImages(node *v1.Node) {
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
	spec, status := &pod.Spec, &pod.Status
	node, volumes := spec.NodeName, keep(spec.Volumes, restrictsPlacement)
	spec.NodeName, spec.Volumes = "", nil
	shape := t.share(&v1.Pod{Spec: *spec, Status: v1.PodStatus{ContainerStatuses: status.ContainerStatuses, InitContainerStatuses: status.InitContainerStatuses}})
	if !maps.Equal(shape.labels, pod.Labels) {
		shape.labels = pod.Labels
	}
	pod.Labels, pod.GenerateName, *spec = shape.labels, "", shape.spec
	spec.NodeName, spec.Volumes = node, volumes
	status.ContainerStatuses, status.InitContainerStatuses = shape.statuses, shape.initials
	status.Conditions = keep(status.Conditions, func(c *v1.PodCondition) bool {
		return c.Type == v1.DisruptionTarget || c.Type == v1.PodResizePending || c.Type == v1.PodScheduled && node == ""
	})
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
