package engine

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/release"
)

// A ClaimBinding is a claim that waited for its pod's node to be chosen.
type ClaimBinding struct {
	Claim  *v1.PersistentVolumeClaim
	Volume *v1.PersistentVolume // nil if one is to be provisioned for the node
}

// chooseVolumes returns the bindings that a pod needs on one node.
func (c *Cluster) chooseVolumes(pod *v1.Pod, nodeName string) (bindings []ClaimBinding) {
	unbound := func(vol v1.Volume) bool {
		name := claimName(pod.Name, &vol)
		claim := c.storage.claims[claimKey{pod.Namespace, name}]
		return name != "" && claim != nil && claim.Spec.VolumeName == ""
	}
	if !slices.ContainsFunc(pod.Spec.Volumes, unbound) {
		return nil
	}
	cy := c.bareCycle(pod)
	if c.Node(nodeName) == nil || cy.profile.FilterRank[profile.VolumeBinding] == 0 {
		return nil
	}
	cy.prepareVolumes()
	cy.matchDelayed(c.only(nodeName), func(Cause, dense) {}, func(b ClaimBinding, _ dense) { bindings = append(bindings, b) })
	return bindings
}

// matchDelayed finds on each node a volume, or a provisioner, for every claim
// that waits for the pod. It tells fail of the nodes that have none, and chosen,
// unless nil, of each choice and the nodes that it serves.
func (cy *cycle) matchDelayed(among dense, fail func(Cause, dense), chosen func(ClaimBinding, dense)) {
	s, left := &cy.storage, cy.scratch.Clone(among)
	require := func(reason Reason, claim *v1.PersistentVolumeClaim, needing, passing dense) {
		failing := cy.scratch.Without(needing, passing)
		failing.And(left)
		left.AndNot(failing)
		fail(Cause{Reason: reason, Name: claim.Name}, failing)
	}
	type shortfall struct {
		claim *v1.PersistentVolumeClaim
		nodes dense
	}
	var toProvision []shortfall
	var toMatch []*v1.PersistentVolumeClaim
	for _, claim := range cy.volumes.delayed {
		nodeName, selected := s.selectedNode(claim)
		if !selected {
			toMatch = append(toMatch, claim)
			continue
		}
		require(NoVolumeToBind, claim, cy.all, cy.only(nodeName))
		toProvision = append(toProvision, shortfall{claim, cy.all})
	}

	slices.SortStableFunc(toMatch, func(a, b *v1.PersistentVolumeClaim) int {
		return a.Spec.Resources.Requests.Storage().Cmp(*b.Spec.Resources.Requests.Storage())
	})
	taken := map[*v1.PersistentVolume][]sparse{}
	for _, claim := range toMatch {
		rival := func(other *v1.PersistentVolumeClaim) bool {
			return other != claim && volume.GetPersistentVolumeClaimClass(other) == volume.GetPersistentVolumeClaimClass(claim)
		}
		// Which volume a claim gets matters only to the caller, and to other claims of its class.
		anyWillDo := chosen == nil && !slices.ContainsFunc(toMatch, rival)
		toProvision = append(toProvision, shortfall{claim, cy.matchVolumes(claim, left, taken, chosen, anyWillDo)})
	}

	for _, short := range toProvision {
		if short.nodes.Empty() {
			continue
		}
		class := s.classOf(short.claim)
		require(NoVolumeToBind, short.claim, short.nodes, cy.provisionable(class))
		require(NoStorageCapacity, short.claim, short.nodes, cy.withCapacity(short.claim))
		if chosen != nil {
			chosen(ClaimBinding{Claim: short.claim}, short.nodes)
		}
	}
}

// selectedNode returns the node that a claim's volume is being made for.
func (s *storage) selectedNode(claim *v1.PersistentVolumeClaim) (name string, selected bool) {
	if name, selected = claim.Annotations[volume.AnnSelectedNode]; selected {
		return name, true
	}
	_, name = s.assumedFor(keyOf(claim))
	return name, name != ""
}

// matchVolumes gives each node the smallest volume that suits the claim and that
// an earlier claim has not taken there. It lends the nodes that get none.
func (cy *cycle) matchVolumes(claim *v1.PersistentVolumeClaim, among dense, taken map[*v1.PersistentVolume][]sparse, chosen func(ClaimBinding, dense), anyWillDo bool) dense {
	unmatched := cy.scratch.Clone(among)
	offered, promised := cy.offeredTo(claim)
	if st := cy.storage.stockOf(volume.GetPersistentVolumeClaimClass(claim)); st != nil && !promised {
		if id, sole := among.Sole(); sole && id != noNode {
			offered = st.on(cy.nodes[id].object)
		} else if anyWillDo && claim.Spec.Selector == nil {
			cy.dropServed(unmatched, st, claim)
			return unmatched
		}
	}
	for _, pv := range offered {
		if unmatched.Empty() {
			break
		}
		if !promised && len(cy.storage.assumedVolumes[pv.Name]) > 0 {
			continue
		}
		served := cy.reach(pv)
		for _, nodes := range taken[pv] {
			served.Exclude(nodes)
		}
		if served.Intersect(served, unmatched) && (promised || cy.suits(claim, pv) && volume.CheckAccessModes(claim, pv)) {
			unmatched.AndNot(served)
			taken[pv] = append(taken[pv], cy.scratch.Pack(served))
			if chosen != nil {
				chosen(ClaimBinding{claim, pv}, served)
			}
		}
		cy.scratch.Release(served)
	}
	return unmatched
}

// offeredTo lists the volumes to try for a claim. One that is promised to it rules out all others.
func (c *Cluster) offeredTo(claim *v1.PersistentVolumeClaim) (offered []*v1.PersistentVolume, promised bool) {
	s, class := &c.storage, volume.GetPersistentVolumeClaimClass(claim)
	for _, pv := range slices.SortedFunc(maps.Keys(s.promised[keyOf(claim)]), smallerVolume) {
		if volume.GetPersistentVolumeClass(pv) == class && c.suits(claim, pv) {
			return []*v1.PersistentVolume{pv}, true
		}
	}
	held, _ := s.assumedFor(keyOf(claim))
	if pv := s.volumes[held]; pv != nil && pv.Spec.ClaimRef == nil {
		return []*v1.PersistentVolume{pv}, true
	}
	return s.unclaimedOf(class), false
}

// suits makes the checks that need no node, but for access modes.
func (c *Cluster) suits(claim *v1.PersistentVolumeClaim, pv *v1.PersistentVolume) bool {
	const delayBinding = false
	found, err := volume.FindMatchingVolume(claim, []*v1.PersistentVolume{pv}, nil, nil, delayBinding, c.has(release.VolumeAttributesClass))
	return err == nil && found != nil
}

// provisionable lends the nodes for which a class can make a volume.
func (cy *cycle) provisionable(class *storagev1.StorageClass) dense {
	if class.Provisioner == "" || class.Provisioner == volume.NotSupportedProvisioner {
		return cy.scratch.Empty()
	}
	if len(class.AllowedTopologies) == 0 {
		return cy.all
	}
	allowed := cy.scratch.Empty()
	for _, term := range class.AllowedTopologies {
		nodes := cy.scratch.Clone(cy.all)
		for _, e := range term.MatchLabelExpressions {
			cy.keepWithLabel(nodes, e.Key, e.Values...)
		}
		if len(term.MatchLabelExpressions) > 0 {
			allowed.Or(nodes)
		}
		cy.scratch.Release(nodes)
	}
	return allowed
}

// withCapacity lends the nodes where the class's driver has room for the claim, or does not say.
func (cy *cycle) withCapacity(claim *v1.PersistentVolumeClaim) dense {
	capacities, tracked := cy.storage.capacitiesFor(claim)
	if !tracked {
		return cy.all
	}
	roomy := cy.scratch.Empty()
	for _, capacity := range capacities {
		nodes := cy.matchLabelSelector(capacity.NodeTopology)
		roomy.Or(nodes)
		cy.scratch.Release(nodes)
	}
	return roomy
}

// capacitiesFor lists, in no order, those that have room for a claim that waits for its pod.
func (s *storage) capacitiesFor(claim *v1.PersistentVolumeClaim) (roomy []*storagev1.CSIStorageCapacity, tracked bool) {
	size, sized := claim.Spec.Resources.Requests[v1.ResourceStorage]
	class := s.classOf(claim)
	if driver := s.drivers[class.Provisioner]; !sized || driver == nil || !ptr.Deref(driver.Spec.StorageCapacity, false) {
		return nil, false
	}
	for capacity := range s.capacityOf[class.Name] {
		if limit := cmp.Or(capacity.MaximumVolumeSize, capacity.Capacity); limit != nil && limit.Value() >= size.Value() && capacity.NodeTopology != nil {
			roomy = append(roomy, capacity)
		}
	}
	return roomy, true
}

// matchLabelSelector lends the nodes that an ordinary label selector selects.
func (c *Cluster) matchLabelSelector(selector *metav1.LabelSelector) dense {
	nodes := c.scratch.Clone(c.all)
	for name, value := range selector.MatchLabels {
		c.keepWithLabel(nodes, name, value)
	}
	for _, e := range selector.MatchExpressions {
		c.keepMatching(nodes, e.Key, v1.NodeSelectorOperator(e.Operator), e.Values)
	}
	return nodes
}

func (cy *cycle) filterVolumeBinding() {
	v := &cy.volumes
	if len(v.bound) > 0 {
		// A node is blamed on the first bound claim that fails it.
		left := cy.scratch.Clone(cy.entering)
		for _, claim := range v.bound {
			why, passing := Cause{Reason: VolumeMissing, Name: claim.name}, cy.scratch.Empty()
			if claim.volume != nil {
				why.Reason, passing = VolumeAffinityMismatch, cy.reachOnceMigrated(claim.volume)
			}
			if cy.drop(why, cy.scratch.Without(left, passing)); cy.mode != everyCause {
				left.And(passing)
			}
		}
	}
	if len(v.delayed) > 0 {
		cy.matchDelayed(cy.entering, cy.drop, nil)
	}
}
