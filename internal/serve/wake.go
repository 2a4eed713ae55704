package serve

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// An interest is what some parked pods wait for. Like pods share one, so a
// change to the cluster is tested against workloads rather than pods.
type interest struct {
	interestKey
	counted []counted
	entries map[*entry]struct{}
}

type counted struct {
	engine.CountedSelector
	labels.Selector
}

type interestKey struct {
	rejectedBy profile.PluginSet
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
	s.watchClaims(e)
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
	if failure != nil {
		in.rejectedBy = failure.Plugins
	}
	own := slices.Collect(engine.CountedSelectors(&pod.Spec))
	if len(pod.Spec.TopologySpreadConstraints) == 0 {
		own = append(own, engine.DefaultSpread)
	}
	for _, c := range own {
		if !in.rejectedBy.Has(c.Plugin) || c.LabelSelector == nil {
			continue
		}
		if parsed, err := metav1.LabelSelectorAsSelector(c.LabelSelector); err == nil {
			in.counted = append(in.counted, counted{c, parsed})
			in.selectors += fmt.Sprintln(c.CuredBy, parsed)
		}
	}
	return in
}

type label struct{ key, value string }

// anyLabel stands for a selector that needs no label in particular.
var anyLabel label

// labels returns some labels, of which any pod that the interest selects has one.
func (in *interest) labels() []label {
	var needed []label
	for _, selector := range in.counted {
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

// paced returns how often each waiting pod may do something, if among them they are to do it once in each interval.
func (s *scheduler) paced(interval time.Duration) time.Duration {
	return interval * time.Duration(s.counts[parked]+s.counts[resting]+s.counts[ready])
}

// wake has an interest's pods decided again.
func (s *scheduler) wake(why cause, in *interest) {
	pace := s.paced(retryPace)
	for e := range in.entries {
		s.retry(e, why, pace)
	}
}

func (s *scheduler) retry(e *entry, why cause, pace time.Duration) {
	s.rest(e, min(pace, s.backoff(e.attempts))-time.Since(e.attempted), why)
}

// wakeFor wakes the pods of one namespace, or of all, that were rejected by a rule which an event might cure.
func (s *scheduler) wakeFor(why cause, event engine.Event, namespace string) {
	cured := event.Cures()
	for rule, interests := range s.blaming {
		if !cured.Has(rule) {
			continue
		}
		for in := range interests {
			if namespace == metav1.NamespaceAll || namespace == in.namespace {
				s.wake(why, in)
			}
		}
	}
}

// wakeSelecting wakes the pods that count another, and that are helped by what became of it.
func (s *scheduler) wakeSelecting(why cause, event engine.Event, namespace string, podLabels labels.Set) {
	under := func(l label) {
		for in := range s.selecting[l] {
			if slices.ContainsFunc(in.counted, func(c counted) bool {
				return c.CuredBy&event != 0 && (!c.OwnNamespace || namespace == in.namespace) && c.Matches(podLabels)
			}) {
				s.wake(why, in)
			}
		}
	}
	under(anyLabel)
	for key, value := range podLabels {
		under(label{key, value})
	}
}

func (s *scheduler) wakeForArrival(pod *v1.Pod) {
	s.wakeSelecting(causePodAdd, engine.MatchArrived, pod.Namespace, pod.Labels)
}

// wakeForDeparture follows the end of a pod's stay on a node, or of its reservation or nomination.
func (s *scheduler) wakeForDeparture(pod *v1.Pod) {
	s.wakeFor(causePodDelete, engine.DepartureEvents(&pod.Spec), metav1.NamespaceAll)
	s.wakeSelecting(causePodDelete, engine.MatchLeft, pod.Namespace, pod.Labels)
}

func (s *scheduler) wakeForPodUpdate(old, pod *v1.Pod, shrank bool) {
	if shrank {
		s.wakeFor(causePodUpdate, engine.PodShrank, metav1.NamespaceAll)
	}
	if old.DeletionTimestamp == nil && pod.DeletionTimestamp != nil {
		s.wakeSelecting(causePodUpdate, engine.MatchTerminating, pod.Namespace, pod.Labels)
	}
	if !maps.Equal(old.Labels, pod.Labels) {
		s.wakeFor(causePodUpdate, engine.DepartureEvents(&old.Spec)&engine.RepellerLeft, metav1.NamespaceAll)
		s.wakeSelecting(causePodUpdate, engine.MatchLeft, old.Namespace, old.Labels)
		s.wakeSelecting(causePodUpdate, engine.MatchArrived, pod.Namespace, pod.Labels)
	}
}

// wakeForObject follows a change to anything but a pod. Either of old and now may be nil.
func (s *scheduler) wakeForObject(k *api.Resource, old, now object) {
	changed := cmp.Or(now, old)
	switch k {
	case api.Nodes:
		if old != nil && now != nil {
			s.wakeFor(causeNodeUpdate, engine.NodeEvents(old.(*v1.Node), now.(*v1.Node)), metav1.NamespaceAll)
			return
		}
		// Even a node that will not take a pod can change its spread domains, and the rules that it waits on.
		for _, in := range s.parked {
			s.wake(causeNodeSet, in)
		}
	case api.Namespaces:
		if old == nil || now == nil || !maps.Equal(old.GetLabels(), now.GetLabels()) {
			s.wakeFor(causeSelector, engine.NamespaceLabelsChanged, metav1.NamespaceAll)
		}
	case api.Services, api.ReplicaSets, api.StatefulSets, api.ReplicationControllers:
		s.wakeSelecting(causeSelector, engine.SiblingsChanged, changed.GetNamespace(), nil)
	case api.PersistentVolumeClaims:
		s.wakeFor(causeStorage, engine.StorageChanged|engine.AttachmentsChanged, changed.GetNamespace())
	case api.PodGroups, api.CoschedulingGroups:
		if old == nil || now == nil || old.GetGeneration() != now.GetGeneration() {
			s.wakeMembers(engine.GroupKey{Resource: k, Namespace: changed.GetNamespace(), Name: changed.GetName()})
		}
	case api.DeviceClasses:
		s.wakeFor(causeDevices, engine.DeviceClassChanged, metav1.NamespaceAll)
	case api.ResourceSlices, api.DeviceTaintRules:
		s.wakeFor(causeDevices, engine.DevicesChanged, metav1.NamespaceAll)
	case api.ResourceClaims:
		s.observeClaim(keyOf(changed), old, now)
	case api.PersistentVolumes, api.StorageClasses, api.CSINodes, api.CSIDrivers, api.CSIStorageCapacities, api.VolumeAttachments:
		s.wakeFor(causeStorage, engine.StorageChanged|engine.AttachmentsChanged, metav1.NamespaceAll)
	}
}
