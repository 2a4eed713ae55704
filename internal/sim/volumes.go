package sim

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
)

const kindClaim = "PersistentVolumeClaim"

// volumes is the persistent volume controller. Claims that were unbound in the
// snapshot are not in it: whatever kept them so is taken to last.
type volumes struct {
	*World
	waiting []Ref // new claims that do not wait for a pod
	free    map[string]*v1.PersistentVolume
	shelf   *shelf // nil until it is needed, and when a volume has come free since
}

func get[T any](w *World, ref Ref) *T {
	object, _ := any(w.objects[ref]).(*T)
	return object
}

func (c *volumes) classOf(claim *v1.PersistentVolumeClaim) *storagev1.StorageClass {
	return get[storagev1.StorageClass](c.World, Ref{"", "StorageClass", volume.GetPersistentVolumeClaimClass(claim)})
}

// createClaim admits a claim, unless one of its name exists.
func (c *volumes) createClaim(claim *v1.PersistentVolumeClaim) error {
	ref := Ref{claim.Namespace, kindClaim, claim.Name}
	if c.objects[ref] != nil {
		return nil
	}
	admission.Default(claim)
	claim, err := c.chain.AdmitClaim(claim)
	if err != nil {
		return err
	}
	if err := c.chain.Charge(claim); err != nil {
		return err
	}
	claim.UID = c.newUID()
	c.storeClaim(claim)
	if !c.waitsForPod(claim) && !metav1.HasAnnotation(claim.ObjectMeta, volume.AnnBindCompleted) {
		push(c, &c.waiting, ref)
		c.agenda.claims = true
	}
	return nil
}

func (c *volumes) storeClaim(claim *v1.PersistentVolumeClaim) {
	put(c, c.objects, Ref{claim.Namespace, kindClaim, claim.Name}, runtime.Object(claim))
	c.engine.Apply(claim)
	c.agenda.news.storage = true
}

func (c *volumes) noteAvailability(pv *v1.PersistentVolume) {
	if pv.Status.Phase == v1.VolumeAvailable {
		put(c, c.free, pv.Name, pv)
		set(c, &c.shelf, nil)
	} else {
		drop(c, c.free, pv.Name)
	}
}

func (c *volumes) waitsForPod(claim *v1.PersistentVolumeClaim) bool {
	class := c.classOf(claim)
	return claim.Spec.VolumeName == "" && class != nil &&
		ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// bindClaims gives each waiting claim a volume that exists, or else a new one.
func (c *volumes) bindClaims() {
	if !c.agenda.claims {
		return
	}
	c.agenda.claims = false
	var still []Ref
	for _, ref := range c.waiting {
		claim := get[v1.PersistentVolumeClaim](c.World, ref)
		if claim == nil || c.waitsForPod(claim) {
			continue
		}
		pv, class := c.free[claim.Spec.VolumeName], c.classOf(claim)
		if claim.Spec.VolumeName == "" {
			pv = c.match(claim)
		}
		switch {
		case pv != nil && (pv.Spec.ClaimRef == nil || pv.Spec.ClaimRef.Namespace == claim.Namespace && pv.Spec.ClaimRef.Name == claim.Name):
			c.bind(claim, pv)
		case claim.Spec.VolumeName == "" && class != nil && class.Provisioner != volume.NotSupportedProvisioner:
			c.Assume(fmt.Sprintf("volumes of class %s, which binds before a pod is placed, are assumed to be made where their pods can reach them", class.Name))
			c.bind(claim, c.provision(claim, class, allowedNodes(class)))
		default:
			still = append(still, ref)
		}
	}
	set(c, &c.waiting, still)
}

// bindOn carries out the scheduler's choice for a claim that waited for its pod.
func (c *volumes) bindOn(b engine.ClaimBinding, node string) {
	if b.Volume == nil {
		class := c.classOf(b.Claim)
		b.Volume = c.provision(b.Claim, class, c.reach(b.Claim, class, c.engine.Node(node)))
	}
	c.bind(b.Claim, b.Volume)
}

func (c *volumes) bind(claim *v1.PersistentVolumeClaim, pv *v1.PersistentVolume) {
	boundVolume, boundClaim := *pv, *claim
	boundVolume.Spec.ClaimRef = &v1.ObjectReference{Kind: kindClaim, Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	boundVolume.Status.Phase = v1.VolumeBound
	boundClaim.Spec.VolumeName, boundClaim.Status.Phase = pv.Name, v1.ClaimBound
	boundClaim.Annotations = with(claim.Annotations, volume.AnnBindCompleted, "yes")
	c.write(RefOf(&boundVolume), &boundVolume)
	c.storeClaim(&boundClaim)
}

func (c *volumes) provision(claim *v1.PersistentVolumeClaim, class *storagev1.StorageClass, reach []v1.NodeSelectorTerm) *v1.PersistentVolume {
	c.Assume(fmt.Sprintf("new claims of class %s are assumed to be provisioned by %s", class.Name, class.Provisioner))
	pv := &v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(c.newUID())}}
	pv.Spec = v1.PersistentVolumeSpec{
		Capacity: claim.Spec.Resources.Requests, AccessModes: claim.Spec.AccessModes,
		StorageClassName: class.Name, VolumeMode: claim.Spec.VolumeMode,
	}
	pv.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: pv.Name}
	if len(reach) > 0 {
		pv.Spec.NodeAffinity = &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: reach}}
	}
	return pv
}

// reach says which nodes can use a volume that was made for one node.
func (c *volumes) reach(claim *v1.PersistentVolumeClaim, class *storagev1.StorageClass, node *v1.Node) []v1.NodeSelectorTerm {
	var term v1.NodeSelectorTerm
	for _, key := range c.topologyKeys(claim, class, node) {
		if value, ok := node.Labels[key]; ok {
			term.MatchExpressions = append(term.MatchExpressions, v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: []string{value}})
		}
	}
	if len(term.MatchExpressions) == 0 {
		return nil
	}
	return []v1.NodeSelectorTerm{term}
}

// topologyKeys are the driver's own, if the node says. Otherwise they are a guess, and recorded as one.
func (c *volumes) topologyKeys(claim *v1.PersistentVolumeClaim, class *storagev1.StorageClass, node *v1.Node) []string {
	if csi := get[storagev1.CSINode](c.World, Ref{"", "CSINode", node.Name}); csi != nil {
		for _, driver := range csi.Spec.Drivers {
			if driver.Name == class.Provisioner {
				return driver.TopologyKeys
			}
		}
	}
	key := v1.LabelTopologyZone
	switch {
	case slices.Contains(claim.Spec.AccessModes, v1.ReadWriteMany):
		return nil
	case strings.Contains(class.Provisioner, "local") || strings.Contains(class.Provisioner, "hostpath"):
		key = v1.LabelHostname
	case len(class.AllowedTopologies) > 0 && len(class.AllowedTopologies[0].MatchLabelExpressions) > 0:
		key = class.AllowedTopologies[0].MatchLabelExpressions[0].Key
	}
	if _, ok := node.Labels[key]; ok {
		c.Assume(fmt.Sprintf("a volume of class %s is assumed to stay in the %s of its first node", class.Name, key))
	}
	return []string{key}
}

func allowedNodes(class *storagev1.StorageClass) []v1.NodeSelectorTerm {
	terms := make([]v1.NodeSelectorTerm, len(class.AllowedTopologies))
	for i, allowed := range class.AllowedTopologies {
		for _, e := range allowed.MatchLabelExpressions {
			terms[i].MatchExpressions = append(terms[i].MatchExpressions, v1.NodeSelectorRequirement{Key: e.Key, Operator: v1.NodeSelectorOpIn, Values: e.Values})
		}
	}
	return terms
}

func (c *volumes) createEphemeralClaims(pod *v1.Pod) {
	for i, v := range pod.Spec.Volumes {
		if v.Ephemeral == nil || v.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		claim := &v1.PersistentVolumeClaim{ObjectMeta: v.Ephemeral.VolumeClaimTemplate.ObjectMeta, Spec: v.Ephemeral.VolumeClaimTemplate.Spec}
		claim.Namespace, claim.Name = pod.Namespace, ephemeral.VolumeClaimName(pod, &pod.Spec.Volumes[i])
		claim.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, v1.SchemeGroupVersion.WithKind(kinds.Pod))}
		_ = c.createClaim(claim) // if it is refused, the scheduler says that the pod waits for it
	}
}

func (c *volumes) deleteEphemeralClaims(pod *v1.Pod) {
	for i, v := range pod.Spec.Volumes {
		if v.Ephemeral == nil {
			continue
		}
		claim := get[v1.PersistentVolumeClaim](c.World, Ref{pod.Namespace, kindClaim, ephemeral.VolumeClaimName(pod, &pod.Spec.Volumes[i])})
		if claim != nil && metav1.IsControlledBy(claim, pod) {
			c.Delete(claim)
		}
	}
}
