package engine_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/release"
)

const (
	bindCompleted = "pv.kubernetes.io/bind-completed"
	selectedNode  = "volume.kubernetes.io/selected-node"
	noProvisioner = "kubernetes.io/no-provisioner"
	ebsPlugin     = "kubernetes.io/aws-ebs"
	ebsDriver     = "ebs.csi.aws.com"
)

// A binding gives a claim a volume or, if Volume is empty, has one provisioned.
type binding struct{ Claim, Volume string }

type storageState struct {
	volumes     []*v1.PersistentVolume
	attachments []*storagev1.VolumeAttachment
	capacities  []*storagev1.CSIStorageCapacity
	exclusive   []string // the pod's ReadWriteOncePod claims
	conflicts   int      // how many uses other pods make of those
}

// claimNames returns the names of a pod's claims. Some rules overlook those of ephemeral volumes.
func claimNames(pod *v1.Pod, ephemeralToo bool) (names []string) {
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil && ephemeralToo {
			names = append(names, pod.Name+"-"+volume.Name)
		}
	}
	return names
}

func (c *cycle) claim(name string) *v1.PersistentVolumeClaim {
	return get[*v1.PersistentVolumeClaim](c.world, c.pod.Namespace, name)
}

func (c *cycle) classOf(claim *v1.PersistentVolumeClaim) *storagev1.StorageClass {
	return get[*storagev1.StorageClass](c.world, "", valueOr(claim.Spec.StorageClassName, ""))
}

func (c *cycle) volumeOf(claim *v1.PersistentVolumeClaim) *v1.PersistentVolume {
	return get[*v1.PersistentVolume](c.world, "", claim.Spec.VolumeName)
}

func isBound(claim *v1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName != "" && metav1.HasAnnotation(claim.ObjectMeta, bindCompleted)
}

func (c *cycle) readStorage() {
	c.storage = storageState{
		volumes:     list[*v1.PersistentVolume](c.world),
		attachments: list[*storagev1.VolumeAttachment](c.world),
		capacities:  list[*storagev1.CSIStorageCapacity](c.world),
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(claimNames(c.pod, false)))) {
		if claim := c.claim(name); claim != nil && slices.Contains(claim.Spec.AccessModes, v1.ReadWriteOncePod) {
			c.storage.exclusive = append(c.storage.exclusive, name)
		}
	}
	for _, h := range c.hosts {
		c.storage.conflicts += sumOver(h.pods, c.conflictsWith)
	}
}

func (c *cycle) conflictsWith(pod *v1.Pod) int {
	return sumOver(claimNames(pod, false), func(name string) int {
		return one(pod.Namespace == c.pod.Namespace && slices.Contains(c.storage.exclusive, name))
	})
}

// storageRejection says why no node is worth trying.
func (c *cycle) storageRejection() string {
	ordinary := claimNames(c.pod, false)
	for _, name := range ordinary {
		if c.claim(name) == nil && c.profile.runs("VolumeRestrictions") {
			return fmt.Sprintf("persistentvolumeclaim %q not found", name)
		}
	}
	for _, name := range claimNames(c.pod, true) {
		switch claim, ephemeral := c.claim(name), !slices.Contains(ordinary, name); {
		case claim == nil && ephemeral:
			return fmt.Sprintf("waiting for ephemeral volume controller to create the persistentvolumeclaim %q", name)
		case claim == nil:
			return fmt.Sprintf("persistentvolumeclaim %q not found", name)
		case claim.Status.Phase == v1.ClaimLost:
			return fmt.Sprintf("persistentvolumeclaim %q bound to non-existent persistentvolume %q", name, claim.Spec.VolumeName)
		case claim.DeletionTimestamp != nil:
			return fmt.Sprintf("persistentvolumeclaim %q is being deleted", name)
		case ephemeral && !metav1.IsControlledBy(claim, c.pod):
			return fmt.Sprintf("PVC %s was not created for pod %s (pod is not owner)", keyOf(claim), keyOf(c.pod))
		}
	}
	for _, name := range claimNames(c.pod, true) {
		claim := c.claim(name)
		class := c.classOf(claim)
		if delayed := claim.Spec.VolumeName == "" && class != nil && *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer; !delayed && !isBound(claim) {
			return "pod has unbound immediate PersistentVolumeClaims"
		}
	}
	for _, name := range ordinary {
		if claim := c.claim(name); isBound(claim) && c.volumeOf(claim) == nil && c.profile.runs("VolumeZone") {
			return fmt.Sprintf("persistentvolume %q not found", claim.Spec.VolumeName)
		}
	}
	return ""
}

func disksClash(a, b v1.Volume) bool {
	switch {
	case a.AWSElasticBlockStore != nil && b.AWSElasticBlockStore != nil:
		return a.AWSElasticBlockStore.VolumeID == b.AWSElasticBlockStore.VolumeID
	case a.GCEPersistentDisk != nil && b.GCEPersistentDisk != nil:
		return a.GCEPersistentDisk.PDName == b.GCEPersistentDisk.PDName && (!a.GCEPersistentDisk.ReadOnly || !b.GCEPersistentDisk.ReadOnly)
	case a.ISCSI != nil && b.ISCSI != nil:
		return a.ISCSI.IQN == b.ISCSI.IQN && (!a.ISCSI.ReadOnly || !b.ISCSI.ReadOnly)
	case a.RBD != nil && b.RBD != nil:
		return a.RBD.RBDPool == b.RBD.RBDPool && a.RBD.RBDImage == b.RBD.RBDImage && (!a.RBD.ReadOnly || !b.RBD.ReadOnly) &&
			slices.ContainsFunc(a.RBD.CephMonitors, func(monitor string) bool { return slices.Contains(b.RBD.CephMonitors, monitor) })
	}
	return false
}

func (c *cycle) checkVolumeRestrictions(t trial) status {
	hasDisk := slices.ContainsFunc(c.pod.Spec.Volumes, func(v v1.Volume) bool {
		return v.AWSElasticBlockStore != nil || v.GCEPersistentDisk != nil || v.ISCSI != nil || v.RBD != nil
	})
	if !hasDisk && c.storage.conflicts == 0 {
		return status{} // even if a nominated pod wants the same claim
	}
	for _, pod := range t.occupants() {
		for _, theirs := range pod.Spec.Volumes {
			if slices.ContainsFunc(c.pod.Spec.Volumes, func(ours v1.Volume) bool { return disksClash(ours, theirs) }) {
				return curable("node(s) had no available disk")
			}
		}
	}
	if c.storage.conflicts+t.change(c.conflictsWith) > 0 {
		return curable(c.worded(release.ReadWriteOncePodWording, "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode",
			"node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"))
	}
	return status{}
}

type attachable struct{ driver, handle string }

func (c *cycle) attachables(pods ...*v1.Pod) map[attachable]bool {
	found := map[attachable]bool{}
	for _, pod := range pods {
		for i := range pod.Spec.Volumes {
			if ebs := pod.Spec.Volumes[i].AWSElasticBlockStore; ebs != nil {
				found[attachable{ebsDriver, ebs.VolumeID}] = true
			}
		}
		for _, name := range claimNames(pod, true) {
			claim := get[*v1.PersistentVolumeClaim](c.world, pod.Namespace, name)
			if claim == nil {
				continue
			}
			if volume, class := c.volumeOf(claim), c.classOf(claim); volume != nil && volume.Spec.CSI != nil {
				found[attachable{volume.Spec.CSI.Driver, volume.Spec.CSI.VolumeHandle}] = true
			} else if volume != nil && volume.Spec.AWSElasticBlockStore != nil {
				found[attachable{ebsDriver, volume.Spec.AWSElasticBlockStore.VolumeID}] = true
			} else if volume == nil && class != nil {
				found[attachable{strings.Replace(class.Provisioner, ebsPlugin, ebsDriver, 1), keyOf(claim)}] = true
			}
		}
	}
	return found
}

func (c *cycle) checkVolumeLimits(t trial) status {
	node := get[*storagev1.CSINode](c.world, "", t.Name)
	for a := range c.attachables(c.pod) {
		if driver := get[*storagev1.CSIDriver](c.world, "", a.driver); driver != nil && valueOr(driver.Spec.PreventPodSchedulingIfMissing, false) &&
			(node == nil || !slices.ContainsFunc(node.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == a.driver })) {
			return curable(a.driver + " CSI driver is not installed on the node")
		}
	}
	if node == nil || len(c.pod.Spec.Volumes) == 0 {
		return status{}
	}
	used, added := c.attachables(t.occupants()...), c.attachables(c.pod)
	maps.DeleteFunc(added, func(a attachable, _ bool) bool { return used[a] })
	for _, attachment := range c.storage.attachments {
		volume := get[*v1.PersistentVolume](c.world, "", *attachment.Spec.Source.PersistentVolumeName)
		if c.has(release.VolumeAttachmentsCount) && attachment.Spec.NodeName == t.Name && volume != nil && volume.Spec.CSI != nil {
			used[attachable{attachment.Spec.Attacher, volume.Spec.CSI.VolumeHandle}] = true
		}
	}
	for _, driver := range node.Spec.Drivers {
		count := func(set map[attachable]bool) int {
			return sumOver(slices.Collect(maps.Keys(set)), func(a attachable) int { return one(a.driver == driver.Name) })
		}
		if driver.Allocatable != nil && count(added) > 0 && count(used)+count(added) > int(*driver.Allocatable.Count) {
			return curable("node(s) exceed max volume count")
		}
	}
	return status{}
}

func reaches(volume *v1.PersistentVolume, node *v1.Node) bool {
	return volume.Spec.NodeAffinity == nil || allowsNode(volume.Spec.NodeAffinity.Required, node)
}

// migrated returns an in-tree volume as its CSI driver sees it, if that has taken over on the node.
func (c *cycle) migrated(volume *v1.PersistentVolume, nodeName string) *v1.PersistentVolume {
	node := get[*storagev1.CSINode](c.world, "", nodeName)
	if volume.Spec.AWSElasticBlockStore == nil || node == nil || node.Annotations[v1.MigratedPluginsAnnotationKey] != ebsPlugin {
		return volume
	}
	translated, err := csitranslation.New().TranslateInTreePVToCSI(klog.Logger{}, volume)
	if err != nil {
		panic(err)
	}
	return translated
}

func (c *cycle) checkVolumeBinding(t trial) (s status) {
	for _, name := range claimNames(c.pod, true) {
		if claim := c.claim(name); isBound(claim) && s.ok() {
			if volume := c.volumeOf(claim); volume == nil {
				s = incurable("node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)")
			} else if !reaches(c.migrated(volume, t.Name), t.Node) {
				s = incurable(c.worded(release.PersistentVolumeWording, "node(s) had volume node affinity conflict", "node(s) didn't match PersistentVolume's node affinity"))
			}
		}
	}
	if _, refusal := c.bind(t.Node); refusal != "" {
		s.reasons = append(s.reasons, refusal)
	}
	return s
}

func sizeOf(claim *v1.PersistentVolumeClaim) int64 {
	return claim.Spec.Resources.Requests.Storage().Value()
}

// bind finds volumes on a node for the pod's delayed claims.
func (c *cycle) bind(node *v1.Node) (bindings []binding, refusal string) {
	const noVolume = "node(s) didn't find available persistent volumes to bind"
	var free, toProvision []*v1.PersistentVolumeClaim
	for _, name := range claimNames(c.pod, true) {
		claim := c.claim(name)
		selected := claim.Annotations[selectedNode]
		for _, held := range c.reserved {
			if slices.Contains(held.bindings, binding{Claim: keyOf(claim)}) {
				selected = held.node
			}
		}
		switch {
		case isBound(claim):
		case selected == "":
			free = append(free, claim)
		case selected == node.Name:
			toProvision = append(toProvision, claim)
		default:
			return nil, noVolume
		}
	}
	slices.SortStableFunc(free, func(a, b *v1.PersistentVolumeClaim) int { return cmp.Compare(sizeOf(a), sizeOf(b)) })
	for _, claim := range free {
		if volume := c.match(claim, node, bindings); volume != nil {
			bindings = append(bindings, binding{keyOf(claim), volume.Name})
		} else {
			toProvision = append(toProvision, claim)
		}
	}
	for _, claim := range toProvision {
		class := c.classOf(claim)
		allowed := len(class.AllowedTopologies) == 0 || slices.ContainsFunc(class.AllowedTopologies, func(term v1.TopologySelectorTerm) bool {
			return every(term.MatchLabelExpressions, func(r v1.TopologySelectorLabelRequirement) bool { return satisfies(node.Labels, r.Key, "In", r.Values) })
		})
		if class.Provisioner == noProvisioner || !allowed {
			return nil, noVolume
		}
		if driver := get[*storagev1.CSIDriver](c.world, "", class.Provisioner); driver != nil && *driver.Spec.StorageCapacity &&
			!slices.ContainsFunc(c.storage.capacities, func(capacity *storagev1.CSIStorageCapacity) bool {
				limit := cmp.Or(capacity.MaximumVolumeSize, capacity.Capacity)
				return capacity.StorageClassName == class.Name && selects(capacity.NodeTopology, node.Labels) && limit != nil && limit.Value() >= sizeOf(claim)
			}) {
			return nil, "node(s) did not have enough free storage"
		}
		bindings = append(bindings, binding{Claim: keyOf(claim)})
	}
	return bindings, ""
}

// scoreVolumes follows the default shape: the more room is left, the better.
func (c *cycle) scoreVolumes(h *host) int64 {
	if !c.has(release.StorageCapacityScoring) {
		return 0
	}
	bindings, _ := c.bind(h.Node)
	if static := slices.DeleteFunc(slices.Clone(bindings), func(b binding) bool { return b.Volume == "" }); len(static) > 0 {
		bindings = static
	}
	requested, room := map[string]int64{}, map[string]int64{}
	for _, b := range bindings {
		claim := c.claim(strings.TrimPrefix(b.Claim, c.pod.Namespace+"/"))
		class := c.classOf(claim)
		if b.Volume != "" {
			requested[class.Name] += sizeOf(claim)
			room[class.Name] += get[*v1.PersistentVolume](c.world, "", b.Volume).Spec.Capacity.Storage().Value()
		} else if driver := get[*storagev1.CSIDriver](c.world, "", class.Provisioner); driver != nil && *driver.Spec.StorageCapacity {
			var sizes []int64
			for _, capacity := range c.storage.capacities {
				limit := cmp.Or(capacity.MaximumVolumeSize, capacity.Capacity)
				if capacity.StorageClassName == class.Name && selects(capacity.NodeTopology, h.Labels) && limit != nil && limit.Value() >= sizeOf(claim) {
					sizes = append(sizes, new(valueOr(capacity.Capacity, resource.Quantity{})).Value())
				}
			}
			c.byChance = c.byChance || slices.Min(sizes) != slices.Max(sizes)
			requested[class.Name] += sizeOf(claim)
			room[class.Name] = slices.Max(sizes)
		}
	}
	var sum int64
	for class := range requested {
		if requested[class] <= room[class] {
			sum += 100 - requested[class]*100/room[class]
		}
	}
	return int64(math.Round(float64(sum) / float64(max(len(requested), 1))))
}

// promisedTo returns the claim that a volume is set aside for, if any.
func (c *cycle) promisedTo(volume *v1.PersistentVolume) string {
	for _, held := range c.reserved {
		for _, b := range held.bindings {
			if b.Volume == volume.Name {
				return b.Claim
			}
		}
	}
	if ref := volume.Spec.ClaimRef; ref != nil {
		return ref.Namespace + "/" + ref.Name
	}
	return ""
}

func (c *cycle) match(claim *v1.PersistentVolumeClaim, node *v1.Node, taken []binding) (best *v1.PersistentVolume) {
	for _, volume := range c.storage.volumes {
		size := volume.Spec.Capacity.Storage().Value()
		if volume.Spec.StorageClassName != *claim.Spec.StorageClassName || size < sizeOf(claim) || *volume.Spec.VolumeMode != *claim.Spec.VolumeMode ||
			volume.DeletionTimestamp != nil || slices.ContainsFunc(taken, func(b binding) bool { return b.Volume == volume.Name }) {
			continue
		}
		owner := c.promisedTo(volume)
		if owner == keyOf(claim) {
			if reaches(volume, node) {
				return volume
			}
			return nil
		}
		if owner == "" && volume.Status.Phase == v1.VolumeAvailable && reaches(volume, node) &&
			(claim.Spec.Selector == nil || selects(claim.Spec.Selector, volume.Labels)) &&
			every(claim.Spec.AccessModes, func(mode v1.PersistentVolumeAccessMode) bool { return slices.Contains(volume.Spec.AccessModes, mode) }) &&
			(best == nil || size < best.Spec.Capacity.Storage().Value()) {
			best = volume
		}
	}
	return best
}

// zoneLabels maps each label that VolumeZone reads to its present-day name.
var zoneLabels = map[string]string{
	v1.LabelTopologyZone: v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone: v1.LabelTopologyZone,
	v1.LabelTopologyRegion: v1.LabelTopologyRegion, v1.LabelFailureDomainBetaRegion: v1.LabelTopologyRegion,
}

func (c *cycle) checkVolumeZone(t trial) status {
	zoned := false
	for key := range zoneLabels {
		zoned = zoned || metav1.HasLabel(t.ObjectMeta, key)
	}
	for _, name := range claimNames(c.pod, false) {
		volume := c.volumeOf(c.claim(name))
		if volume == nil || !zoned {
			continue
		}
		for key, modern := range zoneLabels {
			allowed, ok := volume.Labels[key]
			if !metav1.HasLabel(t.ObjectMeta, key) {
				key = modern
			}
			if ok && !satisfies(t.Labels, key, "In", strings.Split(allowed, "__")) {
				return incurable("node(s) had no available volume zone")
			}
		}
	}
	return status{}
}
