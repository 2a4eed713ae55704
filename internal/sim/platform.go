package sim

import (
	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/platform"
)

// Platform returns what runs the cluster. Losing the nodes that showed it does not change it.
func (w *World) Platform() platform.Platform { return w.chain.Platform() }

// NamespaceSelector returns what admission adds to the nodeSelector of a namespace's new pods.
func (w *World) NamespaceSelector(namespace string) admission.NamespaceSelector {
	return w.chain.NamespaceSelector(namespace)
}
