package admission

import (
	"maps"
	"math"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Default fills in what the API server would. It may be called again on its
// own result, and ignores kinds that have no bearing on placement.
func Default(obj runtime.Object) {
	switch o := obj.(type) {
	case *v1.Pod:
		if !stored(o) {
			defaultPodSpec(&o.Spec)
			orPointer(&o.Spec.EnableServiceLinks, v1.DefaultEnableServiceLinks)
		}
		defaultForScheduling(o)
	case *v1.Node:
		o.Status.Capacity = rounded(o.Status.Capacity)
		o.Status.Allocatable = rounded(o.Status.Allocatable)
		if o.Status.Allocatable == nil {
			o.Status.Allocatable = o.Status.Capacity
		}
	case *v1.Namespace:
		if o.Labels[v1.LabelMetadataName] != o.Name {
			o.Labels = union(map[string]string{v1.LabelMetadataName: o.Name}, o.Labels)
		}
	case *v1.PersistentVolume:
		or(&o.Spec.PersistentVolumeReclaimPolicy, v1.PersistentVolumeReclaimRetain)
		orPointer(&o.Spec.VolumeMode, v1.PersistentVolumeFilesystem)
	case *v1.PersistentVolumeClaim:
		defaultClaimSpec(&o.Spec)
	case *v1.LimitRange:
		o.Spec = *o.Spec.DeepCopy()
		for i := range o.Spec.Limits {
			defaultLimit(&o.Spec.Limits[i])
		}
	case *storagev1.StorageClass:
		orPointer(&o.ReclaimPolicy, v1.PersistentVolumeReclaimDelete)
		orPointer(&o.VolumeBindingMode, storagev1.VolumeBindingImmediate)
	case *storagev1.CSIDriver:
		orPointer(&o.Spec.AttachRequired, true)
		orPointer(&o.Spec.StorageCapacity, false)
	case *resourcev1.ResourceClaim:
		defaultDeviceClaim(&o.Spec)
	case *resourcev1.ResourceClaimTemplate:
		defaultDeviceClaim(&o.Spec.Spec)
	case *schedulingv1.PriorityClass:
		orPointer(&o.PreemptionPolicy, v1.PreemptLowerPriority)
	case *autoscalingv1.HorizontalPodAutoscaler:
		orPointer(&o.Spec.MinReplicas, 1)
	case *autoscalingv2.HorizontalPodAutoscaler:
		orPointer(&o.Spec.MinReplicas, 1)
	default:
		defaultWorkload(obj)
	}
}

var templatePath, jobTemplatePath = field.NewPath("spec", "template"), field.NewPath("spec", "jobTemplate", "spec", "template")

// Template returns a workload's pod template and where it lies in the object,
// or nil for any other kind.
func Template(obj runtime.Object) (*v1.PodTemplateSpec, *field.Path) {
	path := templatePath
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return &o.Spec.Template, path
	case *appsv1.ReplicaSet:
		return &o.Spec.Template, path
	case *appsv1.StatefulSet:
		return &o.Spec.Template, path
	case *appsv1.DaemonSet:
		return &o.Spec.Template, path
	case *v1.ReplicationController:
		return o.Spec.Template, path
	case *batchv1.Job:
		return &o.Spec.Template, path
	case *batchv1.CronJob:
		return &o.Spec.JobTemplate.Spec.Template, jobTemplatePath
	}
	return nil, nil
}

const defaultRevisionHistory = 10

func defaultWorkload(obj runtime.Object) {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		o.Spec.Strategy = *o.Spec.Strategy.DeepCopy()
		defaultDeployment(&o.Spec)
	case *appsv1.ReplicaSet:
		orPointer(&o.Spec.Replicas, 1)
	case *appsv1.StatefulSet:
		o.Spec = *o.Spec.DeepCopy()
		defaultStatefulSet(&o.Spec)
	case *appsv1.DaemonSet:
		o.Spec.UpdateStrategy = *o.Spec.UpdateStrategy.DeepCopy()
		defaultDaemonSet(&o.Spec)
	case *v1.ReplicationController:
		o.Spec = *o.Spec.DeepCopy()
		orPointer(&o.Spec.Replicas, 1)
		if o.Spec.Template != nil {
			orMap(&o.Spec.Selector, o.Spec.Template.Labels)
			orMap(&o.Labels, o.Spec.Template.Labels)
		}
	case *batchv1.Job:
		defaultJob(&o.Spec)
		orMap(&o.Labels, o.Spec.Template.Labels)
	case *batchv1.CronJob:
		or(&o.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
		orPointer(&o.Spec.Suspend, false)
		orPointer(&o.Spec.SuccessfulJobsHistoryLimit, 3)
		orPointer(&o.Spec.FailedJobsHistoryLimit, 1)
	}
	if template, _ := Template(obj); template != nil {
		defaultPodSpec(&template.Spec)
	}
}

var aQuarter = intstr.FromString("25%")

func defaultDeployment(spec *appsv1.DeploymentSpec) {
	orPointer(&spec.Replicas, 1)
	orPointer(&spec.RevisionHistoryLimit, defaultRevisionHistory)
	orPointer(&spec.ProgressDeadlineSeconds, 600)
	strategy := &spec.Strategy
	or(&strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		orPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		or(&strategy.RollingUpdate.MaxUnavailable, &aQuarter)
		or(&strategy.RollingUpdate.MaxSurge, &aQuarter)
	}
}

func defaultStatefulSet(spec *appsv1.StatefulSetSpec) {
	orPointer(&spec.Replicas, 1)
	orPointer(&spec.RevisionHistoryLimit, defaultRevisionHistory)
	or(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	strategy := &spec.UpdateStrategy
	// A strategy that names its type gets no rollingUpdate block.
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		orPointer(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		orPointer(&strategy.RollingUpdate.Partition, 0)
	}
	orPointer(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	or(&spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	or(&spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	for i := range spec.VolumeClaimTemplates {
		defaultClaimSpec(&spec.VolumeClaimTemplates[i].Spec)
		or(&spec.VolumeClaimTemplates[i].Status.Phase, v1.ClaimPending)
	}
}

func defaultDaemonSet(spec *appsv1.DaemonSetSpec) {
	orPointer(&spec.RevisionHistoryLimit, defaultRevisionHistory)
	strategy := &spec.UpdateStrategy
	or(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		orPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		orPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		orPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
}

func defaultJob(spec *batchv1.JobSpec) {
	if spec.Parallelism == nil {
		orPointer(&spec.Completions, 1)
	}
	orPointer(&spec.Parallelism, 1)
	if spec.BackoffLimitPerIndex != nil {
		orPointer(&spec.BackoffLimit, math.MaxInt32)
	}
	orPointer(&spec.BackoffLimit, 6)
	orPointer(&spec.CompletionMode, batchv1.NonIndexedCompletion)
	orPointer(&spec.Suspend, false)
	orPointer(&spec.ManualSelector, false)
	if spec.PodFailurePolicy != nil {
		orPointer(&spec.PodReplacementPolicy, batchv1.Failed)
	}
	orPointer(&spec.PodReplacementPolicy, batchv1.TerminatingOrFailed)
}

func defaultClaimSpec(spec *v1.PersistentVolumeClaimSpec) {
	orPointer(&spec.VolumeMode, v1.PersistentVolumeFilesystem)
	spec.Resources.Requests = rounded(spec.Resources.Requests)
}

func defaultLimit(limit *v1.LimitRangeItem) {
	if limit.Type == v1.LimitTypeContainer {
		limit.Default = rounded(union(limit.Default, limit.Max))
		limit.DefaultRequest = rounded(union(union(limit.DefaultRequest, limit.Default), limit.Min))
	}
}

func or[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

func orPointer[T any](field **T, value T) {
	if *field == nil {
		*field = new(value)
	}
}

func orMap(field *map[string]string, value map[string]string) {
	if len(*field) == 0 {
		*field = value
	}
}

// union returns own with the keys that only fallback has. It changes neither,
// and returns one of them when that will do.
func union[M ~map[K]V, K comparable, V any](own, fallback M) M {
	if hasKeysOf(own, fallback) {
		return own
	}
	if len(own) == 0 {
		return fallback
	}
	both := maps.Clone(fallback)
	maps.Copy(both, own)
	return both
}

func hasKeysOf[M ~map[K]V, K comparable, V any](m, other M) bool {
	for key := range other {
		if _, ok := m[key]; !ok {
			return false
		}
	}
	return true
}
