package engine

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
)

// podVolumes is a newcomer's claims, sorted by what the scheduler must do about them.
type podVolumes struct {
	bound   []boundClaim
	delayed []*v1.PersistentVolumeClaim // wait for the pod before they bind
	zoned   []boundClaim                // not of ephemeral volumes, and naming a volume
	attach  []attachable
}

type boundClaim struct {
	name   string
	volume *v1.PersistentVolume // nil if it does not exist
}

// claimName names the claim behind a volume, if there is one.
func claimName(pod *v1.Pod, vol *v1.Volume) string {
	switch {
	case vol.PersistentVolumeClaim != nil:
		return vol.PersistentVolumeClaim.ClaimName
	case vol.Ephemeral != nil:
		return ephemeral.VolumeClaimName(pod, vol)
	}
	return ""
}

// prepareVolumes rejects the pod for the first claim at fault, taking the
// checks of the three plugins that look at claims in kube-scheduler's order.
func (cy *cycle) prepareVolumes() {
	v, s, pod := &cy.volumes, &cy.storage, cy.pod
	v.bound, v.delayed, v.zoned, v.attach = v.bound[:0], v.delayed[:0], v.zoned[:0], v.attach[:0]
	var missing, unusable, unbound, zoneless string
	for i := range pod.Spec.Volumes {
		vol := &pod.Spec.Volumes[i]
		name := claimName(pod, vol)
		if name == "" {
			continue
		}
		claim := s.claims[claimKey{pod.Namespace, name}]
		if why := whyUnusable(pod, vol, name, claim); why != "" {
			if unusable == "" {
				unusable = why
			}
			if claim == nil && vol.Ephemeral == nil && missing == "" {
				missing = why
			}
			continue
		}
		named := boundClaim{name, s.volumes[claim.Spec.VolumeName]}
		switch {
		case claim.Spec.VolumeName != "" && metav1.HasAnnotation(claim.ObjectMeta, volume.AnnBindCompleted):
			v.bound = append(v.bound, named)
		case claim.Spec.VolumeName == "" && s.waitsForPod(claim):
			v.delayed = append(v.delayed, claim)
		default:
			unbound = "pod has unbound immediate PersistentVolumeClaims"
		}
		if vol.Ephemeral == nil && named.volume != nil {
			v.zoned = append(v.zoned, named)
		} else if vol.Ephemeral == nil && claim.Spec.VolumeName != "" && zoneless == "" {
			zoneless = fmt.Sprintf("persistentvolume %q not found", claim.Spec.VolumeName)
		}
	}
	if len(pod.Spec.Volumes) == 0 {
		return
	}
	cy.reject(VolumeRestrictions, missing)
	cy.reject(VolumeBinding, unusable)
	cy.reject(VolumeBinding, unbound)
	cy.reject(VolumeZone, zoneless)
	if len(s.csiNodes) > 0 {
		cy.recountVolumes()
		v.attach = s.appendAttachables(v.attach, pod)
	}
}

func whyUnusable(pod *v1.Pod, vol *v1.Volume, name string, claim *v1.PersistentVolumeClaim) string {
	switch {
	case claim == nil && vol.Ephemeral != nil:
		return fmt.Sprintf("waiting for ephemeral volume controller to create the persistentvolumeclaim %q", name)
	case claim == nil:
		return fmt.Sprintf("persistentvolumeclaim %q not found", name)
	case claim.Status.Phase == v1.ClaimLost:
		return fmt.Sprintf("persistentvolumeclaim %q bound to non-existent persistentvolume %q", name, claim.Spec.VolumeName)
	case claim.DeletionTimestamp != nil:
		return fmt.Sprintf("persistentvolumeclaim %q is being deleted", name)
	case vol.Ephemeral != nil:
		if err := ephemeral.VolumeIsForPod(pod, claim); err != nil {
			return err.Error()
		}
	}
	return ""
}

func (s *storage) classOf(claim *v1.PersistentVolumeClaim) *storagev1.StorageClass {
	return s.classes[volume.GetPersistentVolumeClaimClass(claim)]
}

func (s *storage) waitsForPod(claim *v1.PersistentVolumeClaim) bool {
	class := s.classOf(claim)
	return class != nil && class.VolumeBindingMode != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer
}

// reach lends the nodes that a volume's node affinity allows.
func (c *Cluster) reach(pv *v1.PersistentVolume) dense {
	if a := pv.Spec.NodeAffinity; a != nil && a.Required != nil {
		return c.matchSelector(a.Required, labelsOnly)
	}
	return c.scratch.clone(c.all)
}

func (cy *cycle) filterVolumeBinding() {
	v := &cy.volumes
	if len(v.bound) > 0 {
		// A node is blamed on the first bound claim that fails it.
		left := cy.scratch.clone(cy.entering)
		for _, claim := range v.bound {
			why, passing := Cause{Reason: VolumeMissing, Name: claim.name}, cy.scratch.empty()
			if claim.volume != nil {
				why.Reason, passing = VolumeAffinityMismatch, cy.reachOnceMigrated(claim.volume)
			}
			if cy.drop(why, cy.scratch.without(left, passing)); cy.mode != everyCause {
				left.and(passing)
			}
		}
	}
	if len(v.delayed) > 0 {
		cy.matchDelayed(cy.entering, cy.drop, nil)
	}
}

// zoneLabels pairs each label that ties a volume to a place with the node label that can stand in for it.
var zoneLabels = [...]struct{ name, fallback string }{
	{v1.LabelFailureDomainBetaZone, v1.LabelTopologyZone},
	{v1.LabelFailureDomainBetaRegion, v1.LabelTopologyRegion},
	{v1.LabelTopologyZone, v1.LabelTopologyZone},
	{v1.LabelTopologyRegion, v1.LabelTopologyRegion},
}

func (cy *cycle) filterVolumeZones() {
	for _, claim := range cy.volumes.zoned {
		for _, l := range zoneLabels {
			value, labelled := claim.volume.Labels[l.name]
			if !labelled {
				continue
			}
			places := strings.Split(value, "__")
			if slices.Contains(places, "") {
				continue // kube-scheduler ignores a value that it cannot parse
			}
			passing, standIn := cy.scratch.clone(cy.all), cy.scratch.clone(cy.all)
			cy.keepWithLabel(passing, l.name, places...)
			cy.keepWithLabel(standIn, l.fallback, places...)
			cy.keepMatching(standIn, l.name, v1.NodeSelectorOpDoesNotExist, nil)
			passing.or(standIn)
			passing.or(cy.placeless())
			cy.keep(Cause{Reason: VolumeZoneMismatch, Name: claim.name}, passing)
		}
	}
}

// placeless lends the nodes that have none of the zone labels, and so suit any volume.
func (cy *cycle) placeless() dense {
	nodes := cy.scratch.clone(cy.all)
	for _, l := range zoneLabels {
		cy.keepMatching(nodes, l.name, v1.NodeSelectorOpDoesNotExist, nil)
	}
	return nodes
}
