package engine

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"
)

// A stock indexes a class's unclaimed volumes that are each tied to one value of a label, as local
// disks are to a hostname. There may be several for every node, and a decision must not visit them all.
type stock struct {
	count int
	lots  map[string]*lot
}

// A lot is volumes that suit the same claims, but for those that select by label.
type lot struct {
	sample  *v1.PersistentVolume
	label   string
	volumes multimap[string, *v1.PersistentVolume] // by the label's value

	served  sparse // the nodes that can have one, but for those with a stale value
	stale   map[string]bool
	indexed *labelKey // as it was when served was made
	version int
}

// tieOf returns the one label that a volume requires of a node.
func tieOf(pv *v1.PersistentVolume) (label, value string, tied bool) {
	a := pv.Spec.NodeAffinity
	if a == nil || a.Required == nil || len(a.Required.NodeSelectorTerms) != 1 {
		return "", "", false
	}
	term := &a.Required.NodeSelectorTerms[0]
	if len(term.MatchFields) > 0 || len(term.MatchExpressions) != 1 {
		return "", "", false
	}
	if e := &term.MatchExpressions[0]; e.Operator == v1.NodeSelectorOpIn && len(e.Values) == 1 {
		return e.Key, e.Values[0], true
	}
	return "", "", false
}

// restock notes that an unclaimed volume has come or gone, or that a reservation has taken or freed it.
func (s *storage) restock(pv *v1.PersistentVolume, member bool) {
	label, value, tied := tieOf(pv)
	if !tied {
		return
	}
	st, spec := ensure(&s.stocks, volume.GetPersistentVolumeClass(pv)), &pv.Spec
	name := fmt.Sprintf("%q %s %q %q %q %q %t %t", label, spec.Capacity.Storage(), spec.AccessModes, ptr.Deref(spec.VolumeMode, v1.PersistentVolumeFilesystem),
		ptr.Deref(spec.VolumeAttributesClassName, ""), pv.Status.Phase, spec.VolumeAttributesClassName == nil, pv.DeletionTimestamp == nil)
	l := ensure(&st.lots, name)
	l.sample, l.label = pv, label
	st.count -= len(l.volumes[value])
	setMember(&l.volumes, value, pv, member)
	st.count += len(l.volumes[value])
	store(&l.stale, value, true, true)
	if len(l.volumes) == 0 {
		delete(st.lots, name)
	}
}

// stockOf returns nil unless all of a class's unclaimed volumes are in it.
func (s *storage) stockOf(class string) *stock {
	if st := s.stocks[class]; st != nil && st.count == len(s.unclaimed[class]) {
		return st
	}
	return nil
}

// on lists the volumes that may serve a node, the smallest first.
func (st *stock) on(node *v1.Node) (list []*v1.PersistentVolume) {
	for _, l := range st.lots {
		for pv := range l.volumes[node.Labels[l.label]] {
			list = append(list, pv)
		}
	}
	slices.SortFunc(list, smallerVolume)
	return list
}

// dropServed takes from a set the nodes that have a free volume for a claim with no selector.
func (cy *cycle) dropServed(set dense, st *stock, claim *v1.PersistentVolumeClaim) {
	for _, l := range st.lots {
		if key := cy.labels[l.label]; key != nil && cy.suits(claim, l.sample) && volume.CheckAccessModes(claim, l.sample) {
			cy.repair(l, key)
			set.Exclude(l.served)
		}
	}
}

func (cy *cycle) repair(l *lot, key *labelKey) {
	if l.indexed != key || l.version != key.version {
		l.served, l.indexed, l.version = sparse{}, key, key.version
		for value := range l.volumes {
			store(&l.stale, value, true, true)
		}
	}
	for value := range l.stale {
		d := key.byValue[value]
		if d == nil {
			continue
		}
		free := false
		for pv := range l.volumes[value] {
			if len(cy.storage.assumedVolumes[pv.Name]) == 0 {
				reach := cy.reach(pv) // which is empty if the label or value is malformed
				free = reach.Meets(d.nodes)
				cy.scratch.Release(reach)
				break
			}
		}
		for id := range d.nodes.IDs() {
			if l.served.Remove(id); free {
				l.served.Add(id)
			}
		}
	}
	l.stale = nil
}
