package engine

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/engine/profile"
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

// rivalsIn counts the holds of another pod that stand in the way of one.
func (x *holdIndex) rivalsIn(p *Pod, h hold) (count int) {
	for _, other := range x.holdsOf(p.Pod, p.Name) {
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

// holdsOf lends, until the next call, the holds of the pod that has a shape and a name.
func (x *holdIndex) holdsOf(pod *v1.Pod, name string) []hold {
	x.lent = x.lent[:0]
	for i := range pod.Spec.InitContainers {
		if container := &pod.Spec.InitContainers[i]; isSidecar(container) && x.sidecarPorts {
			x.lendPorts(container)
		}
	}
	for i := range pod.Spec.Containers {
		x.lendPorts(&pod.Spec.Containers[i])
	}
	for i := range pod.Spec.Volumes {
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			x.lent = append(x.lent, hold{holdKey: claimHold(pod.Namespace, v.PersistentVolumeClaim.ClaimName)})
		case v.Ephemeral != nil:
			x.lent = append(x.lent, hold{claimHold(pod.Namespace, claimName(name, v)), generated})
		case v.AWSElasticBlockStore != nil:
			x.lendDisk("ebs", v.AWSElasticBlockStore.VolumeID, false)
		case v.GCEPersistentDisk != nil:
			x.lendDisk("gce", v.GCEPersistentDisk.PDName, v.GCEPersistentDisk.ReadOnly)
		case v.ISCSI != nil:
			x.lendDisk("iscsi", v.ISCSI.IQN, v.ISCSI.ReadOnly)
		case v.RBD != nil:
			for _, monitor := range v.RBD.CephMonitors {
				x.lendDisk("rbd "+monitor, v.RBD.RBDPool+"/"+v.RBD.RBDImage, v.RBD.ReadOnly)
			}
		}
	}
	return x.lent
}

func (x *holdIndex) lendPorts(container *v1.Container) {
	for i := range container.Ports {
		if p := &container.Ports[i]; p.HostPort > 0 {
			key := holdKey{reason: PortTaken, scope: string(cmp.Or(p.Protocol, v1.ProtocolTCP)), port: p.HostPort}
			x.lent = append(x.lent, hold{key, cmp.Or(p.HostIP, anyAddress)})
		}
	}
}

func (x *holdIndex) lendDisk(kind, name string, shared bool) {
	h := hold{holdKey: holdKey{reason: DiskTaken, scope: kind, name: name}}
	if shared {
		h.mode = readOnly
	}
	x.lent = append(x.lent, h)
}

// A holdIndex counts the holders of each thing on each node.
type holdIndex struct {
	byKey map[holdKey][]*holders
	lent  []hold

	sidecarPorts bool // whether they count
}

// holders are the pods that hold one thing in one mode. Most claims have one, whose count takes a single allocation.
type holders struct {
	mode       string
	census     census
	firstChunk [1]nodeset.Chunk
	alone      [1]*holders // the list of a thing that has no others
}

func (x *holdIndex) adjust(h hold, id nodeID, sign int) {
	list := x.byKey[h.holdKey]
	i := slices.IndexFunc(list, func(other *holders) bool { return other.mode == h.mode })
	if i < 0 {
		added := &holders{mode: h.mode}
		added.census.start(added.firstChunk[:])
		if list == nil {
			list = added.alone[:0]
		}
		i, list = len(list), append(list, added)
		store(&x.byKey, h.holdKey, list, true)
	}
	if list[i].census.adjust(id, sign); list[i].census.empty() {
		store(&x.byKey, h.holdKey, without(list, list[i]), len(list) > 1)
	}
}

// rivals yields the counts of the pods that stand in the way of a hold.
func (x *holdIndex) rivals(want hold) iter.Seq[*census] {
	return func(yield func(*census) bool) {
		for _, other := range x.byKey[want.holdKey] {
			if want.clashes(other.mode) && !yield(&other.census) {
				return
			}
		}
	}
}

func (x *holdIndex) contested(want hold) bool {
	return slices.ContainsFunc(x.byKey[want.holdKey], func(other *holders) bool { return want.clashes(other.mode) })
}

// prepareHolds lists what the pod must not share, in the order in which clashes are reported.
func (cy *cycle) prepareHolds() {
	if cy.wants = cy.wants[:0]; !cy.holdsAny {
		return
	}
	for _, h := range cy.holds.holdsOf(cy.pod, cy.pod.Name) {
		if h.reason != ClaimInUse || h.mode != generated && cy.singlePodClaim(h.name) {
			cy.wants = append(cy.wants, h)
		}
	}
	if len(cy.wants) == 0 {
		return
	}
	// With no disk and no claim in use kube-scheduler skips the plugin, and so overlooks nominated pods.
	checked := func(h hold) bool { return h.reason == DiskTaken || h.reason == ClaimInUse && cy.holds.contested(h) }
	if !slices.ContainsFunc(cy.wants, checked) {
		cy.wants = slices.DeleteFunc(cy.wants, func(h hold) bool { return h.reason == ClaimInUse })
	}
	slices.SortStableFunc(cy.wants, func(a, b hold) int { return cmp.Compare(a.reason, b.reason) })
}

func (cy *cycle) singlePodClaim(name string) bool {
	claim := cy.storage.claims[claimKey{cy.pod.Namespace, name}]
	return claim != nil && slices.Contains(claim.Spec.AccessModes, v1.ReadWriteOncePod)
}

// A holdFilter is one of the two plugins that share out the pod's wants.
type holdFilter profile.Plugin

const ports, disks = holdFilter(profile.NodePorts), holdFilter(profile.VolumeRestrictions)

func (f holdFilter) covers(want hold) bool { return (want.reason == PortTaken) == (f == ports) }

func (f holdFilter) prepare(cy *cycle) bool {
	if f == ports {
		cy.prepareHolds()
	}
	return len(cy.wants) > 0 && slices.ContainsFunc(cy.wants, f.covers)
}

func (f holdFilter) filter(cy *cycle) {
	for _, want := range cy.wants {
		if !f.covers(want) {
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

func (f holdFilter) hooks() *dryRunHooks {
	return &dryRunHooks{reset: func(t *dryRun) { t.clashes = nodeset.Zeroed(t.clashes, len(t.wants)) }, move: f.move, check: f.check}
}

func (f holdFilter) move(t *dryRun, p *Pod, sign int) {
	for i, want := range t.wants {
		if p.holds && f.covers(want) {
			t.clashes[i] += sign * t.holds.rivalsIn(p, want)
		}
	}
}

func (f holdFilter) check(t *dryRun) {
	for i, want := range t.wants {
		if !f.covers(want) {
			continue
		}
		holders := t.clashes[i]
		for rivals := range t.holds.rivals(want) {
			if want.reason == ClaimInUse {
				holders += rivals.within(t.all)
			} else {
				holders += countAt(rivals.bands, t.node.id)
			}
		}
		if holders > 0 {
			t.object(want.cause())
		}
	}
}
