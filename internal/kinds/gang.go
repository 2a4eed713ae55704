package kinds

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// gangLabels each name the group that a pod starts with: Coscheduling's, then Kueue's.
var gangLabels = []string{"scheduling.x-k8s.io/pod-group", "kueue.x-k8s.io/pod-group-name"}

// queueLabel hands a Job to Kueue, which decides when it starts and adds to its pods' rules.
const queueLabel = "kueue.x-k8s.io/queue-name"

// GangOf names the group whose pods start together with this one or not at all, or returns "".
func GangOf(pod *v1.Pod) string {
	if group := pod.Spec.SchedulingGroup; group != nil {
		return ptr.Deref(group.PodGroupName, "")
	}
	for _, key := range gangLabels {
		if name := pod.Labels[key]; name != "" {
			return name
		}
	}
	return ""
}
