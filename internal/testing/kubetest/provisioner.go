package kubetest

import (
	"context"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/component-helpers/storage/volume"
)

// A Provisioner stands in for every storage class's provisioner and for the volume controller.
// It makes a volume for each claim that is due one, in the zone of the node that the scheduler
// selected (or on that node, if it has no zone), and binds claims to the volumes that name them.
type Provisioner struct {
	*standIn
	client kubernetes.Interface
}

// StartProvisioner starts the stand-in provisioner.
func (c *Cluster) StartProvisioner(ctx context.Context) (*Provisioner, error) {
	p := &Provisioner{c.newStandIn(), c.Client}
	if err := reconcile(ctx, p.standIn, coreinformers.NewPersistentVolumeClaimInformer(c.Client, metav1.NamespaceAll, 0, nil), p.provision); err != nil {
		return nil, err
	}
	err := reconcile(ctx, p.standIn, coreinformers.NewPersistentVolumeInformer(c.Client, 0, nil), p.bind)
	return p, err
}

func (p *Provisioner) provision(ctx context.Context, claim *v1.PersistentVolumeClaim) error {
	className := volume.GetPersistentVolumeClaimClass(claim)
	if claim.Spec.VolumeName != "" || className == "" {
		return nil
	}
	class, err := p.client.StorageV1().StorageClasses().Get(ctx, className, metav1.GetOptions{})
	if err != nil {
		return err
	}
	selected := claim.Annotations[volume.AnnSelectedNode]
	if class.Provisioner == volume.NotSupportedProvisioner || selected == "" && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer {
		return nil
	}

	name := "pvc-" + string(claim.UID)
	made := &v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1.PersistentVolumeSpec{
		Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode,
		StorageClassName:       className,
		ClaimRef:               &v1.ObjectReference{Kind: "PersistentVolumeClaim", APIVersion: "v1", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		PersistentVolumeSource: v1.PersistentVolumeSource{CSI: &v1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: name}},
	}}
	if selected != "" {
		node, err := p.client.CoreV1().Nodes().Get(ctx, selected, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, key := range []string{v1.LabelHostname, v1.LabelTopologyZone} {
			if value, ok := node.Labels[key]; ok {
				made.Spec.NodeAffinity = &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
					MatchExpressions: []v1.NodeSelectorRequirement{{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{value}}},
				}}}}
			}
		}
	}
	if _, err = p.client.CoreV1().PersistentVolumes().Create(ctx, made, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (p *Provisioner) bind(ctx context.Context, pv *v1.PersistentVolume) error {
	ref := pv.Spec.ClaimRef
	if ref == nil || pv.Status.Phase == v1.VolumeBound {
		return nil
	}
	claims := p.client.CoreV1().PersistentVolumeClaims(ref.Namespace)
	claim, err := claims.Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil || !volume.IsVolumeBoundToClaim(pv, claim) || claim.Spec.VolumeName != "" && claim.Spec.VolumeName != pv.Name {
		return err
	}
	claim.Spec.VolumeName = pv.Name
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
	if claim, err = claims.Update(ctx, claim, metav1.UpdateOptions{}); err != nil {
		return err
	}
	claim.Status = v1.PersistentVolumeClaimStatus{Phase: v1.ClaimBound, AccessModes: pv.Spec.AccessModes, Capacity: pv.Spec.Capacity}
	if _, err := claims.UpdateStatus(ctx, claim, metav1.UpdateOptions{}); err != nil {
		return err
	}
	pv = pv.DeepCopy()
	pv.Status.Phase = v1.VolumeBound
	_, err = p.client.CoreV1().PersistentVolumes().UpdateStatus(ctx, pv, metav1.UpdateOptions{})
	return err
}
