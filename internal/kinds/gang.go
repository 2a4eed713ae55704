package kinds

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// gangLabels each name a kind of group that berth does not model: Kueue's, then Coscheduling's oldest.
var gangLabels = []string{"kueue.x-k8s.io/pod-group-name", "pod-group.scheduling.sigs.k8s.io/name"}

// queueLabel hands a Job to Kueue, which decides when it starts and adds to its pods' rules.
const queueLabel = "kueue.x-k8s.io/queue-name"

// batchSchedulers are Volcano and KAI.
var batchSchedulers = []string{"volcano", "kai-scheduler"}

// AwaitsBatchSystem reports whether it is Volcano, KAI or Kueue that starts a pod.
func AwaitsBatchSystem(pod *v1.Pod) bool {
	return slices.Contains(batchSchedulers, pod.Spec.SchedulerName) || GangOf(pod) != "" ||
		slices.ContainsFunc(pod.Spec.SchedulingGates, func(g v1.PodSchedulingGate) bool { return strings.HasPrefix(g.Name, "kueue.x-k8s.io/") })
}

// GangOf names the group, of such a kind, that a pod starts with, or returns "".
func GangOf(pod *v1.Pod) string {
	for _, key := range gangLabels {
		if name := pod.Labels[key]; name != "" {
			return name
		}
	}
	return ""
}
