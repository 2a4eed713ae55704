package sim

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/object"
)

// Succeed makes installed manifests the record of what was last applied, so that
// the next ones remove exactly the fields that they drop, whichever tool delivers them.
func (w *World) Succeed(manifests []*object.Manifest) {
	previous := make(map[Ref]*object.Manifest, len(manifests))
	for _, m := range manifests {
		previous[RefOf(m.Object)] = m
	}
	set(w, &w.previous, previous)
	for _, wl := range w.Workloads("") {
		if wl.Action != "" && !wl.Stuck() {
			set(w, &wl.Action, "")
		}
	}
}

// Remove deletes the objects of manifests that a change drops, but for those that ask to be kept.
func (w *World) Remove(manifests []*object.Manifest) []Pruned {
	var removals []delivery.Removal
	for _, m := range manifests {
		if !delivery.Spared(m.Object.(metav1.Object)) {
			removals = append(removals, delivery.Removal{Object: m.Object})
		}
	}
	return w.prune(removals)
}
