package shadow

import (
	"iter"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// maxTraces is how many changes are always remembered. A decision that may be older than those is unchecked.
const maxTraces = 8192

// A trace is what is remembered of a change that could alter a decision.
type trace struct {
	at   time.Time
	what subject
	node string // "" for a pod that the scheduler may have given any node
	// namespace is that of a selector. It is "" if all are concerned.
	namespace string

	uid types.UID
	pod *footprint
	// ordered is set if the pod's own scheduler placed it, or if it left. Either way, it excuses no clash with another.
	ordered bool
}

type subject uint8

const (
	podMoved        subject = iota
	nodeChanged             // in its images or conditions alone
	topologyChanged         // a node came or went, or changed as a filter would notice
	selectorChanged         // a Service, a controller, or a namespace's labels
	claimsChanged           // storage or devices
)

// A footprint is how a pod can bear on pods of other nodes.
type footprint struct {
	namespace, scheduler string
	labels               map[string]string
	selectors            []*metav1.LabelSelector
	claims               bool
}

func footprintOf(pod *v1.Pod) *footprint {
	spec := &pod.Spec
	f := &footprint{namespace: pod.Namespace, scheduler: spec.SchedulerName, labels: pod.Labels}
	f.claims = len(spec.ResourceClaims) > 0 || engine.RequestsExtended(spec) ||
		slices.ContainsFunc(spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
	for _, c := range spec.TopologySpreadConstraints {
		f.selectors = append(f.selectors, c.LabelSelector)
	}
	add := func(required []v1.PodAffinityTerm, preferred []v1.WeightedPodAffinityTerm) {
		for _, term := range required {
			f.selectors = append(f.selectors, term.LabelSelector)
		}
		for _, term := range preferred {
			f.selectors = append(f.selectors, term.PodAffinityTerm.LabelSelector)
		}
	}
	if spec.Affinity != nil && spec.Affinity.PodAffinity != nil {
		a := spec.Affinity.PodAffinity
		add(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil {
		a := spec.Affinity.PodAntiAffinity
		add(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return f
}

func (f *footprint) mightSelect(other *footprint) bool {
	return slices.ContainsFunc(f.selectors, func(s *metav1.LabelSelector) bool {
		return engine.CountedSelector{LabelSelector: s}.MightMatch(other.labels)
	})
}

// mightBeSibling errs toward yes: a Service or controller that has both pods selects them by a label that they share.
func (f *footprint) mightBeSibling(other *footprint) bool {
	for key, value := range f.labels {
		if theirs, ok := other.labels[key]; ok && theirs == value {
			return f.namespace == other.namespace
		}
	}
	return false
}

// reaches reports whether the change could alter a pod's standing on nodes other than the change's own.
func (t *trace) reaches(pod *footprint) bool {
	switch t.what {
	case podMoved:
		return pod.mightSelect(t.pod) || t.pod.mightSelect(pod) || pod.mightBeSibling(t.pod) || pod.claims && t.pod.claims
	case selectorChanged:
		return t.namespace == "" || t.namespace == pod.namespace
	case claimsChanged:
		return pod.claims
	}
	return t.what == topologyChanged
}

// A history is the latest changes, up to the present.
type history struct {
	traces []trace
	// undecided are the pods that the scheduler may be holding room for, unseen.
	undecided map[types.UID]trace
	blind     bool
	whole     time.Time // since when nothing is missing from traces
}

// covers reports whether every change since a time is known.
func (h *history) covers(from time.Time) bool { return !h.blind && from.After(h.whole) }

// around yields what may have raced with a decision on a pod, that was made between two times.
func (h *history) around(pod types.UID, from, to time.Time) iter.Seq[*trace] {
	return func(yield func(*trace) bool) {
		for _, t := range h.undecided {
			if t.uid != pod && t.at.Before(to) && !yield(&t) {
				return
			}
		}
		for i := len(h.traces) - 1; i >= 0 && h.traces[i].at.After(from.Add(-slack)); i-- {
			if h.traces[i].uid != pod && !yield(&h.traces[i]) {
				return
			}
		}
	}
}

func (h *history) note(seen sighting) {
	if seen.change == nil {
		h.blind, h.whole = seen.blind, seen.at
		return
	}
	add := func(t trace) {
		if t.at = seen.at; !seen.change.Listed { // a list comes only with an outage
			h.traces = append(h.traces, t)
		}
	}
	if old, now := seen.change.Pods(); old != nil || now != nil {
		h.notePod(seen.at, old, now, add)
	} else if old, now := seen.change.Objects(); seen.change.Resource().Watch != api.Unwatched {
		noteObject(seen.change.Resource(), old, now, add)
		h.noteProvisioning(seen.at, old, now)
	}
	if len(h.traces) >= 2*maxTraces {
		if forgotten := h.traces[maxTraces-1].at.Add(slack); forgotten.After(h.whole) {
			h.whole = forgotten
		}
		h.traces = slices.Delete(h.traces, 0, maxTraces)
	}
}

func noteObject(r *api.Resource, old, now runtime.Object, add func(trace)) {
	either, updated := now, old != nil && now != nil
	if now == nil {
		either = old
	}
	meta, ok := either.(metav1.Object)
	if !ok {
		return
	}
	switch r {
	case api.Nodes:
		t := trace{what: topologyChanged, node: meta.GetName()}
		if updated && engine.NodeEvents(old.(*v1.Node), now.(*v1.Node))|engine.NodeEvents(now.(*v1.Node), old.(*v1.Node)) == 0 {
			t.what = nodeChanged
		}
		add(t)
	case api.PodDisruptionBudgets: // only preemption reads them
	case api.ReplicaSets, api.StatefulSets, api.ReplicationControllers:
		if !updated {
			add(trace{what: selectorChanged, namespace: meta.GetNamespace()})
		}
	case api.Services, api.Namespaces:
		add(trace{what: selectorChanged, namespace: meta.GetNamespace()})
	default:
		add(trace{what: claimsChanged})
	}
}

// noteProvisioning takes a claim that waits for its volume as a sign of a pod that holds room meanwhile.
func (h *history) noteProvisioning(at time.Time, old, now runtime.Object) {
	if claim, ok := old.(*v1.PersistentVolumeClaim); ok {
		delete(h.undecided, claim.UID)
	}
	if claim, ok := now.(*v1.PersistentVolumeClaim); ok && claim.Status.Phase == v1.ClaimPending && claim.Annotations[volume.AnnSelectedNode] != "" {
		h.undecided[claim.UID] = trace{at: at.Add(-slack), node: claim.Annotations[volume.AnnSelectedNode], uid: claim.UID, pod: &footprint{claims: true}, ordered: true}
	}
}

func (h *history) notePod(at time.Time, old, now *object.Pod, add func(trace)) {
	on := func(p *object.Pod, node string, ordered bool) trace {
		return trace{at: at, node: node, uid: p.UID(), pod: footprintOf(p.Shape), ordered: ordered}
	}
	if old != nil {
		if t, was := h.undecided[old.UID()]; was && (now == nil || now.UID() != old.UID() || !undecided(now)) {
			delete(h.undecided, old.UID())
			if now == nil || now.Terminating {
				add(t) // whatever room it was given, it gave back unseen
			}
		}
	}
	if now != nil && undecided(now) && h.undecided[now.UID()].pod == nil {
		h.undecided[now.UID()] = on(now, "", true)
	}

	from, to := placeOf(old), placeOf(now)
	if from == to && (to == "" || takesRoom(old) == takesRoom(now) && old.Terminating == now.Terminating && sameDemands(old.Shape, now.Shape)) {
		return
	}
	if from != "" {
		add(on(old, from, from != to))
	}
	if to != "" {
		add(on(now, to, takesRoom(now) && old != nil && old.NodeName == ""))
	}
}

func sameDemands(a, b *v1.Pod) bool {
	resizing := func(c v1.PodCondition) bool {
		return c.Type == v1.PodResizePending || c.Type == v1.PodResizeInProgress
	}
	return engine.Alike(a, b) && !slices.ContainsFunc(a.Status.Conditions, resizing) && !slices.ContainsFunc(b.Status.Conditions, resizing)
}

func takesRoom(p *object.Pod) bool {
	return p.NodeName != "" && p.Shape.Status.Phase != v1.PodSucceeded && p.Shape.Status.Phase != v1.PodFailed
}

// placeOf returns the node on which a pod takes room, or to which it is nominated.
func placeOf(p *object.Pod) string {
	switch {
	case p == nil:
		return ""
	case takesRoom(p):
		return p.NodeName
	case p.NodeName == "":
		return p.Shape.Status.NominatedNodeName
	}
	return ""
}

func undecided(p *object.Pod) bool {
	return p.NodeName == "" && !p.Terminating && p.Shape.Status.Phase == v1.PodPending && len(p.Shape.Spec.SchedulingGates) == 0 && verdictOn(p) == ""
}

// verdictOn returns the scheduler's words, if it has found a pod Unschedulable.
func verdictOn(p *object.Pod) string {
	for _, c := range p.Shape.Status.Conditions {
		if c.Type == v1.PodScheduled && c.Reason == v1.PodReasonUnschedulable {
			return c.Reason + ": " + c.Message
		}
	}
	return ""
}
