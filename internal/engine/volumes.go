package engine

import (
	"cmp"
	"fmt"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-scheduler/berth/internal/engine/profile"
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
func claimName(podName string, vol *v1.Volume) string {
	switch {
	case vol.PersistentVolumeClaim != nil:
		return vol.PersistentVolumeClaim.ClaimName
	case vol.Ephemeral != nil:
		return podName + "-" + vol.Name
	}
	return ""
}

// prepareVolumes rejects the pod for the first claim at fault, taking the
// checks of the three plugins that look at claims in kube-scheduler's order.
func (cy *cycle) prepareVolumes() bool {
	v, s, pod := &cy.volumes, &cy.storage, cy.pod
	if v.bound, v.delayed, v.zoned = v.bound[:0], v.delayed[:0], v.zoned[:0]; len(pod.Spec.Volumes) == 0 {
		return false
	}
	var missing, unusable, unbound, zoneless string
	for i := range pod.Spec.Volumes {
		vol := &pod.Spec.Volumes[i]
		name := claimName(pod.Name, vol)
		if name == "" {
			continue
		}
		claim := s.claims[claimKey{pod.Namespace, name}]
		if why := whyUnusable(pod, vol, name, claim); why != "" {
			if unusable = cmp.Or(unusable, why); claim == nil && vol.Ephemeral == nil {
				missing = cmp.Or(missing, why)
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
	cy.reject(profile.VolumeRestrictions, missing)
	cy.reject(profile.VolumeBinding, unusable)
	cy.reject(profile.VolumeBinding, unbound)
	cy.reject(profile.VolumeZone, zoneless)
	return len(v.bound)+len(v.delayed) > 0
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
	return c.scratch.Clone(c.all)
}
