package serve

import (
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/engine"
)

// An interest is what some parked pods wait for. Like pods share one, so a
// change to the cluster is tested against each workload rather than each pod.
//
// A node can come to take a pod only if the rule that rejected it there
// relents, so the rules that rejected a pod tell which changes could help it.
type interest struct {
	interestKey
	affinity, antiAffinity, spread []labels.Selector
	entries                        map[*entry]struct{}
}

type interestKey struct {
	rejectedBy engine.PluginSet
	namespace  string
	selectors  string
}

// retryPace is the rest that each waiting pod adds before a woken one is decided
// again. A few are retried at once; thousands on a busy cluster cost a thousand
// decisions a second, not thousands for each change.
const retryPace = time.Millisecond

// park sets a pod aside until a change could cure its failure, which is nil if none can.
func (s *scheduler) park(e *entry, failure *engine.Failure) {
	s.move(e, parked, causeFailure)
	e.interest = interestOf(e.pod, failure)
	if shared := s.parked[e.interest.interestKey]; shared != nil {
		e.interest = shared
	} else {
		e.interest.entries = map[*entry]struct{}{}
		s.parked[e.interest.interestKey] = e.interest
	}
	e.interest.entries[e] = struct{}{}
	s.expire(e, s.maxParked, func() { s.move(e, ready, causeTimeout) })
	s.publish(e)
}

func (s *scheduler) unpark(e *entry) {
	if delete(e.interest.entries, e); len(e.interest.entries) == 0 {
		delete(s.parked, e.interest.interestKey)
	}
	e.interest = nil
}

func interestOf(pod *v1.Pod, failure *engine.Failure) *interest {
	in := &interest{interestKey: interestKey{namespace: pod.Namespace}}
	if failure == nil {
		return in
	}
	in.rejectedBy = failure.Plugins
	var text strings.Builder
	add := func(list *[]labels.Selector, role string, selector *metav1.LabelSelector) {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil || selector == nil {
			return // it matches no pod
		}
		*list = append(*list, parsed)
		text.WriteString(role + parsed.String() + "\n")
	}
	if affinity := pod.Spec.Affinity; affinity != nil && in.blames(engine.InterPodAffinity) {
		if affinity.PodAffinity != nil {
			for _, term := range affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
				add(&in.affinity, "near ", term.LabelSelector)
			}
		}
		for _, term := range antiAffinityOf(pod) {
			add(&in.antiAffinity, "apart ", term.LabelSelector)
		}
	}
	if in.blames(engine.PodTopologySpread) {
		for _, constraint := range pod.Spec.TopologySpreadConstraints {
			if constraint.WhenUnsatisfiable == v1.DoNotSchedule {
				add(&in.spread, "spread ", constraint.LabelSelector)
			}
		}
		if len(pod.Spec.TopologySpreadConstraints) == 0 {
			// The profile's default constraints, whose selector comes from Services and the pod's owner.
			add(&in.spread, "spread ", &metav1.LabelSelector{})
		}
	}
	in.selectors = text.String()
	return in
}

func antiAffinityOf(pod *v1.Pod) []v1.PodAffinityTerm {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return nil
	}
	return pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func (in *interest) blames(plugins ...engine.Plugin) bool {
	return slices.ContainsFunc(plugins, in.rejectedBy.Has)
}

func (in *interest) blamesVolumes() bool {
	return in.blames(engine.VolumeBinding, engine.VolumeZone, engine.VolumeRestrictions, engine.NodeVolumeLimits)
}

func (in *interest) spreadCounts(pod *v1.Pod) bool {
	return pod.Namespace == in.namespace && selects(in.spread, pod)
}

func (in *interest) helpedByArrival(pod *v1.Pod) bool {
	return selects(in.affinity, pod) || in.spreadCounts(pod)
}

// helpedByLossOfLabels includes affinity: when the last matching pod goes, one that matches itself may start anywhere.
func (in *interest) helpedByLossOfLabels(pod *v1.Pod) bool {
	return in.helpedByArrival(pod) || selects(in.antiAffinity, pod) ||
		in.blames(engine.InterPodAffinity) && len(antiAffinityOf(pod)) > 0
}

func selects(selectors []labels.Selector, pod *v1.Pod) bool {
	return slices.ContainsFunc(selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(pod.Labels)) })
}

// paced returns how often each waiting pod may do something, if among them they are to do it once in each interval.
func (s *scheduler) paced(interval time.Duration) time.Duration {
	return interval * time.Duration(s.counts[parked]+s.counts[resting]+s.counts[ready])
}

// wake has the parked pods that a change could help decided again.
func (s *scheduler) wake(why cause, helped func(*interest) bool) {
	pace := s.paced(retryPace)
	for _, in := range s.parked {
		if helped(in) {
			for e := range in.entries {
				s.rest(e, min(pace, s.backoff(e.attempts))-time.Since(e.attempted), why)
			}
		}
	}
}

func (s *scheduler) wakeForArrival(pod *v1.Pod) {
	s.wake(causePodAdd, func(in *interest) bool { return in.helpedByArrival(pod) })
}

// wakeForDeparture follows the end of a pod's stay on a node, or of its reservation or nomination.
func (s *scheduler) wakeForDeparture(pod *v1.Pod) {
	s.wake(causePodDelete, func(in *interest) bool {
		return in.blames(engine.NodeResourcesFit, engine.NodePorts) ||
			len(pod.Spec.Volumes) > 0 && in.blamesVolumes() ||
			in.helpedByLossOfLabels(pod)
	})
}

func (s *scheduler) wakeForPodUpdate(old, pod *v1.Pod, shrank bool) {
	relabelled := !maps.Equal(old.Labels, pod.Labels)
	leaving := old.DeletionTimestamp == nil && pod.DeletionTimestamp != nil
	if !relabelled && !leaving && !shrank {
		return
	}
	s.wake(causePodUpdate, func(in *interest) bool {
		return shrank && in.blames(engine.NodeResourcesFit) ||
			leaving && in.spreadCounts(pod) ||
			relabelled && (in.helpedByLossOfLabels(old) || in.helpedByArrival(pod))
	})
}

func (s *scheduler) wakeForNodeUpdate(old, node *v1.Node) {
	var cured []engine.Plugin
	if !maps.Equal(old.Labels, node.Labels) {
		cured = append(cured, engine.NodeAffinity, engine.PodTopologySpread, engine.InterPodAffinity, engine.VolumeBinding, engine.VolumeZone)
	}
	if !equality.Semantic.DeepEqual(old.Spec.Taints, node.Spec.Taints) {
		cured = append(cured, engine.TaintToleration, engine.PodTopologySpread)
	}
	if old.Spec.Unschedulable && !node.Spec.Unschedulable {
		cured = append(cured, engine.NodeUnschedulable)
	}
	if !equality.Semantic.DeepEqual(old.Status.Allocatable, node.Status.Allocatable) {
		cured = append(cured, engine.NodeResourcesFit)
	}
	if len(cured) > 0 {
		s.wake(causeNodeUpdate, func(in *interest) bool { return in.blames(cured...) })
	}
}

// wakeForObject follows a change to anything but a pod. Either of old and now may be nil.
func (s *scheduler) wakeForObject(k kind, old, now object) {
	changed := now
	if now == nil {
		changed = old
	}
	switch k {
	case nodes:
		if old != nil && now != nil {
			s.wakeForNodeUpdate(old.(*v1.Node), now.(*v1.Node))
			return
		}
		// Even a node that will not take a pod can change its spread domains, and the rules that it waits on.
		s.wake(causeNodeSet, func(*interest) bool { return true })
	case namespaces:
		if old == nil || now == nil || !maps.Equal(old.GetLabels(), now.GetLabels()) {
			s.wake(causeSelector, func(in *interest) bool { return in.blames(engine.InterPodAffinity) })
		}
	case services, replicaSets, statefulSets, replicationControllers:
		s.wake(causeSelector, func(in *interest) bool {
			return in.namespace == changed.GetNamespace() && slices.ContainsFunc(in.spread, labels.Selector.Empty)
		})
	case claims:
		s.wake(causeStorage, func(in *interest) bool { return in.namespace == changed.GetNamespace() && in.blamesVolumes() })
	case volumes, storageClasses, csiNodes, csiDrivers, capacities, attachments:
		s.wake(causeStorage, (*interest).blamesVolumes)
	}
}
