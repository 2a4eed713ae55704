package serve

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine"
)

// gangs is what a scheduler keeps for pods that start together.
//
// Bindings are separate requests, so a leader that dies can leave a gang in part. Three rules let the
// next one finish it: one gang is bound at a time, a gang that is in part is decided before any other pod,
// and a member whose binding fails keeps its place by a nomination.
type gangs struct {
	members index[engine.GroupKey, *entry]
	readied fifo[*entry] // members that have become ready, among which those of unfinished gangs are sought
	writes  fifo[*write] // decided, and sent before anything else is
	landing *landing     // the gang whose first bindings are on their way
}

func groupOf(e *entry) []engine.GroupKey {
	if key, grouped := engine.GroupOf(e.pod); grouped {
		return []engine.GroupKey{key}
	}
	return nil
}

// unfinished reports whether some members have room, but fewer than the minimum.
func (s *scheduler) unfinished(key engine.GroupKey) bool {
	group, have := s.cluster.Group(key), s.cluster.Scheduled(key)
	return group != nil && 0 < have && have < group.Min
}

// head returns the pod to decide next. There must be one that is ready.
func (s *scheduler) head() *entry {
	for len(s.gangs.readied) > 0 {
		if e := s.gangs.readied.pop(); e.state == ready && slices.ContainsFunc(groupOf(e), s.unfinished) {
			return e
		}
	}
	return s.ready[0]
}

// groupDoubt says why the members of a group cannot be scheduled, or returns "".
func (s *scheduler) groupDoubt(key engine.GroupKey) string {
	if err := s.unreadable[key.Resource]; err != nil {
		return fmt.Sprintf("berth cannot start pod group %s, as it cannot read %s: %v", key.Name, key.Resource, err)
	}
	if s.known[key.Resource] == nil {
		return "berth does not handle this pod: it does not know the PodGroups of Kubernetes " + s.engine.Release.String()
	}
	if group := s.cluster.Group(key); group != nil && group.Unmodelled != "" {
		return "berth does not handle this pod: " + group.Unmodelled
	}
	return ""
}

// attemptGang decides a ready member, and with it all of its group that wait. It queues the writes that follow.
func (s *scheduler) attemptGang(e *entry, key engine.GroupKey) {
	group := s.cluster.Group(key)
	if why := s.groupDoubt(key); why != "" || group == nil || len(s.gangs.members[key])+s.cluster.Scheduled(key) < group.Min {
		// A gang that is still being created is not told so: a write to a pod can void its binding.
		if s.release(e); why != "" {
			e.fail(v1.PodReasonSchedulerError, why)
		}
		s.standDown(e, nil)
		return
	}
	members, busy := s.waitingMembers(key)
	switch {
	case busy && e.gathers:
		s.move(e, gathering, causeNone)
		return
	case busy:
		s.release(e)
		s.park(e, nil)
		return
	}

	gang, start := &engine.Gang{Group: *group}, time.Now()
	for _, m := range members {
		gang.Waiting = append(gang.Waiting, withNomination(m.pod, cmp.Or(m.node, m.nominated)))
		m.gathers, m.attempts, m.attempted = false, m.attempts+1, start
		s.release(m)
	}
	unfinished := s.unfinished(key)
	d := s.cluster.DecideGang(gang)
	if unfinished && d.Outcome == engine.GangLacksRoom {
		d = s.repack(gang, d)
	}
	for i, one := range d.Tried {
		s.metrics.decided(members[i], one.Failure, time.Since(start)/time.Duration(len(d.Tried)))
	}
	s.log.V(3).Info("Decided", "podGroup", key.Namespace+"/"+key.Name, "nodes", d.Nodes, "victims", len(d.Victims))
	if d.Outcome == engine.GangFits {
		s.startGang(gang, members, d.Nodes)
	} else {
		s.holdGang(members, &d)
	}
}

// waitingMembers lists, in order, those that a cycle takes in, and reports whether the last one's work is still going on.
func (s *scheduler) waitingMembers(key engine.GroupKey) (members []*entry, busy bool) {
	for m := range s.gangs.members[key] {
		switch m.state {
		case ready, resting, parked, gathering:
			if s.cluster.Unmodelled(m.pod) == "" && (len(m.pod.Spec.ResourceClaims) == 0 || s.deviceBlindness() == nil) {
				members = append(members, m)
			}
		case provisioning, claiming:
			busy = busy || m.gathers
		case evicting:
			busy = true
		}
	}
	slices.SortFunc(members, func(a, b *entry) int {
		return cmp.Or(a.pod.CreationTimestamp.Compare(b.pod.CreationTimestamp.Time), cmp.Compare(a.arrival, b.arrival))
	})
	return members, busy
}

// repack tries harder for a gang that is bound in part, since the packing that it started on is lost with the leader that chose it.
func (s *scheduler) repack(gang *engine.Gang, failed engine.GangDecision) engine.GangDecision {
	nodes := s.cluster.Pack(gang)
	if nodes == nil {
		return failed
	}
	for i, pod := range gang.Waiting {
		gang.Waiting[i] = withNomination(pod, nodes[i])
	}
	if d := s.cluster.DecideGang(gang); d.Outcome == engine.GangFits {
		return d
	}
	return failed
}

// holdGang deals with a gang that does not fit as the cluster stands.
func (s *scheduler) holdGang(members []*entry, d *engine.GangDecision) {
	failure, preempts := &engine.Failure{Plugins: d.Plugins()}, d.Outcome == engine.GangPreempts
	lagging := slices.ContainsFunc(members, func(m *entry) bool {
		m.victims = slices.DeleteFunc(m.victims, s.leaving)
		return len(m.victims) > 0
	})
	for i, m := range members {
		own := &engine.Failure{}
		if i < len(d.Tried) && d.Tried[i].Failure != nil {
			own = d.Tried[i].Failure
		}
		switch {
		case d.Outcome == engine.GangTooFew, own.Silent:
		case d.Outcome == engine.GangDisagrees, own.Err != nil:
			m.fail(v1.PodReasonSchedulerError, d.Message(i))
			s.metrics.concluded(m, resultError)
		default:
			m.fail(v1.PodReasonUnschedulable, d.Message(i))
			s.metrics.concluded(m, resultUnschedulable)
		}
		switch {
		case d.Outcome == engine.GangAwaits, preempts && lagging: // the watch has yet to show the last victims going
			s.park(m, failure)
		case preempts:
			s.nominate(m, d.Nodes[i])
			s.park(m, failure)
		default:
			s.standDown(m, &engine.Failure{Plugins: failure.Plugins, Deallocate: own.Deallocate})
		}
	}
	if preempts && !lagging {
		first := members[slices.IndexFunc(d.Nodes, func(node string) bool { return node != "" })]
		if victims, freed := s.displace(d.Victims); len(victims) > 0 {
			s.gangs.writes.push(s.evict(first, victims))
		} else if freed {
			s.move(first, ready, causePodDelete)
		}
	}
}

// standDown parks a member of a gang that cannot start, and takes back its nomination and its devices.
func (s *scheduler) standDown(e *entry, failure *engine.Failure) {
	s.nominate(e, "")
	s.park(e, failure)
	claims := s.reservedFor(e)
	if idle := ptr.Deref(failure, engine.Failure{}).Deallocate; idle != nil && len(claims) == 0 {
		claims = append(claims, idle)
	}
	for _, claim := range claims {
		s.gangs.writes.push(s.unreserve(e, claim))
	}
}

// wakeMembers has a group decided again.
func (s *scheduler) wakeMembers(key engine.GroupKey) {
	for m := range s.gangs.members[key] {
		if m.state == parked {
			s.retry(m, causeGroup, s.paced(retryPace))
		}
	}
}
