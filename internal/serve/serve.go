package serve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/feed"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/release"
)

const (
	userAgent = "berth/scheduler"
	// drainTimeout bounds the wait, at shutdown, for bindings in flight and queued events.
	drainTimeout = 10 * time.Second
)

// Run schedules until ctx ends, and returns nil then, or until the Lease is lost. It logs to ctx's logger.
func Run(ctx context.Context, options Options) error {
	settings, err := newSettings(options)
	if err != nil {
		return err
	}
	config, err := restConfig(options.Master, options.Config.ClientConnection.Kubeconfig)
	if err != nil {
		return err
	}
	if _, others := release.Default.Under(options.Gates); len(others) > 0 {
		klog.FromContext(ctx).Info("These feature gates change nothing in berth", "gates", others)
	}
	d := &daemon{settings: settings, config: config, metrics: newMetrics(settings.profiles)}
	stopHTTPS, err := d.serveHTTPS(ctx, options.HTTPS, ptr.Deref(options.Config.EnableProfiling, true))
	if err != nil {
		return err
	}
	defer stopHTTPS()

	leading := d.metrics.leading.WithLabelValues(settings.election.ResourceName)
	var scheduleErr error
	err = settings.lead(ctx, config, func(t term) (settled bool) {
		leading.Set(1)
		defer leading.Set(0)
		settled, scheduleErr = d.schedule(ctx, t)
		return settled
	})
	return errors.Join(err, scheduleErr)
}

// restConfig reads a kubeconfig or, given neither argument, the pod's service account. It never falls
// back on ~/.kube/config: nobody should start scheduling whichever cluster they last looked at.
func restConfig(master, kubeconfig string) (config *rest.Config, err error) {
	if master == "" && kubeconfig == "" {
		if config, err = rest.InClusterConfig(); errors.Is(err, rest.ErrNotInCluster) {
			return nil, errors.New("no cluster to schedule: pass --kubeconfig, or run in a pod")
		}
	} else {
		config, err = clientcmd.BuildConfigFromFlags(master, kubeconfig)
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to the cluster: %w", err)
	}
	config.UserAgent, config.ContentType = userAgent, runtime.ContentTypeProtobuf
	return config, nil
}

type daemon struct {
	*settings
	config  *rest.Config
	metrics *metrics
	leader  atomic.Pointer[scheduler] // nil on a standby
}

// schedule runs a term, and reports whether every binding that it sent has been accounted for.
//
// The cluster is read only now. A standby's watches might lag behind the last leader's bindings;
// a list made after winning the Lease cannot.
func (d *daemon) schedule(shutdown context.Context, t term) (settled bool, err error) {
	writer, err := newClient(d.config, t.permit)
	if err != nil {
		return true, err
	}
	config := rest.CopyConfig(d.config)
	config.GroupVersion, config.NegotiatedSerializer = &v1.SchemeGroupVersion, scheme.Codecs.WithoutConversion()
	config.QPS, config.DisableCompression = -1, true // lists go a page at a time, and watches pace themselves
	reader, err := rest.RESTClientFor(config)
	if err != nil {
		return true, err
	}

	return d.followRelease(shutdown, t, reader, writer)
}

// scheduleAs reads the cluster, and schedules under one release's settings until shutdown or the end of the term.
func (d *daemon) scheduleAs(shutdown context.Context, t term, settings *settings, reader rest.Interface, writer *client) (settled bool) {
	r := settings.engine.Release
	klog.FromContext(t.ctx).Info("Scheduling", "profiles", slices.Sorted(maps.Keys(d.profiles)), "release", r.String())
	s := newScheduler(settings, d.metrics, klog.FromContext(t.ctx))
	d.leader.Store(s)
	ctx, stop := context.WithCancel(t.ctx)
	var running sync.WaitGroup
	for _, k := range api.Watched(r) {
		running.Go(func() { feed.Run(ctx, &subscription{kind: k, scheduler: s, client: reader}) })
	}
	for range workers {
		running.Go(func() { s.runWorker(ctx, writer) })
	}

	select {
	case <-ctx.Done():
	case <-shutdown.Done():
		s.drain(ctx)
	}
	s.update(func() {
		s.stopped, settled = true, s.counts[binding]+len(s.allocating) == 0
		s.work.Broadcast()
	})
	stop()
	running.Wait()
	return settled
}

// drain stops deciding, and waits for what has been decided to be written. It takes the lock itself.
func (s *scheduler) drain(ctx context.Context) {
	err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, drainTimeout, true, func(context.Context) (idle bool, _ error) {
		s.update(func() {
			s.draining = true
			idle = s.counts[binding]+len(s.allocating)+s.podLane.inFlight+s.eventLane.inFlight+len(s.events) == 0
		})
		return idle, nil
	})
	if err != nil {
		klog.FromContext(ctx).Info("Stopping with writes outstanding")
	}
}

// ready is true of a standby, which has nothing to load, and of a leader whose feeds are current.
func (d *daemon) ready() (ready bool) {
	s := d.leader.Load()
	if s == nil {
		return *d.election.LeaderElect
	}
	s.update(func() { ready = s.synced() && !s.draining })
	return ready
}
