package serve

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/release"
)

// A claimWait is a claim that must be bound before its pod is, as it and its volume stood before berth wrote to them.
type claimWait struct {
	claim  *v1.PersistentVolumeClaim
	volume *v1.PersistentVolume // nil if one is to be provisioned
}

// An awaited object is one whose change can end a pod's wait for its claims.
type awaited struct {
	kind *api.Resource
	name key
}

// bindVolumes returns the write that hands a pod's claims to the volume controller or their provisioner.
func (s *scheduler) bindVolumes(e *entry, bindings []engine.ClaimBinding) *write {
	s.move(e, provisioning, causeNone)
	e.awaits = []awaited{{api.Nodes, key{Name: e.node}}}
	for _, b := range bindings {
		// The engine's objects may show what it assumes for other pods; the server's are what can be updated.
		wait := claimWait{claim: s.claim(keyOf(b.Claim))}
		e.awaits = append(e.awaits, awaited{api.PersistentVolumeClaims, keyOf(b.Claim)})
		if b.Volume != nil {
			wait.volume = s.volume(b.Volume.Name)
			e.awaits = append(e.awaits, awaited{api.PersistentVolumes, keyOf(b.Volume)})
		}
		e.claims = append(e.claims, wait)
	}
	s.provisioning.add(e, e.awaits)
	timeout := time.Duration(s.profiles[e.pod.Spec.SchedulerName].BindTimeoutSeconds) * time.Second
	s.expire(e, timeout, func() { s.volumesFailed(e, context.DeadlineExceeded) })

	pod, waits, node, moves, requests := e.pod, e.claims, e.node, e.moves, len(e.claims)
	announces := s.engine.Release.Has(release.NominatedNodeNameForExpectation) && pod.Status.NominatedNodeName != node
	if announces {
		requests++
	}
	return &write{
		requests: requests,
		send: func(ctx context.Context, c *client) error {
			if announces {
				c.announce(ctx, pod, node)
			}
			for _, wait := range waits {
				if err := wait.start(ctx, c, node); err != nil {
					return err
				}
			}
			return nil
		},
		settle: func(err error) {
			switch {
			case err == nil || e.moves != moves:
			case apierrors.IsConflict(err), apierrors.IsTooManyRequests(err):
				// Nothing for the pod's owner to hear of: a pod that shares the claim may just have been first.
				s.release(e)
				s.rest(e, s.backoff(e.attempts), causeFailure)
			default:
				s.volumesFailed(e, err)
			}
		},
	}
}

// start patches the volume or the claim. The patch names the version that was decided on, so a volume cannot be given twice.
func (w claimWait) start(ctx context.Context, c *client, node string) error {
	if w.volume != nil {
		claimed, changed, err := volume.GetBindVolumeToClaim(w.volume, w.claim)
		if err != nil || !changed {
			return err
		}
		patch := patchOf(w.volume)
		patch.Metadata.Annotations, patch.Spec.ClaimRef = claimed.Annotations, claimed.Spec.ClaimRef
		return c.patch(ctx, corePath("persistentvolumes", w.volume), patch)
	}
	if w.claim.Annotations[volume.AnnSelectedNode] == node {
		return nil
	}
	patch := patchOf(w.claim)
	patch.Metadata.Annotations = map[string]string{volume.AnnSelectedNode: node}
	return c.patch(ctx, corePath("persistentvolumeclaims", w.claim), patch)
}

func (s *scheduler) claim(name key) *v1.PersistentVolumeClaim {
	claim, _ := s.known[api.PersistentVolumeClaims][name].(*v1.PersistentVolumeClaim)
	return claim
}

func (s *scheduler) volume(name string) *v1.PersistentVolume {
	pv, _ := s.known[api.PersistentVolumes][key{Name: name}].(*v1.PersistentVolume)
	return pv
}

// checkProvisioning follows a change to an object. It moves on each pod whose claims are now all bound, or never will be.
// The first kind is decided again, since minutes may have passed and the new volumes have rules of their own.
func (s *scheduler) checkProvisioning(k *api.Resource, changed object) {
	if pv, ok := changed.(*v1.PersistentVolume); ok && pv.Spec.ClaimRef != nil {
		// A volume that was provisioned had no name to wait for.
		if claim := s.claim(key{Namespace: pv.Spec.ClaimRef.Namespace, Name: pv.Spec.ClaimRef.Name}); claim != nil {
			s.checkProvisioning(api.PersistentVolumeClaims, claim)
		}
	}
	for e := range s.provisioning[awaited{k, keyOf(changed)}] {
		switch done, err := s.claimsBound(e); {
		case err != nil:
			s.volumesFailed(e, err)
		case done:
			s.metrics.extensionPoint(e.pod, "PreBind", statusOf(nil), time.Since(e.attempted))
			e.attempts-- // the next decision is part of this attempt
			s.move(e, ready, causeStorage)
		}
	}
}

func (s *scheduler) claimsBound(e *entry) (bool, error) {
	if s.cluster.Node(e.node) == nil {
		return false, fmt.Errorf("node %q not found", e.node)
	}
	all := true
	for _, wait := range e.claims {
		claim := s.claim(keyOf(wait.claim))
		switch {
		case claim == nil || claim.UID != wait.claim.UID:
			return false, fmt.Errorf("persistentvolumeclaim %q not found", wait.claim.Name)
		case claim.Spec.VolumeName != "" && metav1.HasAnnotation(claim.ObjectMeta, volume.AnnBindCompleted):
			all = all && s.volume(claim.Spec.VolumeName) != nil
			continue
		case wait.volume == nil:
			// A provisioner that cannot serve the node says so by removing the annotation.
			if claim != wait.claim && claim.Annotations[volume.AnnSelectedNode] != e.node {
				return false, fmt.Errorf("provisioning failed for PVC %q", claim.Name)
			}
		default:
			if pv := s.volume(wait.volume.Name); pv == nil || pv != wait.volume && !volume.IsVolumeBoundToClaim(pv, claim) {
				return false, fmt.Errorf("persistentvolume %q is no longer held for PVC %q", wait.volume.Name, claim.Name)
			}
		}
		all = false
	}
	return all, nil
}

func (s *scheduler) volumesFailed(e *entry, err error) {
	s.metrics.extensionPoint(e.pod, "PreBind", statusOf(err), time.Since(e.attempted))
	s.abandon(e, `running PreBind plugin "VolumeBinding": binding volumes: `+err.Error())
}
