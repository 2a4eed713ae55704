package engine_test

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/release"
)

const (
	diskDriver  = "disk.example.com"
	claimCount  = 6  // in each namespace
	volumeCount = 14 // the first claimCount back bound claims; the rest are free or promised
)

var classes = []string{"local", "zonal", "instant"}

func (g *generator) hasStorage() bool { return g.rate("claims") > 0 }

func (g *generator) populateStorage(add func(object)) {
	if !g.hasStorage() {
		return
	}
	add(g.driver())
	for _, name := range classes {
		add(g.class(name))
	}
	for i := range volumeCount {
		add(g.volume(i))
	}
	for i := range claimCount {
		for _, namespace := range slices.Compact(slices.Clone(namespaces)) {
			add(g.claim(namespace, fmt.Sprint("data-", i)))
		}
	}
	for _, name := range some(g, 0.7, g.nodeNames...) {
		add(g.csiNode(name))
	}
	for i := range 4 {
		add(g.capacity(i))
		add(g.attachment(i))
	}
}

func (g *generator) changeStorage() change {
	if !g.hasStorage() {
		return g.changeNode()
	}
	switch g.IntN(9) {
	case 0:
		return g.putOrDelete(pick[object](g, g.driver(), g.class(pick(g, classes...))))
	case 1:
		return g.putOrDelete(g.csiNode(pick(g, g.nodeNames...)))
	case 2:
		return g.putOrDelete(g.capacity(g.IntN(4)))
	case 3:
		return g.putOrDelete(g.attachment(g.IntN(4)))
	case 4, 5:
		return g.putOrDelete(g.volume(g.IntN(volumeCount)))
	}
	return g.putOrDelete(g.claim(pick(g, namespaces...), g.claimName()))
}

func (g *generator) claimName() string { return fmt.Sprint("data-", g.IntN(claimCount)) }
func volumeName(i int) string          { return fmt.Sprintf("pv-%02d", i) }

func (g *generator) drawVolumes(pod *v1.Pod) {
	var sources []v1.VolumeSource
	if g.uses("claims") || g.hasStorage() && g.chance(0.3) {
		for _, i := range several(g, 1, 2, g.Perm(claimCount)...) {
			sources = append(sources, v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: fmt.Sprint("data-", i)}})
		}
	}
	if g.hasStorage() && g.uses("ephemeral volumes") && g.chance(0.5) {
		sources = append(sources, v1.VolumeSource{Ephemeral: &v1.EphemeralVolumeSource{VolumeClaimTemplate: &v1.PersistentVolumeClaimTemplate{Spec: g.claimSpec()}}})
	}
	if g.uses("inline disks") && g.chance(0.5) {
		id, readOnly := pick(g, "1", "2"), g.chance(0.5)
		sources = append(sources, pick(g,
			v1.VolumeSource{AWSElasticBlockStore: &v1.AWSElasticBlockStoreVolumeSource{VolumeID: "vol-" + id, ReadOnly: readOnly}},
			v1.VolumeSource{GCEPersistentDisk: &v1.GCEPersistentDiskVolumeSource{PDName: "disk-" + id, ReadOnly: readOnly}},
			v1.VolumeSource{ISCSI: &v1.ISCSIVolumeSource{TargetPortal: "portal.example", IQN: "iqn.2020-01.com.example:" + id, ReadOnly: readOnly}},
			v1.VolumeSource{RBD: &v1.RBDVolumeSource{CephMonitors: several(g, 1, 2, "m1", "m2"), RBDPool: "rbd", RBDImage: id, ReadOnly: readOnly}},
		))
	}
	pod.Spec.Volumes = nil
	for i, source := range sources {
		pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: fmt.Sprint("v", i), VolumeSource: source})
	}
}

// ephemeralClaims returns the claims that a controller would create for a pod, or sometimes gets wrong.
func (g *generator) ephemeralClaims(pod *v1.Pod) (claims []*v1.PersistentVolumeClaim) {
	for _, volume := range pod.Spec.Volumes {
		if volume.Ephemeral != nil && g.chance(0.9) {
			claim := g.claim(pod.Namespace, pod.Name+"-"+volume.Name)
			claim.OwnerReferences = some(g, 0.9, ownedBy(pod)...)
			claims = append(claims, claim)
		}
	}
	return claims
}

func ownedBy(pod *v1.Pod) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(pod, v1.SchemeGroupVersion.WithKind("Pod"))}
}

func (g *generator) driver() *storagev1.CSIDriver {
	spec := storagev1.CSIDriverSpec{StorageCapacity: new(g.chance(0.6))}
	if g.world.has(release.VolumeLimitScaling) {
		spec.PreventPodSchedulingIfMissing = new(g.chance(0.5))
	}
	return &storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: diskDriver}, Spec: spec}
}

func (g *generator) class(name string) *storagev1.StorageClass {
	class := &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: diskDriver, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
	if g.uses("in-tree volumes") {
		class.Provisioner = ebsPlugin
	}
	switch name {
	case "local":
		class.Provisioner = noProvisioner
	case "instant":
		class.VolumeBindingMode = new(storagev1.VolumeBindingImmediate)
	}
	for _, zone := range several(g, 0, 2, zones...) {
		class.AllowedTopologies = append(class.AllowedTopologies, v1.TopologySelectorTerm{MatchLabelExpressions: append(
			some(g, 0.2, v1.TopologySelectorLabelRequirement{Key: "disk", Values: []string{"ssd", "hdd"}}),
			v1.TopologySelectorLabelRequirement{Key: v1.LabelTopologyZone, Values: []string{zone}})})
	}
	return class
}

func (g *generator) accessMode() v1.PersistentVolumeAccessMode {
	if g.uses("exclusive claims") {
		return v1.ReadWriteOncePod
	}
	return pick(g, v1.ReadWriteOnce, v1.ReadWriteOnce, v1.ReadWriteOnce, v1.ReadWriteMany)
}

func (g *generator) volumeMode() *v1.PersistentVolumeMode {
	if g.chance(0.05) {
		return new(v1.PersistentVolumeBlock)
	}
	return new(v1.PersistentVolumeFilesystem)
}

func (g *generator) volume(i int) *v1.PersistentVolume {
	size := pick[int64](g, 1, 5, 10, 10) << 30
	if g.portable {
		size += int64(i) << 20
	}
	volume := &v1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: volumeName(i), Labels: map[string]string{"speed": pick(g, "fast", "slow")}},
		Spec: v1.PersistentVolumeSpec{
			Capacity:         v1.ResourceList{v1.ResourceStorage: *resource.NewQuantity(size, resource.BinarySI)},
			AccessModes:      pick(g, []v1.PersistentVolumeAccessMode{g.accessMode()}, []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce, v1.ReadWriteMany}),
			StorageClassName: pick(g, "local", "local", "zonal"), VolumeMode: g.volumeMode(),
			PersistentVolumeSource: pick(g,
				v1.PersistentVolumeSource{CSI: &v1.CSIPersistentVolumeSource{Driver: diskDriver, VolumeHandle: volumeName(i)}},
				v1.PersistentVolumeSource{CSI: &v1.CSIPersistentVolumeSource{Driver: diskDriver, VolumeHandle: volumeName(i / 2)}},
				v1.PersistentVolumeSource{NFS: &v1.NFSVolumeSource{Server: "files.example", Path: "/"}}),
		},
		Status: v1.PersistentVolumeStatus{Phase: v1.VolumeAvailable},
	}
	if g.uses("in-tree volumes") {
		volume.Spec.PersistentVolumeSource = v1.PersistentVolumeSource{AWSElasticBlockStore: &v1.AWSElasticBlockStoreVolumeSource{VolumeID: fmt.Sprint("vol-", i)}}
	}
	if g.chance(0.6) {
		volume.Spec.NodeAffinity = &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: repeat(g, 1, 2, func() v1.NodeSelectorTerm {
			return v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{g.nodeRequirement()}}
		})}}
	}
	if g.uses("zone labels") {
		volume.Labels[pick(g, v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone)] = pick(g, "a", "b", "a__c")
	}
	switch {
	case i < claimCount:
		volume.Spec.ClaimRef, volume.Status.Phase = &v1.ObjectReference{Namespace: "shop", Name: "bound"}, v1.VolumeBound
	case g.chance(0.1):
		volume.Status.Phase = v1.VolumeReleased
	case g.chance(0.2):
		// kube-scheduler would choose by chance between two volumes that are promised to one claim.
		ref := &v1.ObjectReference{Namespace: "shop", Name: g.claimName()}
		if !g.isPromised(ref.Namespace, ref.Name) {
			volume.Spec.ClaimRef = ref
		}
	}
	return volume
}

func (g *generator) isPromised(namespace, claim string) bool {
	return slices.ContainsFunc(list[*v1.PersistentVolume](g.world), func(volume *v1.PersistentVolume) bool {
		return volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.Namespace == namespace && volume.Spec.ClaimRef.Name == claim
	})
}

func (g *generator) claimSpec() v1.PersistentVolumeClaimSpec {
	return v1.PersistentVolumeClaimSpec{
		AccessModes: []v1.PersistentVolumeAccessMode{g.accessMode()}, VolumeMode: g.volumeMode(), StorageClassName: new(pick(g, "local", "zonal")),
		Resources: v1.VolumeResourceRequirements{Requests: v1.ResourceList{v1.ResourceStorage: g.quantity("1Gi", "2Gi", "5Gi", "8Gi")}},
		Selector:  pick(g, nil, nil, nil, &metav1.LabelSelector{MatchLabels: map[string]string{"speed": "fast"}}),
	}
}

func (g *generator) claim(namespace, name string) *v1.PersistentVolumeClaim {
	claim := &v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: g.claimSpec()}
	switch roll := g.IntN(20); {
	case roll < 8:
		claim.Spec.VolumeName, claim.Status.Phase = volumeName(g.IntN(claimCount)), v1.ClaimBound
		claim.Annotations = map[string]string{bindCompleted: "yes"}
	case roll < 10:
		claim.Annotations = map[string]string{selectedNode: pick(g, g.nodeNames...)}
	}
	if g.uses("broken claims") && g.chance(0.3) {
		switch g.IntN(4) {
		case 0:
			claim.Spec.StorageClassName = pick(g, new("instant"), new("absent"), new(""), nil)
		case 1:
			claim.Annotations = nil
		case 2:
			claim.Status.Phase = v1.ClaimLost
		case 3:
			claim.DeletionTimestamp, claim.Finalizers = new(metav1.NewTime(epoch)), []string{"example.com/hold"}
		}
	}
	return claim
}

func (g *generator) csiNode(name string) *storagev1.CSINode {
	node := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{
		Name: name, Annotations: map[string]string{v1.MigratedPluginsAnnotationKey: pick(g, ebsPlugin, ebsPlugin, "")},
	}}
	for _, driver := range some(g, 0.8, diskDriver, ebsDriver) {
		node.Spec.Drivers = append(node.Spec.Drivers, storagev1.CSINodeDriver{
			Name: driver, NodeID: name, Allocatable: pick(g, nil, &storagev1.VolumeNodeResources{Count: new(g.Int32N(4))}),
		})
	}
	return node
}

func (g *generator) capacity(i int) *storagev1.CSIStorageCapacity {
	return &storagev1.CSIStorageCapacity{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: fmt.Sprint("capacity-", i)}, StorageClassName: pick(g, "zonal", "zonal", "zonal", "local"),
		NodeTopology:      pick(g, nil, new(metav1.LabelSelector), &metav1.LabelSelector{MatchLabels: map[string]string{v1.LabelTopologyZone: zones[i%len(zones)]}}),
		Capacity:          pick(g, nil, new(g.quantity("2Gi", "100Gi")), new(g.quantity("5Gi"))),
		MaximumVolumeSize: pick(g, nil, nil, new(g.quantity("1Gi", "6Gi"))),
	}
}

func (g *generator) attachment(i int) *storagev1.VolumeAttachment {
	return &storagev1.VolumeAttachment{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("attachment-", i)}, Spec: storagev1.VolumeAttachmentSpec{
		Attacher: diskDriver, NodeName: pick(g, g.nodeNames...),
		Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new(volumeName(g.IntN(volumeCount)))},
	}}
}
