package admission

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ValidateUpdate is [Validate] for the result of a merge onto live, which must
// be defaulted. It also refuses changes to immutable fields.
//
// A fault that live has too is let through: the server holds the object, so it
// predates the rule, or it is a field that a snapshot left out.
func ValidateUpdate(merged, live runtime.Object) field.ErrorList {
	v := validator{errs: Validate(merged)}
	if len(v.errs) > 0 {
		old := Validate(live)
		v.errs = slices.DeleteFunc(v.errs, func(err *field.Error) bool {
			return slices.ContainsFunc(old, func(known *field.Error) bool { return known.Error() == err.Error() })
		})
	}
	spec := field.NewPath("spec")
	switch o := merged.(type) {
	case *appsv1.Deployment:
		v.immutable(o.Spec.Selector, live.(*appsv1.Deployment).Spec.Selector, spec.Child("selector"))
	case *appsv1.ReplicaSet:
		v.immutable(o.Spec.Selector, live.(*appsv1.ReplicaSet).Spec.Selector, spec.Child("selector"))
	case *appsv1.DaemonSet:
		v.immutable(o.Spec.Selector, live.(*appsv1.DaemonSet).Spec.Selector, spec.Child("selector"))
	case *appsv1.StatefulSet:
		v.statefulSetUpdate(&o.Spec, &live.(*appsv1.StatefulSet).Spec, spec)
	case *batchv1.Job:
		v.jobUpdate(o, live.(*batchv1.Job), spec)
	case *v1.Pod:
		v.podUpdate(o, live.(*v1.Pod), spec)
	case *v1.PersistentVolumeClaim:
		v.claimUpdate(&o.Spec, &live.(*v1.PersistentVolumeClaim).Spec, spec)
	case *v1.PersistentVolume:
		if old := live.(*v1.PersistentVolume).Spec.NodeAffinity; old != nil {
			v.immutable(o.Spec.NodeAffinity, old, spec.Child("nodeAffinity"))
		}
	case *resourcev1.ResourceClaim:
		v.deviceClaimUpdate(o.Spec, live.(*resourcev1.ResourceClaim).Spec, spec)
	case *resourcev1.ResourceClaimTemplate:
		v.deviceClaimUpdate(o.Spec.Spec, live.(*resourcev1.ResourceClaimTemplate).Spec.Spec, spec)
	case *schedulingv1.PriorityClass:
		old := live.(*schedulingv1.PriorityClass)
		v.immutable(o.Value, old.Value, field.NewPath("value"))
		v.immutable(o.PreemptionPolicy, old.PreemptionPolicy, field.NewPath("preemptionPolicy"))
	case *storagev1.StorageClass:
		old := live.(*storagev1.StorageClass)
		v.immutable(o.Provisioner, old.Provisioner, field.NewPath("provisioner"))
		v.immutable(o.VolumeBindingMode, old.VolumeBindingMode, field.NewPath("volumeBindingMode"))
	case *nodev1.RuntimeClass:
		v.immutable(o.Handler, live.(*nodev1.RuntimeClass).Handler, field.NewPath("handler"))
	}
	return v.sorted()
}

// immutable leaves the value out of its error: a template may hold secrets.
func (v *validator) immutable(value, old any, path *field.Path) {
	v.check(equality.Semantic.DeepEqual(value, old), path, field.OmitValueType{}, apivalidation.FieldImmutableErrorMsg)
}

func (v *validator) statefulSetUpdate(spec, old *appsv1.StatefulSetSpec, path *field.Path) {
	v.immutable(spec.Selector, old.Selector, path.Child("selector"))
	v.immutable(spec.ServiceName, old.ServiceName, path.Child("serviceName"))
	v.immutable(spec.PodManagementPolicy, old.PodManagementPolicy, path.Child("podManagementPolicy"))
	v.check(slices.EqualFunc(spec.VolumeClaimTemplates, old.VolumeClaimTemplates, func(a, b v1.PersistentVolumeClaim) bool {
		return a.Name == b.Name && equality.Semantic.DeepEqual(a.Spec, b.Spec)
	}), path.Child("volumeClaimTemplates"), field.OmitValueType{}, apivalidation.FieldImmutableErrorMsg)
}

func (v *validator) jobUpdate(job, old *batchv1.Job, path *field.Path) {
	v.immutable(job.Spec.Selector, old.Spec.Selector, path.Child("selector"))
	v.immutable(job.Spec.CompletionMode, old.Spec.CompletionMode, path.Child("completionMode"))
	if *job.Spec.CompletionMode != batchv1.IndexedCompletion {
		v.immutable(job.Spec.Completions, old.Spec.Completions, path.Child("completions"))
	}
	// A job that has never run may still be told where to.
	if *old.Spec.Suspend && old.Status.StartTime == nil {
		v.containersUpdate(&job.Spec.Template.Spec, &old.Spec.Template.Spec, path.Child("template", "spec"))
		return
	}
	v.immutable(job.Spec.Template, old.Spec.Template, path.Child("template"))
}

func (v *validator) podUpdate(merged, old *v1.Pod, path *field.Path) {
	// The manifest's lists have replaced what admission added to the live pod.
	pod := new(*merged)
	mergeAffinityKeys(pod)
	if !equality.Semantic.DeepEqual(pod.Spec.TopologySpreadConstraints, old.Spec.TopologySpreadConstraints) { // older releases store them unmerged
		mergeSpreadKeys(pod)
	}
	tolerateNodeFailure(&pod.Spec)
	spec := &pod.Spec

	v.containersUpdate(spec, &old.Spec, path)
	v.immutable(spec.NodeName, old.Spec.NodeName, path.Child("nodeName"))
	v.immutable(spec.SchedulerName, old.Spec.SchedulerName, path.Child("schedulerName"))
	v.immutable(spec.PriorityClassName, old.Spec.PriorityClassName, path.Child("priorityClassName"))
	v.immutable(spec.TopologySpreadConstraints, old.Spec.TopologySpreadConstraints, path.Child("topologySpreadConstraints"))
	if len(old.Spec.SchedulingGates) == 0 { // a gated pod's node rules may be narrowed
		v.immutable(spec.NodeSelector, old.Spec.NodeSelector, path.Child("nodeSelector"))
		v.immutable(spec.Affinity, old.Spec.Affinity, path.Child("affinity"))
	}
	for _, had := range old.Spec.Tolerations {
		if !slices.ContainsFunc(spec.Tolerations, func(t v1.Toleration) bool { return t.MatchToleration(&had) }) {
			v.add(field.Forbidden(path.Child("tolerations"), "existing toleration can not be modified except its tolerationSeconds"))
			break
		}
	}
}

func (v *validator) containersUpdate(spec, old *v1.PodSpec, path *field.Path) {
	if len(spec.Containers) != len(old.Containers) {
		v.add(field.Forbidden(path.Child("containers"), "pod updates may not add or remove containers"))
		return
	}
	for i, c := range spec.Containers {
		v.immutable(c.Resources, old.Containers[i].Resources, path.Child("containers").Index(i).Child("resources"))
	}
}

func (v *validator) claimUpdate(spec, old *v1.PersistentVolumeClaimSpec, path *field.Path) {
	v.immutable(spec.AccessModes, old.AccessModes, path.Child("accessModes"))
	v.immutable(spec.Selector, old.Selector, path.Child("selector"))
	v.immutable(spec.VolumeMode, old.VolumeMode, path.Child("volumeMode"))
	if old.StorageClassName != nil {
		v.immutable(spec.StorageClassName, old.StorageClassName, path.Child("storageClassName"))
	}
	if old.VolumeName != "" {
		v.immutable(spec.VolumeName, old.VolumeName, path.Child("volumeName"))
	}
}
