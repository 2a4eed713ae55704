package sim

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// gaps are what could not be read of the cluster, and which of those an answer has had to do without.
type gaps struct {
	unlisted map[*api.Resource]object.Gap
	custom   map[string]*api.Resource // keys in unlisted for the kinds that only an adapter names
	unnamed  []object.Gap             // every answer rests on these
	harms    []string
	// needed outlasts a what-if, whose outcome is part of the answer. Undoing the outermost empties it.
	needed        map[object.Gap]bool
	devicesUnseen bool // see allocateRunning
}

func newGaps(list []object.Gap) gaps {
	g := gaps{unlisted: map[*api.Resource]object.Gap{}, custom: map[string]*api.Resource{}, needed: map[object.Gap]bool{}}
	for _, gap := range list {
		if resource := api.Named(gap.Resource); resource != nil {
			g.unlisted[resource] = gap
		} else if gap.Resource == "" {
			g.unnamed = append(g.unnamed, gap)
		} else {
			g.custom[gap.Resource] = &api.Resource{}
			g.unlisted[g.custom[gap.Resource]] = gap
		}
	}
	return g
}

// Unlisted reports whether a resource could not be read from the cluster,
// so that the lack of one proves nothing.
func (w *World) Unlisted(resource *api.Resource) bool {
	_, unlisted := w.gaps.unlisted[resource]
	return unlisted
}

// Gaps lists, in order, those that the answer so far rests on. Ask before undoing the outermost checkpoint.
func (w *World) Gaps() []object.Gap {
	list := slices.AppendSeq(slices.Clone(w.gaps.unnamed), maps.Keys(w.gaps.needed))
	slices.SortFunc(list, func(a, b object.Gap) int {
		return cmp.Or(strings.Compare(a.Resource, b.Resource), strings.Compare(a.Text, b.Text))
	})
	return list
}

// RestOn notes that what is said of a workload, or of the cluster for nil, rests on a gap.
func (w *World) RestOn(wl *Workload, gap object.Gap) {
	if wl == nil || !wl.Ignores(IgnoreGaps) {
		w.gaps.needed[gap] = true
	}
}

// Need is RestOn for each of the resources that could not be listed.
func (w *World) Need(wl *Workload, resources ...*api.Resource) {
	for _, resource := range resources {
		if gap, ok := w.gaps.unlisted[resource]; ok {
			w.RestOn(wl, gap)
		}
	}
}

// NeedAllWorkloads is for an answer that vouches for every workload, those without pods too.
func (w *World) NeedAllWorkloads() {
	w.Need(nil, api.Deployments, api.ReplicaSets, api.ReplicationControllers, api.StatefulSets, api.DaemonSets, api.Jobs)
}

// NeedWorkload notes what it takes to know how many pods a workload has to have, and what they are made from.
func (w *World) NeedWorkload(wl *Workload) {
	if len(w.gaps.unlisted) == 0 {
		return
	}
	w.Need(wl, api.OfKind(wl.Kind))
	w.resources.need(wl)
	if wl.Kind == kinds.Deployment {
		w.Need(wl, api.ReplicaSets)
	}
	if wl.Scalable() && wl.Manifest != nil {
		w.Need(wl, api.HorizontalPodAutoscalers)
	}
}

// NeedPod notes what admission and the scheduler's filters read about a pod. Kinds that
// change only a score, or only an assumption, cannot turn a pass into a failure.
func (w *World) NeedPod(wl *Workload, pod *v1.Pod, isNew bool) {
	if len(w.gaps.unlisted) == 0 {
		return
	}
	spec := &pod.Spec
	if isNew {
		w.NeedWorkload(wl)
		w.Need(wl, api.Namespaces, api.LimitRanges, api.ResourceQuotas)
		if spec.PriorityClassName != "" && !strings.HasPrefix(spec.PriorityClassName, "system-") {
			w.Need(wl, api.PriorityClasses)
		}
		if spec.RuntimeClassName != nil {
			w.Need(wl, api.RuntimeClasses)
		}
	}
	w.needDevices(wl, pod)
	terms := engine.TermsOf(spec)
	byLabel := func(t v1.PodAffinityTerm) bool { return t.NamespaceSelector.Size() > (&metav1.LabelSelector{}).Size() }
	if slices.ContainsFunc(terms.Affinity, byLabel) || slices.ContainsFunc(terms.Anti, byLabel) {
		w.Need(wl, api.Namespaces)
	}
	for _, volume := range spec.Volumes {
		if volume.PersistentVolumeClaim == nil && volume.Ephemeral == nil {
			continue
		}
		w.Need(wl, api.PersistentVolumeClaims, api.PersistentVolumes, api.CSINodes, api.CSIDrivers, api.VolumeAttachments)
		if volume.Ephemeral != nil || !w.bound(pod.Namespace, volume.PersistentVolumeClaim.ClaimName) {
			w.Need(wl, api.StorageClasses, api.CSIStorageCapacities)
		}
	}
}

func (w *World) bound(namespace, name string) bool {
	claim, ok := w.objects[Ref{namespace, kindClaim, name}].(*v1.PersistentVolumeClaim)
	return ok && claim.Spec.VolumeName != ""
}

// Harm notes, until undone, something that went wrong in preparing the World for a question.
func (w *World) Harm(text string) { push(w, &w.gaps.harms, text) }

// Harms lists those in order.
func (w *World) Harms() []string { return slices.Clip(w.gaps.harms) }
