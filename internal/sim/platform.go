package sim

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/platform"
)

// Platform returns what runs the cluster. Losing the nodes that showed it does not change it.
func (w *World) Platform() platform.Platform { return w.chain.Platform() }

// Webhooks names the mutating webhooks that see a pod created.
func (w *World) Webhooks(pod *v1.Pod) []string { return w.chain.Webhooks(pod) }

// NamespaceSelector returns what admission adds to the nodeSelector of a namespace's new pods.
func (w *World) NamespaceSelector(namespace string) admission.NamespaceSelector {
	return w.chain.NamespaceSelector(namespace)
}
