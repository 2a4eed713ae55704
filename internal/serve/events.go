package serve

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// maxQueuedEvents lets every pod of the largest supported cluster be bound before any event is sent.
	maxQueuedEvents = 200_000
	maxEventTries   = 12
	// The API server refuses longer ones.
	maxNoteBytes     = 1024
	maxInstanceBytes = 128
)

// An event waits in this small form, and becomes an API object only as it is sent.
type event struct {
	*eventKind
	profile   string
	regarding podRef
	related   *podRef
	note      string
	at        time.Time
	tries     int
}

type eventKind struct{ severity, reason, action string }

var (
	scheduled        = eventKind{v1.EventTypeNormal, "Scheduled", "Binding"}
	failedScheduling = eventKind{v1.EventTypeWarning, "FailedScheduling", "Scheduling"}
	preempted        = eventKind{v1.EventTypeNormal, "Preempted", "Preempting"}
)

func scheduledEvent(pod *v1.Pod) *event {
	note := "Successfully assigned " + pod.Namespace + "/" + pod.Name + " to " + pod.Spec.NodeName
	return &event{eventKind: &scheduled, profile: pod.Spec.SchedulerName, regarding: refTo(pod), note: note}
}

func failedEvent(pod *v1.Pod, message string) *event {
	if len(message) > maxNoteBytes {
		const ellipsis = " ..."
		message = strings.ToValidUTF8(message[:maxNoteBytes-len(ellipsis)], "") + ellipsis
	}
	return &event{eventKind: &failedScheduling, profile: pod.Spec.SchedulerName, regarding: refTo(pod), note: message}
}

func preemptedEvent(victim, preemptor *v1.Pod, node string) *event {
	note := fmt.Sprintf("Preempted by pod %s on node %s", preemptor.UID, node)
	return &event{eventKind: &preempted, profile: preemptor.Spec.SchedulerName, regarding: refTo(victim), related: new(refTo(preemptor)), note: note}
}

func (s *scheduler) record(ev *event) {
	if len(s.events) >= maxQueuedEvents {
		s.metrics.droppedEvents.Inc()
		return
	}
	ev.at = time.Now()
	s.events.push(ev)
}

func (s *scheduler) sendEvent(ev *event) *write {
	return &write{
		requests: 1,
		send:     func(ctx context.Context, c *client) error { return c.createEvent(ctx, ev.object(s.hostname)) },
		settle: func(err error) {
			ev.tries++
			switch {
			case err == nil, apierrors.IsAlreadyExists(err): // an earlier try landed after all
			case ev.tries < maxEventTries && (!refused(err) || apierrors.IsTooManyRequests(err)):
				s.eventLane.shut(doubled(time.Second, ev.tries-1, 10*time.Second))
				s.events.push(ev)
			default:
				s.metrics.droppedEvents.Inc()
			}
		},
	}
}

func (ev *event) object(hostname string) *eventsv1.Event {
	suffix := "." + strconv.FormatInt(ev.at.UnixNano(), 16)
	name := strings.TrimRight(prefix(ev.regarding.Name, validation.DNS1123SubdomainMaxLength-len(suffix)), ".-") + suffix
	object := &eventsv1.Event{
		ObjectMeta:          metav1.ObjectMeta{Namespace: ev.regarding.Namespace, Name: name},
		EventTime:           metav1.NewMicroTime(ev.at),
		ReportingController: ev.profile,
		ReportingInstance:   prefix(ev.profile+"-"+hostname, maxInstanceBytes),
		Type:                ev.severity,
		Reason:              ev.reason,
		Action:              ev.action,
		Regarding:           *ev.regarding.reference(),
		Note:                ev.note,
	}
	if ev.related != nil {
		object.Related = ev.related.reference()
	}
	return object
}

func prefix(s string, n int) string { return s[:min(len(s), n)] }

// A podRef names a pod without keeping it in memory.
type podRef struct {
	key
	uid     types.UID
	version string
}

func refTo(pod *v1.Pod) podRef { return podRef{keyOf(pod), pod.UID, pod.ResourceVersion} }

func (r *podRef) reference() *v1.ObjectReference {
	return &v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: r.Namespace, Name: r.Name, UID: r.uid, ResourceVersion: r.version}
}
