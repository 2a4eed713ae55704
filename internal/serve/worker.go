package serve

import (
	"context"
	"math"
	"time"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
)

const (
	// workers bounds the writes in flight. Events may occupy half, so a new pod never waits for them.
	workers      = 32
	eventWorkers = workers / 2
	// One turn in reportShare goes to a waiting report even while pods are ready,
	// so that autoscalers hear of unschedulable pods during a long burst.
	reportShare = 8
)

// A write is the only way that the scheduler changes the cluster.
type write struct {
	requests int                                  // what it costs of the client's rate
	send     func(context.Context, *client) error // runs without the lock
	settle   func(error)                          // runs under it
}

// A lane meters one class of writes. As in kube-scheduler, events have a rate limit of their own.
type lane struct {
	limiter   *rate.Limiter // nil for no limit
	shutUntil time.Time
	inFlight  int
	alarm     bool // a timer will rouse a worker when it opens
}

func newLane(qps float32, burst int) lane {
	if qps < 0 {
		return lane{}
	}
	return lane{limiter: rate.NewLimiter(rate.Limit(qps), burst)}
}

func (l *lane) shut(d time.Duration) {
	if until := time.Now().Add(d); until.After(l.shutUntil) {
		l.shutUntil = until
	}
}

// open reports whether a write could be sent this instant. If not, it sees to it that a worker looks again in time.
func (s *scheduler) open(l *lane) bool {
	now := time.Now()
	wait := l.shutUntil.Sub(now)
	if l.limiter != nil {
		seconds := (1 - l.limiter.TokensAt(now)) / float64(l.limiter.Limit())
		wait = max(wait, time.Duration(math.Ceil(seconds*float64(time.Second))))
	}
	if wait > 0 && !l.alarm {
		l.alarm = true
		s.after(wait, func() { l.alarm = false })
	}
	return wait <= 0
}

func (s *scheduler) canDecide() bool {
	return len(s.ready) > 0 && !s.draining && s.synced() && !s.gangs.heldUp(s.ready[0])
}

// dueLane returns the lane with the most urgent work that can start now, or nil.
func (s *scheduler) dueLane() *lane {
	switch {
	case (s.canDecide() || len(s.reports)+len(s.resends)+len(s.gangs.writes) > 0) && s.open(&s.podLane):
		return &s.podLane
	case len(s.events) > 0 && s.eventLane.inFlight < eventWorkers && s.open(&s.eventLane):
		return &s.eventLane
	}
	return nil
}

func (s *scheduler) rouse() {
	if s.dueLane() != nil {
		s.work.Signal()
	}
}

// next does one step of a lane's work, and returns the write that it leads to, if any.
func (s *scheduler) next(l *lane) *write {
	if l == &s.eventLane {
		return s.sendEvent(s.events.pop())
	}
	if len(s.gangs.writes) > 0 {
		return s.gangs.writes.pop()
	}
	if len(s.resends) > 0 {
		return s.resendAllocation(s.resends.pop())
	}
	if s.turns++; len(s.reports) > 0 && (s.turns%reportShare == 0 || !s.canDecide()) {
		return s.sendReport(s.reports.pop())
	}
	return s.attempt(s.head())
}

// runWorker sends writes until the scheduler is stopped. It takes the lock itself.
func (s *scheduler) runWorker(ctx context.Context, c *client) {
	for {
		s.mu.Lock()
		l := s.dueLane()
		for ; l == nil && !s.stopped; l = s.dueLane() {
			s.work.Wait()
		}
		if s.stopped {
			s.mu.Unlock()
			return
		}
		w := s.next(l)
		if w == nil {
			s.mu.Unlock()
			continue
		}
		l.inFlight++
		for i := 0; l.limiter != nil && i < w.requests; i++ {
			l.limiter.Reserve()
		}
		s.rouse()
		s.mu.Unlock()

		err := w.send(ctx, c)
		logWrite(ctx, err)

		s.mu.Lock()
		l.inFlight--
		if seconds, asked := apierrors.SuggestsClientDelay(err); asked || apierrors.IsTooManyRequests(err) {
			l.shut(time.Duration(max(seconds, 1)) * time.Second)
		}
		w.settle(err)
		s.mu.Unlock()
	}
}

func logWrite(ctx context.Context, err error) {
	switch {
	case err == nil || ctx.Err() != nil:
	case apierrors.IsConflict(err), apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err), apierrors.IsTooManyRequests(err),
		apierrors.HasStatusCause(err, v1.NamespaceTerminatingCause):
		klog.FromContext(ctx).V(2).Info("A write was turned away", "err", err)
	default:
		klog.FromContext(ctx).Error(err, "A write failed")
	}
}
