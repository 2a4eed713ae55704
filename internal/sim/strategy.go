package sim

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

// A Strategy is how a workload replaces its pods when its template changes.
type Strategy struct {
	Type StrategyType
	// MaxSurge and MaxUnavailable are in pods, rounded as the controller rounds them.
	MaxSurge, MaxUnavailable int
	// Partition is the lowest ordinal that a StatefulSet updates.
	Partition int
}

// A StrategyType is a way of replacing pods.
type StrategyType string

// NoRollout covers OnDelete, a paused Deployment, and kinds that never replace running pods.
const (
	RollingUpdate StrategyType = "RollingUpdate"
	Recreate      StrategyType = "Recreate"
	NoRollout     StrategyType = ""
)

// Strategy returns its strategy at its present number of replicas.
func (wl *Workload) Strategy() Strategy {
	pods := func(amount *intstr.IntOrString, roundUp bool) int {
		n, _ := intstr.GetScaledValueFromIntOrPercent(amount, wl.Replicas, roundUp) // absent counts as 0
		return n
	}
	s := Strategy{Type: RollingUpdate}
	switch o := wl.Object.(type) {
	case *appsv1.Deployment:
		switch limits := o.Spec.Strategy.RollingUpdate; {
		case o.Spec.Paused:
			return Strategy{}
		case o.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
			return Strategy{Type: Recreate, MaxUnavailable: wl.Replicas}
		case limits != nil:
			s.MaxSurge, s.MaxUnavailable = pods(limits.MaxSurge, true), min(pods(limits.MaxUnavailable, false), wl.Replicas)
		}
	case *appsv1.DaemonSet:
		switch limits := o.Spec.UpdateStrategy.RollingUpdate; {
		case o.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
			return Strategy{}
		case limits != nil:
			s.MaxSurge, s.MaxUnavailable = pods(limits.MaxSurge, true), pods(limits.MaxUnavailable, true)
		}
	case *appsv1.StatefulSet:
		switch limits := o.Spec.UpdateStrategy.RollingUpdate; {
		case o.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
			return Strategy{}
		case limits != nil && ptr.Deref(limits.Partition, 0) > 0:
			s.Partition = wl.firstOrdinal() + int(*limits.Partition)
		}
	default:
		return Strategy{}
	}
	if s.MaxSurge == 0 && s.MaxUnavailable == 0 {
		s.MaxUnavailable = 1
	}
	return s
}

// replicasOf is how many pods an object asks for at once. A DaemonSet's depend on the nodes.
func replicasOf(object runtime.Object) int {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return int(ptr.Deref(o.Spec.Replicas, 1))
	case *appsv1.ReplicaSet:
		return int(ptr.Deref(o.Spec.Replicas, 1))
	case *appsv1.StatefulSet:
		return int(ptr.Deref(o.Spec.Replicas, 1))
	case *v1.ReplicationController:
		return int(ptr.Deref(o.Spec.Replicas, 1))
	case *batchv1.Job:
		return podsAtOnce(&o.Spec, &o.Status)
	case *batchv1.CronJob:
		if !ptr.Deref(o.Spec.Suspend, false) {
			return podsAtOnce(&o.Spec.JobTemplate.Spec, &batchv1.JobStatus{})
		}
	case *v1.Pod:
		return 1
	}
	return 0
}

func podsAtOnce(spec *batchv1.JobSpec, status *batchv1.JobStatus) int {
	for _, c := range status.Conditions {
		if c.Status == v1.ConditionTrue && c.Type != batchv1.JobSuspended {
			return 0 // every other condition tells of its end
		}
	}
	parallelism := ptr.Deref(spec.Parallelism, 1)
	switch {
	case ptr.Deref(spec.Suspend, false):
		return 0
	case spec.Completions != nil:
		return int(max(0, min(parallelism, *spec.Completions-status.Succeeded)))
	case status.Succeeded > 0:
		return int(status.Active) // a work queue starts no more pods after its first success
	}
	return int(parallelism)
}

// withReplicas returns a copy of a scalable object, which may be nil.
func withReplicas(object runtime.Object, replicas int) runtime.Object {
	if object == nil {
		return nil
	}
	n := ptr.To(int32(replicas))
	object = shallowCopy(object)
	switch o := object.(type) {
	case *appsv1.Deployment:
		o.Spec.Replicas = n
	case *appsv1.ReplicaSet:
		o.Spec.Replicas = n
	case *appsv1.StatefulSet:
		o.Spec.Replicas = n
	case *v1.ReplicationController:
		o.Spec.Replicas = n
	}
	return object
}
