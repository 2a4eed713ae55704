package diagnose

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/kinds/adapter"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// ontoResources turns edits of custom resources' stand-ins into edits of their own fields.
// A remedy goes if it would change something that the resource has no say in.
func (d *Diagnosis) ontoResources(remedies []Remedy) (kept []Remedy) {
	for _, m := range append(remedies, d.fewerGroups()...) {
		if m.Subject == AboutPriority && d.group() != nil {
			continue // its pods would evict the rest of their own groups
		}
		sets := standIns{}
		for _, e := range m.Edits {
			if wl := d.world.Workload(e.Ref); wl != nil && wl.Custom != nil {
				sets[e.Ref] = standIn{wl.Custom, wl.Object}
			}
		}
		if milder := m.Milder; milder != nil {
			m.Milder = func(notch int) Remedy {
				other := milder(notch)
				other.Edits, _ = sets.translate(other.Edits) // the same fields as those of m
				return other
			}
		}
		var ok bool
		if m.Edits, ok = sets.translate(m.Edits); ok {
			kept = append(kept, m)
		}
	}
	return kept
}

type standIn struct {
	set    *adapter.Set
	object runtime.Object
}

type standIns map[sim.Ref]standIn

func (sets standIns) translate(edits []Edit) (translated []Edit, ok bool) {
	for _, e := range edits {
		s, custom := sets[e.Ref]
		if !custom {
			translated = append(translated, e)
			continue
		}
		edited := s.object.DeepCopyObject()
		e.Apply(edited)
		changes, ok := s.set.Edit(new(kinds.Describe(s.object)), new(kinds.Describe(edited)))
		if !ok || len(changes) == 0 {
			return nil, false
		}
		for _, c := range changes {
			translated = append(translated, Edit{sim.StoredAs(c.Object), func(object runtime.Object) { applyChange(c, object) }})
		}
	}
	return translated, true
}

// applyChange also serves a built-in object that a resource refers to.
func applyChange(c adapter.Change, object runtime.Object) {
	if custom, ok := object.(*unstructured.Unstructured); ok {
		c.Apply(custom)
		return
	}
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object) // one of Kubernetes' own types
	custom := &unstructured.Unstructured{Object: fields}
	c.Apply(custom)
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(custom.Object, object) // the change came from one too
}

// group lists the sets that grow and shrink with the workload, itself included, if there are several.
func (d *Diagnosis) group() []*sim.Workload {
	own := d.workload.Custom
	if own == nil || own.ReplicasPath == nil {
		return nil
	}
	sets := slices.DeleteFunc(d.world.Named(d.workload.Whole()), func(wl *sim.Workload) bool {
		return wl.Custom == nil || wl.Custom.ReplicasPath == nil || wl.Custom.ReplicasPath.String() != own.ReplicasPath.String()
	})
	if len(sets) < 2 && own.GroupSize == 1 {
		return nil
	}
	return sets
}

// fewerGroups is fewerReplicas where one replica is several pods: as many as the placed pods would make whole.
func (d *Diagnosis) fewerGroups() []Remedy {
	wl, placed, size := d.workload, 0, 0
	for _, set := range d.group() {
		size += set.Custom.GroupSize
		for p := range set.EachPod() {
			if p.Node != "" && !p.Terminating {
				placed++
			}
		}
	}
	if size == 0 || placed < size || d.world.Autoscaler(wl) != nil {
		return nil
	}
	whole, wanted := placed/size, wl.Replicas/wl.Custom.GroupSize
	if whole >= wanted {
		return nil
	}
	pods := whole * wl.Custom.GroupSize
	m := propose(shrink, Edit{wl.Ref, func(object runtime.Object) { kinds.Of(object).Scale(object, pods) }}, "run %s instead of %d", words.Count(whole, "replica"), wanted).
		costing("the capacity and redundancy of %s", words.Count(wanted-whole, "replica"))
	m.Subject = aboutReplicas
	return []Remedy{m}
}

// resizer returns the VerticalPodAutoscaler that sets the request in the container that asks for most, or nil.
func (r *resourceRule) resizer() *sim.VPA {
	v := r.world.VPA(r.workload)
	list, index := r.hungriest()
	if v == nil || list != "containers" {
		return nil
	}
	if _, sets := v.Recommended(at(r.pod.Spec.Containers, index).Name)[r.Resource]; !sets {
		return nil
	}
	return v
}

// resizedUnseen reports whether the pod bears the mark of a VerticalPodAutoscaler that the snapshot lacks.
func (r *resourceRule) resizedUnseen() bool {
	return r.world.VPA(r.workload) == nil && strings.Contains(r.pod.Annotations["vpaUpdates"], string(r.Resource)+" request")
}

func (r *resourceRule) setBy(whom string, written *v1.Container) string {
	says := "none"
	if amount, ok := written.Resources.Requests[r.Resource]; ok {
		says = amount.String()
	}
	return fmt.Sprintf(" (set by %s; its template says %s)", whom, says)
}

// caps lower a request that a VerticalPodAutoscaler sets, since that would overwrite any change to the template.
func (r *resourceRule) caps(v *sim.VPA) (remedies []Remedy) {
	_, index := r.hungriest()
	c, need := r.pod.Spec.Containers[index], r.need()
	for _, total := range r.fittingRequests() {
		amount := amountOf(r.Resource, c.Resources.Requests[r.Resource]) - (need - total)
		if amount <= 0 {
			continue
		}
		most, k := words.Quantity(r.Resource, amount).String(), shrink
		if total >= need-need/4 {
			k = number
		}
		edit := editOf(v.Ref, func(vpa *unstructured.Unstructured) { adapter.CapVPA(vpa, c.Name, r.Resource, most) })
		remedies = append(remedies, propose(k, edit, "set maxAllowed %s to %s in VerticalPodAutoscaler %s", r.Resource, most, v.Name).
			costing("each pod is sure of %.0f%% less %s than it is thought to need", 100*float64(need-total)/float64(need), r.Resource))
	}
	return remedies
}
