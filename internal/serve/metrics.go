package serve

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/probe"
)

// A cause is why a pod entered a queue: the event label of scheduler_queue_incoming_pods_total.
type cause string

const (
	causeNone            cause = ""
	causeAdd             cause = "UnschedulablePodAdd"
	causeOwnUpdate       cause = "UnschedulablePodUpdate"
	causeFailure         cause = "ScheduleAttemptFailure"
	causeBackoffComplete cause = "BackoffComplete"
	causeTimeout         cause = "UnschedulableTimeout"
	causePodAdd          cause = "AssignedPodAdd"
	causePodUpdate       cause = "AssignedPodUpdate"
	causePodDelete       cause = "AssignedPodDelete"
	causeNodeSet         cause = "NodeAddOrDelete"
	causeNodeUpdate      cause = "NodeUpdate"
	causeSelector        cause = "SelectorChange"
	causeStorage         cause = "StorageChange"
	causeGroup           cause = "PodGroupChange"
	causeDevices         cause = "DeviceChange"
)

const (
	resultScheduled     = "scheduled"
	resultUnschedulable = "unschedulable"
	resultError         = "error"
)

// queueNames gives the kube-scheduler queue that each state stands for. Pods that have room are in none.
var queueNames = [states]string{held: "gated", ready: "active", resting: "backoff", parked: "unschedulable", evicting: "unschedulable"}

// metrics has kube-scheduler's names, labels and buckets, so that its dashboards and alerts carry over.
type metrics struct {
	registry *prometheus.Registry

	pending                     [states]prometheus.Gauge
	incoming, attempts          *prometheus.CounterVec
	attemptTime, pointTime, sli *prometheus.HistogramVec
	algorithmTime, decisionTime prometheus.Histogram
	attemptsPerPod, victims     prometheus.Histogram
	preemptions, droppedEvents  prometheus.Counter
	leading                     *prometheus.GaugeVec
}

func newMetrics(profiles map[string]*profile.Profile) *metrics {
	registry := probe.NewRegistry()
	add := promauto.With(registry)
	doubling := func(name, help string, start float64, count int, labels ...string) *prometheus.HistogramVec {
		return add.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(start, 2, count)}, labels)
	}
	plain := func(name, help string, start float64, count int) prometheus.Histogram {
		return doubling(name, help, start, count).WithLabelValues().(prometheus.Histogram)
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help, label string) *prometheus.GaugeVec {
		return add.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, []string{label})
	}
	m := &metrics{
		registry:       registry,
		incoming:       counter("scheduler_queue_incoming_pods_total", "Pods that entered each queue, by cause.", "event", "queue"),
		attempts:       counter("scheduler_schedule_attempts_total", "Attempts to schedule a pod, by result.", "profile", "result"),
		attemptTime:    doubling("scheduler_scheduling_attempt_duration_seconds", "Time from the start of a decision to its result, binding included.", 0.001, 15, "profile", "result"),
		pointTime:      doubling("scheduler_framework_extension_point_duration_seconds", "Time in each stage. Filter covers the whole decision.", 0.0001, 12, "extension_point", "profile", "status"),
		sli:            doubling("scheduler_pod_scheduling_sli_duration_seconds", "Time from a pod's first being ready to its being bound.", 0.01, 20, "attempts"),
		algorithmTime:  plain("scheduler_scheduling_algorithm_duration_seconds", "Time to decide a pod.", 0.001, 15),
		decisionTime:   plain("berth_decision_duration_seconds", "Time to decide a pod, in buckets from one microsecond.", 1e-6, 20),
		attemptsPerPod: plain("scheduler_pod_scheduling_attempts", "Attempts that it took to schedule a pod.", 1, 5),
		victims:        plain("scheduler_preemption_victims", "Pods deleted by one preemption.", 1, 7),
		preemptions:    counter("scheduler_preemption_attempts_total", "Searches for victims.").WithLabelValues(),
		droppedEvents:  counter("berth_events_dropped_total", "Events that the API server refused, or that overflowed the queue.").WithLabelValues(),
		leading:        gauge("leader_election_master_status", "1 while this process holds the Lease.", "name"),
	}
	pending := gauge("scheduler_pending_pods", "Pods in each queue.", "queue")
	for state, queue := range queueNames {
		if queue != "" {
			m.pending[state] = pending.WithLabelValues(queue)
		}
	}
	for name := range profiles {
		for _, result := range []string{resultScheduled, resultUnschedulable, resultError} {
			m.attempts.WithLabelValues(name, result)
		}
	}
	return m
}

func (m *metrics) moved(from, to state, why cause) {
	if from == to {
		return
	}
	if m.pending[from] != nil {
		m.pending[from].Dec()
	}
	if m.pending[to] != nil {
		m.pending[to].Inc()
		if why != causeNone {
			m.incoming.WithLabelValues(string(why), queueNames[to]).Inc()
		}
	}
}

func (m *metrics) decided(e *entry, failure *engine.Failure, took time.Duration) {
	m.algorithmTime.Observe(took.Seconds())
	m.decisionTime.Observe(took.Seconds())
	status := statusOf(nil)
	switch {
	case failure == nil:
	case failure.Err != nil:
		status = statusOf(failure.Err)
	default:
		status = "Unschedulable"
		m.preemptions.Inc()
	}
	m.extensionPoint(e.pod, "Filter", status, took)
}

func (m *metrics) concluded(e *entry, result string) {
	m.attempts.WithLabelValues(e.pod.Spec.SchedulerName, result).Inc()
	m.attemptTime.WithLabelValues(e.pod.Spec.SchedulerName, result).Observe(time.Since(e.attempted).Seconds())
	if result != resultScheduled {
		return
	}
	m.attemptsPerPod.Observe(float64(e.attempts))
	attempts := "15+"
	if e.attempts < 15 {
		attempts = strconv.Itoa(e.attempts)
	}
	m.sli.WithLabelValues(attempts).Observe(time.Since(e.queued).Seconds())
}

// extensionPoint needs no lock.
func (m *metrics) extensionPoint(pod *v1.Pod, point, status string, took time.Duration) {
	m.pointTime.WithLabelValues(point, pod.Spec.SchedulerName, status).Observe(took.Seconds())
}

func statusOf(err error) string {
	if err != nil {
		return "Error"
	}
	return "Success"
}
