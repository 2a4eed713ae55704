package serve

import (
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// A scheduler is all that a leader knows and has yet to do.
// Its methods expect the lock to be held unless they say otherwise.
type scheduler struct {
	*settings
	metrics *metrics
	log     klog.Logger

	mu   sync.Mutex
	work sync.Cond // idle workers wait here

	cluster    *engine.Cluster
	known      map[*api.Resource]map[key]object // the very objects that the engine holds, not copies
	behind     map[*api.Resource]bool           // the feeds that are not up to date
	unreadable map[*api.Resource]error          // why a feed that can be done without has nothing to say

	pending      map[key]*entry // this scheduler's pods, until they are seen bound
	arrivals     uint64
	counts       [states]int
	ready        readyHeap
	parked       map[interestKey]*interest
	blaming      index[profile.Plugin, *interest] // the parked, by each rule that rejected them
	selecting    index[label, *interest]          // the parked, by the labels that their selectors need
	provisioning index[awaited, *entry]
	claimants    index[key, *entry]  // the parked and claiming, by their resource claims
	allocating   map[key]*allocation // by claim
	gangs        gangs

	reports fifo[*entry]
	resends fifo[*allocation]
	events  fifo[*event]

	podLane, eventLane lane
	turns              uint64
	draining, stopped  bool
}

type key = types.NamespacedName

func keyOf(o metav1.Object) key { return key{Namespace: o.GetNamespace(), Name: o.GetName()} }

func newScheduler(settings *settings, metrics *metrics, log klog.Logger) *scheduler {
	s := &scheduler{
		settings:     settings,
		metrics:      metrics,
		log:          log,
		cluster:      engine.New(settings.engine),
		pending:      map[key]*entry{},
		parked:       map[interestKey]*interest{},
		blaming:      index[profile.Plugin, *interest]{},
		selecting:    index[label, *interest]{},
		provisioning: index[awaited, *entry]{},
		unreadable:   map[*api.Resource]error{},
		claimants:    index[key, *entry]{},
		allocating:   map[key]*allocation{},
		gangs:        gangs{members: index[engine.GroupKey, *entry]{}},
		podLane:      newLane(settings.qps, settings.burst),
		eventLane:    newLane(settings.qps, settings.burst),
	}
	s.work.L = &s.mu
	s.known, s.behind = map[*api.Resource]map[key]object{}, map[*api.Resource]bool{}
	for _, k := range api.Watched(settings.engine.Release) {
		s.known[k], s.behind[k] = map[key]object{}, true
	}
	return s
}

// update runs f under the lock, which the caller must not hold, and rouses a worker if that left anything to do.
func (s *scheduler) update(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	s.rouse()
}

// after runs f under the lock once d has passed.
func (s *scheduler) after(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(d, func() { s.update(f) })
}

func (s *scheduler) synced() bool { return len(s.behind) == 0 }

func (s *scheduler) setCurrent(k *api.Resource, current bool) {
	if s.behind[k] = true; current {
		delete(s.behind, k)
	}
}

// attempt decides a ready pod, and returns the write that must follow at once, if any.
func (s *scheduler) attempt(e *entry) *write {
	pod := e.view()
	if why := s.cluster.Unmodelled(pod); why != "" {
		// Any reason but Unschedulable keeps autoscalers from adding nodes that would not help.
		e.fail(v1.PodReasonSchedulerError, "berth does not handle this pod: "+why+"; give it to a scheduler that does")
		s.park(e, nil)
		return nil
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		if why := s.deviceBlindness(); why != nil {
			s.refuseBlindly(e, why)
			return nil
		}
	}
	if key, grouped := engine.GroupOf(pod); grouped {
		s.attemptGang(e, key)
		return nil
	}
	if e.node != "" {
		// Its volumes or devices have just been prepared for this node, and it has kept its room there meanwhile.
		pod = withNomination(pod, e.node)
		s.release(e)
	}

	e.attempts++
	e.attempted = time.Now()
	decision := s.cluster.Decide(pod)
	if failure := decision.Failure; failure != nil && failure.Silent {
		e.attempts--
		s.park(e, failure)
		return nil
	}
	s.metrics.decided(e, decision.Failure, time.Since(e.attempted))
	if log := s.log.V(3); log.Enabled() {
		log.Info("Decided", "pod", klog.KObj(pod), "node", decision.Node, "fits", decision.Failure == nil, "victims", len(decision.Victims))
	}

	switch failure := decision.Failure; {
	case failure == nil:
		return s.place(e, pod, decision.Node)
	case failure.Err != nil:
		s.abandon(e, failure.Message())
		return nil
	default:
		s.metrics.concluded(e, resultUnschedulable)
		if w := s.giveBack(e, failure); w != nil {
			return w
		}
		return s.preempt(e, decision)
	}
}

// place reserves room for a pod, and binds it or, first, its volumes and claims.
func (s *scheduler) place(e *entry, pod *v1.Pod, node string) *write {
	return s.proceed(e, s.reserveRoom(e, pod, node))
}

func (s *scheduler) reserveRoom(e *entry, pod *v1.Pod, node string) []engine.ClaimBinding {
	if e.nominated != node {
		s.nominate(e, "")
	}
	volumes := s.cluster.Reserve(pod, node)
	e.node = node
	s.wakeForArrival(pod)
	return volumes
}

// proceed returns the next write for a pod that has room.
func (s *scheduler) proceed(e *entry, volumes []engine.ClaimBinding) *write {
	pod := e.pod
	if len(volumes) > 0 {
		return s.bindVolumes(e, volumes)
	}
	if claims := s.cluster.Pod(pod.Namespace, pod.Name).Claims(); len(claims) > 0 || pod.Status.ExtendedResourceClaimStatus != nil {
		return s.bindWithClaims(e, claims)
	}
	return s.bind(e)
}

// release gives up a pod's reservation, if it has one.
func (s *scheduler) release(e *entry) {
	if e.node == "" {
		return
	}
	s.cluster.Release(e.pod)
	s.cluster.Apply(e.view()) // its nomination, if it has one, counts again
	e.node = ""
	s.disperse(e)
	s.wakeForDeparture(e.pod)
}

// abandon ends an attempt that failed for a reason other than lack of a node, and tries again later.
func (s *scheduler) abandon(e *entry, message string) {
	s.metrics.concluded(e, resultError)
	node := e.node
	s.release(e)
	if s.nominate(e, ""); e.state == binding {
		s.keepPlace(e, node)
	}
	e.fail(v1.PodReasonSchedulerError, message)
	s.rest(e, s.backoff(e.attempts), causeFailure)
}
