package serve

import (
	"slices"
	"time"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// A landing counts the writes for one gang that have yet to be answered.
type landing struct{ unanswered int }

// landingPatience is how long a gang's unanswered bindings hold up the next gang. Its room stays reserved after that.
const landingPatience = 5 * time.Second

// heldUp reports whether a ready pod must let a gang land first.
func (g *gangs) heldUp(e *entry) bool { return g.landing != nil && groupOf(e) != nil }

// startGang reserves room for all members that have a node. It binds none until
// the minimum can be bound at once: the others gather while volumes and devices are prepared.
func (s *scheduler) startGang(gang *engine.Gang, members []*entry, nodes []string) {
	running := s.cluster.Scheduled(gang.GroupKey)
	volumes, unprepared, prepared := make([][]engine.ClaimBinding, len(members)), make([]bool, len(members)), running
	for i, m := range members {
		if nodes[i] == "" {
			s.move(m, ready, causeGroup) // a cycle of its own says why it does not fit, or preempts for it
			continue
		}
		volumes[i] = s.reserveRoom(m, gang.Waiting[i], nodes[i])
		if unprepared[i] = len(volumes[i]) > 0 || s.lacksDevices(m); !unprepared[i] {
			prepared++
		}
	}

	l := &landing{}
	for i, m := range members {
		if m.gathers = nodes[i] != "" && prepared < gang.Min; m.gathers && !unprepared[i] {
			s.move(m, gathering, causeNone)
		}
	}
	for i, m := range members {
		if m.node == "" || m.gathers && !unprepared[i] {
			continue
		}
		if w := s.proceed(m, volumes[i]); w != nil {
			s.gangs.writes.push(s.asPartOf(l, w))
		}
	}
	if running < gang.Min && l.unanswered > 0 {
		s.gangs.landing = l
		s.after(landingPatience, func() { s.landed(l) })
	}
}

func (s *scheduler) asPartOf(l *landing, w *write) *write {
	l.unanswered++
	return &write{requests: w.requests, send: w.send, settle: func(err error) {
		w.settle(err)
		if l.unanswered--; l.unanswered == 0 {
			s.landed(l)
		}
	}}
}

func (s *scheduler) landed(l *landing) {
	if s.gangs.landing == l {
		s.gangs.landing = nil
	}
}

// lacksDevices reports whether a pod that has room needs a write or a wait before its binding.
func (s *scheduler) lacksDevices(e *entry) bool {
	return slices.ContainsFunc(s.cluster.Pod(e.pod.Namespace, e.pod.Name).Claims(), func(c devices.Claim) bool {
		return c.Object == nil || c.Object.Status.Allocation == nil || c.Readiness() != devices.Ready ||
			s.allocating[keyOf(c.Object)] != nil || !resourceclaim.IsReservedForPod(e.pod, c.Object, false)
	})
}

// reservedFor lists the claims whose devices a pod holds.
func (s *scheduler) reservedFor(e *entry) (claims []*resourcev1.ResourceClaim) {
	for name := range resourceclaim.PodClaims(e.pod) {
		claim, _ := s.known[api.ResourceClaims][key{Namespace: e.pod.Namespace, Name: name}].(*resourcev1.ResourceClaim)
		if claim != nil && resourceclaim.IsReservedForPod(e.pod, claim, false) {
			claims = append(claims, claim)
		}
	}
	return claims
}

// disperse follows the loss of a pod's room. If its gang was gathering, the others give up theirs.
func (s *scheduler) disperse(e *entry) {
	if !e.gathers {
		return
	}
	e.gathers = false
	var others []*entry
	for _, key := range groupOf(e) {
		for m := range s.gangs.members[key] {
			if m.gathers {
				m.gathers, others = false, append(others, m)
			}
		}
	}
	for _, m := range others {
		s.release(m)
		s.rest(m, s.backoff(m.attempts), causeFailure)
	}
}

// keepPlace nominates a member whose binding has failed to the node that it had, if its gang needs it. The
// last of a gang to fail takes those promises back.
func (s *scheduler) keepPlace(e *entry, node string) {
	for _, key := range groupOf(e) {
		if s.unfinished(key) {
			s.nominate(e, node)
		} else if s.cluster.Scheduled(key) == 0 {
			for m := range s.gangs.members[key] {
				s.nominate(m, "")
			}
		}
	}
}

// leaveGroup follows the end of a pod's wait, whether it is bound or gone.
func (s *scheduler) leaveGroup(e *entry) {
	s.disperse(e)
	s.gangs.members.remove(e, groupOf(e))
	for _, key := range groupOf(e) {
		if e.state != binding {
			s.wakeMembers(key)
		}
	}
}
