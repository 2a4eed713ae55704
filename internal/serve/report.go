package serve

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A report is what a pod's owner is told about its latest failure. It is
// compared with the pod as last seen, and written for as long as they differ,
// so a retry that ends as the last one did writes nothing.
type report struct {
	reason, message string
	announced       time.Time // when an event last carried this message

	sent       int
	quietUntil time.Time
	timer      *time.Timer
	queued     bool
}

// eventRefresh is half of the hour for which the API server keeps events by default.
const eventRefresh = 30 * time.Minute

// hurry lets the next report go without waiting its turn.
func (r *report) hurry() { r.quietUntil = time.Time{} }

// fail notes why a pod is not scheduled. It is published once the pod has settled into waiting.
func (s *scheduler) fail(e *entry, reason, message string) {
	if r := &e.report; r.reason != reason || r.message != message {
		r.reason, r.message, r.announced = reason, message, time.Time{}
	}
}

// statusDue reports whether the pod's status should be written now.
// A write to a pod that is about to be bound would only void its binding.
func (e *entry) statusDue() bool {
	if !e.waiting() {
		return false
	}
	c := condition(e.pod, v1.PodScheduled)
	return e.doubt != nil || e.pod.Status.NominatedNodeName != e.nominated ||
		c == nil || c.Status != v1.ConditionFalse || c.Reason != e.report.reason || c.Message != e.report.message
}

func (e *entry) waiting() bool {
	return e.state == parked || e.state == resting || e.state == evicting || e.doubt != nil
}

func condition(pod *v1.Pod, kind v1.PodConditionType) *v1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// publish queues whatever the pod's status and events lack. Reports on one pod are spaced by its
// back-off: on a busy cluster the counts in a message change with nearly every attempt.
func (s *scheduler) publish(e *entry) {
	r := &e.report
	statusDue, eventDue := e.statusDue(), e.waiting() && time.Since(r.announced) > eventRefresh
	if r.queued || !statusDue && !eventDue {
		return
	}
	if wait := time.Until(r.quietUntil); wait > 0 {
		if r.timer == nil {
			r.timer = s.after(wait, func() {
				r.timer = nil
				s.publish(e)
			})
		}
		return
	}
	r.queued = true
	s.reports.push(e)
}

// sendReport records the event for a queued report, and returns the write to the pod's status, if they are still due.
func (s *scheduler) sendReport(e *entry) *write {
	r := &e.report
	r.queued = false
	if !e.waiting() {
		return nil
	}
	now := time.Now()
	r.sent++
	r.quietUntil = now.Add(s.backoff(r.sent))
	if now.Sub(r.announced) > eventRefresh {
		r.announced = now
		s.record(failedEvent(e.pod, r.message))
	}
	if !e.statusDue() {
		return nil
	}

	patch := patchOf(e.pod)
	unscheduled := v1.PodCondition{
		Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: r.reason, Message: r.message,
		ObservedGeneration: e.pod.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	if old := condition(e.pod, v1.PodScheduled); old != nil && old.Status == v1.ConditionFalse {
		unscheduled.LastTransitionTime = old.LastTransitionTime
	}
	if e.doubt != nil {
		unscheduled.LastProbeTime = metav1.NewTime(now) // only a real change gives the pod a new version
	}
	patch.Status.Conditions = []v1.PodCondition{unscheduled}
	if nominated := e.nominated; nominated != e.pod.Status.NominatedNodeName {
		patch.Status.NominatedNodeName = &nominated
	}
	path := corePath("pods", e.pod) + "/status"
	return &write{
		requests: 1,
		send:     func(ctx context.Context, c *client) error { return c.patch(ctx, path, patch) },
		settle:   func(error) { s.publish(e) }, // whatever the outcome, look again after the back-off
	}
}
