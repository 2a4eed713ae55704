package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/kinds"
)

// A disk is a volume that attaches to one node at a time. The scheduler does not know
// that: it places a second pod on any node, where that waits for the first to go.
type disk struct {
	claim   string
	holders []*Pod // all on one node
	waiting []*Pod
	shared  bool // pods run with it on several nodes, whatever its modes say
}

// A Stall is why a pod that has a node does not start.
type Stall struct {
	Claim  string
	Holder *Pod // on another node
}

func (s *Stall) String() string {
	return fmt.Sprintf("claim %s is ReadWriteOnce, and its disk is attached to %s for pod %s", s.Claim, s.Holder.Node, s.Holder.Name)
}

// Stall returns nil unless the pod waits for a disk.
func (p *Pod) Stall() *Stall {
	if !p.Stalled() {
		return nil
	}
	return &Stall{p.awaits.claim, p.awaits.holders[0]}
}

// Stalled reports whether it has a [Stall].
func (p *Pod) Stalled() bool { return p.awaits != nil && p.active() }

// Stalled lists, in no order, the pods that have a [Stall].
func (w *World) Stalled() (pods []*Pod) {
	for _, d := range w.kubelets.contended {
		for _, p := range d.waiting {
			if p.Stalled() {
				pods = append(pods, p)
			}
		}
	}
	return pods
}

// IsDisk reports whether a claim's volume attaches to one node at a time, or will once its class has made it.
func (w *World) IsDisk(claim *v1.PersistentVolumeClaim) bool {
	if d := w.kubelets.disks[Ref{claim.Namespace, kindClaim, claim.Name}]; d != nil && d.shared {
		return false
	}
	if pv := get[v1.PersistentVolume](w, Ref{"", "PersistentVolume", claim.Spec.VolumeName}); pv != nil {
		s := &pv.Spec
		return ForOneNode(s.AccessModes) && (s.CSI != nil && w.attaches(s.CSI.Driver) ||
			s.AWSElasticBlockStore != nil || s.GCEPersistentDisk != nil || s.AzureDisk != nil || s.Cinder != nil ||
			s.VsphereVolume != nil || s.ISCSI != nil || s.RBD != nil || s.FC != nil)
	}
	class := w.volumes.classOf(claim)
	return claim.Spec.VolumeName == "" && class != nil && ForOneNode(claim.Spec.AccessModes) && w.attaches(class.Provisioner)
}

// ForOneNode reports whether access modes keep a volume to one node.
func ForOneNode(modes []v1.PersistentVolumeAccessMode) bool {
	return len(modes) > 0 && !slices.Contains(modes, v1.ReadWriteMany) && !slices.Contains(modes, v1.ReadOnlyMany)
}

// attaches reports whether the volumes of a CSI driver, or of another provisioner, are attached before they are mounted.
func (w *World) attaches(provisioner string) bool {
	if strings.Contains(provisioner, "/") { // as no CSI driver's name does
		name, builtIn := strings.CutPrefix(provisioner, "kubernetes.io/")
		return builtIn && slices.Contains([]string{"aws-ebs", "gce-pd", "azure-disk", "cinder", "vsphere-volume", "rbd"}, name)
	}
	driver := get[storagev1.CSIDriver](w, Ref{"", "CSIDriver", provisioner})
	return driver == nil || ptr.Deref(driver.Spec.AttachRequired, true)
}

func (k *kubelets) disksOf(p *Pod) (disks []*disk) {
	for i := range p.Spec.Volumes {
		source := p.Spec.Volumes[i].PersistentVolumeClaim
		if source == nil {
			continue
		}
		ref := Ref{p.Namespace, kindClaim, source.ClaimName}
		if claim := get[v1.PersistentVolumeClaim](k.World, ref); claim == nil || !k.IsDisk(claim) {
			continue
		}
		if k.disks[ref] == nil {
			put(k, k.disks, ref, &disk{claim: ref.Name})
		}
		disks = append(disks, k.disks[ref])
	}
	return disks
}

func (d *disk) heldAgainst(p *Pod) bool { return len(d.holders) > 0 && d.holders[0].Node != p.Node }

// attach gives a placed pod its disks and reports true, or has it wait for one.
func (k *kubelets) attach(p *Pod) bool {
	disks := k.disksOf(p)
	for _, d := range disks {
		if d.heldAgainst(p) {
			if len(d.waiting) == 0 {
				push(k, &k.contended, d)
			}
			push(k, &d.waiting, p)
			set(k, &p.awaits, d)
			return false
		}
	}
	k.hold(p, disks)
	return true
}

func (k *kubelets) hold(p *Pod, disks []*disk) {
	if len(disks) == 0 || p.Workload.Is(kinds.Batch) {
		return // a Job's pod ends by itself, so it only delays the next
	}
	set(k, &p.disks, disks)
	for _, d := range disks {
		push(k, &d.holders, p)
	}
}

// detach frees the disks of a pod that is gone.
func (k *kubelets) detach(p *Pod) {
	for _, d := range p.disks {
		if set(k, &d.holders, without(d.holders, p)); len(d.holders) > 0 || len(d.waiting) == 0 {
			continue
		}
		for _, next := range d.waiting {
			set(k, &next.awaits, nil)
		}
		k.agenda.starting = append(k.agenda.starting, d.waiting...)
		set(k, &d.waiting, nil)
		set(k, &k.contended, without(k.contended, d))
	}
}

// attachDisks works out from a snapshot's placed pods which node has each disk.
func (l *loader) attachDisks(pods []*Pod) {
	const running, lost, starting = 0, 1, 2
	state := func(p *Pod) int {
		switch {
		case l.Down(p.Node):
			return lost // its disk may have been forced off the node since
		case p.Ready || p.Pod.Status.Phase == v1.PodRunning:
			return running
		}
		return starting
	}
	slices.SortStableFunc(pods, func(a, b *Pod) int {
		return cmp.Or(cmp.Compare(state(a), state(b)), cmp.Compare(a.CreationTimestamp, b.CreationTimestamp))
	})
	for _, p := range pods {
		switch s := state(p); {
		case p.Terminating && s != lost: // about to let go
		case s == starting:
			l.kubelets.attach(p)
		default:
			l.kubelets.hold(p, slices.DeleteFunc(l.kubelets.disksOf(p), func(d *disk) bool {
				d.shared = d.shared || s == running && d.heldAgainst(p)
				return d.heldAgainst(p)
			}))
		}
	}
}

func mountsClaim(pod *v1.Pod) bool {
	for i := range pod.Spec.Volumes {
		if pod.Spec.Volumes[i].PersistentVolumeClaim != nil {
			return true
		}
	}
	return false
}
