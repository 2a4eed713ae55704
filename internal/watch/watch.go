// Package watch keeps the drills, lint and the causes of Pending pods current beside a running scheduler, and
// exports them as metrics. It only reads.
package watch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/autoscale/machine"
	"github.com/berth-scheduler/berth/internal/feed"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/probe"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/watch/shadow"
)

// Settings are what is known of the cluster beyond its objects.
type Settings = sim.Settings

// Allow says which doubts pass.
type Allow = finding.Allow

// Options say what to watch, and where the answers go.
type Options struct {
	Config   *rest.Config
	PageSize int
	Adapters []string // files and folders that describe custom kinds
	Machines string   // a file of machine types, for Settings
	Settings Settings
	Allow    Allow
	Listen   string // the address for metrics and probes
	// Interval is the least time from the end of one round of questions to the start of the next.
	Interval time.Duration
	// SaveDir, if set, is where disagreements are saved, until it holds MaxSaved of them.
	SaveDir  string
	MaxSaved int
}

const (
	// debounce lets the changes that come together be answered together.
	debounce = 500 * time.Millisecond
	// restFactor times a round's length passes before the next, which keeps rounds to a quarter of the time.
	restFactor = 3
	// roundLimit is how long a round may take before it is given up.
	roundLimit = 5 * time.Minute
)

// A watcher is the [source.Observer], and holds the latest answers.
type watcher struct {
	Options
	shadow *shadow.Shadow
	wake   chan struct{}

	mu     sync.Mutex
	behind []string
	latest *round // nil until there is one
	// owed is what latest does not reflect, and next is what the round in progress will not.
	owed, next arrears
}

// Arrears are what has happened since a snapshot was taken.
type arrears struct {
	since  time.Time // the first change or outage; zero if none
	broken bool      // there was an outage, or a round failed
}

func (a *arrears) add(broken bool) {
	if a.broken = a.broken || broken; a.since.IsZero() {
		a.since = time.Now()
	}
}

// Run watches until ctx ends, and returns nil then. It logs to ctx's logger.
func Run(ctx context.Context, options Options) (err error) {
	if options.Settings.Machines, err = machine.ReadFile(options.Machines); err != nil {
		return err
	}
	adapters, err := source.ReadAdapters(ctx, source.Files{Paths: options.Adapters})
	if err != nil {
		return err
	}
	registry := probe.NewRegistry()
	w := &watcher{Options: options, wake: make(chan struct{}, 1)}
	w.owed.add(true)
	if w.shadow, err = shadow.New(options.Settings, options.SaveDir, options.MaxSaved, registry); err != nil {
		return err
	}
	registry.MustRegister(w)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", options.Listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer func() { _ = listener.Close() }()
	mirror, err := source.NewMirror(ctx, source.Live{Config: options.Config, PageSize: options.PageSize, Adapters: source.Adapters(adapters)}, w)
	if err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Watching", "cluster", options.Config.Host, "metrics", "http://"+listener.Addr().String()+"/metrics")

	ctx, stop := context.WithCancelCause(ctx)
	server := &http.Server{Handler: probe.NewMux(registry, w.ready), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 90 * time.Second}
	var running sync.WaitGroup
	running.Go(func() { stop(server.Serve(listener)) })
	running.Go(func() { mirror.Run(ctx); w.shadow.Close() })
	running.Go(func() { stop(w.shadow.Run(klog.FromContext(ctx))) })
	w.answer(ctx, mirror)
	_ = server.Close()
	running.Wait()
	if err := context.Cause(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (w *watcher) ready() bool {
	_, owed, _ := w.status()
	return !owed.broken
}

func (w *watcher) status() (latest *round, owed arrears, behind []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.latest, w.owed, w.behind
}

func (w *watcher) Changed(c source.Change) {
	w.shadow.Changed(c)
	w.fallBehind(false)
}

func (w *watcher) SetBehind(resources []string) {
	w.shadow.SetBlind(len(resources) > 0)
	w.mu.Lock()
	w.behind = resources
	w.mu.Unlock()
	w.fallBehind(true)
}

func (w *watcher) fallBehind(broken bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.owed.add(broken)
	w.next.add(broken)
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// answer plays a round whenever something has changed, until ctx ends. It plays none
// on a partial view: the last answers stand, and are marked stale.
func (w *watcher) answer(ctx context.Context, mirror *source.Mirror) {
	log := klog.FromContext(ctx)
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		}
		feed.Sleep(ctx, debounce)
		var snapshot func() *object.Snapshot
		mirror.Inspect(func(state source.State) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if len(w.behind) == 0 && !w.next.since.IsZero() {
				snapshot, w.next = state.Freeze(), arrears{}
			}
		})
		if snapshot == nil {
			continue
		}
		start := time.Now()
		before, _, _ := w.status()
		r, err := w.play(ctx, snapshot(), before)
		took := time.Since(start)
		if err == nil {
			r.took = took
			r.logNews(log, before)
			w.mu.Lock()
			w.latest, w.owed = r, w.next
			w.mu.Unlock()
		} else if ctx.Err() == nil {
			log.Error(err, "Answers are stale until a round succeeds")
			w.fallBehind(true)
		}
		feed.Sleep(ctx, max(w.Interval, restFactor*took))
	}
}
