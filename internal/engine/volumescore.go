package engine

import (
	"cmp"
	"maps"
	"math"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/engine/scoresum"
	"github.com/berth-scheduler/berth/internal/release"
)

// A classUse is what a pod's claims of one storage class ask for on a node, and what there is for them.
type classUse struct {
	class               string
	requested, capacity int64
}

// classUses are by node. Only nodes that have a volume, or a stated capacity, have any.
type classUses map[nodeID][]classUse

func (u classUses) add(id nodeID, b ClaimBinding) *classUse {
	class := volume.GetPersistentVolumeClaimClass(b.Claim)
	i := slices.IndexFunc(u[id], func(use classUse) bool { return use.class == class })
	if i < 0 {
		i, u[id] = len(u[id]), append(u[id], classUse{class: class})
	}
	u[id][i].requested += b.Claim.Spec.Resources.Requests.Storage().Value()
	return &u[id][i]
}

// scoreVolumes is VolumeBinding's score: how full the pod's claims leave the storage that they would get.
func (cy *cycle) scoreVolumes(p *scoresum.Partition) bool {
	if !cy.has(release.StorageCapacityScoring) {
		return false
	}
	if len(cy.volumes.delayed) == 0 || cy.profile.FilterRank[profile.VolumeBinding] == 0 { // it scores what its filter chose
		p.Flat(0)
		return true
	}
	existing, uses := classUses{}, classUses{}
	cy.matchDelayed(p.IgnoreBeyond(nil), func(Cause, dense) {}, func(b ClaimBinding, nodes dense) {
		if b.Volume != nil {
			for id := range nodes.IDs() {
				existing.add(id, b).capacity += b.Volume.Spec.Capacity.Storage().Value()
			}
			return
		}
		left := cy.scratch.Clone(nodes)
		capacities, _ := cy.storage.capacitiesFor(b.Claim)
		slices.SortFunc(capacities, func(a, b *storagev1.CSIStorageCapacity) int { return cmp.Compare(sizeOf(b), sizeOf(a)) })
		for _, capacity := range capacities {
			served := cy.matchLabelSelector(capacity.NodeTopology)
			served.And(left)
			for id := range served.IDs() {
				uses.add(id, b).capacity = sizeOf(capacity)
			}
			left.AndNot(served)
			cy.scratch.Release(served)
		}
	})
	maps.Copy(uses, existing) // where a claim has found a volume, those to be provisioned are left out

	var byScore [scoresum.MaxScore + 1]sparse
	for id, classes := range uses {
		var sum int64
		for _, use := range classes {
			percent := int64(100)
			if use.requested < use.capacity {
				percent = use.requested * 100 / use.capacity
			}
			sum += shapeAt(cy.profile.VolumeShape, percent)
		}
		byScore[int(math.Round(float64(sum)/float64(len(classes))))].Add(id)
	}
	term := p.NewTerm(0)
	for score, nodes := range byScore {
		if nodes.Count > 0 {
			term.Raise(nodes, float64(score))
		}
	}
	p.Normalise(func(raw float64, _ scoresum.Span) int64 { return int64(raw) })
	return true
}

func sizeOf(c *storagev1.CSIStorageCapacity) int64 {
	if c.Capacity == nil {
		return 0
	}
	return c.Capacity.Value()
}
