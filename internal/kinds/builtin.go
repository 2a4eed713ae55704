package kinds

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var replicasPath = field.NewPath("spec", "replicas")

func describePod(pod *v1.Pod, set *PodSet) {
	set.Template, set.Replicas = &v1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, 1
}

func describeDeployment(d *appsv1.Deployment, set *PodSet) {
	set.Selector, set.Rollout.Paused = d.Spec.Selector, d.Spec.Paused
	set.Uncreated = uncreated(d, d.Status.ObservedGeneration, set.Replicas, d.Status.Replicas)
	switch strategy := &d.Spec.Strategy; {
	case d.Spec.Paused:
	case strategy.Type == appsv1.RecreateDeploymentStrategyType:
		set.Rollout.Type = Recreate
	default:
		limits := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		set.Rollout = Rollout{Type: RollingUpdate, MaxSurge: limits.MaxSurge, MaxUnavailable: limits.MaxUnavailable}
	}
}

func describeReplicaSet(rs *appsv1.ReplicaSet, set *PodSet) {
	set.Selector, set.Uncreated = rs.Spec.Selector, uncreated(rs, rs.Status.ObservedGeneration, set.Replicas, rs.Status.Replicas)
}

func describeReplicationController(rc *v1.ReplicationController, set *PodSet) {
	set.Uncreated = uncreated(rc, rc.Status.ObservedGeneration, set.Replicas, rc.Status.Replicas)
}

func describeStatefulSet(s *appsv1.StatefulSet, set *PodSet) {
	set.Selector, set.Claims = s.Spec.Selector, s.Spec.VolumeClaimTemplates
	set.InOrder = s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	set.FirstOrdinal = int(ptr.Deref(s.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	if strategy := &s.Spec.UpdateStrategy; strategy.Type != appsv1.OnDeleteStatefulSetStrategyType {
		limits := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
		set.Rollout = Rollout{Type: RollingUpdate, MaxUnavailable: limits.MaxUnavailable, Partition: int(ptr.Deref(limits.Partition, 0))}
	}
	if !set.InOrder || s.Status.AvailableReplicas == s.Status.Replicas {
		set.Uncreated = uncreated(s, s.Status.ObservedGeneration, set.Replicas, s.Status.Replicas)
	}
}

func describeDaemonSet(d *appsv1.DaemonSet, set *PodSet) {
	set.Selector = d.Spec.Selector
	set.Uncreated = uncreated(d, d.Status.ObservedGeneration, int(d.Status.DesiredNumberScheduled), d.Status.CurrentNumberScheduled)
	if strategy := &d.Spec.UpdateStrategy; strategy.Type != appsv1.OnDeleteDaemonSetStrategyType {
		limits := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		set.Rollout = Rollout{Type: RollingUpdate, MaxSurge: limits.MaxSurge, MaxUnavailable: limits.MaxUnavailable}
	}
}

func describeJob(job *batchv1.Job, set *PodSet) {
	describeRun(&job.ObjectMeta, &job.Spec, &job.Status, set)
	set.ReplicasPath = field.NewPath("spec", "parallelism")
	if job.Status.StartTime != nil && job.Status.Failed == 0 { // after a failure it backs off
		set.Uncreated = uncreated(job, max(1, job.Generation), set.Replicas, job.Status.Active)
	}
}

func describeCronJob(c *batchv1.CronJob, set *PodSet) {
	describeRun(&c.Spec.JobTemplate.ObjectMeta, &c.Spec.JobTemplate.Spec, &batchv1.JobStatus{}, set)
	set.ReplicasPath = field.NewPath("spec", "jobTemplate", "spec", "parallelism")
	if ptr.Deref(c.Spec.Suspend, false) {
		set.Replicas = 0
	}
}

func describeRun(meta *metav1.ObjectMeta, spec *batchv1.JobSpec, status *batchv1.JobStatus, set *PodSet) {
	set.Replicas, set.CompletedIndexes = podsAtOnce(spec, status), status.CompletedIndexes
	set.Indexed = ptr.Deref(spec.CompletionMode, batchv1.NonIndexedCompletion) == batchv1.IndexedCompletion
	switch {
	case meta.Labels[queueLabel] != "" && ptr.Deref(spec.Suspend, false):
		set.Opaque = "Kueue starts it, and adds to its pods' rules, which is not modelled"
		started := *spec
		started.Suspend = nil
		set.Queued = podsAtOnce(&started, status)
	case spec.Scheduling != nil && spec.Scheduling.SchedulingPolicy != nil && spec.Scheduling.SchedulingPolicy.Gang != nil:
		set.Opaque = "its pods start as a gang, which is not modelled"
	}
}

// uncreated is 0 if the status is missing or stale, or the object is on its way out.
func uncreated(object metav1.Object, observed int64, wanted int, has int32) int {
	if observed == 0 || observed < object.GetGeneration() || object.GetDeletionTimestamp() != nil {
		return 0
	}
	return max(0, wanted-int(has))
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
