package serve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// A role or a release may lack deviceKinds. Then only the pods that need devices wait.
var deviceKinds = []*api.Resource{api.DeviceClasses, api.ResourceSlices, api.ResourceClaims, api.DeviceTaintRules}

// deviceBlindness says why pods with claims cannot be scheduled, or returns nil.
func (s *scheduler) deviceBlindness() error {
	for _, k := range deviceKinds {
		if err := s.unreadable[k]; err != nil {
			return fmt.Errorf("berth cannot allocate devices, as it cannot read %s: %w", k, err)
		}
	}
	return nil
}

// refuseBlindly parks a pod until devices can be read. Any reason but Unschedulable keeps autoscalers from adding nodes.
func (s *scheduler) refuseBlindly(e *entry, why error) {
	s.release(e)
	e.fail(v1.PodReasonSchedulerError, why.Error())
	s.park(e, &engine.Failure{Plugins: engine.DevicesChanged.Cures()})
}

// bindWithClaims returns the next write for a pod that has room and devices reserved, or nil if it must wait.
// Whenever it waits, it is decided again afterwards, and finds the writes so far in the objects.
func (s *scheduler) bindWithClaims(e *entry, claims []devices.Claim) *write {
	if why := s.deviceBlindness(); why != nil && len(claims) > 0 {
		s.refuseBlindly(e, why)
		return nil
	}
	if w := s.prepareExtended(e, claims); w != nil {
		return w
	}
	preparing, timeout := false, time.Duration(s.profiles[e.pod.Spec.SchedulerName].DeviceTimeoutSeconds)*time.Second
	for _, c := range claims {
		if s.allocating[keyOf(c.Object)] != nil {
			s.awaitClaims(e, claims)
			return nil
		}
		if c.Readiness() == devices.Ready {
			continue
		}
		if since := c.Allocation.AllocationTimestamp; since != nil && time.Since(since.Time) > timeout {
			s.claimsFailed(e, errors.New("device binding timeout"))
			return s.unreserve(e, c.Object)
		}
		preparing = true
	}

	var steps []*write
	for _, c := range claims {
		if c.Object.Status.Allocation == nil {
			steps = append(steps, s.allocate(e.pod, c))
		} else if !resourceclaim.IsReservedForPod(e.pod, c.Object, false) {
			steps = append(steps, reserve(e.pod, c.Object))
		}
	}
	if preparing || e.gathers {
		s.awaitClaims(e, claims)
		return s.inTurn(e, steps, nil)
	}
	return s.inTurn(e, steps, s.bind(e))
}

// inTurn joins some writes to a pod's claims, and then its binding unless that is nil. It stops at the first that fails.
func (s *scheduler) inTurn(e *entry, steps []*write, bind *write) *write {
	if len(steps) == 0 {
		return bind
	}
	claiming, moves, done := len(steps), e.moves, 0
	if bind != nil {
		steps = append(steps, bind)
	}
	all := &write{
		send: func(ctx context.Context, c *client) error {
			for ; done < len(steps); done++ {
				if err := steps[done].send(ctx, c); err != nil {
					return err
				}
			}
			return nil
		},
		settle: func(err error) {
			for i, step := range steps {
				switch {
				case step.settle == nil:
				case i < done:
					step.settle(nil)
				case i == done:
					step.settle(err)
				case i < claiming:
					step.settle(errNotSent)
				}
			}
			if done < claiming && e.moves == moves {
				s.claimsFailed(e, err)
			}
		},
	}
	for _, step := range steps {
		all.requests += step.requests
	}
	return all
}

var errNotSent = errors.New("an earlier write failed")

func (s *scheduler) claimsFailed(e *entry, err error) {
	if apierrors.IsConflict(err) || apierrors.IsTooManyRequests(err) { // nothing for the pod's owner to hear of
		s.release(e)
		s.rest(e, s.backoff(e.attempts), causeFailure)
		return
	}
	s.metrics.extensionPoint(e.pod, "PreBind", statusOf(err), time.Since(e.attempted))
	s.abandon(e, `running PreBind plugin "DynamicResources": `+err.Error())
}

// awaitClaims keeps a pod's room until it or one of its claims changes.
func (s *scheduler) awaitClaims(e *entry, claims []devices.Claim) {
	s.move(e, claiming, causeNone)
	for _, c := range claims {
		e.wants = append(e.wants, key{Namespace: c.Namespace, Name: c.Name})
	}
	s.claimants.add(e, e.wants)
	s.expire(e, s.maxBackoff, func() { s.resume(e) })
}

// resume has a pod decided again as part of the same attempt.
func (s *scheduler) resume(e *entry) {
	e.attempts--
	s.move(e, ready, causeDevices)
}

// watchClaims lets a change to one of its own claims wake a parked pod.
func (s *scheduler) watchClaims(e *entry) {
	for name := range resourceclaim.PodClaims(e.pod) {
		e.wants = append(e.wants, key{Namespace: e.pod.Namespace, Name: name})
	}
	s.claimants.add(e, e.wants)
}

func (s *scheduler) wakeClaimants(claim key) {
	for e := range s.claimants[claim] {
		if e.state == claiming {
			s.resume(e)
		} else {
			s.retry(e, causeDevices, s.paced(retryPace))
		}
	}
}

// observeClaim follows a change to a resource claim. Either of old and now may be nil.
func (s *scheduler) observeClaim(name key, old, now object) {
	if a := s.allocating[name]; a != nil {
		s.checkAllocation(a)
	}
	if isAllocated(old) && !isAllocated(now) {
		s.wakeFor(causeDevices, engine.DevicesChanged, metav1.NamespaceAll)
	}
	s.wakeClaimants(name)
}

func isAllocated(claim object) bool {
	return claim != nil && claim.(*resourcev1.ResourceClaim).Status.Allocation != nil
}

// prepareExtended returns the write, if one is due, that makes the claim for a pod's extended resources, or names it in the pod's status.
func (s *scheduler) prepareExtended(e *entry, claims []devices.Claim) *write {
	pod, named := e.pod, e.pod.Status.ExtendedResourceClaimStatus
	var send func(context.Context, *client) error
	switch i := slices.IndexFunc(claims, func(c devices.Claim) bool { return c.Entry < 0 }); {
	case i < 0 && named == nil:
		return nil
	case i < 0:
		send = func(ctx context.Context, c *client) error { return c.nameExtendedClaim(ctx, pod, nil) }
	case claims[i].Object == nil:
		send = func(ctx context.Context, c *client) error { return c.createExtendedClaim(ctx, pod, claims[i]) }
	case named == nil || named.ResourceClaimName != claims[i].Name:
		status := &v1.PodExtendedResourceClaimStatus{ResourceClaimName: claims[i].Name, RequestMappings: claims[i].Mappings}
		send = func(ctx context.Context, c *client) error { return c.nameExtendedClaim(ctx, pod, status) }
	default:
		return nil
	}
	s.awaitClaims(e, claims)
	return s.inTurn(e, []*write{{requests: 1, send: send}}, nil)
}

// giveBack returns a write, if any is due, that lets go of a claim of a pod that fits nowhere.
// Two such pods that each kept a shared claim reserved would keep it from ever being allocated anew.
func (s *scheduler) giveBack(e *entry, failure *engine.Failure) *write {
	claim := failure.Deallocate
	for _, own := range s.reservedFor(e) {
		if claim == nil && len(own.Status.ReservedFor) > 1 {
			claim = own
		}
	}
	if claim == nil {
		return nil
	}
	e.fail(v1.PodReasonUnschedulable, failure.Summary())
	s.park(e, failure)
	return s.unreserve(e, claim)
}

// unreserve returns the write that ends a pod's reservation of a claim, and frees the devices if no other pod has one.
func (s *scheduler) unreserve(e *entry, claim *resourcev1.ResourceClaim) *write {
	left, moves := *claim, e.moves
	left.Status.ReservedFor = slices.DeleteFunc(slices.Clone(claim.Status.ReservedFor), func(r resourcev1.ResourceClaimConsumerReference) bool { return r.UID == e.pod.UID })
	if len(left.Status.ReservedFor) == 0 {
		left.Status = resourcev1.ResourceClaimStatus{}
	}
	return &write{
		requests: 1,
		send:     func(ctx context.Context, c *client) error { return c.updateClaimStatus(ctx, left) },
		settle: func(err error) {
			if err != nil && e.moves == moves {
				s.rest(e, s.backoff(e.attempts), causeFailure)
			}
		},
	}
}
