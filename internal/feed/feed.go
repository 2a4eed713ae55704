// Package feed follows one resource of a cluster by list and watch, and says when it is cut off.
//
// An informer will not do: it may start from a stale list, holds a whole untrimmed list in memory, and hides its outages.
package feed

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// Each watch is asked to end after one to two times minWatch, and given up on Grace later.
	minWatch = 5 * time.Minute
	// Grace is how long a server may take over what it should do at once.
	Grace = 30 * time.Second
	// catchUp is how long a resumed watch must last to count as current. The protocol does not mark
	// the end of the missed changes, but the server sends them, or says they have expired, at once.
	catchUp = 500 * time.Millisecond
	// askAgain is the pause before another try at a resource that is done without.
	askAgain = 10 * time.Second
)

// A Subscriber makes the requests for one resource, and takes in what they bring.
type Subscriber interface {
	// List replaces what is known with a consistent list, and returns its version.
	List(context.Context) (version string, err error)
	// Watch opens a watch. It must not retry, or the feed would pass for current while it waits.
	Watch(context.Context, metav1.ListOptions) (io.ReadCloser, error)
	// Changes returns a function that waits for a watch's next change, takes it in, and returns its version.
	Changes(io.ReadCloser) (next func() (version string, err error))
	// SetCurrent may be called from another goroutine.
	SetCurrent(bool)
	// Failed hears of each error, and reports whether the resource can be done without for a while.
	Failed(error) (without bool)
}

// Run keeps a subscriber up to date until ctx ends.
func Run(ctx context.Context, to Subscriber) {
	f := feed{Subscriber: to}
	patience := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 6}
	retry := patience
	for ctx.Err() == nil {
		start := time.Now()
		err := f.follow(ctx)
		if err == nil || ctx.Err() != nil {
			continue
		}
		pause := askAgain
		if f.Failed(err) {
			f.version = ""
		} else {
			f.SetCurrent(false)
			if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
				f.version = ""
			}
			if time.Since(start) > 10*time.Second {
				retry = patience
			}
			seconds, _ := apierrors.SuggestsClientDelay(err)
			pause = max(retry.Step(), time.Duration(seconds)*time.Second)
		}
		Sleep(ctx, pause)
	}
}

// Sleep returns early if ctx ends.
func Sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

type feed struct {
	Subscriber
	version string // of the last change seen; "" when a list is needed
}

// follow lists if need be, and then watches. It returns nil if the server closed
// a sound watch in good order, which can be resumed at once without falling behind.
func (f *feed) follow(ctx context.Context) error {
	settle := catchUp
	if f.version == "" {
		start := time.Now()
		version, err := f.List(ctx)
		if err != nil {
			return err
		}
		f.version, settle = version, min(settle, time.Since(start)/10) // only what happened during the list is missing
	}
	seconds := int64((minWatch + rand.N(minWatch)).Seconds())
	opened := time.Now()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds)*time.Second+Grace)
	defer cancel()

	// Opening can hang, or queue behind flow control, and changes go unseen meanwhile.
	slow := afterUnless(catchUp, func() { f.SetCurrent(false) })
	body, err := f.Watch(ctx, metav1.ListOptions{Watch: true, ResourceVersion: f.version, AllowWatchBookmarks: true, TimeoutSeconds: &seconds})
	slow()
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	defer afterUnless(settle, func() { f.SetCurrent(true) })()

	for next := f.Changes(body); ; {
		version, err := next()
		switch {
		case errors.Is(err, io.EOF) && time.Since(opened) > 2*catchUp:
			return nil
		case err != nil:
			return err
		}
		f.version = version
	}
}

// afterUnless runs f once d has passed. Once cancel has returned, f has run or never will.
func afterUnless(d time.Duration, f func()) (cancel func()) {
	var once sync.Once
	timer := time.AfterFunc(d, func() { once.Do(f) })
	return func() {
		timer.Stop()
		once.Do(func() {})
	}
}
