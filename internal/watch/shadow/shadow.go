// Package shadow asks the engine about each decision of a running scheduler, and says whether the two agree.
//
// It stays a little behind the watches. So it judges a decision on the cluster as it
// stood, and knows the changes on both sides of it that the scheduler may have seen otherwise.
package shadow

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
)

// slack is how far apart berth's view of the cluster and the scheduler's are taken to be, at most.
const slack = 2 * time.Second

// A Shadow hears of changes on any one goroutine, and judges them on that of Run.
type Shadow struct {
	settings  sim.Settings
	archive   archive
	decisions *prometheus.CounterVec
	inbox     chan sighting

	queue   []sighting // heard of, and not yet judged
	history history

	// These are the cluster as it stood before the head of the queue.
	state   source.State
	release release.Release
	cluster *engine.Cluster
	waiting map[types.UID]time.Time // for each pod without a node, the earliest that its next decision can be made
}

// A sighting is a change or, without one, the start or end of an outage.
type sighting struct {
	at     time.Time
	change *source.Change
	blind  bool
}

// New returns one that saves disagreements in dir, if that is set, until it holds most of them.
func New(settings sim.Settings, dir string, most int, registry prometheus.Registerer) (*Shadow, error) {
	s := &Shadow{
		settings: settings, archive: archive{dir, most}, inbox: make(chan sighting, 4096),
		history: history{undecided: map[types.UID]trace{}}, state: source.State{}, waiting: map[types.UID]time.Time{},
		decisions: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
			Name: "berth_shadow_decisions_total", Help: "Decisions of the running scheduler, by what berth makes of them.",
		}, []string{"decision", "result"}),
	}
	for _, r := range []result{agreed, sampled, raced, unchecked, disagreed} {
		s.decisions.WithLabelValues(binding, string(r))
		s.decisions.WithLabelValues(unschedulable, string(r))
	}
	s.cluster = engine.New(nil) // until the release is known, when the shadow is still blind
	return s, s.archive.prepare()
}

// Changed takes in the next change.
func (s *Shadow) Changed(c source.Change) { s.inbox <- sighting{at: time.Now(), change: &c} }

// SetBlind says whether any watch is behind.
func (s *Shadow) SetBlind(blind bool) { s.inbox <- sighting{at: time.Now(), blind: blind} }

// Close says that no more changes will come.
func (s *Shadow) Close() { close(s.inbox) }

// Run judges until Close. It fails if the scheduler's configuration does not suit the cluster's release.
func (s *Shadow) Run(log klog.Logger) error {
	tick := time.NewTicker(slack / 10)
	defer tick.Stop()
	for {
		select {
		case seen, open := <-s.inbox:
			if !open {
				return nil
			}
			s.hear(seen)
		case <-tick.C:
			horizon := time.Now().Add(-slack)
			for range len(s.inbox) {
				s.hear(<-s.inbox)
			}
			if err := s.advance(log, horizon); err != nil {
				go func() {
					for range s.inbox { // so that the watches can end
					}
				}()
				return err
			}
		}
	}
}

func (s *Shadow) hear(seen sighting) {
	if s.history.note(seen); seen.change != nil {
		s.queue = append(s.queue, seen)
	}
}

// advance judges and applies the changes that came before a time.
func (s *Shadow) advance(log klog.Logger, to time.Time) error {
	for len(s.queue) > 0 && s.queue[0].at.Before(to) {
		at, c := s.queue[0].at, *s.queue[0].change
		if s.queue[0], s.queue = (sighting{}), s.queue[1:]; len(s.queue) == 0 {
			s.queue = nil
		}
		if old, now := c.Pods(); old != nil || now != nil {
			s.judgeChange(log, at, c.Listed, old, now)
			s.applyPod(old, now)
		} else if old, now := c.Objects(); now != nil {
			s.cluster.Apply(now)
		} else if old != nil {
			s.cluster.Delete(old)
		}
		s.state.Apply(c)
		if version, told := c.Version(); told {
			if err := s.follow(version); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Shadow) applyPod(old, now *object.Pod) {
	switch {
	case now == nil:
		s.cluster.DeletePod(old.Shape.Namespace, old.Name)
	case takesRoom(now):
		s.cluster.Bind(now.Shape, new(now.Identity))
	default:
		s.cluster.Apply(now.Whole())
	}
}

// follow builds the engine afresh if a server of this version calls for another release.
func (s *Shadow) follow(version string) error {
	empty, err := sim.Load(&object.Snapshot{Version: version}, s.settings)
	if err != nil || empty.Release() == s.release {
		return err
	}
	config, err := profile.NewConfig(s.settings.Scheduler, empty.Release())
	if err != nil {
		return err
	}
	s.release, s.cluster = empty.Release(), engine.New(config)
	snapshot := s.state.Freeze()()
	for _, o := range snapshot.Objects {
		s.cluster.Apply(o)
	}
	for _, pod := range snapshot.Pods {
		s.applyPod(nil, pod)
	}
	return nil
}
