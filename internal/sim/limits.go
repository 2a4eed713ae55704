package sim

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
)

// Limits on what manifests may ask for, which keep a slip from using all memory.
// Kubernetes itself supports 150,000 pods in a cluster.
const (
	MaxReplicas = 150_000   // of one workload
	MaxPods     = 1_000_000 // of all the manifests together
)

func checkSize(m *object.Manifest) error {
	set := kinds.Describe(m.Object)
	n, path := set.Replicas, set.ReplicasPath
	if _, a := autoscalerOf(m.Object); a != nil {
		n, path = a.Min, field.NewPath("spec", "minReplicas")
	}
	if n <= MaxReplicas {
		return nil
	}
	return m.Refusal(field.ErrorList{field.Invalid(path, n, fmt.Sprintf("berth plans at most %d pods of one workload", MaxReplicas))})
}

// checkDaemons refuses DaemonSets that have more pods yet to make than berth plans.
// They state no number, so it is for after any change to them or to the nodes that files describe.
func (w *World) checkDaemons() error {
	if len(w.daemonSets)*w.engine.Size() <= MaxPods {
		return nil
	}
	missing := 0
	for _, wl := range w.daemonSetsInOrder() {
		wanted, _ := w.daemonNodes(wl)
		if missing += max(wanted.Len()-len(wl.byNode()), 0); missing > MaxPods {
			return fmt.Errorf("with %s the DaemonSets ask for more than %d new pods, which is berth's limit", wl.Ref, MaxPods)
		}
	}
	return nil
}
