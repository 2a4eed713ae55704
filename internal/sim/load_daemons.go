package sim

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
)

// noPodsHash is the hash of a template from which the snapshot has no pod. No real one holds a vowel.
const noPodsHash = "unseen"

// findDaemonHashes gives each DaemonSet the hash of its template, by which its old pods are told from its new.
// The object does not state it. A pod of the template's generation shows it, and after a rollback,
// which renumbers the template and not its pods, only the count of updated pods does.
func (l *loader) findDaemonHashes(pods []*object.Pod) {
	counts := map[*Workload]map[string]int{}
	for len(pods) > 0 {
		shape, n := pods[0].Shape, object.OfShape(pods)
		pods = pods[n:]
		generation, hash := shape.Labels[kinds.GenerationLabel], shape.Labels[appsv1.ControllerRevisionHashLabelKey]
		if generation == "" || hash == "" {
			continue
		}
		wl := l.Workload(controllerOf(shape))
		if wl == nil {
			continue
		}
		set, ok := wl.Object.(*appsv1.DaemonSet)
		if !ok || set.Annotations[appsv1.DeprecatedTemplateGeneration] == "" {
			continue
		}
		if generation == set.Annotations[appsv1.DeprecatedTemplateGeneration] {
			wl.current().hash = hash
		}
		if counts[wl] == nil {
			counts[wl] = map[string]int{}
		}
		counts[wl][hash] += n
	}
	for wl, byHash := range counts {
		wl.current().hash = cmp.Or(wl.current().hash, updatedHash(wl.Object.(*appsv1.DaemonSet), byHash))
	}
}

// updatedHash picks the hash whose count of pods is nearest to what the status calls updated.
func updatedHash(set *appsv1.DaemonSet, pods map[string]int) string {
	updated := int(set.Status.UpdatedNumberScheduled)
	if updated == 0 || set.Status.ObservedGeneration < set.Generation {
		return noPodsHash
	}
	off := func(hash string) int { return max(pods[hash]-updated, updated-pods[hash]) }
	return slices.MinFunc(slices.Collect(maps.Keys(pods)), func(a, b string) int { return cmp.Or(cmp.Compare(off(a), off(b)), strings.Compare(a, b)) })
}
