package serve

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// preempt deals with a pod that fits nowhere as the cluster stands.
// It returns the write that deletes its victims, or parks it and returns nil.
func (s *scheduler) preempt(e *entry, decision engine.Decision) *write {
	failure := decision.Failure
	if e.victims = slices.DeleteFunc(e.victims, s.leaving); len(e.victims) > 0 && decision.Node != "" {
		// The watch has yet to show the last victims going, so the engine would have more deleted.
		s.park(e, failure)
		return nil
	}
	e.fail(v1.PodReasonUnschedulable, failure.Message())
	if !failure.KeepNomination {
		s.nominate(e, decision.Node)
	}

	victims, freed := s.displace(decision.Victims)
	switch {
	case len(victims) > 0:
		return s.evict(e, victims)
	case freed:
		s.move(e, ready, causePodDelete)
	default:
		s.park(e, failure)
	}
	return nil
}

// displace returns the chosen pods that must be deleted, and reports whether any other has given up its room.
func (s *scheduler) displace(chosen []*engine.Pod) (victims []*v1.Pod, freed bool) {
	for _, victim := range chosen {
		if other := s.pending[keyOf(victim.Pod)]; other != nil && other.state != binding {
			// It only holds room while its volumes or devices are prepared, and can give that up without dying.
			s.abandon(other, "preempted while waiting for volumes or devices")
			freed = true
		} else if !s.leaving(victim.Pod) {
			victims = append(victims, victim.Pod)
		}
	}
	return victims, freed
}

// leaving reports whether a pod is known to be terminating or gone.
func (s *scheduler) leaving(pod *v1.Pod) bool {
	now := s.known[api.Pods][keyOf(pod)]
	return now == nil || now.GetUID() != pod.UID || now.GetDeletionTimestamp() != nil
}

// nominate promises a node to a pod, or with "" takes the promise back.
func (s *scheduler) nominate(e *entry, node string) {
	previous := e.nominated
	if node == previous {
		return
	}
	e.nominated = node
	e.report.hurry()
	s.cluster.Apply(e.view())
	if previous != "" {
		s.wakeForDeparture(e.pod)
	}
	// Lesser pods that were promised the node may no longer fit there, and must look again.
	for _, rival := range s.cluster.Nominated(node) {
		if corehelpers.PodPriority(rival.Pod) < corehelpers.PodPriority(e.pod) {
			other := s.pending[keyOf(rival.Pod)]
			s.nominate(other, "")
			if other.state == parked {
				s.move(other, ready, causeOwnUpdate)
			}
		}
	}
}

// evict returns the write that deletes a pod's victims.
func (s *scheduler) evict(e *entry, victims []*v1.Pod) *write {
	s.metrics.victims.Observe(float64(len(victims)))
	s.move(e, evicting, causeNone)
	s.publish(e)

	preemptor, node, moves := e.pod, e.nominated, e.moves
	var deleted []*v1.Pod
	return &write{
		requests: 2 * len(victims),
		send: func(ctx context.Context, c *client) error {
			for _, victim := range victims {
				switch err := c.preempt(ctx, victim, preemptor.Spec.SchedulerName); {
				case err == nil:
					deleted = append(deleted, victim)
				case !apierrors.IsNotFound(err):
					return err
				}
			}
			return nil
		},
		settle: func(err error) {
			for _, victim := range deleted {
				s.record(preemptedEvent(victim, preemptor, node))
			}
			if e.moves != moves {
				return
			}
			if err != nil {
				// It keeps its nomination, or others would take the room of the victims that did go.
				e.victims = deleted
				e.fail(v1.PodReasonSchedulerError, "preempting pods: "+err.Error())
				s.rest(e, s.backoff(e.attempts), causeFailure)
				return
			}
			e.victims = victims
			s.move(e, ready, causePodDelete) // they may have gone already
		},
	}
}
