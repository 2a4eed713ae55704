package serve

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/release"
)

// An allocation holds a claim's devices, whatever becomes of the pod, from the decision until the server
// has refused the write or the watch shows the claim at a later version than the write named.
type allocation struct {
	pod     string
	claim   []devices.Claim // just one
	decided string          // the claim's version then

	// While a worker has the write, only it may touch these.
	update   resourcev1.ResourceClaim // its version is later than decided if a finalizer had to be added
	attempts int
	sending  bool
}

// allocate returns the write that stores a claim's allocation, reserved for a pod.
func (s *scheduler) allocate(pod *v1.Pod, c devices.Claim) *write {
	result := *c.Allocation
	if s.engine.Release.Has(release.DRADeviceBindingConditions) {
		result.AllocationTimestamp = new(metav1.Now())
	}
	a := &allocation{pod: pod.Name, claim: []devices.Claim{c}, decided: c.Object.ResourceVersion, update: *devices.Reserved(c.Object, &result, pod.Name, pod.UID)}
	s.allocating[keyOf(c.Object)] = a
	s.cluster.Devices().Assume(a.pod, a.claim, +1)
	return s.sendAllocation(a)
}

func (s *scheduler) sendAllocation(a *allocation) *write {
	a.sending = true
	w := &write{
		requests: 1,
		send: func(ctx context.Context, c *client) error {
			if !slices.Contains(a.update.Finalizers, resourcev1.Finalizer) {
				if err := c.protectClaim(ctx, &a.update); err != nil {
					return err
				}
			}
			a.attempts++
			return c.updateClaimStatus(ctx, a.update)
		},
		settle: func(err error) {
			a.sending = false
			switch moved := err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err); {
			case a.attempts == 0, a.attempts == 1 && refused(err) && !moved:
				s.endAllocation(a)
			case !s.checkAllocation(a) && !moved:
				// It may land yet. Only one write can at this version, so sending it again settles the matter.
				s.after(s.backoff(a.attempts), func() { s.resends.push(a) })
			}
		},
	}
	if !slices.Contains(a.update.Finalizers, resourcev1.Finalizer) {
		w.requests++
	}
	return w
}

func (s *scheduler) resendAllocation(a *allocation) *write {
	if s.allocating[keyOf(a.claim[0].Object)] != a {
		return nil
	}
	return s.sendAllocation(a)
}

// checkAllocation ends the hold if the watch has shown what became of the claim.
func (s *scheduler) checkAllocation(a *allocation) (ended bool) {
	if a.sending {
		return false
	}
	if now := s.known[api.ResourceClaims][keyOf(&a.update)]; now != nil && (now.GetResourceVersion() == a.decided || now.GetResourceVersion() == a.update.ResourceVersion) {
		return false
	}
	s.endAllocation(a)
	return true
}

func (s *scheduler) endAllocation(a *allocation) {
	name := keyOf(&a.update)
	delete(s.allocating, name)
	s.cluster.Devices().Assume(a.pod, a.claim, -1)
	if !isAllocated(s.known[api.ResourceClaims][name]) {
		s.wakeFor(causeDevices, engine.DevicesChanged, metav1.NamespaceAll)
	}
	s.wakeClaimants(name)
}

// reserve returns the write that adds a pod to those that share a claim. It names no version,
// so that they need not take turns; the server refuses it if the claim has lost its allocation.
func reserve(pod *v1.Pod, claim *resourcev1.ResourceClaim) *write {
	var p patch
	p.Metadata.UID = claim.UID
	p.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
	return &write{requests: 1, send: func(ctx context.Context, c *client) error { return c.patch(ctx, claimPath(claim)+"/status", p) }}
}

var claimType = metav1.TypeMeta{APIVersion: api.ResourceClaims.APIVersion, Kind: api.ResourceClaims.Kind}

func claimsPath(namespace string) string {
	return api.ResourceClaims.Path() + "/namespaces/" + namespace + "/" + api.ResourceClaims.Name
}

func claimPath(claim *resourcev1.ResourceClaim) string {
	return claimsPath(claim.Namespace) + "/" + claim.Name
}

// protectClaim adds the finalizer that keeps an allocated claim from vanishing, and notes the claim's new version in it.
func (c *client) protectClaim(ctx context.Context, claim *resourcev1.ResourceClaim) error {
	p := patchOf(claim)
	p.Metadata.Finalizers = append(slices.Clip(claim.Finalizers), resourcev1.Finalizer)
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	var patched resourcev1.ResourceClaim
	if err := c.send(ctx, http.MethodPatch, claimPath(claim), string(types.MergePatchType), body, &patched); err != nil {
		return err
	}
	claim.Finalizers, claim.ResourceVersion = patched.Finalizers, patched.ResourceVersion
	return nil
}

func (c *client) updateClaimStatus(ctx context.Context, claim resourcev1.ResourceClaim) error {
	claim.TypeMeta = claimType
	return c.sendObject(ctx, http.MethodPut, claimPath(&claim)+"/status", &claim)
}

func (c *client) createExtendedClaim(ctx context.Context, pod *v1.Pod, claim devices.Claim) error {
	err := c.sendObject(ctx, http.MethodPost, claimsPath(claim.Namespace), &resourcev1.ResourceClaim{
		TypeMeta: claimType,
		ObjectMeta: metav1.ObjectMeta{
			Namespace: claim.Namespace, Name: claim.Name,
			Annotations:     map[string]string{resourcev1.ExtendedResourceClaimAnnotation: "true"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}},
		},
		Spec: *claim.Spec,
	})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// nameExtendedClaim tells the kubelet which claim stands for a pod's extended resources or, given nil, that none does.
func (c *client) nameExtendedClaim(ctx context.Context, pod *v1.Pod, status *v1.PodExtendedResourceClaimStatus) error {
	p := patchOf(pod)
	p.Status.ExtendedClaim = &status
	return c.patch(ctx, corePath("pods", pod)+"/status", p)
}
