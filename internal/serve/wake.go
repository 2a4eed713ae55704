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
	"k8s.io/apimachinery/pkg/selection"

	"github.com/berth-scheduler/berth/internal/engine"
)

// An interest is what some parked pods wait for. Like pods share one, so a
// change to the cluster is tested against workloads rather than pods.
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
		s.blaming.add(e.interest, e.interest.rejectedBy.List())
		s.selecting.add(e.interest, e.interest.labels())
	}
	e.interest.entries[e] = struct{}{}
	s.expire(e, s.maxParked, func() { s.move(e, ready, causeTimeout) })
	s.publish(e)
}

func (s *scheduler) unpark(e *entry) {
	if delete(e.interest.entries, e); len(e.interest.entries) == 0 {
		delete(s.parked, e.interest.interestKey)
		s.blaming.remove(e.interest, e.interest.rejectedBy.List())
		s.selecting.remove(e.interest, e.interest.labels())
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
	if in.rejectedBy.Has(engine.InterPodAffinity) {
		terms := engine.TermsOf(&pod.Spec)
		for _, term := range terms.Affinity {
			add(&in.affinity, "near ", term.LabelSelector)
		}
		for _, term := range terms.Anti {
			add(&in.antiAffinity, "apart ", term.LabelSelector)
		}
	}
	if in.rejectedBy.Has(engine.PodTopologySpread) {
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

type label struct{ key, value string }

// anyLabel stands for a selector that needs no label in particular.
var anyLabel label

// labels returns some labels, of which any pod that the interest selects has one.
func (in *interest) labels() []label {
	var needed []label
	for _, selector := range slices.Concat(in.affinity, in.antiAffinity, in.spread) {
		requirements, _ := selector.Requirements()
		i := slices.IndexFunc(requirements, func(r labels.Requirement) bool {
			return r.Operator() == selection.Equals || r.Operator() == selection.In
		})
		if i < 0 {
			needed = append(needed, anyLabel)
			continue
		}
		for _, value := range requirements[i].ValuesUnsorted() {
			needed = append(needed, label{requirements[i].Key(), value})
		}
	}
	return needed
}

func (in *interest) spreadCounts(pod *v1.Pod) bool {
	return pod.Namespace == in.namespace && selects(in.spread, pod)
}

func (in *interest) helpedByArrival(pod *v1.Pod) bool {
	return selects(in.affinity, pod) || in.spreadCounts(pod)
}

func selects(selectors []labels.Selector, pod *v1.Pod) bool {
	return slices.ContainsFunc(selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(pod.Labels)) })
}

// paced returns how often each waiting pod may do something, if among them they are to do it once in each interval.
func (s *scheduler) paced(interval time.Duration) time.Duration {
	return interval * time.Duration(s.counts[parked]+s.counts[resting]+s.counts[ready])
}

// wake has an interest's pods decided again.
func (s *scheduler) wake(why cause, in *interest) {
	pace := s.paced(retryPace)
	for e := range in.entries {
		s.rest(e, min(pace, s.backoff(e.attempts))-time.Since(e.attempted), why)
	}
}

// wakeBlaming wakes the pods that any of the rules rejected.
func (s *scheduler) wakeBlaming(why cause, rules ...engine.Plugin) {
	for _, rule := range rules {
		for in := range s.blaming[rule] {
			s.wake(why, in)
		}
	}
}

// wakeSelecting wakes those that are helped, among the interests that may select a pod.
func (s *scheduler) wakeSelecting(why cause, pod *v1.Pod, helped func(*interest, *v1.Pod) bool) {
	under := func(l label) {
		for in := range s.selecting[l] {
			if helped(in, pod) {
				s.wake(why, in)
			}
		}
	}
	under(anyLabel)
	for key, value := range pod.Labels {
		under(label{key, value})
	}
}

var volumeRules = []engine.Plugin{engine.VolumeBinding, engine.VolumeZone, engine.VolumeRestrictions, engine.NodeVolumeLimits}

func (s *scheduler) wakeForArrival(pod *v1.Pod) {
	s.wakeSelecting(causePodAdd, pod, (*interest).helpedByArrival)
}

// wakeForDeparture follows the end of a pod's stay on a node, or of its reservation or nomination.
func (s *scheduler) wakeForDeparture(pod *v1.Pod) {
	s.wakeBlaming(causePodDelete, engine.NodeResourcesFit, engine.NodePorts)
	if len(pod.Spec.Volumes) > 0 {
		s.wakeBlaming(causePodDelete, volumeRules...)
	}
	s.wakeForLossOfLabels(causePodDelete, pod)
}

// wakeForLossOfLabels includes affinity: when the last matching pod goes, one that matches itself may start anywhere.
func (s *scheduler) wakeForLossOfLabels(why cause, pod *v1.Pod) {
	s.wakeSelecting(why, pod, func(in *interest, pod *v1.Pod) bool { return in.helpedByArrival(pod) || selects(in.antiAffinity, pod) })
	if len(engine.TermsOf(&pod.Spec).Anti) > 0 {
		s.wakeBlaming(why, engine.InterPodAffinity)
	}
}

func (s *scheduler) wakeForPodUpdate(old, pod *v1.Pod, shrank bool) {
	if shrank {
		s.wakeBlaming(causePodUpdate, engine.NodeResourcesFit)
	}
	if old.DeletionTimestamp == nil && pod.DeletionTimestamp != nil {
		s.wakeSelecting(causePodUpdate, pod, (*interest).spreadCounts)
	}
	if !maps.Equal(old.Labels, pod.Labels) {
		s.wakeForLossOfLabels(causePodUpdate, old)
		s.wakeSelecting(causePodUpdate, pod, (*interest).helpedByArrival)
	}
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
	s.wakeBlaming(causeNodeUpdate, cured...)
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
		for _, in := range s.parked {
			s.wake(causeNodeSet, in)
		}
	case namespaces:
		if old == nil || now == nil || !maps.Equal(old.GetLabels(), now.GetLabels()) {
			s.wakeBlaming(causeSelector, engine.InterPodAffinity)
		}
	case services, replicaSets, statefulSets, replicationControllers:
		for in := range s.selecting[anyLabel] {
			if in.namespace == changed.GetNamespace() && slices.ContainsFunc(in.spread, labels.Selector.Empty) {
				s.wake(causeSelector, in)
			}
		}
	case claims:
		for _, rule := range volumeRules {
			for in := range s.blaming[rule] {
				if in.namespace == changed.GetNamespace() {
					s.wake(causeStorage, in)
				}
			}
		}
	case volumes, storageClasses, csiNodes, csiDrivers, capacities, attachments:
		s.wakeBlaming(causeStorage, volumeRules...)
	}
}
