package sim

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/memo"
)

// A shelf sorts the free volumes, so that a claim need look at only one of those that are alike. Those that are taken stay on it.
type shelf struct {
	lots     [][]*v1.PersistentVolume       // each by name
	reserved map[Ref][]*v1.PersistentVolume // by claim
}

func compareVolumes(a, b *v1.PersistentVolume) int { return CompareNames(a.Name, b.Name) }

func shelve(free map[string]*v1.PersistentVolume) *shelf {
	s, lots := &shelf{reserved: map[Ref][]*v1.PersistentVolume{}}, map[string]int{}
	for _, pv := range slices.SortedFunc(maps.Values(free), compareVolumes) {
		spec := &pv.Spec
		if spec.ClaimRef != nil {
			claim := Ref{spec.ClaimRef.Namespace, kindClaim, spec.ClaimRef.Name}
			s.reserved[claim] = append(s.reserved[claim], pv)
			continue
		}
		kind := fmt.Sprintln(volume.GetPersistentVolumeClass(pv), spec.Capacity.Storage().Value(), spec.AccessModes,
			ptr.Deref(spec.VolumeMode, ""), ptr.Deref(spec.VolumeAttributesClassName, ""), pv.DeletionTimestamp != nil)
		i := memo.Get(lots, kind, func() int {
			s.lots = append(s.lots, nil)
			return len(s.lots) - 1
		})
		s.lots[i] = append(s.lots[i], pv)
	}
	return s
}

// match returns the volume that the controller would give a claim, or nil.
func (c *volumes) match(claim *v1.PersistentVolumeClaim) *v1.PersistentVolume {
	if c.shelf == nil {
		set(c, &c.shelf, shelve(c.free))
	}
	offered := slices.Clone(c.shelf.reserved[Ref{claim.Namespace, kindClaim, claim.Name}])
	for i, lot := range c.shelf.lots {
		for len(lot) > 0 && c.free[lot[0].Name] == nil {
			lot = lot[1:]
			set(c, &c.shelf.lots[i], lot)
		}
		if claim.Spec.Selector == nil { // the volumes of a lot may differ in their labels
			lot = lot[:min(1, len(lot))]
		}
		offered = append(offered, lot...)
	}
	// FindMatchingVolume checks access modes only when it is given a node.
	offered = slices.DeleteFunc(offered, func(pv *v1.PersistentVolume) bool {
		return c.free[pv.Name] == nil || !volume.CheckAccessModes(claim, pv)
	})
	slices.SortFunc(offered, compareVolumes)
	pv, _ := volume.FindMatchingVolume(claim, offered, nil, nil, false, true) // a bad selector matches nothing
	return pv
}
