package sim

import (
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/release"
)

// statefulSets is the StatefulSet controller.
type statefulSets struct{ *World }

func (c statefulSets) nextSlot(wl *Workload) slot {
	ordinal := wl.Set.FirstOrdinal
	for c.podAt(wl, ordinal) != nil {
		ordinal++
	}
	return wl.slotAt(ordinal)
}

func (statefulSets) fit(wl *Workload, r *revision, pod *v1.Pod, s slot) {
	if s.member != nil {
		pod.Spec.Volumes = withMemberClaims(pod.Spec.Volumes, s.member)
		return
	}
	pod.Spec.Volumes = wl.volumesOf(r, pod)
}

// ordinals is what a StatefulSet has left to do.
type ordinals struct {
	first, end int
	unwell     []int  // ascending; holds every ordinal that is missing or does not serve
	absent     []int  // ascending; holds every ordinal that is missing, if they start in any order
	condemned  []*Pod // outside the range, ascending
	outdated   []*Pod // due for update, ascending
}

func (c statefulSets) ordinalsOf(wl *Workload) *ordinals {
	pr := c.progressOf(wl)
	members := wl.Replicas + wl.surge()
	if pr.ordinals != nil && pr.ordinals.end-pr.ordinals.first == members {
		return pr.ordinals
	}
	strategy := wl.Strategy()
	o := &ordinals{first: wl.Set.FirstOrdinal, end: wl.Set.FirstOrdinal + members}
	well := make([]bool, members)
	for _, p := range wl.pods() {
		if p.ordinal < o.first || p.ordinal >= o.end {
			o.condemned = append(o.condemned, p)
			continue
		}
		well[p.ordinal-o.first] = p.serves()
		if strategy.Type == kinds.RollingUpdate && p.ordinal >= strategy.Partition && p.Outdated() {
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
	o.absent, pr.ordinals = slices.Clone(o.unwell), o
	return o
}

func (o *ordinals) note(p *Pod) {
	if p.serves() || p.ordinal < o.first || p.ordinal >= o.end {
		return
	}
	if i, found := slices.BinarySearch(o.unwell, p.ordinal); !found {
		o.unwell = slices.Insert(o.unwell, i, p.ordinal)
	}
	if i, found := slices.BinarySearch(o.absent, p.ordinal); p.Gone && !found && !p.Workload.Set.InOrder {
		o.absent = slices.Insert(o.absent, i, p.ordinal)
	}
}

func (c statefulSets) sync(wl *Workload, _ task) {
	if wl.resource != nil {
		c.stopDoomed(wl.resource)
	}
	o, inOrder := c.ordinalsOf(wl), wl.Set.InOrder
	well := func(ordinal int) bool {
		p := c.podAt(wl, ordinal)
		return p != nil && p.serves()
	}
	supply := func(ordinal int) bool {
		r := wl.current()
		if ordinal < wl.Strategy().Partition {
			r = wl.revisions[0]
		}
		return c.podAt(wl, ordinal) != nil || c.create(wl, r, wl.slotAt(ordinal))
	}
	if inOrder {
		for len(o.unwell) > 0 && well(o.unwell[0]) {
			o.unwell = o.unwell[1:]
		}
		if len(o.unwell) > 0 {
			supply(o.unwell[0])
			return
		}
	} else {
		for ; len(o.absent) > 0; o.absent = o.absent[1:] {
			if !supply(o.absent[0]) {
				return
			}
		}
		if len(o.outdated) > 0 { // only an update needs to know which are still unwell
			o.unwell = slices.DeleteFunc(o.unwell, well)
		}
	}

	for p := lastPresent(&o.condemned); p != nil; p = lastPresent(&o.condemned) {
		c.stop(p, Deleted)
		if inOrder {
			return
		}
		o.condemned = o.condemned[:len(o.condemned)-1]
	}

	if wl.oneAtATime() && (c.replaceUnwell(o) || wl.holdsOldPods()) {
		return
	}
	if c.Release().Has(release.MaxUnavailableStatefulSet) {
		c.updateSeveral(wl, o)
		return
	}
	// The update goes down from the top, and waits at any pod above that does not serve.
	if p := lastPresent(&o.outdated); p != nil && (len(o.unwell) == 0 || o.unwell[len(o.unwell)-1] <= p.ordinal) {
		c.stop(p, Deleted)
	}
}

// updateSeveral replaces as many pods as maxUnavailable leaves room for, beside all that do not serve.
func (c statefulSets) updateSeveral(wl *Workload, o *ordinals) {
	strategy := wl.Strategy()
	room := strategy.MaxUnavailable - len(o.unwell)
	if strategy.Type == kinds.RollingUpdate && c.Release().Has(release.BrokenStatefulPodsGoFirst) {
		for _, ordinal := range o.unwell {
			if p := c.podAt(wl, ordinal); p != nil && ordinal >= strategy.Partition && p.Outdated() {
				c.stop(p, Deleted)
			}
		}
	}
	lastPresent(&o.outdated)
	for i := len(o.outdated) - 1; i >= 0 && room > 0; i-- {
		if p := o.outdated[i]; !p.Gone && !p.Terminating {
			c.stop(p, Deleted)
			room--
		}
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

func (c statefulSets) missing(wl *Workload, yield func(s slot, waitsFor string)) {
	waitsFor := ""
	for i := range wl.Replicas + wl.surge() {
		s := wl.slotAt(wl.Set.FirstOrdinal + i)
		p := c.podAt(wl, s.ordinal)
		if p == nil && (waitsFor != "" || wl.refusal != nil) {
			yield(s, waitsFor)
		}
		if waitsFor == "" && wl.Set.InOrder && (p == nil || !p.serves()) {
			waitsFor = s.name
		}
	}
}

func (wl *Workload) slotAt(ordinal int) slot {
	if wl.members != nil {
		return wl.memberSlot(ordinal)
	}
	return slot{name: wl.Name + "-" + strconv.Itoa(ordinal), ordinal: ordinal}
}

func (c statefulSets) podAt(wl *Workload, ordinal int) *Pod {
	if p := c.Pod(wl.Namespace, wl.slotAt(ordinal).name); p != nil && p.Workload == wl {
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

// volumesOf returns a StatefulSet pod's volumes, with its own claims in place.
func (wl *Workload) volumesOf(r *revision, pod *v1.Pod) []v1.Volume {
	var names []string
	for _, t := range wl.Set.Claims {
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
func (c statefulSets) createSetClaims(wl *Workload, pod *v1.Pod, s slot) error {
	for _, claim := range wl.Set.Claims {
		name := claim.Name + "-" + pod.Name
		if s.member != nil {
			name = s.member.Claims[claim.Name]
		}
		if name == "" {
			continue
		}
		claim.Namespace, claim.Name, claim.Status = pod.Namespace, name, v1.PersistentVolumeClaimStatus{}
		if err := c.volumes.createClaim(&claim); err != nil {
			return err
		}
	}
	return nil
}
