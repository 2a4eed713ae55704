package sim

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"

	"github.com/berth-scheduler/berth/internal/object"
)

// A revision is one template of a workload, and the pods made from it.
type revision struct {
	template *v1.PodTemplateSpec // nil if the snapshot holds only its pods
	hash     string
	owner    string // the name of its pods' controller, which for a Deployment is a ReplicaSet
	replicas int    // how many pods it should have, where the controller goes by numbers
	podCounts

	sample   *object.Pod // one of its pods in the snapshot
	earlier  *revision   // where to find a sample, if it has none
	cohort   *cohort
	admitted admitted
	ranked   ranked
}

type podCounts struct{ present, active, ready int }

func (t podCounts) plus(u podCounts) podCounts {
	return podCounts{t.present + u.present, t.active + u.active, t.ready + u.ready}
}

func (t podCounts) minus(u podCounts) podCounts {
	return podCounts{t.present - u.present, t.active - u.active, t.ready - u.ready}
}

func (t podCounts) times(n int) podCounts { return podCounts{t.present * n, t.active * n, t.ready * n} }

// admitted is a revision's pod, sent through admission once for all replicas.
// It is a cache, and outlives undo.
type admitted struct {
	epoch       int
	pod         *v1.Pod // as a shape
	name        string  // that it was admitted under
	uid         types.UID
	assumptions []string
}

func (wl *Workload) withOwnLabels(labels map[string]string, s slot) map[string]string {
	switch {
	case s.member != nil:
		return wl.withMemberLabels(with(labels, appsv1.StatefulSetPodNameLabel, s.name), s.member)
	case wl.Is(kinds.Ordinal):
		return with(labels, appsv1.StatefulSetPodNameLabel, s.name, appsv1.PodIndexLabel, strconv.Itoa(s.ordinal))
	case wl.Set.Indexed:
		return with(labels, indexLabel, strconv.Itoa(s.ordinal))
	}
	return labels
}

func (r *revision) podTemplate() *v1.PodTemplateSpec {
	if r.template != nil || r.sample == nil {
		return r.template
	}
	t := &v1.PodTemplateSpec{Spec: r.sample.Shape.Spec}
	t.Labels, t.Annotations = r.sample.Shape.Labels, r.sample.Shape.Annotations
	if pinnedTo(r.sample) != "" {
		t.Spec.Affinity = withRequiredNodes(t.Spec.Affinity, nil)
	}
	return t
}

// raw is the pod that a controller sends, but for what sets one replica apart.
func (r *revision) raw(wl *Workload) *v1.Pod { return r.rawInto(new(v1.Pod), wl) }

func (r *revision) rawInto(pod *v1.Pod, wl *Workload) *v1.Pod {
	t := r.podTemplate()
	*pod = v1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kinds.Pod}, Spec: t.Spec}
	pod.Namespace, pod.Name, pod.Labels, pod.Annotations = wl.Namespace, wl.Name, t.Labels, t.Annotations
	k := wl.Adapter
	switch wl.Set.Style {
	case kinds.Bare:
		pod.OwnerReferences = t.OwnerReferences
		return pod
	case kinds.PerNode:
		pod.Spec.Tolerations = withDaemonTolerations(&pod.Spec)
	}
	pod.Labels = r.podLabels(wl)
	owner := cmp.Or(k.Owner, metav1.TypeMeta{APIVersion: "apps/v1", Kind: wl.Kind})
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: r.owner, Controller: new(true)}}
	return pod
}

// podLabels are those of its template, and what its controller adds to each pod alike.
func (r *revision) podLabels(wl *Workload) map[string]string {
	labels, k, hash := r.podTemplate().Labels, wl.Adapter, r.hash
	if wl.Is(kinds.Batch) {
		hash = cmp.Or(labels[k.HashLabels[0]], hash) // the API server has put a Job's in its template
	}
	added := make([]string, 0, 8)
	for _, key := range k.HashLabels {
		added = append(added, key, hash)
	}
	for _, key := range k.NameLabels {
		added = append(added, key, r.owner)
	}
	if len(added) == 0 {
		return labels
	}
	if r.sample != nil && isUnion(r.sample.Shape.Labels, labels, added) {
		return r.sample.Shape.Labels
	}
	return with(labels, added...)
}

// isUnion reports whether all is what [with] would make of labels and pairs.
func isUnion(all, labels map[string]string, pairs []string) bool {
	for i := 0; i < len(pairs); i += 2 {
		if _, both := labels[pairs[i]]; both || pairs[i+1] == "" || all[pairs[i]] != pairs[i+1] {
			return false
		}
	}
	for key, value := range labels {
		if had, ok := all[key]; !ok || had != value {
			return false
		}
	}
	return len(all) == len(labels)+len(pairs)/2
}

// with returns a copy of labels with keys and values added.
func with(labels map[string]string, pairs ...string) map[string]string {
	out := make(map[string]string, len(labels)+len(pairs)/2)
	maps.Copy(out, labels)
	for ; len(pairs) > 0; pairs = pairs[2:] {
		out[pairs[0]] = pairs[1]
	}
	return out
}

// draft returns the admitted pod for a slot, and changes nothing.
func (w *World) draft(wl *Workload, r *revision, s slot) (*v1.Pod, error) {
	if s.heirOf != nil {
		return reborn(s.heirOf), nil
	}
	if err := w.admitOnce(wl, r, s); err != nil {
		return nil, err
	}
	pod := *r.admitted.pod
	pod.Name, pod.UID, pod.Labels = s.name, r.admitted.uid, wl.withOwnLabels(pod.Labels, s)
	w.controller(wl).fit(wl, r, &pod, s)
	return &pod, nil
}

// shapeFor is like draft, but returns one shape for all replicas that differ only in name.
func (w *World) shapeFor(wl *Workload, r *revision, s slot) (*v1.Pod, error) {
	if !wl.interchangeable() {
		return w.draft(wl, r, s)
	}
	if err := w.admitOnce(wl, r, s); err != nil {
		return nil, err
	}
	a := &r.admitted
	if a.pod.Spec.NodeName != "" || mountsClaim(a.pod) || ownsClaims(a.pod) {
		return w.draft(wl, r, s)
	}
	return a.pod, nil
}

// interchangeable reports whether its controller gives a pod nothing of its own but a name.
func (wl *Workload) interchangeable() bool {
	return (wl.Is(kinds.Replicated) || wl.Is(kinds.Batch)) && !wl.Set.Indexed
}

func (w *World) admitOnce(wl *Workload, r *revision, s slot) error {
	return w.admitOnceIn(&w.unadmitted, wl, r, s)
}

// admitOnceIn has room for the pod on its way. See [World.NextShapes] before making it change anything else.
func (w *World) admitOnceIn(room *v1.Pod, wl *Workload, r *revision, s slot) error {
	if a := &r.admitted; a.pod != nil && a.epoch == w.counters.epoch && (a.name == s.name || !readsOwnLabels(&a.pod.Spec, s)) {
		return nil
	}
	raw := r.rawInto(room, wl)
	raw.Name, raw.Labels = s.name, wl.withOwnLabels(raw.Labels, s)
	fresh, err := w.admit(wl, r, raw)
	if err == nil {
		w.resize(wl, &fresh)
	}
	if err != nil {
		return err
	}
	fresh.name, fresh.uid = fresh.pod.Name, fresh.pod.UID
	fresh.pod.Name, fresh.pod.UID = "", object.SharedUID
	r.admitted = fresh
	return nil
}

// readsOwnLabels reports whether admission would write one replica's labels into its selectors.
func readsOwnLabels(spec *v1.PodSpec, s slot) bool {
	own := func(keys []string) bool {
		return slices.ContainsFunc(keys, func(key string) bool {
			return slices.Contains(kinds.OrdinalLabels, key) || s.member != nil && s.member.Labels[key] != ""
		})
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
	case wl.Is(kinds.Bare) && r.template == nil:
		pod := r.sample.Whole()
		pod.Spec.NodeName, pod.Status = "", v1.PodStatus{}
		return pod, nil
	case r.podTemplate() == nil:
		return nil, errors.New(wl.Unchecked)
	}
	return w.draft(wl, r, w.controller(wl).nextSlot(wl))
}

// NextShape is NextPod for a caller that reads no name and changes nothing, and so can do without a copy.
func (w *World) NextShape(wl *Workload) (*v1.Pod, error) {
	if r := wl.current(); wl.interchangeable() && r.podTemplate() != nil {
		return w.shapeFor(wl, r, w.controller(wl).nextSlot(wl))
	}
	return w.NextPod(wl)
}

func (s *store) nameFree(namespace, name string) bool {
	return s.Pod(namespace, name) == nil && s.Workload(Ref{namespace, kinds.Pod, name}) == nil
}

// newRevision makes a template the workload's current one.
func (w *World) newRevision(wl *Workload, template *v1.PodTemplateSpec) *revision {
	// The hash need only differ from every other: no real one holds a vowel.
	r := &revision{template: template, owner: wl.stem(), hash: "new" + strings.TrimPrefix(string(w.newUID()), "berth-")}
	if len(wl.revisions) > 0 {
		r.earlier = wl.current()
	}
	push(w, &wl.revisions, r)
	if selector := wl.Set.Selector; wl.Adapter.Rolls && wl.Is(kinds.Replicated) && selector != nil {
		// The default spread constraints count the pods that the ReplicaSet selects.
		r.owner += "-" + r.hash
		rs := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: wl.Namespace, Name: r.owner}}
		rs.Spec.Selector = &metav1.LabelSelector{
			MatchLabels:      with(selector.MatchLabels, wl.Adapter.HashLabels[0], r.hash),
			MatchExpressions: selector.MatchExpressions,
		}
		w.engine.Apply(rs)
	}
	return r
}
