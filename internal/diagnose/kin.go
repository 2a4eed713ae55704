package diagnose

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// controllerOf names what controls a workload's object, if anything does.
func controllerOf(wl *sim.Workload) (sim.Ref, bool) {
	if object, ok := wl.Object.(metav1.Object); ok && !wl.Is(kinds.Bare) {
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
			return sim.Ref{Namespace: wl.Namespace, Kind: kinds.Qualify(owner.APIVersion, owner.Kind), Name: owner.Name}, true
		}
	}
	return sim.Ref{}, false
}

// leaderOf returns the pod that controls a workload, as a group's leader does its workers, or nil.
func (s *Survey) leaderOf(wl *sim.Workload) *sim.Pod {
	if ref, _ := controllerOf(wl); ref.Kind == kinds.Pod {
		return s.world.Pod(ref.Namespace, ref.Name)
	}
	return nil
}

// rootOf names the object that a workload comes from in the end: itself, a CronJob, or an operator's resource.
func (s *Survey) rootOf(wl *sim.Workload) sim.Ref {
	const deepest = 8 // owners can be made to form a circle
	for range deepest {
		if wl.Custom != nil {
			return wl.Whole()
		}
		ref, owned := controllerOf(wl)
		if leader := s.leaderOf(wl); leader != nil {
			wl = leader.Workload
		} else if !owned {
			break
		} else if wl = s.world.Workload(ref); wl == nil {
			return ref
		}
	}
	return wl.Ref
}

// splitKin parts the pods that have a workload's root from the rest.
func (d *Diagnosis) splitKin(wl *sim.Workload, pods []*engine.Pod) (kin, others []*engine.Pod) {
	root := d.rootOf(wl)
	for _, p := range pods {
		if d.rootOf(d.ownerOf(p)) == root {
			kin = append(kin, p)
		} else {
			others = append(others, p)
		}
	}
	return kin, others
}

// sharedLabels are those that a workload's pods, present and to come, have in common with each other and with some kin.
func sharedLabels(wl *sim.Workload, kin []*engine.Pod) map[string]string {
	labels := orBlank(wl.Set.Selector).MatchLabels
	if len(labels) == 0 || wl.Is(kinds.Batch) {
		labels = orBlank(wl.Template()).Labels
	}
	labels = StableLabels(labels)
	if _, owned := controllerOf(wl); owned || wl.Adapter.Recurs { // each run has another name
		for _, key := range wl.Adapter.NameLabels {
			delete(labels, key)
		}
	}
	if wl.Is(kinds.Operated) { // its template is one of its pods
		for p := range wl.EachPod() {
			maps.DeleteFunc(labels, func(key, value string) bool { return p.Labels[key] != value || value == p.Name })
		}
	}
	for _, p := range kin {
		maps.DeleteFunc(labels, func(key, value string) bool { return p.Labels[key] != value })
	}
	return labels
}

// A narrowing changes a selector so that it keeps a workload's own pods, and loses the others that it matches.
type narrowing struct {
	text   string // "its own replicas (app=web)"
	others []*engine.Pod
	apply  func(**metav1.LabelSelector)
}

// narrowingFor returns false if a selector matches no others, or if no label tells them apart.
func (d *Diagnosis) narrowingFor(wl *sim.Workload, matched []*engine.Pod) (narrowing, bool) {
	kin, others := d.splitKin(wl, matched)
	if len(others) == 0 {
		return narrowing{}, false
	}
	labels := sharedLabels(wl, kin)
	lacksOne := func(p *engine.Pod) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(labels)), func(key string) bool { return p.Labels[key] != labels[key] })
	}
	if len(labels) > 0 && (slices.ContainsFunc(others, lacksOne) || others[0].Namespace != wl.Namespace) {
		return narrowing{fmt.Sprintf("its own replicas (%s)", labelsText(labels)), others, func(s **metav1.LabelSelector) { narrow(s, labels) }}, true
	}
	theirs := sharedLabels(d.ownerOf(others[0]), others)
	for _, key := range slices.Sorted(maps.Keys(theirs)) {
		value := theirs[key]
		if orBlank(wl.Template()).Labels[key] == value || slices.ContainsFunc(kin, func(p *engine.Pod) bool { return p.Labels[key] == value }) {
			continue
		}
		return narrowing{fmt.Sprintf("its own replicas (all but %s=%s)", key, value), others, func(s **metav1.LabelSelector) {
			filled(s).MatchExpressions = append(filled(s).MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpNotIn, Values: []string{value}})
		}}, true
	}
	return narrowing{}, false
}
