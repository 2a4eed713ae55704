package adapter

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/kinds"
)

// StandInVersion is the apiVersion of a stand-in, whose kind is that of its resource.
const StandInVersion = "berth.dev/stand-in"

// StandIn returns the built-in object that comes nearest to the set. Whatever reads or edits
// a workload can work on that, and [Set.Locate] and [Set.Edit] lead back to the resource.
func (s *Set) StandIn(kind string, meta metav1.ObjectMeta, replicas int) runtime.Object {
	typeMeta, n, r := metav1.TypeMeta{APIVersion: StandInVersion, Kind: kind}, new(int32(replicas)), s.Rollout
	switch {
	case s.Style == kinds.Ordinal:
		set := &appsv1.StatefulSet{TypeMeta: typeMeta, ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Replicas: n, Selector: s.Selector, Template: *s.Template, VolumeClaimTemplates: s.Claims, PodManagementPolicy: appsv1.ParallelPodManagement,
			UpdateStrategy: appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
		}}
		if s.InOrder {
			set.Spec.PodManagementPolicy = appsv1.OrderedReadyPodManagement
		}
		if r.Type != kinds.NoRollout {
			set.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{
				Type: appsv1.RollingUpdateStatefulSetStrategyType, RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(r.Partition))},
			}
		}
		return set
	case s.Style == kinds.PerNode:
		set := &appsv1.DaemonSet{TypeMeta: typeMeta, ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: s.Selector, Template: *s.Template}}
		if set.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType; r.Type != kinds.NoRollout {
			set.Spec.UpdateStrategy = appsv1.DaemonSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxSurge: r.MaxSurge, MaxUnavailable: r.MaxUnavailable}}
		}
		return set
	case s.Style == kinds.Batch:
		job := &batchv1.Job{TypeMeta: typeMeta, ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: n, Template: *s.Template}}
		if s.Indexed {
			job.Spec.Completions, job.Spec.CompletionMode = n, new(batchv1.IndexedCompletion)
		}
		return job
	case r.Type == kinds.NoRollout && !r.Paused:
		return &appsv1.ReplicaSet{TypeMeta: typeMeta, ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: n, Selector: s.Selector, Template: *s.Template}}
	}
	d := &appsv1.Deployment{TypeMeta: typeMeta, ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: n, Selector: s.Selector, Template: *s.Template, Paused: r.Paused}}
	if d.Spec.Strategy.Type = appsv1.DeploymentStrategyType(r.Type); r.Type == kinds.RollingUpdate {
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: r.MaxSurge, MaxUnavailable: r.MaxUnavailable}
	}
	return d
}
