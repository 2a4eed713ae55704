package sim

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/engine"
)

// A revision is one template of a workload, and the pods made from it.
type revision struct {
	template *v1.PodTemplateSpec // nil if the snapshot holds only its pods
	hash     string
	owner    string // the name of its pods' controller, which for a Deployment is a ReplicaSet
	replicas int    // how many pods it should have, where the controller goes by numbers
	tally

	sample  *v1.Pod   // one of its pods in the snapshot
	earlier *revision // where to find a sample, if it has none
	group   *group
	mould   mould
	ranked  ranked
}

type tally struct{ present, active, ready int }

func (t tally) plus(u tally) tally {
	return tally{t.present + u.present, t.active + u.active, t.ready + u.ready}
}

func (t tally) minus(u tally) tally {
	return tally{t.present - u.present, t.active - u.active, t.ready - u.ready}
}

// A mould is a revision's pod, admitted once and copied for each replica.
// It is a cache, and outlives undo.
type mould struct {
	epoch       int
	pod         *v1.Pod
	assumptions []string
}

// ownLabels differ between the pods of one revision.
var ownLabels = []string{appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel, indexLabel}

func (wl *Workload) withOwnLabels(labels map[string]string, s slot) map[string]string {
	switch {
	case wl.Kind == KindStatefulSet:
		return with(labels, appsv1.StatefulSetPodNameLabel, s.name, appsv1.PodIndexLabel, strconv.Itoa(s.ordinal))
	case wl.indexed():
		return with(labels, indexLabel, strconv.Itoa(s.ordinal))
	}
	return labels
}

func (r *revision) podTemplate() *v1.PodTemplateSpec {
	if r.template != nil || r.sample == nil {
		return r.template
	}
	t := &v1.PodTemplateSpec{Spec: r.sample.Spec}
	t.Labels, t.Annotations = r.sample.Labels, r.sample.Annotations
	t.Spec.NodeName = ""
	if pinnedTo(r.sample) != "" {
		t.Spec.Affinity = withRequiredNodes(t.Spec.Affinity, nil)
	}
	return t
}

// raw is the pod that a controller sends, but for what sets one replica apart.
func (r *revision) raw(wl *Workload) *v1.Pod {
	t := r.podTemplate()
	pod := &v1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: KindPod}, Spec: t.Spec}
	pod.Namespace, pod.Name, pod.Labels, pod.Annotations = wl.Namespace, wl.Name, t.Labels, t.Annotations
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: wl.Kind, Name: r.owner, Controller: ptr.To(true)}
	switch wl.Kind {
	case KindPod:
		pod.OwnerReferences = t.OwnerReferences
		return pod
	case KindDeployment:
		owner.Kind = KindReplicaSet
		pod.Labels = with(pod.Labels, appsv1.DefaultDeploymentUniqueLabelKey, r.hash)
	case KindStatefulSet:
		pod.Labels = with(pod.Labels, appsv1.ControllerRevisionHashLabelKey, r.hash)
	case KindDaemonSet:
		pod.Labels = with(pod.Labels, appsv1.ControllerRevisionHashLabelKey, r.hash, "pod-template-generation", r.hash)
		pod.Spec.Tolerations = withDaemonTolerations(&pod.Spec)
	case KindJob, KindCronJob:
		owner.APIVersion, owner.Kind = "batch/v1", KindJob
		uid := cmp.Or(pod.Labels[batchv1.ControllerUidLabel], r.hash)
		pod.Labels = with(pod.Labels, batchv1.JobNameLabel, r.owner, "job-name", r.owner, batchv1.ControllerUidLabel, uid, "controller-uid", uid)
	case KindReplicationController:
		owner.APIVersion = "v1"
	}
	pod.OwnerReferences = []metav1.OwnerReference{owner}
	return pod
}

// with returns a copy of labels with keys and values added.
func with(labels map[string]string, pairs ...string) map[string]string {
	out := make(map[string]string, len(labels)+len(pairs)/2)
	maps.Copy(out, labels)
	for pair := range slices.Chunk(pairs, 2) {
		out[pair[0]] = pair[1]
	}
	return out
}

// A slot is what sets one replica apart.
type slot struct {
	name    string
	ordinal int
	node    string
	heirOf  *v1.Pod // for an operator, whose pods may all differ
}

// draft returns the admitted pod for a slot, and changes nothing.
func (w *World) draft(wl *Workload, r *revision, s slot) (*v1.Pod, error) {
	if s.heirOf != nil {
		return reborn(s.heirOf), nil
	}
	if r.mould.pod == nil || r.mould.epoch != w.counters.epoch || r.mould.pod.Name != s.name && readsOwnLabels(&r.mould.pod.Spec) {
		raw := r.raw(wl)
		raw.Name, raw.Labels = s.name, wl.withOwnLabels(raw.Labels, s)
		cast, err := w.admit(wl, r, raw)
		if err != nil {
			return nil, err
		}
		r.mould = cast
	}
	pod := *r.mould.pod
	pod.Name, pod.Labels = s.name, wl.withOwnLabels(pod.Labels, s)
	switch wl.Kind {
	case KindStatefulSet:
		pod.Spec.Volumes = wl.volumesOf(r, &pod)
	case KindDaemonSet:
		if s.node != "" {
			pod.Spec.NodeName, pod.Spec.Affinity = "", withRequiredNodes(pod.Spec.Affinity, onlyNode(s.node))
		}
	}
	return &pod, nil
}

// readsOwnLabels reports whether admission would write one replica's labels into its selectors.
func readsOwnLabels(spec *v1.PodSpec) bool {
	own := func(keys []string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(ownLabels, key) })
	}
	reads := func(t v1.PodAffinityTerm) bool { return own(t.MatchLabelKeys) || own(t.MismatchLabelKeys) }
	prefers := func(t v1.WeightedPodAffinityTerm) bool { return reads(t.PodAffinityTerm) }
	terms := engine.TermsOf(spec)
	return slices.ContainsFunc(terms.Affinity, reads) || slices.ContainsFunc(terms.Anti, reads) ||
		slices.ContainsFunc(terms.PreferredAffinity, prefers) || slices.ContainsFunc(terms.PreferredAnti, prefers) ||
		slices.ContainsFunc(spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool { return own(c.MatchLabelKeys) })
}

// NextPod returns the pod that a workload would create next, as the API server
// would store it, or else the server's refusal. It changes nothing and ignores
// quota. A DaemonSet's pod is not yet tied to a node, and claims may not exist yet.
func (w *World) NextPod(wl *Workload) (*v1.Pod, error) {
	r := wl.current()
	switch {
	case wl.Kind == KindPod && r.template == nil:
		pod := *r.sample
		pod.Spec.NodeName, pod.Status = "", v1.PodStatus{}
		return &pod, nil
	case r.podTemplate() == nil:
		return nil, errors.New(wl.Unchecked)
	}
	return w.draft(wl, r, w.nextSlot(wl))
}

func (w *World) nextSlot(wl *Workload) slot {
	if wl.Kind != KindStatefulSet {
		s, _ := w.freeSlot(wl, wl.serial)
		s.ordinal = wl.freeIndexes()()
		return s
	}
	ordinal := wl.firstOrdinal()
	for w.podAt(wl, ordinal) != nil {
		ordinal++
	}
	return wl.slotAt(ordinal)
}

// freeSlot makes up a name that no other pod has or could claim, and returns the serial to go on from.
func (w *World) freeSlot(wl *Workload, serial int) (slot, int) {
	if wl.Kind == KindPod {
		return slot{name: wl.Name}, serial
	}
	stem := wl.Name
	if w.Workload(Ref{wl.Namespace, KindStatefulSet, stem}) != nil {
		stem += "-" + strings.ToLower(wl.Kind)
	}
	for ; ; serial++ {
		if name := stem + "-" + strconv.Itoa(serial); w.nameFree(wl.Namespace, name) {
			return slot{name: name}, serial + 1
		}
	}
}

func (w *World) nameFree(namespace, name string) bool {
	return w.Pod(namespace, name) == nil && w.Workload(Ref{namespace, KindPod, name}) == nil
}

// newRevision makes a template the workload's current one.
func (w *World) newRevision(wl *Workload, template *v1.PodTemplateSpec) *revision {
	// The hash need only differ from every other: no real one holds a vowel.
	r := &revision{template: template, owner: wl.Name, hash: "new" + strings.TrimPrefix(string(w.newUID()), "berth-")}
	if len(wl.revisions) > 0 {
		r.earlier = wl.current()
	}
	push(w, &wl.revisions, r)
	if d, ok := wl.Object.(*appsv1.Deployment); ok && d.Spec.Selector != nil {
		// The default spread constraints count the pods that the ReplicaSet selects.
		r.owner += "-" + r.hash
		rs := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: wl.Namespace, Name: r.owner}}
		rs.Spec.Selector = &metav1.LabelSelector{
			MatchLabels:      with(d.Spec.Selector.MatchLabels, appsv1.DefaultDeploymentUniqueLabelKey, r.hash),
			MatchExpressions: d.Spec.Selector.MatchExpressions,
		}
		w.engine.Apply(rs)
	}
	return r
}

func templateOf(wl *Workload) *v1.PodTemplateSpec {
	if pod, ok := wl.Object.(*v1.Pod); ok {
		return &v1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	}
	template, _ := admission.Template(wl.Object)
	return template
}
