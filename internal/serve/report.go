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
	announced       bool // an event has carried this message

	sent, events        int
	lastSent, lastEvent time.Time
	timer               *time.Timer
	queued              bool
}

// On a busy cluster the counts in a message change with nearly every attempt, and attempts are cheap.
// These keep such news from loading the API server more than kube-scheduler's would.
const (
	// rewordPace is what each waiting pod adds to the time between changes to one pod's message.
	rewordPace = 20 * time.Millisecond
	// A pod's first few events go at once. Later ones are spaced ever more widely, up to
	// eventRefresh, which is half of the hour for which the API server keeps them by default.
	promptEvents = 5
	eventRefresh = 30 * time.Minute
)

// hurry lets the next report go without waiting its turn.
func (r *report) hurry() { r.lastSent = time.Time{} }

func (r *report) eventDue() bool {
	gap := eventRefresh
	switch {
	case r.announced:
	case r.events < promptEvents:
		return true
	default:
		gap = doubled(10*time.Second, r.events-promptEvents, eventRefresh)
	}
	return time.Since(r.lastEvent) > gap
}

// fail notes why a pod is not scheduled. It is published once the pod has settled into waiting.
func (e *entry) fail(reason, message string) {
	if r := &e.report; r.reason != reason || r.message != message {
		r.reason, r.message, r.announced = reason, message, false
	}
}

// statusMisleads reports whether the pod's status is wrong in more than its wording, or must be written to void a binding.
func (e *entry) statusMisleads() bool {
	c := condition(e.pod, v1.PodScheduled)
	return e.doubt != nil || e.pod.Status.NominatedNodeName != e.nominated ||
		c == nil || c.Status != v1.ConditionFalse || c.Reason != e.report.reason
}

func (e *entry) statusDue() bool {
	return e.statusMisleads() || condition(e.pod, v1.PodScheduled).Message != e.report.message
}

// waiting reports whether a pod has failed and is not about to be bound. A write to one that is would void its binding.
func (e *entry) waiting() bool {
	return e.report.reason != "" && (e.state == parked || e.state == resting || e.state == evicting || e.doubt != nil)
}

func condition(pod *v1.Pod, kind v1.PodConditionType) *v1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}

// publish queues whatever the pod's status and events lack, now or when its turn comes.
func (s *scheduler) publish(e *entry) {
	r := &e.report
	if r.queued || !e.waiting() || !e.statusDue() && !r.eventDue() {
		return
	}
	if r.timer != nil {
		r.timer.Stop()
	}
	gap := s.backoff(r.sent)
	if !e.statusMisleads() {
		gap = max(gap, min(s.paced(rewordPace), s.maxParked))
	}
	if wait := time.Until(r.lastSent.Add(gap)); wait > 0 {
		r.timer = s.after(wait, func() { s.publish(e) })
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
	r.sent, r.lastSent = r.sent+1, now
	if r.eventDue() {
		r.announced, r.events, r.lastEvent = true, r.events+1, now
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
