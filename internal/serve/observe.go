package serve

import (
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// observe takes in the latest version of an object.
func (s *scheduler) observe(k *api.Resource, now object) {
	name := keyOf(now)
	old := s.known[k][name]
	switch {
	case old == nil:
	case old.GetUID() != now.GetUID():
		// It was deleted and made again while the watch was down.
		s.forget(k, name)
		old = nil
	case old.GetResourceVersion() == now.GetResourceVersion():
		return
	}
	s.known[k][name] = now
	if pod, ok := now.(*v1.Pod); ok {
		before, _ := old.(*v1.Pod)
		s.observePod(before, pod)
		return
	}
	s.cluster.Apply(now)
	s.wakeForObject(k, old, now)
	s.checkProvisioning(k, now)
}

// forget takes in the deletion of an object.
func (s *scheduler) forget(k *api.Resource, name key) {
	old := s.known[k][name]
	if old == nil {
		return
	}
	delete(s.known[k], name)
	s.cluster.Delete(old)
	if pod, ok := old.(*v1.Pod); ok {
		s.forgetPod(pod)
		return
	}
	s.wakeForObject(k, old, nil)
	s.checkProvisioning(k, old)
}

func (s *scheduler) forgetPod(pod *v1.Pod) {
	hadRoom := pod.Spec.NodeName != ""
	if e := s.pending[keyOf(pod)]; e != nil {
		hadRoom = e.node != "" || e.nominated != ""
		s.drop(e)
	}
	if hadRoom {
		s.wakeForDeparture(pod)
	}
}

func (s *scheduler) drop(e *entry) {
	s.leaveGroup(e)
	s.move(e, gone, causeNone)
	if e.report.timer != nil {
		e.report.timer.Stop()
	}
	delete(s.pending, keyOf(e.pod))
}

func (s *scheduler) observePod(old, pod *v1.Pod) {
	switch {
	case pod.Spec.NodeName == "":
		if s.profiles[pod.Spec.SchedulerName] != nil {
			s.observePending(pod)
		}
	case old == nil || old.Spec.NodeName == "":
		s.observeBinding(pod)
	case len(s.parked) == 0:
		s.cluster.Apply(pod)
	default:
		before, _ := s.cluster.Usage(pod.Spec.NodeName)
		s.cluster.Apply(pod)
		after, _ := s.cluster.Usage(pod.Spec.NodeName)
		s.wakeForPodUpdate(old, pod, anyLess(after, before))
	}
}

func anyLess(after, before engine.Resources) bool {
	for name, amount := range before {
		if after[name] < amount {
			return true
		}
	}
	return false
}

// observeBinding takes in the first sight of a pod on a node, whoever put it there.
func (s *scheduler) observeBinding(pod *v1.Pod) {
	s.cluster.Apply(pod)
	e := s.pending[keyOf(pod)]
	if e != nil && e.state == binding && e.node == pod.Spec.NodeName {
		s.metrics.concluded(e, resultScheduled)
		s.record(scheduledEvent(pod))
		s.drop(e)
		s.wakeForPodUpdate(e.pod, pod, false)
		return
	}
	if e != nil {
		s.forgetPod(e.pod)
	}
	s.wakeForArrival(pod)
}

func (s *scheduler) observePending(pod *v1.Pod) {
	e := s.pending[keyOf(pod)]
	if e == nil {
		s.arrivals++
		e = &entry{pod: pod, arrival: s.arrivals}
		s.pending[keyOf(pod)] = e
	}
	old := e.pod
	s.gangs.members.remove(e, groupOf(e))
	e.pod = pod
	s.gangs.members.add(e, groupOf(e))
	if e.attempts == 0 {
		e.nominated = pod.Status.NominatedNodeName // an earlier leader may have evicted pods for it
	}
	s.cluster.Apply(e.view())

	switch {
	case pod.DeletionTimestamp != nil:
		s.release(e)
		s.nominate(e, "")
		if e.state != held {
			s.record(failedEvent(pod, "skip schedule deleting pod: "+keyOf(pod).String()))
		}
		s.move(e, held, causeNone)
	case len(pod.Spec.SchedulingGates) > 0:
		s.move(e, held, causeAdd)
	case e.state == gone:
		s.move(e, ready, causeAdd)
	case e.state == held:
		s.move(e, ready, causeOwnUpdate)
	case e.state == binding:
		s.supersedeBinding(e)
	case e.state == claiming:
		s.resume(e)
	case e.state == parked && !engine.Alike(old, pod):
		s.move(e, ready, causeOwnUpdate)
	default:
		s.publish(e)
	}
}

// supersedeBinding follows the sight of a pod, unbound, at a later version than its binding named. That binding can no longer land.
func (s *scheduler) supersedeBinding(e *entry) {
	if e.doubt != nil && !apierrors.IsConflict(e.doubt) {
		s.abandon(e, bindFailure(e.doubt))
		return
	}
	s.release(e)
	s.move(e, ready, causeOwnUpdate)
}
