package sim

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/kinds/adapter"
)

// scaledBy is autoscalerOf for KEDA, which makes a HorizontalPodAutoscaler of a ScaledObject.
func scaledBy(object *unstructured.Unstructured) (target Ref, a *Autoscaler) {
	if object.GroupVersionKind().GroupKind() != adapter.ScaledObjectKind {
		return Ref{}, nil
	}
	s, err := adapter.ReadScaledObject(object)
	if err != nil || s.Frozen {
		return Ref{}, nil
	}
	target = Ref{object.GetNamespace(), kinds.Qualify(s.Target.APIVersion, s.Target.Kind), s.Target.Name}
	return target, &Autoscaler{Name: "keda-hpa-" + object.GetName(), Min: s.Min, Max: s.Max, wakes: true}
}

// checkScaler finds a field of the wrong type in a ScaledObject or VerticalPodAutoscaler.
func checkScaler(object *unstructured.Unstructured) (err error) {
	switch object.GroupVersionKind().GroupKind() {
	case adapter.ScaledObjectKind:
		_, err = adapter.ReadScaledObject(object)
	case adapter.VPAKind:
		_, err = adapter.ReadVPA(object)
	}
	return err
}

// A VPA is a VerticalPodAutoscaler that changes pods.
type VPA struct {
	Ref
	*adapter.VPA
	target  Ref
	created int64
}

// vpaOf returns nil for any other object.
func vpaOf(object runtime.Object) *VPA {
	custom, ok := object.(*unstructured.Unstructured)
	if !ok || custom.GroupVersionKind().GroupKind() != adapter.VPAKind {
		return nil
	}
	v, err := adapter.ReadVPA(custom)
	if err != nil || !v.Acts() { // a manifest's error is reported when it is put
		return nil
	}
	created, t := int64(1<<62), v.Spec.Target
	if stamp := custom.GetCreationTimestamp(); !stamp.IsZero() {
		created = stamp.Unix()
	}
	return &VPA{RefOf(custom), v, Ref{custom.GetNamespace(), kinds.Qualify(t.APIVersion, t.Kind), t.Name}, created}
}

func (r *resources) indexVPA(ref Ref, object runtime.Object) {
	if old := vpaOf(r.objects[ref]); old != nil {
		put(r, r.vpas, old.target, slices.DeleteFunc(slices.Clone(r.vpas[old.target]), func(v *VPA) bool { return v.Ref == ref }))
	}
	if v := vpaOf(object); v != nil {
		put(r, r.vpas, v.target, append(slices.Clip(r.vpas[v.target]), v))
	}
}

// VPA returns the one whose webhook sets the requests of a workload's new pods, or nil. Of several, the oldest does.
func (w *World) VPA(wl *Workload) *VPA {
	if len(w.resources.vpas) == 0 {
		return nil
	}
	all := w.resources.vpas[wl.Whole()]
	for _, ref := range wl.adopted {
		all = slices.Concat(all, w.resources.vpas[ref])
	}
	if len(all) == 0 {
		return nil
	}
	return slices.MinFunc(all, func(a, b *VPA) int { return cmp.Or(cmp.Compare(a.created, b.created), a.Compare(b.Ref)) })
}

// resize does to an admitted pod what a VPA's webhook would.
func (w *World) resize(wl *Workload, a *admitted) {
	v := w.VPA(wl)
	if v == nil {
		return
	}
	if len(v.Status.Recommendation.Containers) == 0 {
		a.assumptions = append(a.assumptions, fmt.Sprintf("VerticalPodAutoscaler %s/%s has no recommendation yet, so new pods of %s are assumed to keep their requests", v.Namespace, v.Name, wl))
		return
	}
	a.assumptions = append(a.assumptions, fmt.Sprintf("new pods of %s/%s get the requests that VerticalPodAutoscaler %s now recommends", wl.Namespace, wl, v.Name))
	var limits []v1.LimitRangeItem
	for _, name := range w.resources.namesAt(address{Ref: Ref{wl.Namespace, kindLimitRange, ""}}) {
		if r, ok := w.objects[Ref{wl.Namespace, kindLimitRange, name}].(*v1.LimitRange); ok {
			limits = append(limits, r.Spec.Limits...)
		}
	}
	limits = slices.DeleteFunc(limits, func(l v1.LimitRangeItem) bool { return l.Type != v1.LimitTypeContainer })
	a.pod = new(*a.pod)
	a.pod.Spec.Containers = v.Resize(a.pod.Spec.Containers, limits)
}

const kindLimitRange = "LimitRange"
