package sim

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Shortfall is how many pods a workload's controller wants and has failed to create, by its own status in the
// snapshot. It is 0 if the status is missing or stale, or if the controller has a reason to wait. Ask before any Settle.
func (w *World) Shortfall(wl *Workload) int {
	object := wl.Object
	if wl.Kind == KindDeployment && object != nil {
		if rs := w.objects[Ref{wl.Namespace, KindReplicaSet, wl.current().owner}]; rs != nil && !wl.paused() {
			object = rs // which also shows the pod that a rollout adds
		}
	}
	meta, ok := object.(metav1.Object)
	if !ok || meta.GetDeletionTimestamp() != nil || wl.paused() || wl.Terminating() > 0 {
		return 0
	}
	wanted, has, observed := replicasOf(object), int32(0), int64(0)
	switch o := object.(type) {
	case *appsv1.Deployment:
		has, observed = o.Status.Replicas, o.Status.ObservedGeneration
	case *appsv1.ReplicaSet:
		has, observed = o.Status.Replicas, o.Status.ObservedGeneration
	case *v1.ReplicationController:
		has, observed = o.Status.Replicas, o.Status.ObservedGeneration
	case *appsv1.DaemonSet:
		wanted, has, observed = int(o.Status.DesiredNumberScheduled), o.Status.CurrentNumberScheduled, o.Status.ObservedGeneration
	case *appsv1.StatefulSet:
		if o.Spec.PodManagementPolicy == appsv1.ParallelPodManagement || wl.Ready() == wl.Active() && o.Status.AvailableReplicas == o.Status.Replicas {
			has, observed = o.Status.Replicas, o.Status.ObservedGeneration
		}
	case *batchv1.Job:
		if o.Status.StartTime != nil && o.Status.Failed == 0 { // after a failure it backs off
			has, observed = o.Status.Active, max(1, o.Generation)
		}
	}
	if observed == 0 || observed < meta.GetGeneration() {
		return 0
	}
	return max(0, wanted-int(has))
}
