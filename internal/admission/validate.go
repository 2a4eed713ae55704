package admission

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate returns what the API server would refuse in a new, defaulted
// object. It covers the fields that bear on placement and the common slips in
// workloads, not the whole API; it refuses nothing that the server accepts.
// What only some releases refuse is left to [ValidateFor].
func Validate(obj runtime.Object) field.ErrorList {
	var v validator
	v.object(obj)
	return v.sorted()
}

// A validator collects errors.
type validator struct{ errs field.ErrorList }

// sorted gives the errors a fixed order, since some checks range over maps.
func (v *validator) sorted() field.ErrorList {
	slices.SortFunc(v.errs, func(a, b *field.Error) int { return strings.Compare(a.Error(), b.Error()) })
	return v.errs
}

func (v *validator) object(obj runtime.Object) {
	spec := field.NewPath("spec")
	nameRule := apivalidation.NameIsDNSSubdomain
	switch o := obj.(type) {
	case *v1.Pod:
		pod := new(*o)
		mergeAffinityKeys(pod)
		mergeSpreadKeys(pod)
		defaultPodResources(pod, false)
		v.podSpec(&pod.Spec, spec)
	case *appsv1.Deployment:
		v.deployment(&o.Spec, spec)
	case *appsv1.ReplicaSet:
		v.nonNegative(o.Spec.Replicas, spec.Child("replicas"))
		v.replicated(o.Spec.Selector, &o.Spec.Template, spec)
	case *v1.ReplicationController:
		v.nonNegative(o.Spec.Replicas, spec.Child("replicas"))
		if v.require(o.Spec.Template != nil, spec.Child("template"), "") {
			v.replicated(&metav1.LabelSelector{MatchLabels: o.Spec.Selector}, o.Spec.Template, spec)
		}
	case *appsv1.StatefulSet:
		nameRule = apivalidation.NameIsDNSLabel
		v.statefulSet(&o.Spec, spec)
	case *appsv1.DaemonSet:
		v.daemonSet(&o.Spec, spec)
	case *batchv1.Job:
		v.job(o, spec)
	case *batchv1.CronJob:
		v.cronJob(o, spec)
	case *v1.Node:
		v.taints(o.Spec.Taints, spec.Child("taints"))
	case *v1.Namespace:
		nameRule = apivalidation.NameIsDNSLabel
	case *v1.PersistentVolumeClaim:
		v.claimSpec(&o.Spec, spec)
	case *v1.PersistentVolume:
		v.persistentVolume(&o.Spec, spec)
	case *resourcev1.ResourceClaim:
		v.deviceClaim(&o.Spec, spec)
	case *resourcev1.ResourceClaimTemplate:
		v.deviceClaim(&o.Spec.Spec, spec.Child("spec"))
	case *v1.ResourceQuota:
		v.quantities(o.Spec.Hard, spec.Child("hard"))
	case *v1.LimitRange:
		v.limitRange(&o.Spec, spec)
	case *policyv1.PodDisruptionBudget:
		nameRule = func(name string, _ bool) []string { return content.IsPathSegmentName(name) }
		v.budget(&o.Spec, spec)
	case *schedulingv1.PriorityClass:
		v.priorityClass(o)
	case *storagev1.StorageClass:
		v.require(o.Provisioner != "", field.NewPath("provisioner"), "")
		oneOfIfSet(v, o.VolumeBindingMode, field.NewPath("volumeBindingMode"), storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)
	case *nodev1.RuntimeClass:
		v.form(o.Handler, field.NewPath("handler"), content.IsDNS1123Label)
		if o.Scheduling != nil {
			v.labels(o.Scheduling.NodeSelector, field.NewPath("scheduling", "nodeSelector"))
			v.tolerations(o.Scheduling.Tolerations, field.NewPath("scheduling", "tolerations"))
		}
	case *autoscalingv1.HorizontalPodAutoscaler:
		v.replicaRange(o.Spec.MinReplicas, o.Spec.MaxReplicas, spec)
	case *autoscalingv2.HorizontalPodAutoscaler:
		v.replicaRange(o.Spec.MinReplicas, o.Spec.MaxReplicas, spec)
	default:
		return
	}
	v.metadata(obj.(metav1.Object), nameRule)
}

func (v *validator) metadata(meta metav1.Object, nameRule apivalidation.ValidateNameFunc) {
	path := field.NewPath("metadata")
	if name := meta.GetName(); name != "" {
		v.form(name, path.Child("name"), func(name string) []string { return nameRule(name, false) })
	} else {
		v.require(meta.GetGenerateName() != "", path.Child("name"), "name or generateName is required")
	}
	if namespace := meta.GetNamespace(); namespace != "" {
		v.form(namespace, path.Child("namespace"), content.IsDNS1123Label)
	}
	v.labelsAndAnnotations(meta, path)
}

func (v *validator) labelsAndAnnotations(meta metav1.Object, path *field.Path) {
	v.labels(meta.GetLabels(), path.Child("labels"))
	v.add(apivalidation.ValidateAnnotations(meta.GetAnnotations(), path.Child("annotations"))...)
}

func (v *validator) add(errs ...*field.Error) { v.errs = append(v.errs, errs...) }

// require, check and allow each report one kind of error unless ok.
func (v *validator) require(ok bool, path *field.Path, detail string) bool {
	if !ok {
		v.add(field.Required(path, detail))
	}
	return ok
}

func (v *validator) check(ok bool, path *field.Path, value any, detail string) {
	if !ok {
		v.add(field.Invalid(path, value, detail))
	}
}

func (v *validator) allow(ok bool, path *field.Path, detail string) {
	if !ok {
		v.add(field.Forbidden(path, detail))
	}
}

// form reports what one of apimachinery's rules for strings finds wrong.
func (v *validator) form(value string, path *field.Path, rule func(string) []string) {
	for _, problem := range rule(value) {
		v.add(field.Invalid(path, value, problem))
	}
}

func (v *validator) unique(seen map[string]bool, value string, path *field.Path) {
	if seen[value] {
		v.add(field.Duplicate(path, value))
	}
	seen[value] = true
}

func (v *validator) nonNegative(value *int32, path *field.Path) {
	if value != nil {
		v.add(apivalidation.ValidateNonnegativeField(int64(*value), path)...)
	}
}

func (v *validator) labels(labels map[string]string, path *field.Path) {
	v.add(metavalidation.ValidateLabels(labels, path)...)
}

func (v *validator) selector(selector *metav1.LabelSelector, path *field.Path) {
	v.add(metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)...)
}

func oneOf[T ~string](v *validator, value T, path *field.Path, supported ...T) {
	if !slices.Contains(supported, value) {
		v.add(field.NotSupported(path, string(value), supported))
	}
}

func oneOfIfSet[T ~string](v *validator, value *T, path *field.Path, supported ...T) {
	if value != nil {
		oneOf(v, *value, path, supported...)
	}
}
