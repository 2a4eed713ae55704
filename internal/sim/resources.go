package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/kinds/adapter"
	"github.com/berth-scheduler/berth/internal/object"
)

// resources plays the operators of the custom resources that have an adapter.
// Each set of pods is a workload, whose Object is the set's stand-in.
type resources struct {
	*World
	catalog   adapter.Catalog
	parsed    map[*unstructured.Unstructured]*adapter.Adapter // a cache, which outlives undo
	all       map[Ref]*resource
	filed     map[address][]string     // the names of the stored ones; read through namesAt
	askers    map[address][]*resource  // by what they seek, and by what they have found
	manifests map[Ref]*object.Manifest // the last applied to each
	vpas      map[Ref][]*VPA           // by target
	made      map[Ref][]*Workload      // what the snapshot shows an owner to have made; never changes
	changed   map[Ref]bool             // those whose operator has yet to act
	deferred  bool                     // until all of a turn's manifests are in
}

func newResources(w *World) resources {
	return resources{World: w, parsed: map[*unstructured.Unstructured]*adapter.Adapter{}, all: map[Ref]*resource{}, filed: map[address][]string{}, askers: map[address][]*resource{},
		manifests: map[Ref]*object.Manifest{}, vpas: map[Ref][]*VPA{}, made: map[Ref][]*Workload{}, changed: map[Ref]bool{}}
}

// A resource is a custom one that makes pods.
type resource struct {
	ref       Ref
	expansion *adapter.Expansion // that its sets follow; nil if it has never had any
	asked     *adapter.Expansion // the latest
	sets      []*Workload
	doomed    []*Pod // those whose group has lost a member
}

func (r *resources) adapterOf(object runtime.Object) *adapter.Adapter {
	if custom, ok := object.(*unstructured.Unstructured); ok {
		return r.catalog.For(custom.GroupVersionKind().GroupKind())
	}
	return nil
}

// learn takes in an adapter. The readers have checked it.
func (r *resources) learn(object runtime.Object) {
	custom, ok := object.(*unstructured.Unstructured)
	if !ok || !adapter.Defines(custom) {
		return
	}
	if r.parsed[custom] == nil {
		r.parsed[custom], _ = adapter.Parse(custom)
	}
	if a := r.parsed[custom]; a != nil {
		set(r, &r.catalog, r.catalog.With(a))
	}
}

// put stores an object that has an adapter, and returns the first workload that comes of it, unless that is deferred.
func (r *resources) put(object *unstructured.Unstructured) (*Workload, error) {
	ref := RefOf(object)
	if ref.Name == "" {
		m := r.manifests[Ref{ref.Namespace, ref.Kind, object.GetGenerateName()}]
		object = object.DeepCopy()
		ref.Name = object.GetGenerateName() + string(r.newUID())
		object.SetName(ref.Name)
		put(r, r.manifests, ref, m)
	}
	if err := checkScaler(object); err != nil {
		return nil, err
	}
	if r.write(ref, object); vpaOf(object) != nil || len(r.vpas) > 0 {
		r.rulesChanged()
	}
	r.touch(ref, object)
	workloads, err := r.act()
	if len(workloads) == 0 {
		return nil, err
	}
	return workloads[0], nil
}

// need notes the custom kinds that it takes to know a workload's pods.
func (r *resources) need(wl *Workload) {
	if len(r.gaps.custom) == 0 {
		return
	}
	needed := []schema.GroupKind{adapter.VPAKind}
	if wl.Manifest != nil && wl.Scalable() {
		needed = append(needed, adapter.ScaledObjectKind)
	}
	if wl.Manifest != nil && wl.resource != nil {
		needed = append(needed, groupKindOf(wl.resource.ref))
		for _, q := range wl.resource.asked.Queries {
			needed = append(needed, schema.ParseGroupKind(q.Kind))
		}
	}
	for _, kind := range needed {
		if a := r.catalog.For(kind); a != nil {
			r.Need(wl, r.gaps.custom[a.Resource+"."+a.Group])
		}
	}
}

// index enters a custom resource or LimitRange that is about to be stored.
func (r *resources) index(ref Ref, object runtime.Object) {
	r.learn(object)
	for _, at := range addressesOf(ref, object) {
		put(r, r.filed, at, append(r.filed[at], ref.Name))
	}
	r.indexVPA(ref, object)
}

// touch notes that an object has changed or gone, for the resources that depend on it.
func (r *resources) touch(ref Ref, object runtime.Object) {
	if a := r.adapterOf(object); a != nil && a.HasWorkloads() {
		put(r, r.changed, ref, true)
	}
	if len(r.askers) == 0 {
		return
	}
	asks := func(q adapter.Query) bool { return q.Kind == ref.Kind && answers(q, object.(metav1.Object)) }
	for _, at := range append(addressesOf(ref, object), address{Ref: ref}) {
		for _, res := range r.askers[at] {
			if slices.ContainsFunc(res.asked.Queries, asks) || res.reads(ref) {
				put(r, r.changed, res.ref, true)
			}
		}
	}
}

func (res *resource) reads(ref Ref) bool {
	return slices.ContainsFunc(res.asked.Related, func(o *unstructured.Unstructured) bool { return StoredAs(o) == ref })
}

func answers(q adapter.Query, object metav1.Object) bool {
	return (q.Name == "" || q.Name == object.GetName()) && labels.SelectorFromSet(q.Labels).Matches(labels.Set(object.GetLabels()))
}

// StoredAs names an object that an adapter has read, which may be a copy of a built-in one.
func StoredAs(object *unstructured.Unstructured) Ref {
	if object.GetAPIVersion() == "" {
		return Ref{object.GetNamespace(), object.GetKind(), object.GetName()}
	}
	return RefOf(object)
}

func (r *resources) expand(res *resource) (*adapter.Expansion, error) {
	namespace := res.ref.Namespace
	e, err := r.catalog.Expand(r.objects[res.ref].(*unstructured.Unstructured), func(q adapter.Query) (found []*unstructured.Unstructured) {
		at := addressOf(namespace, q)
		r.follow(res, at)
		for _, name := range r.namesAt(at) {
			stored := r.objects[Ref{namespace, q.Kind, name}]
			if stored == nil || !answers(q, stored.(metav1.Object)) {
				continue
			}
			r.follow(res, address{Ref: Ref{namespace, q.Kind, name}})
			custom, ok := stored.(*unstructured.Unstructured)
			if !ok {
				fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(stored) // one of Kubernetes' own types
				custom = &unstructured.Unstructured{Object: fields}
				custom.SetAPIVersion("")
				custom.SetKind(q.Kind)
			}
			found = append(found, custom)
		}
		return found
	})
	set(r, &res.asked, e)
	pods := 0
	for _, s := range e.Sets {
		if pods += s.Replicas; pods > MaxReplicas && err == nil {
			at := adapter.Field{Object: s.Object, Path: cmp.Or(s.ReplicasPath, field.NewPath("spec"))}
			err = &adapter.Fault{Field: at, Detail: fmt.Sprintf("berth plans at most %d pods of one workload", MaxReplicas)}
		}
	}
	return e, err
}

func (r *resources) resource(ref Ref) *resource {
	if r.all[ref] == nil {
		put(r, r.all, ref, &resource{ref: ref})
	}
	return r.all[ref]
}

// act has the operators of the changed resources do their work, and returns the workloads concerned.
func (r *resources) act() (workloads []*Workload, _ error) {
	if len(r.changed) == 0 || r.deferred {
		return nil, nil
	}
	refs := slices.SortedFunc(maps.Keys(r.changed), Ref.Compare)
	var parts []Ref
	for _, ref := range refs {
		drop(r, r.changed, ref)
		switch a := r.adapterOf(r.objects[ref]); {
		case a == nil && r.all[ref] != nil:
			r.remove(r.all[ref])
		case a == nil:
		case !a.MakesPods():
			parts = append(parts, ref)
		default:
			sets, err := r.reconcile(r.resource(ref))
			if err != nil {
				return nil, r.located(ref, err)
			}
			workloads = append(workloads, sets...)
		}
	}
	for _, ref := range parts {
		if !slices.ContainsFunc(r.askers[address{Ref: ref}], func(res *resource) bool { return res.reads(ref) }) {
			whole := r.adapterOf(r.objects[ref]).Whole().Kind
			workloads = append(workloads, r.giveUp(ref, fmt.Sprintf("its %s is neither in the cluster nor among the manifests", whole)))
		}
	}
	for _, wl := range workloads {
		r.NeedWorkload(wl)
	}
	return workloads, nil
}

// located gives an error of expanding a resource its file and line.
func (r *resources) located(ref Ref, err error) error {
	if fault, ok := errors.AsType[*adapter.Fault](err); ok {
		if ref = StoredAs(fault.Object); r.manifestOf(ref) != nil {
			return r.manifestOf(ref).Refusal(field.ErrorList{field.Invalid(fault.Path, field.OmitValueType{}, fault.Detail)})
		}
	}
	if m := r.manifestOf(ref); m != nil {
		return fmt.Errorf("%s: %s: %w", m.Origin, ref, err)
	}
	return fmt.Errorf("%s: %w", ref, err)
}

func (r *resources) manifestOf(ref Ref) *object.Manifest {
	if wl := r.Workload(ref); wl != nil {
		return wl.Manifest
	}
	return r.manifests[ref]
}

// manifestFor is the manifest of an object of a resource, or else of any other that has had a say.
func (r *resources) manifestFor(res *resource, object *unstructured.Unstructured) *object.Manifest {
	m := cmp.Or(r.manifestOf(StoredAs(object)), r.manifests[res.ref])
	for _, other := range res.asked.Related {
		m = cmp.Or(m, r.manifestOf(StoredAs(other)))
	}
	return m
}

// giveUp makes a resource a workload that cannot be checked.
func (r *resources) giveUp(ref Ref, reason string) *Workload {
	wl := r.putOpaque(r.objects[ref].(*unstructured.Unstructured))
	wl.Unchecked, wl.Set.Opaque, wl.Manifest = reason, reason, r.manifests[ref]
	return wl
}

func (r *resources) reconcile(res *resource) ([]*Workload, error) {
	e, err := r.expand(res)
	if err != nil {
		return nil, err
	}
	running := res.expansion
	if !slices.ContainsFunc(res.sets, func(wl *Workload) bool { return wl.podCount() > 0 }) || r.applied[res.ref] {
		running = nil
	}
	if reason := cmp.Or(e.Unchecked, e.Uncovered(running)); reason != "" {
		if len(res.sets) == 0 {
			wl := r.giveUp(res.ref, reason)
			wl.Manifest = r.manifestFor(res, wl.Object.(*unstructured.Unstructured))
			return []*Workload{wl}, nil
		}
		for _, wl := range res.sets {
			save(r, wl)
			wl.Set.Opaque, wl.Action, wl.Manifest = reason, Rollout, r.manifestFor(res, wl.Custom.Object)
		}
		return res.sets, nil
	}

	r.assumeNamespace(res.ref.Namespace)
	previous, known := res.expansion, res.expansion != nil
	if !known {
		r.adopt(res, e, false)
	}
	old, added := res.sets, false
	sets := make([]*Workload, len(e.Sets))
	for i, s := range e.Sets {
		ref, replicas := refOfSet(s), s.Replicas
		wl := r.Workload(ref)
		switch {
		case wl == nil || wl.Custom == nil:
			wl, added = r.addSet(res, s), true
		case known:
			if e.Ends && s.Replicas == wl.Custom.Replicas {
				replicas = wl.Replicas // the rest have finished
			}
			s = s.After(wl.Custom)
		default:
			r.Assume(fmt.Sprintf("the template of %s/%s is assumed to change: the snapshot lacks the resource", ref.Namespace, ref))
			s = s.Over(wl.Custom.Template)
		}
		standIn := r.attach(wl, s, replicas)
		template, _ := admission.Template(standIn)
		sets[i] = r.putWorkload(ref, standIn, template)
		set(r, &wl.Manifest, r.manifestFor(res, s.Object))
	}
	for _, wl := range old {
		switch {
		case slices.Contains(sets, wl):
		case added && wl.podCount() > 0:
			r.Assume(fmt.Sprintf("the pods of %s/%s are assumed to stay until those that replace them run", wl.Namespace, wl))
		default:
			r.deleteWorkload(wl)
		}
	}
	set(r, &res.sets, sets)
	set(r, &res.expansion, e)
	r.number(res)
	if wl := r.Workload(ownRef(r.objects[res.ref])); wl != nil && wl.Custom == nil && wl.podCount() == 0 {
		r.forget(wl) // it could not be checked until now
	}
	r.putBudgets(previous, e)
	return sets, nil
}

// addSet makes a workload with no pods, in place of any of its name.
func (r *resources) addSet(res *resource, s *adapter.Set) *Workload {
	wl := &Workload{Ref: refOfSet(s), Set: kinds.PodSet{Style: s.Style}, resource: res, roster: &roster{}}
	if other := r.Workload(wl.Ref); other != nil {
		r.forget(other)
	}
	put(r, r.namespace(wl.Namespace).workloads, wl.Ref, wl)
	if s.Style == kinds.PerNode {
		wl.targeted, wl.reach = map[string][]*Pod{}, &daemonReach{}
		push(r, &r.daemonSets, wl)
	}
	return wl
}

// attach gives a workload its set, and returns the set's stand-in.
func (r *resources) attach(wl *Workload, s *adapter.Set, replicas int) runtime.Object {
	whole := r.objects[wl.resource.ref].(metav1.Object)
	annotations := map[string]string{}
	maps.Copy(annotations, whole.GetAnnotations())
	maps.Copy(annotations, s.Object.GetAnnotations())
	standIn := s.StandIn(wl.Kind, metav1.ObjectMeta{Namespace: wl.Namespace, Name: wl.Name, Labels: s.Object.GetLabels(), Annotations: annotations}, replicas)
	r.chain.Default(standIn)
	kind := *kinds.Of(standIn)
	if s.RevisionLabel != "" {
		kind.HashLabels = []string{s.RevisionLabel}
	}
	save(r, wl)
	wl.Custom, wl.Adapter = s, &kind
	if s.Style == kinds.Ordinal && !s.PooledOrdinals && r.objects[Ref{wl.Namespace, kinds.StatefulSet, s.Name}] == nil {
		// The default spread constraints count the pods that a StatefulSet selects.
		r.engine.Apply(&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: wl.Namespace, Name: s.Name}, Spec: appsv1.StatefulSetSpec{Selector: s.Selector}})
	}
	return standIn
}

// putBudgets makes the budgets that have changed. What the cluster has of the others stands.
func (r *resources) putBudgets(previous, next *adapter.Expansion) {
	was := map[string]*policyv1.PodDisruptionBudget{}
	if previous != nil {
		for _, b := range previous.Budgets {
			was[b.Name] = b
		}
	}
	for _, b := range next.Budgets {
		if old := was[b.Name]; old == nil || !equality.Semantic.DeepEqual(old.Spec, b.Spec) {
			_, _ = r.Put(b) // cannot fail for a budget
		}
		delete(was, b.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(was)) {
		r.Delete(was[name])
	}
}

func (r *resources) remove(res *resource) {
	for _, wl := range res.sets {
		r.deleteWorkload(wl)
	}
	r.putBudgets(res.expansion, &adapter.Expansion{})
	set(r, res, resource{ref: res.ref, asked: &adapter.Expansion{}})
}
