package diagnose

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// PodsOf lists the pods that a workload has or should have.
func PodsOf(w *sim.World, wl *sim.Workload) []*sim.Pod {
	return append(slices.DeleteFunc(wl.Pods(), func(p *sim.Pod) bool { return p.Terminating }), w.Uncreated(wl)...)
}

// IdleDaemon returns a stand-in for the pods of a DaemonSet that no node suits, and so has none.
func IdleDaemon(w *sim.World, wl *sim.Workload) []*sim.Pod {
	if !wl.Is(kinds.PerNode) || wl.Replicas > 0 || wl.Object == nil {
		return nil
	}
	pod, err := w.NextPod(wl)
	if err != nil {
		return nil
	}
	return []*sim.Pod{wl.StandIn(pod)}
}

// Blocked lists the pods that a workload lacks, those that the scheduler has seen first.
func Blocked(w *sim.World, wl *sim.Workload) []*sim.Pod {
	return append(slices.DeleteFunc(PodsOf(w, wl), func(p *sim.Pod) bool { return p.Node != "" && !p.Stalled() }), IdleDaemon(w, wl)...)
}

// Representative picks the pod to diagnose, or nil. An outdated one is on its way out; what matters is whether its successor fits.
func Representative(pods []*sim.Pod) *sim.Pod {
	return *at(pods, max(0, slices.IndexFunc(pods, func(p *sim.Pod) bool { return p.New || !p.Outdated() })))
}

// IsDaemon reports whether the pod is one of a DaemonSet.
func IsDaemon(p *sim.Pod) bool { return p.Workload.Is(kinds.PerNode) }

// StableLabels leaves out those that a controller adds to one pod or revision.
func StableLabels(labels map[string]string) map[string]string {
	stable := maps.Clone(labels)
	for _, key := range []string{
		appsv1.DefaultDeploymentUniqueLabelKey, appsv1.ControllerRevisionHashLabelKey, appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel,
		kinds.GenerationLabel, batchv1.JobCompletionIndexAnnotation, batchv1.ControllerUidLabel, "controller-uid",
	} {
		delete(stable, key)
	}
	return stable
}
