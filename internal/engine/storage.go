package engine

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/component-helpers/storage/volume"
)

// storage holds the objects that the volume rules read.
type storage struct {
	claims      map[claimKey]*v1.PersistentVolumeClaim
	volumes     map[string]*v1.PersistentVolume
	classes     map[string]*storagev1.StorageClass
	drivers     map[string]*storagev1.CSIDriver
	csiNodes    map[string]*storagev1.CSINode
	capacities  map[claimKey]*storagev1.CSIStorageCapacity
	attachments map[string]*storagev1.VolumeAttachment

	unclaimed   multimap[string, *v1.PersistentVolume] // by class
	bySize      map[string][]*v1.PersistentVolume      // the same, sorted when next read
	stocks      map[string]*stock                      // and by where they are
	promised    multimap[claimKey, *v1.PersistentVolume]
	claimsOn    multimap[string, claimKey]                      // by volume, which need not name them back
	capacityOf  multimap[string, *storagev1.CSIStorageCapacity] // by class
	attachedTo  multimap[string, *storagev1.VolumeAttachment]   // by node
	attachingOf multimap[string, *storagev1.VolumeAttachment]   // by volume

	// What assumed pods have chosen and the API server has yet to hear of.
	assumedVolumes multimap[string, *Pod]
	assumedClaims  multimap[claimKey, *Pod]

	attachLimits
}

// A claimKey is a namespace and a name.
type claimKey struct{ namespace, name string }

func keyOf(claim *v1.PersistentVolumeClaim) claimKey { return claimKey{claim.Namespace, claim.Name} }

type multimap[K, V comparable] = map[K]map[V]struct{}

// setMember adds a value to those of a key, or takes it away.
func setMember[K, V comparable](m *multimap[K, V], key K, value V, member bool) {
	values := (*m)[key]
	store(&values, value, struct{}{}, member)
	store(m, key, values, len(values) > 0)
}

// reindex takes the previous object out of an index and puts the new one in.
func reindex[T any](previous, object *T, exists bool, index func(object *T, member bool)) *T {
	if previous != nil {
		index(previous, false)
	}
	if exists {
		index(object, true)
	}
	return previous
}

func (c *Cluster) setClaim(claim *v1.PersistentVolumeClaim, exists bool) *v1.PersistentVolumeClaim {
	c.recountUsers(keyOf(claim))
	return reindex(store(&c.storage.claims, keyOf(claim), claim, exists), claim, exists, func(claim *v1.PersistentVolumeClaim, member bool) {
		if name := claim.Spec.VolumeName; name != "" {
			setMember(&c.storage.claimsOn, name, keyOf(claim), member)
		}
	})
}

func (c *Cluster) setVolume(pv *v1.PersistentVolume, exists bool) *v1.PersistentVolume {
	s := &c.storage
	for attachment := range s.attachingOf[pv.Name] {
		c.recountNode(attachment.Spec.NodeName)
	}
	for claim := range s.claimsOn[pv.Name] {
		c.recountUsers(claim)
	}
	return reindex(store(&s.volumes, pv.Name, pv, exists), pv, exists, func(pv *v1.PersistentVolume, member bool) {
		if ref := pv.Spec.ClaimRef; ref != nil {
			setMember(&s.promised, claimKey{ref.Namespace, ref.Name}, pv, member)
			return
		}
		class := volume.GetPersistentVolumeClass(pv)
		setMember(&s.unclaimed, class, pv, member)
		s.restock(pv, member)
		if sorted := s.bySize[class]; sorted != nil {
			if i, _ := slices.BinarySearchFunc(sorted, pv, smallerVolume); member {
				s.bySize[class] = slices.Insert(sorted, i, pv)
			} else {
				s.bySize[class] = slices.Delete(sorted, i, i+1)
			}
		}
	})
}

func (c *Cluster) setClass(class *storagev1.StorageClass, exists bool) *storagev1.StorageClass {
	c.storage.recountAll = true
	return store(&c.storage.classes, class.Name, class, exists)
}

func (c *Cluster) setDriver(driver *storagev1.CSIDriver, exists bool) *storagev1.CSIDriver {
	return store(&c.storage.drivers, driver.Name, driver, exists)
}

func (c *Cluster) setCSINode(csiNode *storagev1.CSINode, exists bool) *storagev1.CSINode {
	previous := store(&c.storage.csiNodes, csiNode.Name, csiNode, exists)
	c.setDrivers(c.find(csiNode.Name), previous, c.storage.csiNodes[csiNode.Name])
	return previous
}

func (c *Cluster) setCapacity(capacity *storagev1.CSIStorageCapacity, exists bool) *storagev1.CSIStorageCapacity {
	s := &c.storage
	previous := store(&s.capacities, claimKey{capacity.Namespace, capacity.Name}, capacity, exists)
	return reindex(previous, capacity, exists, func(capacity *storagev1.CSIStorageCapacity, member bool) {
		setMember(&s.capacityOf, capacity.StorageClassName, capacity, member)
	})
}

func (c *Cluster) setAttachment(attachment *storagev1.VolumeAttachment, exists bool) *storagev1.VolumeAttachment {
	s := &c.storage
	previous := store(&s.attachments, attachment.Name, attachment, exists)
	return reindex(previous, attachment, exists, func(a *storagev1.VolumeAttachment, member bool) {
		if name := a.Spec.Source.PersistentVolumeName; name != nil {
			setMember(&s.attachedTo, a.Spec.NodeName, a, member)
			setMember(&s.attachingOf, *name, a, member)
			c.recountNode(a.Spec.NodeName)
		}
	})
}

// assume starts (+1) or ends (-1) an assumed pod's hold on the volumes chosen for it.
func (s *storage) assume(p *Pod, sign int) {
	for _, b := range p.assumedBindings() {
		setMember(&s.assumedClaims, keyOf(b.Claim), p, sign > 0)
		if b.Volume != nil {
			setMember(&s.assumedVolumes, b.Volume.Name, p, sign > 0)
			if pv := s.volumes[b.Volume.Name]; pv != nil && pv.Spec.ClaimRef == nil {
				s.restock(pv, true)
			}
		}
	}
}

// assumedFor returns what reservations have chosen for a claim: a volume, and a node to provision one for.
func (s *storage) assumedFor(key claimKey) (volumeName, nodeName string) {
	// Should reservations disagree, the first name stands, whatever their order.
	choose := func(chosen *string, name string) {
		if *chosen == "" || name < *chosen {
			*chosen = name
		}
	}
	for p := range s.assumedClaims[key] {
		for _, b := range p.assumedBindings() {
			if keyOf(b.Claim) == key && b.Volume != nil {
				choose(&volumeName, b.Volume.Name)
			} else if keyOf(b.Claim) == key {
				choose(&nodeName, p.Node())
			}
		}
	}
	return volumeName, nodeName
}

// unclaimedOf lists a class's volumes that name no claim, the smallest first.
func (s *storage) unclaimedOf(class string) []*v1.PersistentVolume {
	if s.bySize[class] == nil && len(s.unclaimed[class]) > 0 {
		store(&s.bySize, class, slices.SortedFunc(maps.Keys(s.unclaimed[class]), smallerVolume), true)
	}
	return s.bySize[class]
}

func smallerVolume(a, b *v1.PersistentVolume) int {
	return cmp.Or(a.Spec.Capacity.Storage().Cmp(*b.Spec.Capacity.Storage()), cmp.Compare(a.Name, b.Name))
}
