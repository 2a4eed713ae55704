package sim

import (
	"fmt"
	"maps"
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
)

const kindClaim = "PersistentVolumeClaim"

// storage is the volume controller's part. Claims that were unbound in the
// snapshot are not in it: whatever kept them so is taken to last.
type storage struct {
	waiting []Ref // new claims that do not wait for a pod
	free    map[string]*v1.PersistentVolume

	disks     map[Ref]*disk // by claim
	contended []*disk       // those that a pod waits for
}

func get[T any](w *World, ref Ref) *T {
	object, _ := any(w.objects[ref]).(*T)
	return object
}

func (w *World) classOf(claim *v1.PersistentVolumeClaim) *storagev1.StorageClass {
	return get[storagev1.StorageClass](w, Ref{"", "StorageClass", volume.GetPersistentVolumeClaimClass(claim)})
}

// createClaim admits a claim, unless one of its name exists.
func (w *World) createClaim(claim *v1.PersistentVolumeClaim) error {
	ref := Ref{claim.Namespace, kindClaim, claim.Name}
	if w.objects[ref] != nil {
		return nil
	}
	admission.Default(claim)
	claim, err := w.chain.AdmitClaim(claim)
	if err != nil {
		return err
	}
	if err := w.chain.Charge(claim); err != nil {
		return err
	}
	claim.UID = w.newUID()
	w.storeClaim(claim)
	if !w.waitsForPod(claim) && !metav1.HasAnnotation(claim.ObjectMeta, volume.AnnBindCompleted) {
		push(w, &w.storage.waiting, ref)
		w.agenda.claims = true
	}
	return nil
}

func (w *World) storeClaim(claim *v1.PersistentVolumeClaim) {
	put(w, w.objects, Ref{claim.Namespace, kindClaim, claim.Name}, runtime.Object(claim))
	w.engine.Apply(claim)
	w.agenda.news.storage = true
}

func (w *World) noteAvailability(pv *v1.PersistentVolume) {
	if pv.Status.Phase == v1.VolumeAvailable {
		put(w, w.storage.free, pv.Name, pv)
	} else {
		drop(w, w.storage.free, pv.Name)
	}
}

func (w *World) waitsForPod(claim *v1.PersistentVolumeClaim) bool {
	class := w.classOf(claim)
	return claim.Spec.VolumeName == "" && class != nil &&
		ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// bindClaims gives each waiting claim a volume that exists, or else a new one.
func (w *World) bindClaims() {
	if !w.agenda.claims {
		return
	}
	w.agenda.claims = false
	free := slices.SortedFunc(maps.Values(w.storage.free), func(a, b *v1.PersistentVolume) int { return CompareNames(a.Name, b.Name) })
	var still []Ref
	for _, ref := range w.storage.waiting {
		claim := get[v1.PersistentVolumeClaim](w, ref)
		if claim == nil || w.waitsForPod(claim) {
			continue
		}
		pv, class := w.storage.free[claim.Spec.VolumeName], w.classOf(claim)
		if claim.Spec.VolumeName == "" {
			pv = matchingVolume(claim, free)
		}
		switch {
		case pv != nil && (pv.Spec.ClaimRef == nil || pv.Spec.ClaimRef.Namespace == claim.Namespace && pv.Spec.ClaimRef.Name == claim.Name):
			free = slices.DeleteFunc(free, func(other *v1.PersistentVolume) bool { return other == pv })
			w.bind(claim, pv)
		case claim.Spec.VolumeName == "" && class != nil && class.Provisioner != volume.NotSupportedProvisioner:
			w.Assume(fmt.Sprintf("volumes of class %s, which binds before a pod is placed, are assumed to be made where their pods can reach them", class.Name))
			w.bind(claim, w.provision(claim, class, allowedNodes(class)))
		default:
			still = append(still, ref)
		}
	}
	set(w, &w.storage.waiting, still)
}

func matchingVolume(claim *v1.PersistentVolumeClaim, free []*v1.PersistentVolume) *v1.PersistentVolume {
	// FindMatchingVolume checks access modes only when it is given a node.
	usable := slices.DeleteFunc(slices.Clone(free), func(pv *v1.PersistentVolume) bool { return !volume.CheckAccessModes(claim, pv) })
	pv, _ := volume.FindMatchingVolume(claim, usable, nil, nil, false, true) // a bad selector matches nothing
	return pv
}

// bindOn carries out the scheduler's choice for a claim that waited for its pod.
func (w *World) bindOn(b engine.ClaimBinding, node string) {
	if b.Volume == nil {
		class := w.classOf(b.Claim)
		b.Volume = w.provision(b.Claim, class, w.reach(b.Claim, class, w.engine.Node(node)))
	}
	w.bind(b.Claim, b.Volume)
}

func (w *World) bind(claim *v1.PersistentVolumeClaim, pv *v1.PersistentVolume) {
	boundVolume, boundClaim := *pv, *claim
	boundVolume.Spec.ClaimRef = &v1.ObjectReference{Kind: kindClaim, Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	boundVolume.Status.Phase = v1.VolumeBound
	boundClaim.Spec.VolumeName, boundClaim.Status.Phase = pv.Name, v1.ClaimBound
	boundClaim.Annotations = with(claim.Annotations, volume.AnnBindCompleted, "yes")
	w.store(RefOf(&boundVolume), &boundVolume)
	w.storeClaim(&boundClaim)
}

func (w *World) provision(claim *v1.PersistentVolumeClaim, class *storagev1.StorageClass, reach []v1.NodeSelectorTerm) *v1.PersistentVolume {
	w.Assume(fmt.Sprintf("new claims of class %s are assumed to be provisioned by %s", class.Name, class.Provisioner))
	pv := &v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(w.newUID())}}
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
func (w *World) reach(claim *v1.PersistentVolumeClaim, class *storagev1.StorageClass, node *v1.Node) []v1.NodeSelectorTerm {
	var term v1.NodeSelectorTerm
	for _, key := range w.topologyKeys(claim, class, node) {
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
func (w *World) topologyKeys(claim *v1.PersistentVolumeClaim, class *storagev1.StorageClass, node *v1.Node) []string {
	if csi := get[storagev1.CSINode](w, Ref{"", "CSINode", node.Name}); csi != nil {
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
		w.Assume(fmt.Sprintf("a volume of class %s is assumed to stay in the %s of its first node", class.Name, key))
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

func (w *World) createEphemeralClaims(pod *v1.Pod) {
	for i, v := range pod.Spec.Volumes {
		if v.Ephemeral == nil || v.Ephemeral.VolumeClaimTemplate == nil {
			continue
		}
		claim := &v1.PersistentVolumeClaim{ObjectMeta: v.Ephemeral.VolumeClaimTemplate.ObjectMeta, Spec: v.Ephemeral.VolumeClaimTemplate.Spec}
		claim.Namespace, claim.Name = pod.Namespace, ephemeral.VolumeClaimName(pod, &pod.Spec.Volumes[i])
		claim.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, v1.SchemeGroupVersion.WithKind(KindPod))}
		_ = w.createClaim(claim) // if it is refused, the scheduler says that the pod waits for it
	}
}

func (w *World) deleteEphemeralClaims(pod *v1.Pod) {
	for i, v := range pod.Spec.Volumes {
		if v.Ephemeral == nil {
			continue
		}
		claim := get[v1.PersistentVolumeClaim](w, Ref{pod.Namespace, kindClaim, ephemeral.VolumeClaimName(pod, &pod.Spec.Volumes[i])})
		if claim != nil && metav1.IsControlledBy(claim, pod) {
			w.Delete(claim)
		}
	}
}
