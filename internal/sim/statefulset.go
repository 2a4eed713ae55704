package sim

import (
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
)

// ordinals is what a StatefulSet has left to do.
type ordinals struct {
	first, end int
	unwell     []int  // ascending; holds every ordinal that is missing or does not serve
	condemned  []*Pod // outside the range, ascending
	outdated   []*Pod // due for update, ascending
}

func (w *World) ordinalsOf(wl *Workload) *ordinals {
	pr := w.progressOf(wl)
	if pr.ordinals != nil {
		return pr.ordinals
	}
	strategy := wl.Strategy()
	o := &ordinals{first: wl.firstOrdinal(), end: wl.firstOrdinal() + wl.Replicas}
	well := make([]bool, wl.Replicas)
	for _, p := range wl.pods {
		if p.ordinal < o.first || p.ordinal >= o.end {
			o.condemned = append(o.condemned, p)
			continue
		}
		well[p.ordinal-o.first] = p.serves()
		if strategy.Type == RollingUpdate && p.ordinal >= strategy.Partition && p.Outdated() {
			o.outdated = append(o.outdated, p)
		}
	}
	for i, ok := range well {
		if !ok {
			o.unwell = append(o.unwell, o.first+i)
		}
	}
	slices.SortFunc(o.condemned, ComparePods)
	slices.SortFunc(o.outdated, ComparePods)
	pr.ordinals = o
	return o
}

func (o *ordinals) note(p *Pod) {
	if p.serves() || p.ordinal < o.first || p.ordinal >= o.end {
		return
	}
	if i, found := slices.BinarySearch(o.unwell, p.ordinal); !found {
		o.unwell = slices.Insert(o.unwell, i, p.ordinal)
	}
}

func (w *World) syncStatefulSet(wl *Workload) {
	o, inOrder := w.ordinalsOf(wl), wl.inOrder()
	well := func(ordinal int) bool {
		p := w.podAt(wl, ordinal)
		return p != nil && p.serves()
	}
	if inOrder {
		for len(o.unwell) > 0 && well(o.unwell[0]) {
			o.unwell = o.unwell[1:]
		}
	} else {
		o.unwell = slices.DeleteFunc(o.unwell, well)
	}
	for _, ordinal := range o.unwell {
		if w.podAt(wl, ordinal) == nil {
			r := wl.current()
			if ordinal < wl.Strategy().Partition {
				r = wl.revisions[0]
			}
			if !w.create(wl, r, wl.slotAt(ordinal)) {
				return
			}
		}
		if inOrder {
			return
		}
	}

	for p := lastPresent(&o.condemned); p != nil; p = lastPresent(&o.condemned) {
		w.stop(p, Deleted)
		if inOrder {
			return
		}
		o.condemned = o.condemned[:len(o.condemned)-1]
	}

	// The update goes down from the top, and waits at any pod above that does not serve.
	if p := lastPresent(&o.outdated); p != nil && (len(o.unwell) == 0 || o.unwell[len(o.unwell)-1] <= p.ordinal) {
		w.stop(p, Deleted)
	}
}

func lastPresent(pods *[]*Pod) *Pod {
	for n := len(*pods); n > 0; n-- {
		if p := (*pods)[n-1]; !p.Gone {
			return p
		}
		*pods = (*pods)[:n-1]
	}
	return nil
}

// missingOrdinals yields each pod that the set lacks, with the pod that it waits for, or "" if it was refused.
func (w *World) missingOrdinals(wl *Workload, yield func(s slot, waitsFor string)) {
	waitsFor := ""
	for i := range wl.Replicas {
		s := wl.slotAt(wl.firstOrdinal() + i)
		p := w.podAt(wl, s.ordinal)
		if p == nil && (waitsFor != "" || wl.refusal != nil) {
			yield(s, waitsFor)
		}
		if waitsFor == "" && wl.inOrder() && (p == nil || !p.serves()) {
			waitsFor = s.name
		}
	}
}

func (wl *Workload) inOrder() bool {
	set, ok := wl.Object.(*appsv1.StatefulSet)
	return !ok || set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
}

func (wl *Workload) firstOrdinal() int {
	if set, ok := wl.Object.(*appsv1.StatefulSet); ok && set.Spec.Ordinals != nil {
		return int(set.Spec.Ordinals.Start)
	}
	return 0
}

func (wl *Workload) slotAt(ordinal int) slot {
	return slot{name: wl.Name + "-" + strconv.Itoa(ordinal), ordinal: ordinal}
}

func (w *World) podAt(wl *Workload, ordinal int) *Pod {
	if p := w.Pod(wl.Namespace, wl.slotAt(ordinal).name); p != nil && p.Workload == wl {
		return p
	}
	return nil
}

// ordinalIn reads the ordinal from a pod's name, or returns -1.
func ordinalIn(name string) int {
	ordinal, err := strconv.ParseInt(name[strings.LastIndexByte(name, '-')+1:], 10, 32)
	if err != nil {
		return -1
	}
	return int(ordinal)
}

func (wl *Workload) claimTemplates() []v1.PersistentVolumeClaim {
	if set, ok := wl.Object.(*appsv1.StatefulSet); ok {
		return set.Spec.VolumeClaimTemplates
	}
	return nil
}

// volumesOf returns a StatefulSet pod's volumes, with its own claims in place.
func (wl *Workload) volumesOf(r *revision, pod *v1.Pod) []v1.Volume {
	var names []string
	for _, t := range wl.claimTemplates() {
		names = append(names, t.Name)
	}
	if r.template == nil && names == nil { // the sample's claims show which are one to a pod
		for _, v := range pod.Spec.Volumes {
			if c := v.PersistentVolumeClaim; c != nil && c.ClaimName == v.Name+"-"+r.sample.Name {
				names = append(names, v.Name)
			}
		}
	}
	var volumes []v1.Volume
	for _, name := range names {
		claim := &v1.PersistentVolumeClaimVolumeSource{ClaimName: name + "-" + pod.Name}
		volumes = append(volumes, v1.Volume{Name: name, VolumeSource: v1.VolumeSource{PersistentVolumeClaim: claim}})
	}
	for _, v := range pod.Spec.Volumes {
		if !slices.Contains(names, v.Name) {
			volumes = append(volumes, v)
		}
	}
	return volumes
}

// createSetClaims makes the claims that a StatefulSet's pod lacks. They outlive the pod.
func (w *World) createSetClaims(wl *Workload, pod *v1.Pod) error {
	for _, claim := range wl.claimTemplates() {
		claim.Namespace, claim.Name, claim.Status = pod.Namespace, claim.Name+"-"+pod.Name, v1.PersistentVolumeClaimStatus{}
		if err := w.createClaim(&claim); err != nil {
			return err
		}
	}
	return nil
}
