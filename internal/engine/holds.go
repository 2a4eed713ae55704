package engine

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/ephemeral"
)

// A hold is a pod's use of something that others may be unable to share: a
// host port, a disk named in the pod itself, or a claim.
type hold struct {
	holdKey
	mode string // a port's address; for a disk or claim, one of the modes below
}

type holdKey struct {
	reason Reason // given when two clash
	scope  string // protocol, kind of disk, or namespace
	name   string
	port   int32
}

const (
	anyAddress = "0.0.0.0"
	readOnly   = "read-only"
	generated  = "generated" // the claim of an ephemeral volume, which ReadWriteOncePod overlooks
)

func (h hold) clashes(mode string) bool {
	switch h.reason {
	case PortTaken:
		return h.mode == mode || h.mode == anyAddress || mode == anyAddress
	case DiskTaken:
		return h.mode != readOnly || mode != readOnly
	}
	return mode != generated
}

// rivalsIn counts the holds of another pod that stand in the way of this one.
func (h hold) rivalsIn(p *Pod) (count int) {
	for other := range holdsOf(p.Pod) {
		if other.holdKey == h.holdKey && h.clashes(other.mode) {
			count++
		}
	}
	return count
}

func (h hold) cause() Cause {
	if h.reason == PortTaken {
		return Cause{Reason: h.reason, Name: fmt.Sprintf("%s/%d", h.scope, h.port)}
	}
	return Cause{Reason: h.reason, Name: h.name}
}

func claimHold(namespace, name string) holdKey {
	return holdKey{reason: ClaimInUse, scope: namespace, name: name}
}

func holdsOf(pod *v1.Pod) iter.Seq[hold] {
	return func(yield func(hold) bool) {
		for i := range pod.Spec.InitContainers {
			if container := &pod.Spec.InitContainers[i]; isSidecar(container) && !yieldPorts(container, yield) {
				return
			}
		}
		for i := range pod.Spec.Containers {
			if !yieldPorts(&pod.Spec.Containers[i], yield) {
				return
			}
		}
		for i := range pod.Spec.Volumes {
			if !yieldVolume(pod, &pod.Spec.Volumes[i], yield) {
				return
			}
		}
	}
}

func yieldPorts(container *v1.Container, yield func(hold) bool) bool {
	for i := range container.Ports {
		if p := &container.Ports[i]; p.HostPort > 0 {
			key := holdKey{reason: PortTaken, scope: string(cmp.Or(p.Protocol, v1.ProtocolTCP)), port: p.HostPort}
			if !yield(hold{key, cmp.Or(p.HostIP, anyAddress)}) {
				return false
			}
		}
	}
	return true
}

func yieldVolume(pod *v1.Pod, volume *v1.Volume, yield func(hold) bool) bool {
	disk := func(kind, name string, shared bool) bool {
		h := hold{holdKey: holdKey{reason: DiskTaken, scope: kind, name: name}}
		if shared {
			h.mode = readOnly
		}
		return yield(h)
	}
	switch {
	case volume.PersistentVolumeClaim != nil:
		return yield(hold{holdKey: claimHold(pod.Namespace, volume.PersistentVolumeClaim.ClaimName)})
	case volume.Ephemeral != nil:
		return yield(hold{claimHold(pod.Namespace, ephemeral.VolumeClaimName(pod, volume)), generated})
	case volume.AWSElasticBlockStore != nil:
		return disk("ebs", volume.AWSElasticBlockStore.VolumeID, false)
	case volume.GCEPersistentDisk != nil:
		return disk("gce", volume.GCEPersistentDisk.PDName, volume.GCEPersistentDisk.ReadOnly)
	case volume.ISCSI != nil:
		return disk("iscsi", volume.ISCSI.IQN, volume.ISCSI.ReadOnly)
	case volume.RBD != nil:
		for _, monitor := range volume.RBD.CephMonitors {
			if !disk("rbd "+monitor, volume.RBD.RBDPool+"/"+volume.RBD.RBDImage, volume.RBD.ReadOnly) {
				return false
			}
		}
	}
	return true
}

// A holdIndex counts the holders of each thing on each node.
type holdIndex map[holdKey][]*holders

type holders struct {
	mode   string
	census census
}

func (x holdIndex) adjust(h hold, id nodeID, sign int) {
	list := x[h.holdKey]
	i := slices.IndexFunc(list, func(other *holders) bool { return other.mode == h.mode })
	if i < 0 {
		i, list = len(list), append(list, &holders{mode: h.mode})
		x[h.holdKey] = list
	}
	if list[i].census.adjust(id, sign); list[i].census.empty() {
		store(x, h.holdKey, without(list, list[i]), len(list) > 1)
	}
}

// rivals yields the counts of the pods that stand in the way of a hold.
func (x holdIndex) rivals(want hold) iter.Seq[*census] {
	return func(yield func(*census) bool) {
		for _, other := range x[want.holdKey] {
			if want.clashes(other.mode) && !yield(&other.census) {
				return
			}
		}
	}
}

func (x holdIndex) contested(want hold) bool {
	return slices.ContainsFunc(x[want.holdKey], func(other *holders) bool { return want.clashes(other.mode) })
}

// prepareHolds lists what the pod must not share, in the order in which clashes are reported.
func (cy *cycle) prepareHolds() {
	cy.wants = cy.wants[:0]
	for h := range holdsOf(cy.pod) {
		if h.reason != ClaimInUse || h.mode != generated && cy.singlePodClaim(h.name) {
			cy.wants = append(cy.wants, h)
		}
	}
	// With no disk and no claim in use kube-scheduler skips the plugin, and so overlooks nominated pods.
	checked := func(h hold) bool { return h.reason == DiskTaken || h.reason == ClaimInUse && cy.holds.contested(h) }
	if !slices.ContainsFunc(cy.wants, checked) {
		cy.wants = slices.DeleteFunc(cy.wants, func(h hold) bool { return h.reason == ClaimInUse })
	}
	if len(cy.wants) > 1 {
		slices.SortStableFunc(cy.wants, func(a, b hold) int { return cmp.Compare(a.reason, b.reason) })
	}
}

func (cy *cycle) singlePodClaim(name string) bool {
	claim := cy.storage.claims[claimKey{cy.pod.Namespace, name}]
	return claim != nil && slices.Contains(claim.Spec.AccessModes, v1.ReadWriteOncePod)
}

func (cy *cycle) filterHolds(plugin Plugin) {
	for _, want := range cy.wants {
		if want.reason.Plugin() != plugin {
			continue
		}
		for rivals := range cy.holds.rivals(want) {
			if want.reason == ClaimInUse {
				cy.drop(want.cause(), cy.all)
			} else {
				cy.dropBands(want.cause(), rivals.bands)
			}
		}
	}
}
