package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/kinds/adapter"
)

// A snapshot is first loaded as if no kind had an adapter. A resource's sets then take the pods of
// the workloads that its operator made, which go. That way each pod is counted once, and the same
// can be done later for a resource that only a manifest has.

func groupKindOf(ref Ref) schema.GroupKind { return schema.ParseGroupKind(ref.Kind) }

// load gives the snapshot's resources their sets. One that cannot be expanded is left to its pods.
func (r *resources) load() {
	var refs []Ref
	for kind := range r.filed {
		if kind.label != (label{}) {
			continue
		}
		if a := r.catalog.For(groupKindOf(kind.Ref)); a != nil && a.MakesPods() {
			for _, name := range r.namesAt(kind) {
				refs = append(refs, Ref{kind.Namespace, kind.Kind, name})
			}
		}
	}
	if len(refs)+len(r.owners) == 0 {
		return
	}
	// A resource that another made, as a RayService does a RayCluster, is part of that one.
	makers := map[Ref]Ref{}
	refs = slices.DeleteFunc(refs, func(ref Ref) bool {
		owner := metav1.GetControllerOf(r.objects[ref].(metav1.Object))
		if owner == nil {
			return false
		}
		maker := r.objects[Ref{ref.Namespace, schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind().String(), owner.Name}]
		if a := r.adapterOf(maker); a == nil || !a.MakesPods() {
			return false
		}
		makers[ownRef(r.objects[ref])] = ownRef(maker)
		return true
	})
	for _, ns := range r.namespaces {
		for _, wl := range ns.workloads {
			if owner := wl.maker(); owner.Kind != "" && owner.Kind != kinds.CronJob {
				owner = cmp.Or(makers[owner], owner)
				r.made[owner] = append(r.made[owner], wl)
			}
			if wl.Operated() && wl.podCount() > 0 {
				owner := metav1.GetControllerOfNoCopy(wl.pods()[0].Pod)
				if r.catalog.For(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()) != nil {
					wl.Unchecked = fmt.Sprintf("the snapshot has only the pods of this %s, and nothing that tells how it makes more", wl.Kind)
				}
			}
		}
	}
	slices.SortFunc(refs, Ref.Compare)
	for _, ref := range refs {
		res := r.resource(ref)
		if e, err := r.expand(res); err == nil && e.Unchecked == "" {
			r.adopt(res, e, true)
			res.expansion = e
			r.number(res)
		}
	}
}

// maker names the object that controls it, or its pods if it has no object of its own. The Kind is "" if none does.
func (wl *Workload) maker() Ref {
	switch {
	case wl.Operated():
		return wl.Ref
	case wl.Object == nil || wl.Is(kinds.Bare):
		return Ref{}
	}
	return controllerOf(wl.Object.(metav1.Object))
}

// donorsOf lists the workloads that a resource's operator has made.
func (r *resources) donorsOf(res *resource, e *adapter.Expansion) []*Workload {
	own := ownRef(r.objects[res.ref])
	donors := slices.Clone(r.made[own])
	for _, s := range e.Sets {
		donors = append(donors, r.made[Ref{own.Namespace, e.Via, s.Name}]...)
	}
	for _, d := range donors {
		for _, p := range d.pods() {
			donors = append(donors, r.made[Ref{own.Namespace, kinds.Pod, p.Name}]...)
		}
	}
	slices.SortFunc(donors, compareWorkloads)
	return slices.DeleteFunc(slices.Compact(donors), func(d *Workload) bool { return d.deleted })
}

// A gift is what one donor has for one set.
type gift struct {
	donor *Workload
	pods  []*Pod
}

// adopt makes the sets that the cluster has something of or, for a resource that is in the cluster, all of them.
func (r *resources) adopt(res *resource, e *adapter.Expansion, inCluster bool) {
	gifts, byName := map[*adapter.Set][]gift{}, map[string]*adapter.Set{}
	for _, s := range e.Sets {
		byName[s.Name] = s
	}
	for _, d := range r.donorsOf(res, e) {
		setOf := func(labels map[string]string) *adapter.Set {
			if s := byName[d.Name]; s != nil && (!d.Operated() || d.Kind == e.Via) {
				return s
			}
			i := slices.IndexFunc(e.Sets, func(s *adapter.Set) bool { return len(e.Sets) == 1 || s.Selects(labels) })
			if i < 0 {
				i = slices.IndexFunc(e.Sets, func(s *adapter.Set) bool { return refOfSet(s) == d.Ref })
			}
			if i < 0 {
				return nil
			}
			return e.Sets[i]
		}
		pods := map[*adapter.Set][]*Pod{}
		if t := d.Template(); d.podCount() == 0 && t != nil && (!d.Is(kinds.Batch) || e.Ends) {
			pods[setOf(t.Labels)] = nil
		}
		for _, p := range d.Pods() {
			// An operator's errands are no part of its sets, unless they prepare a member's place.
			if s := setOf(p.Labels); s != nil && (!d.Is(kinds.Batch) || s.Style == kinds.Batch || s.MemberName(p.Whole()) != p.Name) {
				pods[s] = append(pods[s], p)
			}
		}
		for s, pods := range pods {
			gifts[s] = append(gifts[s], gift{d, pods})
		}
	}
	var sets []*Workload
	for _, s := range e.Sets {
		if inCluster || gifts[s] != nil {
			sets = append(sets, r.adoptSet(res, s, gifts[s], e.Ends))
		}
	}
	set(r, &res.sets, sets)
}

func (r *resources) adoptSet(res *resource, s *adapter.Set, gifts []gift, ends bool) *Workload {
	wl, replicas := r.addSet(res, s), s.Replicas
	current, older := &revision{owner: s.Name, hash: "observed"}, map[*revision]*revision{}
	newest := newestOf(s, gifts)
	isCurrent := func(d *Workload, of *revision) bool {
		return of == d.current() && (s.Style != kinds.Replicated || d == newest.donor)
	}
	active := 0
	for _, g := range gifts {
		for _, p := range g.pods {
			to := current
			if from := p.revision; !isCurrent(g.donor, from) {
				if older[from] == nil {
					older[from] = &revision{template: from.template, sample: from.sample, owner: from.owner, hash: hashOf(s, from), replicas: from.replicas}
					wl.revisions = append(wl.revisions, older[from])
				}
				to = older[from]
			}
			if p.active() {
				active++
			}
			r.move(p, wl, to)
		}
		if g.donor.podCount() == 0 {
			r.forget(g.donor)
			wl.adopted = append(wl.adopted, g.donor.Ref)
		}
	}
	if ends || s.Style == kinds.PerNode || r.applied[res.ref] {
		replicas = active
	}
	current.replicas, wl.revisions = replicas, append(wl.revisions, current)
	if newest.donor != nil {
		from := newest.donor.current()
		template := from.template
		current.owner, current.hash = from.owner, cmp.Or(hashOf(s, from), current.hash)
		if template == nil {
			template = templateOfPod(s, youngest(newest.pods))
		} else if current.sample = from.sample; from.sample != nil && s.Follows() {
			current.sample = new(*from.sample)
			current.sample.Shape = new(*from.sample.Shape)
			current.sample.Shape.Spec.NodeSelector = template.Spec.NodeSelector // it holds for one group only
		}
		s = s.Observed(template, len(older) > 0)
		if newest.donor.Object != nil && !newest.donor.Operated() && (len(older) > 0 || s.Style == kinds.Batch) {
			current.replicas = from.replicas
		}
		if s.Style == kinds.Batch {
			replicas = current.replicas
		}
	}
	wl.describe(r.attach(wl, s, replicas))
	wl.Replicas, wl.Before, current.template = replicas, replicas, wl.Set.Template
	for i := 1; i < len(wl.revisions); i++ {
		wl.revisions[i].earlier = wl.revisions[i-1]
	}
	return wl
}

func hashOf(s *adapter.Set, r *revision) string {
	if t := r.podTemplate(); t != nil && s.RevisionLabel != "" {
		return t.Labels[s.RevisionLabel]
	}
	return r.hash
}

// newestOf returns the gift that shows the set's present template, if any does.
func newestOf(s *adapter.Set, gifts []gift) (newest gift) {
	born := func(g gift) (time int64) {
		if s.CurrentRevision != "" && hashOf(s, g.donor.current()) == s.CurrentRevision {
			return 1 << 62
		}
		if meta, ok := g.donor.Object.(metav1.Object); ok && !g.donor.Operated() {
			return 2*meta.GetCreationTimestamp().Unix() + int64(min(1, g.donor.Replicas))
		}
		return 2 * youngest(g.pods).CreationTimestamp.Meta().Unix()
	}
	for _, g := range gifts {
		shows := g.donor.current().template != nil || len(g.pods) > 0
		if shows && g.donor.Is(kinds.Batch) == (s.Style == kinds.Batch) && (newest.donor == nil || born(g) > born(newest)) {
			newest = g
		}
	}
	return newest
}

func youngest(pods []*Pod) *Pod {
	return slices.MaxFunc(pods, func(a, b *Pod) int { return cmp.Compare(a.CreationTimestamp, b.CreationTimestamp) })
}

// templateOfPod takes from a pod what the API server adds and would not take again, and the claims that its set gives each member.
func templateOfPod(s *adapter.Set, p *Pod) *v1.PodTemplateSpec {
	t := &v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: p.Labels, Annotations: p.Annotations}, Spec: *p.Spec.DeepCopy()}
	spec := &t.Spec
	spec.NodeName, spec.Priority, spec.PreemptionPolicy, spec.Overhead = "", nil, nil, nil
	if p.target != "" {
		spec.Affinity = withRequiredNodes(spec.Affinity, nil)
	}
	for i := range spec.TopologySpreadConstraints {
		spec.TopologySpreadConstraints[i].MatchLabelKeys = nil // they are in its selector by now
	}
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v v1.Volume) bool { return s.Style == kinds.Ordinal && isOwnClaim(v, p.Name) })
	return t
}

func isOwnClaim(v v1.Volume, pod string) bool {
	return v.PersistentVolumeClaim != nil && strings.Contains(v.PersistentVolumeClaim.ClaimName+"-", pod+"-")
}

// move gives a pod to another workload.
func (r *resources) move(p *Pod, to *Workload, revision *revision) {
	r.count(p, podCounts{}.minus(p.podCounts()))
	r.unlist(p)
	save(r, p)
	p.Workload, p.revision = to, revision
	if !to.Is(kinds.PerNode) && p.target != "" {
		set(r, &p.target, "")
	}
	r.enrol(p)
}

// forget drops a workload and leaves its pods.
func (w *World) forget(wl *Workload) {
	if w.Workload(wl.Ref) == wl {
		drop(w, w.namespace(wl.Namespace).workloads, wl.Ref)
	}
	drop(w, w.refused, wl)
	set(w, &wl.deleted, true)
	if wl.Is(kinds.PerNode) {
		set(w, &w.daemonSets, without(w.daemonSets, wl))
	}
}

// number gives the pods of a resource's Ordinal sets their ordinals, which count each set's members from 0.
func (r *resources) number(res *resource) {
	var sets []*adapter.Set
	held, limit := map[*adapter.Set][]int{}, 0
	for _, wl := range res.sets {
		s := wl.Custom
		if sets = append(sets, s); !s.PooledOrdinals {
			continue
		}
		for _, p := range wl.pods() {
			name := s.MemberName(p.Whole())
			if place := ordinalIn(name) - s.FirstOrdinal; place >= 0 && s.Member(place).Name == name {
				held[s], limit = append(held[s], place), max(limit, place+1)
			}
		}
		// A member that has lost its pod still has its claim.
		for place := 0; len(held[s]) < s.Replicas && len(s.Claims) > 0 && place < limit+s.Replicas; place++ {
			claim := s.Member(place).Claims[s.Claims[0].Name]
			if r.objects[Ref{wl.Namespace, kindClaim, claim}] != nil && !slices.Contains(held[s], place) {
				held[s] = append(held[s], place)
			}
		}
	}
	places := adapter.Places(sets, held)
	for _, list := range places {
		for _, place := range list {
			limit = max(limit, place+1)
		}
	}
	for _, wl := range res.sets {
		if !wl.Is(kinds.Ordinal) {
			continue
		}
		m := &members{places: places[wl.Custom], next: limit, seen: map[string]*Pod{}}
		if wl.members != nil {
			maps.Copy(m.seen, wl.members.seen)
		}
		set(r, &wl.members, m)
		ordinals := map[string]int{}
		for i := range min(wl.Replicas+wl.mostSurge(), MaxReplicas) {
			ordinals[wl.member(i).Name] = i + 1
		}
		for _, p := range wl.Pods() {
			name := wl.Custom.MemberName(p.Whole())
			set(r, &p.ordinal, ordinals[name]-1)
			if !p.New && (m.seen[name] == nil || name == p.Name) {
				m.seen[name] = p
			}
		}
	}
}
