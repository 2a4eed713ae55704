package serve

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

var errLeaseLost = errors.New("the Lease is lost")

// A term is the time during which this process may write.
type term struct {
	// permit is asked before each write. Timers alone would let a process
	// that was frozen past the end of its Lease write before they fire.
	permit func() error
	ctx    context.Context // ends with the term, and aborts the writes in flight
}

// A guardedLock ends the term as soon as the Lease is seen in other hands. client-go's elector
// would carry on until its renew deadline.
type guardedLock struct {
	resourcelock.Interface
	validFor time.Duration
	renewed  atomic.Pointer[time.Time] // when the last successful renewal was sent
	lose     context.CancelCauseFunc
}

func (l *guardedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && l.renewed.Load() != nil && record.HolderIdentity != l.Identity() {
		l.lose(fmt.Errorf("%w to %q", errLeaseLost, record.HolderIdentity))
	}
	return record, raw, err
}

func (l *guardedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.noteRenewal(time.Now(), l.Interface.Create(ctx, record))
}

func (l *guardedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.noteRenewal(time.Now(), l.Interface.Update(ctx, record))
}

func (l *guardedLock) noteRenewal(sent time.Time, err error) error {
	if err == nil {
		l.renewed.Store(&sent)
	}
	return err
}

func (l *guardedLock) permit() error {
	if time.Since(*l.renewed.Load()) < l.validFor {
		return nil
	}
	err := fmt.Errorf("%w: it was not renewed in time", errLeaseLost)
	l.lose(err)
	return err
}

// release lets a standby take over without waiting for the Lease to run out.
func (l *guardedLock) release(ctx context.Context) error {
	record, _, err := l.Interface.Get(ctx)
	if err != nil || record.HolderIdentity != l.Identity() {
		return err
	}
	record.HolderIdentity, record.LeaseDurationSeconds = "", 1
	return l.Interface.Update(ctx, *record)
}

// lead waits for the Lease, and then calls work, which must return soon after ctx or its term ends.
// The Lease is renewed until then, and released only if work says that none of its writes can still land.
func (s *settings) lead(ctx context.Context, config *rest.Config, work func(term) (settled bool)) error {
	// The term outlasts ctx, so that work can finish what it has started.
	termCtx, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer end(nil)
	e := s.election
	if !*e.LeaderElect {
		work(term{ctx: termCtx, permit: func() error { return nil }})
		return nil
	}

	config = rest.CopyConfig(config)
	config.Timeout = max(e.RenewDeadline.Duration/2, time.Second) // one hung request must not cost the Lease
	leases, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return err
	}
	lock := &guardedLock{
		Interface: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: e.ResourceNamespace, Name: e.ResourceName},
			Client:     leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: s.hostname + "_" + string(uuid.NewUUID())},
		},
		validFor: min(e.RetryPeriod.Duration+e.RenewDeadline.Duration, e.LeaseDuration.Truncate(time.Second)),
		lose:     end,
	}
	won, retired := make(chan struct{}), make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          lock,
		LeaseDuration: e.LeaseDuration.Duration,
		RenewDeadline: e.RenewDeadline.Duration,
		RetryPeriod:   e.RetryPeriod.Duration,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(won) },
			OnStoppedLeading: func() {
				end(fmt.Errorf("%w: it was not renewed in time", errLeaseLost))
				close(retired)
			},
		},
	})
	if err != nil {
		return fmt.Errorf("leaderElection: %w", err)
	}
	go elector.Run(termCtx)

	settled := false
	select {
	case <-won:
		settled = work(term{ctx: termCtx, permit: lock.permit})
	case <-ctx.Done():
	}
	end(nil)
	<-retired
	if cause := context.Cause(termCtx); errors.Is(cause, errLeaseLost) {
		return fmt.Errorf("%s: %w", lock.Describe(), cause)
	}
	if settled {
		if err := lock.release(context.WithoutCancel(ctx)); err != nil {
			klog.FromContext(ctx).Error(err, "Could not release the Lease; it will run out")
		}
	}
	return nil
}
