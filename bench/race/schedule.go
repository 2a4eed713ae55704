package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// A contender is a scheduler's program.
type contender struct {
	path    string
	args    []string
	startup float64 // CPU seconds that it takes to read the cluster, which are no part of the cost of a pod
}

// An outcome is one scheduler's work on a backlog.
type outcome struct {
	algorithm float64       // µs a decision, by its own metric
	rate      float64       // pods a second, from the first binding to the last
	cpu       float64       // µs a pod, events included
	peak      float64       // MiB resident
	events    int           // that say a pod was scheduled
	eventLag  time.Duration // from the last binding until all had arrived, at most
}

const (
	// patience is how long after the last binding an event still counts.
	patience = 30 * time.Second
	// pollEvery is long because answering takes CPU from those being measured.
	pollEvery = 500 * time.Millisecond
)

func (t *track) start(ctx context.Context, c contender) (*kubetest.Component, error) {
	return t.StartSchedulerProgram(ctx, t.configuration(), c.path, c.args...)
}

func (t *track) idleCPU(ctx context.Context, c contender) (float64, error) {
	scheduler, err := t.start(ctx, c)
	if err != nil {
		return 0, err
	}
	defer scheduler.Stop()
	cpu, _, err := usage(scheduler.Pid)
	return cpu, err
}

func usage(pid int) (cpuSeconds, peakMiB float64, err error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, 0, err
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	return stat.CPUTime(), float64(status.VmHWM) / (1 << 20), errors.Join(statErr, statusErr)
}

// schedule starts a scheduler on the waiting backlog and stops it once that is done.
func (t *track) schedule(ctx context.Context, c contender, withEvents bool) (o outcome, err error) {
	eventsBefore, err := t.scheduledEvents(ctx)
	if err != nil {
		return o, err
	}
	latest, err := t.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return o, err
	}
	var scheduler *kubetest.Component
	var first, last time.Time
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { first, last, err = t.watchBindings(groupCtx, latest.ResourceVersion); return err })
	group.Go(func() (err error) { scheduler, err = t.start(groupCtx, c); return err })
	if err := group.Wait(); err != nil {
		return o, err
	}
	defer scheduler.Stop()
	o.rate = float64(t.placeable-1) / last.Sub(first).Seconds()

	err = wait.PollUntilContextCancel(ctx, pollEvery, true, func(ctx context.Context) (done bool, err error) {
		if !withEvents {
			return true, nil
		}
		events, err := t.scheduledEvents(ctx)
		o.events, o.eventLag = events-eventsBefore, time.Since(last)
		return o.events >= t.placeable || o.eventLag > patience, err
	})
	if err != nil {
		return o, err
	}
	cpu, peak, err := usage(scheduler.Pid)
	if err != nil {
		return o, err
	}
	o.cpu, o.peak = (cpu-c.startup)*1e6/float64(len(t.Backlog)), peak

	// Pods that cannot be placed may still be waiting for their turn.
	return o, wait.PollUntilContextCancel(ctx, pollEvery, true, func(ctx context.Context) (bool, error) {
		seconds, decisions, err := algorithmTime(ctx, scheduler)
		o.algorithm = seconds * 1e6 / float64(decisions)
		return decisions >= len(t.Backlog), err
	})
}

// watchBindings waits for every placeable pod's binding, and makes the scenario's changes as they come.
func (t *track) watchBindings(ctx context.Context, since string) (first, last time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	// The server drops a watch that falls behind a burst.
	watch, err := watchtools.NewRetryWatcherWithContext(ctx, since, &cache.ListWatch{WatchFuncWithContext: t.Client.CoreV1().Pods("").Watch})
	if err != nil {
		return first, last, err
	}
	defer watch.Stop()
	waiting := sets.New[string]()
	for _, pod := range t.Backlog {
		waiting.Insert(pod.Namespace + "/" + pod.Name)
	}
	bound := 0
	for event := range watch.ResultChan() {
		pod, ok := event.Object.(*v1.Pod)
		if !ok || pod.Spec.NodeName == "" || !waiting.Has(pod.Namespace+"/"+pod.Name) {
			continue
		}
		waiting.Delete(pod.Namespace + "/" + pod.Name)
		if last = time.Now(); bound == 0 {
			first = last
		}
		if bound < len(t.Churn) {
			if err := t.change(ctx, t.Churn[bound]); err != nil {
				return first, last, err
			}
		}
		if bound++; bound == t.placeable {
			return first, last, nil
		}
	}
	return first, last, fmt.Errorf("the watch ended with %d of %d pods bound", bound, t.placeable)
}

// scheduledEvents counts all events, as the core shapes give rise to no other kind.
func (t *track) scheduledEvents(ctx context.Context) (int, error) {
	list, err := t.Client.CoreV1().Events("").List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return 0, err
	}
	return len(list.Items) + int(ptr.Deref(list.RemainingItemCount, 0)), nil
}

func algorithmTime(ctx context.Context, scheduler *kubetest.Component) (seconds float64, decisions int, err error) {
	text, err := scheduler.Get(ctx, "/metrics")
	if err != nil {
		return 0, 0, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	for _, metric := range families["scheduler_scheduling_algorithm_duration_seconds"].GetMetric() {
		seconds += metric.GetHistogram().GetSampleSum()
		decisions += int(metric.GetHistogram().GetSampleCount())
	}
	return seconds, decisions, err
}
