package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/feed"
	"github.com/berth-scheduler/berth/internal/release"
)

// upgradePoll is how often a leader asks whether the API server has been upgraded.
const upgradePoll = time.Minute

// in returns the settings as they are in a release.
func (s settings) in(r release.Release) (_ *settings, err error) {
	r, _ = r.Under(s.gates)
	if s.engine, err = profile.NewConfig(s.source, r); err != nil {
		return nil, err
	}
	s.profiles = maps.Clone(s.profiles)
	for name := range s.profiles {
		s.profiles[name] = s.engine.For(name)
	}
	return &s, nil
}

// inAnyRelease is for the time before the server has been asked. It refuses only what every release would.
func (s *settings) inAnyRelease() (*settings, error) {
	for _, r := range append([]release.Release{release.Default}, release.All()...) {
		if accepted, err := s.in(r); err == nil {
			return accepted, nil
		}
	}
	return s.in(release.Default)
}

// awaitRelease asks the API server, at intervals, until it runs a release other than the one given, or ctx ends.
func awaitRelease(ctx context.Context, server rest.Interface, other release.Release, interval time.Duration) (r release.Release, err error) {
	log := klog.FromContext(ctx)
	err = wait.PollUntilContextCancel(ctx, interval, other == release.Release{}, func(ctx context.Context) (bool, error) {
		var info version.Info
		body, err := server.Get().AbsPath("/version").SetHeader("Accept", "application/json").Timeout(feed.Grace).DoRaw(ctx)
		if err != nil || json.Unmarshal(body, &info) != nil {
			log.Info("Could not learn the API server's release", "err", err)
			return false, nil
		}
		var known bool
		if r, known = release.Nearest(info.GitVersion); r == (release.Release{}) {
			r = release.Default
		}
		if !known && r != other {
			log.Info("berth does not know the API server's release, and follows the nearest that it does", "server", info.GitVersion, "release", r.String())
		}
		return r != other, nil
	})
	return r, err
}

// followRelease schedules as the API server's release does. After an upgrade it reads the cluster again and goes on as the new one.
func (d *daemon) followRelease(shutdown context.Context, t term, reader rest.Interface, writer *client) (settled bool, err error) {
	running, stop := context.WithCancel(shutdown)
	defer stop()
	defer context.AfterFunc(t.ctx, stop)()
	r, ended := awaitRelease(running, reader, release.Release{}, time.Second)
	for settled = true; ended == nil; {
		settings, err := d.in(r)
		switch {
		case !settled:
			return false, errors.New("the API server was upgraded, and bindings made before that are still in doubt")
		case err != nil:
			return true, fmt.Errorf("the cluster runs Kubernetes %s: %w", r, err)
		}
		current, outdated := context.WithCancel(running)
		go func() {
			defer outdated()
			r, ended = awaitRelease(running, reader, r, upgradePoll)
		}()
		settled = d.scheduleAs(current, t, settings, reader, writer)
		<-current.Done()
		if running.Err() != nil {
			break
		}
	}
	return settled, nil
}
