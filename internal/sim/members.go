package sim

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/kinds/adapter"
)

// This file is where an operator's ways part from those of the built-in controllers.

// members says which pods a custom Ordinal set has. It is replaced, never changed.
type members struct {
	places []int           // by ordinal, if its resource pools them
	next   int             // the place of the first ordinal beyond those
	seen   map[string]*Pod // the snapshot's pods, by the member that each is
}

func (wl *Workload) member(ordinal int) adapter.Member {
	switch places := wl.members.places; {
	case !wl.Custom.PooledOrdinals:
	case ordinal < len(places):
		ordinal = places[ordinal]
	default:
		ordinal += wl.members.next - len(places)
	}
	return wl.Custom.Member(ordinal)
}

// memberSlot follows the member's pod in the snapshot, if there is one, in its labels and claims.
func (wl *Workload) memberSlot(ordinal int) slot {
	m := wl.member(ordinal)
	s := slot{name: m.Name, ordinal: ordinal, member: &m}
	seen := wl.members.seen[m.Name]
	if seen == nil {
		return s
	}
	if !seen.Gone {
		s.name = seen.Name
	}
	for key := range m.Labels {
		if value, ok := seen.Labels[key]; ok {
			m.Labels[key] = value
		}
	}
	described := slices.Collect(maps.Values(m.Claims))
	for _, v := range seen.Spec.Volumes {
		if isOwnClaim(v, m.Name) && !slices.Contains(described, v.PersistentVolumeClaim.ClaimName) {
			m.Claims[v.Name] = v.PersistentVolumeClaim.ClaimName
		}
	}
	return s
}

func (wl *Workload) withMemberLabels(labels map[string]string, m *adapter.Member) map[string]string {
	maps.Copy(labels, m.Labels)
	if _, hasRole := m.Labels[roleLabel]; hasRole {
		role := primaryRole
		if slices.ContainsFunc(wl.pods(), func(p *Pod) bool { return p.Labels[roleLabel] == primaryRole }) {
			role = standbyRole
		}
		labels[roleLabel], labels[oldRoleLabel] = role, role
	}
	return labels
}

// typicalLabels are those of its next pod, and of a standby if it has any.
func (wl *Workload) typicalLabels() map[string]string {
	labels := wl.current().podLabels(wl)
	if wl.members == nil {
		return labels
	}
	labels = with(labels)
	maps.Copy(labels, wl.member(0).Labels)
	if labels[roleLabel] != "" && wl.Replicas == 1 {
		labels[roleLabel] = primaryRole
	}
	return labels
}

// OperatorHasBudgets reports whether its operator makes disruption budgets for its resource.
func (wl *Workload) OperatorHasBudgets() bool {
	return wl.resource != nil && wl.resource.expansion != nil && len(wl.resource.expansion.Budgets) > 0
}

func withMemberClaims(volumes []v1.Volume, m *adapter.Member) (all []v1.Volume) {
	for _, name := range slices.Sorted(maps.Keys(m.Claims)) {
		claim := &v1.PersistentVolumeClaimVolumeSource{ClaimName: m.Claims[name]}
		all = append(all, v1.Volume{Name: name, VolumeSource: v1.VolumeSource{PersistentVolumeClaim: claim}})
	}
	return append(all, slices.DeleteFunc(slices.Clone(volumes), func(v v1.Volume) bool { return m.Claims[v.Name] != "" })...)
}

func (wl *Workload) mostSurge() int {
	if wl.members == nil {
		return 0
	}
	n, _ := intstr.GetScaledValueFromIntOrPercent(wl.Custom.Rollout.MaxSurge, wl.Replicas, true) // absent counts as 0
	return min(max(0, n), wl.Replicas)
}

// surge is how many members an Ordinal set has beyond its replicas, for as long as its resource rolls out.
func (wl *Workload) surge() int {
	n := wl.mostSurge()
	if n == 0 {
		return 0
	}
	rolling := false
	for _, s := range wl.resource.sets {
		if s.Set.Rollout.Partition > 0 {
			return 0
		}
		rolling = rolling || s.Action == Rollout && s.Set.Rollout.Type != kinds.NoRollout && s.current().present < s.podCount()
	}
	if !rolling && !wl.resource.lastGroupStarts() {
		return 0
	}
	return n
}

// lastGroupStarts reports whether extra members still stand in for one that does not serve yet.
func (res *resource) lastGroupStarts() bool {
	extra, short := false, false
	for _, s := range res.sets {
		serving := 0
		for _, p := range s.pods() {
			if p.ordinal >= s.Replicas {
				extra = extra || p.active() && p.New && s.Action == Rollout
			} else if p.ordinal >= 0 && p.serves() {
				serving++
			}
		}
		short = short || serving < s.Replicas
	}
	return extra && short
}

// InWaves reports whether its old pods stay until all the new ones are ready, as in a blue-green rollout.
func (wl *Workload) InWaves() bool { return wl.Custom != nil && wl.Custom.InWaves }

func (wl *Workload) oneAtATime() bool { return wl.Custom != nil && wl.Custom.Serial }

// holdsOldPods reports whether its rollout must wait for new pods of any of its resource's sets.
func (wl *Workload) holdsOldPods() bool {
	return (wl.InWaves() || wl.oneAtATime()) && slices.ContainsFunc(wl.resource.sets, func(s *Workload) bool {
		r := s.current()
		if s.InWaves() {
			return r.ready < r.replicas
		}
		return s.oneAtATime() && (r.ready < r.active || s.Active() < s.Replicas+s.surge())
	})
}

// replaceUnwell deletes the outdated pods that do not serve, which a StatefulSet would wait for, and reports whether there were any.
func (c statefulSets) replaceUnwell(o *ordinals) (found bool) {
	for _, ordinal := range slices.Clone(o.unwell) {
		if i := slices.IndexFunc(o.outdated, func(p *Pod) bool { return p.ordinal == ordinal && p.active() && !p.Ready }); i >= 0 {
			c.stop(o.outdated[i], Deleted)
			found = true
		}
	}
	return found
}

// noteInResource tells the other sets of a pod's resource of a change that they may wait for, or follow.
func (w *World) noteInResource(p *Pod, gain podCounts) {
	wl := p.Workload
	together := wl.Custom.Together
	if !wl.InWaves() && !wl.oneAtATime() && together == "" {
		return
	}
	for _, s := range wl.resource.sets {
		w.agenda.call(s, "")
		if group := p.Labels[together]; group != "" && gain.active < 0 && 0 <= p.ordinal && p.ordinal < wl.Replicas {
			for _, other := range s.pods() {
				if other.active() && other.Labels[together] == group {
					push(w, &wl.resource.doomed, other)
				}
			}
		}
	}
}

// stopDoomed comes before any pod of a resource is made, so that a group's new pods are not taken for its old.
func (w *World) stopDoomed(res *resource) {
	for len(res.doomed) > 0 {
		doomed := res.doomed
		set(w, &res.doomed, nil)
		for _, p := range slices.SortedFunc(slices.Values(doomed), ComparePods) {
			w.stop(p, Deleted)
		}
	}
}
