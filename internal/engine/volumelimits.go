package engine

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	csitranslation "k8s.io/csi-translation-lib"
	csiplugins "k8s.io/csi-translation-lib/plugins"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/release"
)

// An attachable is a volume that counts toward a CSI driver's limit on a node.
type attachable struct {
	driver string
	handle string   // of the volume
	claim  claimKey // stands in for a volume that does not exist yet
}

// attachLimits knows how many more volumes each node can attach. What a pod's
// volumes are depends on four kinds of object, so changes only mark nodes, and
// those are counted again when a pod with volumes next asks.
type attachLimits struct {
	recount    sparse
	recountAll bool
	byNode     []nodeVolumes
	byDriver   map[string]*driverRoom
	installed  map[string]*sparse // by CSI driver, the nodes that list it
	migrated   map[string]*sparse // by in-tree plugin, the nodes where a CSI driver has taken over
	ofOnePod   []attachable       // scratch
}

type nodeVolumes struct {
	limits   []attachLimit
	mounted  []attachable // in order, once for each use by a pod
	attached []attachable // by VolumeAttachment, whether or not a pod still uses them
}

type attachLimit struct {
	*driverRoom
	most int64
}

type driverRoom struct {
	name    string
	limited sparse
	room    nodeset.Amounts
}

func compareAttachables(a, b attachable) int {
	if a.handle != b.handle {
		return strings.Compare(a.handle, b.handle)
	}
	return cmp.Or(strings.Compare(a.claim.name, b.claim.name), strings.Compare(a.claim.namespace, b.claim.namespace), strings.Compare(a.driver, b.driver))
}

// uses counts the pods that mount a volume.
func (v *nodeVolumes) uses(a attachable) (count int) {
	first, _ := slices.BinarySearchFunc(v.mounted, a, compareAttachables)
	for first+count < len(v.mounted) && v.mounted[first+count] == a {
		count++
	}
	return count
}

// setDrivers follows a node's CSINode, of which either may be nil: as that changes, or as the node comes or goes.
func (c *Cluster) setDrivers(n *node, old, now *storagev1.CSINode) {
	s := &c.storage
	if n.id == noNode || old == nil && now == nil {
		return
	}
	s.byNode = nodeset.Extend(s.byNode, len(c.nodes))
	volumes := &s.byNode[n.id]
	for _, limit := range volumes.limits {
		if limit.limited.Remove(n.id); limit.limited.Count == 0 {
			delete(s.byDriver, limit.name)
		}
	}
	if *volumes = (nodeVolumes{}); old != nil {
		s.listDrivers(old, func(nodes *sparse) { nodes.Remove(n.id) })
	}
	if now == nil {
		return
	}
	s.listDrivers(now, func(nodes *sparse) { nodes.Add(n.id) })
	for _, driver := range now.Spec.Drivers {
		if driver.Allocatable == nil || driver.Allocatable.Count == nil {
			continue
		}
		d, most := ensure(&s.byDriver, driver.Name), int64(*driver.Allocatable.Count)
		d.name, volumes.limits = driver.Name, append(volumes.limits, attachLimit{d, most})
		d.grow(len(c.all))
		d.limited.Add(n.id)
		d.room.Set(n.id, most)
	}
	if len(s.attachedTo[n.name]) > 0 || slices.ContainsFunc(n.pods, func(p *Pod) bool { return p.mounts }) {
		s.recount.Add(n.id)
	}
}

func (d *driverRoom) grow(words int) {
	if len(d.room.Of) < words*blockSize {
		d.room.Grow(words)
	}
}

// listDrivers visits the sets that a CSINode puts its node in.
func (s *storage) listDrivers(csiNode *storagev1.CSINode, visit func(*sparse)) {
	for plugin := range strings.SplitSeq(csiNode.Annotations[v1.MigratedPluginsAnnotationKey], ",") {
		if plugin != "" && translator.IsMigratableIntreePluginByName(plugin) {
			visit(ensure(&s.migrated, plugin))
		}
	}
	for _, driver := range csiNode.Spec.Drivers {
		visit(ensure(&s.installed, driver.Name))
	}
}

func (s *storage) podMoved(p *Pod) {
	if len(s.csiNodes) > 0 {
		s.recount.Add(p.node.id)
	}
}

func (c *Cluster) recountNode(name string) {
	if id := c.idOf(name); id != noNode {
		c.storage.recount.Add(id)
	}
}

func (c *Cluster) recountUsers(claim claimKey) {
	for _, users := range c.holds.byKey[claimHold(claim.namespace, claim.name)] {
		for _, b := range users.census.bands {
			for id := range b.nodes.IDs() {
				c.storage.recount.Add(id)
			}
		}
	}
}

func (c *Cluster) recountVolumes() {
	s := &c.storage
	s.byNode = nodeset.Extend(s.byNode, len(c.nodes))
	if s.recountAll {
		s.recountAll = false
		for id := range c.all.IDs() {
			s.recount.Add(id)
		}
	}
	for id := range s.recount.IDs() {
		c.recountVolumesOn(id)
	}
	s.recount = sparse{Chunks: s.recount.Chunks[:0]}
}

func (c *Cluster) recountVolumesOn(id nodeID) {
	s, n, volumes := &c.storage, c.nodes[id], &c.storage.byNode[id]
	if len(volumes.limits) == 0 {
		return
	}
	volumes.mounted, volumes.attached = volumes.mounted[:0], volumes.attached[:0]
	for _, p := range n.pods {
		if p.mounts {
			s.ofOnePod = s.appendAttachables(s.ofOnePod[:0], p.Pod, p.Name)
			volumes.mounted = append(volumes.mounted, s.ofOnePod...)
		}
	}
	slices.SortFunc(volumes.mounted, compareAttachables)
	for attachment := range s.attachedTo[n.name] {
		if pv := s.volumes[*attachment.Spec.Source.PersistentVolumeName]; pv != nil && pv.Spec.CSI != nil {
			if a := (attachable{driver: attachment.Spec.Attacher, handle: pv.Spec.CSI.VolumeHandle}); !slices.Contains(volumes.attached, a) {
				volumes.attached = append(volumes.attached, a)
			}
		}
	}
	for _, limit := range volumes.limits {
		limit.room.Set(id, limit.most-volumes.inUse(limit.name))
	}
}

func countUses(uses map[attachable]int, list []attachable, sign int) map[attachable]int {
	for _, a := range list {
		if uses == nil {
			uses = map[attachable]int{}
		}
		uses[a] += sign
	}
	return uses
}

func (v *nodeVolumes) inUse(driver string) (count int64) {
	for i, a := range v.mounted {
		if a.driver == driver && (i == 0 || a != v.mounted[i-1]) {
			count++
		}
	}
	for _, a := range v.attached {
		if a.driver == driver && v.uses(a) == 0 {
			count++
		}
	}
	return count
}

// appendAttachables adds a pod's distinct volumes.
func (s *storage) appendAttachables(list []attachable, pod *v1.Pod, name string) []attachable {
	for i := range pod.Spec.Volumes {
		if a := s.attachableOf(pod.Namespace, name, &pod.Spec.Volumes[i]); a.driver != "" && !slices.Contains(list, a) {
			list = append(list, a)
		}
	}
	return list
}

// mayAttach reports whether a volume is a claim, or a cloud disk named in the pod itself.
func mayAttach(vol *v1.Volume) bool {
	return vol.PersistentVolumeClaim != nil || vol.Ephemeral != nil ||
		vol.AWSElasticBlockStore != nil || vol.GCEPersistentDisk != nil || vol.AzureDisk != nil || vol.Cinder != nil || vol.PortworxVolume != nil
}

func (s *storage) attachableOf(namespace, podName string, vol *v1.Volume) attachable {
	if !mayAttach(vol) {
		return attachable{}
	}
	name := claimName(podName, vol)
	if name == "" {
		pv, err := translator.TranslateInTreeInlineVolumeToCSI(klog.Logger{}, vol, namespace)
		if err != nil {
			return attachable{}
		}
		return attachable{driver: pv.Spec.CSI.Driver, handle: pv.Spec.CSI.VolumeHandle}
	}
	key := claimKey{namespace, name}
	claim := s.claims[key]
	if claim == nil {
		return attachable{}
	}
	if pv := s.volumes[claim.Spec.VolumeName]; pv != nil {
		if translated, _ := asCSI(pv); translated.Spec.CSI != nil {
			return attachable{driver: translated.Spec.CSI.Driver, handle: translated.Spec.CSI.VolumeHandle}
		}
		return attachable{}
	}
	class := s.classOf(claim)
	if class == nil {
		return attachable{}
	}
	if slices.Contains(attachedInTree, class.Provisioner) {
		driver, _ := translator.GetCSINameFromInTreeName(class.Provisioner)
		return attachable{driver: driver, claim: key}
	}
	return attachable{driver: class.Provisioner, claim: key}
}

var translator = csitranslation.New()

// attachedInTree lists the in-tree plugins that the scheduler treats as their CSI drivers.
var attachedInTree = []string{
	csiplugins.AWSEBSInTreePluginName, csiplugins.GCEPDInTreePluginName, csiplugins.AzureDiskInTreePluginName,
	csiplugins.CinderInTreePluginName, csiplugins.PortworxVolumePluginName,
}

// asCSI translates an in-tree cloud volume and names its plugin. It returns any other as it is.
func asCSI(pv *v1.PersistentVolume) (translated *v1.PersistentVolume, plugin string) {
	if pv.Spec.CSI != nil || !translator.IsPVMigratable(pv) {
		return pv, ""
	}
	plugin, err := translator.GetInTreePluginNameFromSpec(pv, nil)
	if err != nil || !slices.Contains(attachedInTree, plugin) {
		return pv, ""
	}
	if translated, err = translator.TranslateInTreePVToCSI(klog.Logger{}, pv); err != nil {
		return pv, ""
	}
	return translated, plugin
}

// reachOnceMigrated is reach, with the CSI driver's topology on the nodes where it has taken over.
func (c *Cluster) reachOnceMigrated(pv *v1.PersistentVolume) dense {
	nodes := c.reach(pv)
	if len(c.storage.migrated) == 0 || len(c.storage.csiNodes) == 0 {
		return nodes
	}
	if translated, plugin := asCSI(pv); c.storage.migrated[plugin] != nil {
		migrated, reached := *c.storage.migrated[plugin], c.reach(translated)
		reached.Restrict(migrated)
		nodes.Exclude(migrated)
		nodes.Or(reached)
	}
	return nodes
}

// overLimit reports whether the pod's volumes of one driver are too many for a
// node, once the uses by its pods have changed by shift.
func (cy *cycle) overLimit(id nodeID, driver string, d *driverRoom, shift map[attachable]int) bool {
	volumes, room, needed := &cy.storage.byNode[id], d.room.Of[id], int64(0)
	for a, change := range shift {
		if a.driver == driver && !slices.Contains(volumes.attached, a) {
			room += int64(min(volumes.uses(a), 1) - min(volumes.uses(a)+change, 1))
		}
	}
	for _, a := range cy.volumes.attach {
		if a.driver == driver && volumes.uses(a)+shift[a] == 0 {
			needed++
		}
	}
	return needed > 0 && needed > room
}

// limitingDrivers yields, once each, the drivers of the pod's volumes that some node has a limit for.
func (cy *cycle) limitingDrivers() iter.Seq2[string, *driverRoom] {
	return func(yield func(string, *driverRoom) bool) {
		attach := cy.volumes.attach
		for i, a := range attach {
			d, same := cy.storage.byDriver[a.driver], func(b attachable) bool { return b.driver == a.driver }
			if d != nil && !slices.ContainsFunc(attach[:i], same) && !yield(a.driver, d) {
				return
			}
		}
	}
}

// nearLimit lends the live nodes that could not attach all of the pod's volumes anew.
func (cy *cycle) nearLimit(d *driverRoom) dense {
	near := cy.scratch.Clone(cy.alive)
	near.Restrict(d.limited)
	d.room.KeepShort(near, int64(len(cy.volumes.attach)), &cy.scratch)
	return near
}

func (cy *cycle) prepareVolumeLimits() bool {
	v := &cy.volumes
	if v.attach = v.attach[:0]; len(cy.pod.Spec.Volumes) > 0 && (len(cy.storage.csiNodes) > 0 || cy.has(release.VolumeLimitScaling)) {
		cy.recountVolumes()
		v.attach = cy.storage.appendAttachables(v.attach, cy.pod, cy.pod.Name)
	}
	return len(v.attach) > 0
}

// requiredDrivers yields the drivers of the pod's volumes that keep it to the nodes where they are installed, and those nodes.
func (cy *cycle) requiredDrivers(yield func(string, sparse) bool) {
	for _, a := range cy.volumes.attach {
		driver := cy.storage.drivers[a.driver]
		if cy.has(release.VolumeLimitScaling) && driver != nil && ptr.Deref(driver.Spec.PreventPodSchedulingIfMissing, false) &&
			!yield(a.driver, ptr.Deref(cy.storage.installed[a.driver], sparse{})) {
			return
		}
	}
}

func (cy *cycle) filterVolumeLimits() {
	for driver, nodes := range cy.requiredDrivers {
		cy.keep(Cause{Reason: DriverMissing, Name: driver}, cy.scratch.Expand(nodes))
	}
	for driver, d := range cy.limitingDrivers() {
		full := cy.nearLimit(d)
		for id := range full.IDs() {
			if !cy.overLimit(id, driver, d, nil) {
				full.Remove(id)
			}
		}
		cy.drop(Cause{Reason: TooManyVolumes, Name: driver}, full)
	}
}

var volumeLimitHooks = dryRunHooks{
	reset: func(t *dryRun) { clear(t.mounted) },
	move: func(t *dryRun, p *Pod, sign int) {
		t.mounted = countUses(t.mounted, t.storage.appendAttachables(nil, p.Pod, p.Name), sign)
	},
	check: (*dryRun).checkVolumeLimits,
	dropFragile: func(cy *cycle) { // the pod that leaves may share a volume with the newcomer
		for _, d := range cy.limitingDrivers() {
			cy.alive.AndNot(cy.nearLimit(d))
		}
	},
}

func (t *dryRun) checkVolumeLimits() {
	for driver, nodes := range t.requiredDrivers {
		if !nodes.Has(t.node.id) {
			t.object(Cause{Reason: DriverMissing, Name: driver})
		}
	}
	for driver, d := range t.limitingDrivers() {
		if d.limited.Has(t.node.id) && t.overLimit(t.node.id, driver, d, t.mounted) {
			t.object(Cause{Reason: TooManyVolumes, Name: driver})
		}
	}
}
