package kinds

import (
	v1 "k8s.io/api/core/v1"
)

// gangLabels each name a kind of group that berth does not model: Kueue's, then Coscheduling's oldest.
var gangLabels = []string{"kueue.x-k8s.io/pod-group-name", "pod-group.scheduling.sigs.k8s.io/name"}

// queueLabel hands a Job to Kueue, which decides when it starts and adds to its pods' rules.
const queueLabel = "kueue.x-k8s.io/queue-name"

// GangOf names the group, of such a kind, that a pod starts with, or returns "".
func GangOf(pod *v1.Pod) string {
	for _, key := range gangLabels {
		if name := pod.Labels[key]; name != "" {
			return name
		}
	}
	return ""
}
