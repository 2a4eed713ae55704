package sim

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/kinds/adapter"
)

// Put stores an object in place of the one of its name, with no merge and no
// validation, and returns the workload if it is one. A workload whose template
// differs rolls out. A claim or placed pod of the snapshot is left as it is.
// Only a new claim or a custom resource can fail.
func (w *World) Put(object runtime.Object) (*Workload, error) {
	if _, isGroup := engine.KeyOfGroup(object); isGroup {
		return nil, w.putGroup(object)
	}
	if custom, ok := object.(*unstructured.Unstructured); ok {
		return w.putCustom(custom)
	}
	object = shallowCopy(object)
	if meta := object.(metav1.Object); meta.GetName() == "" {
		meta.SetName(meta.GetGenerateName() + string(w.newUID()))
	}
	ref := RefOf(object)
	if pod, ok := object.(*v1.Pod); ok {
		return w.putPod(ref, pod), nil
	}
	w.chain.Default(object)
	switch o := object.(type) {
	case *v1.PersistentVolumeClaim:
		w.assumeNamespace(ref.Namespace)
		return nil, w.volumes.createClaim(o)
	case *v1.Node:
		w.putNode(o)
		return nil, nil
	case *resourcev1.ResourceClaim:
		if err := w.admitClaim(o); err != nil {
			return nil, err
		}
	case *policyv1.PodDisruptionBudget:
		w.setBudget(ref, o)
	case *v1.PersistentVolume:
		if cmp.Or(o.Status.Phase, v1.VolumePending) == v1.VolumePending {
			o.Status.Phase = v1.VolumeAvailable
		}
	}
	if template, _ := admission.Template(object); template != nil {
		wl := w.putWorkload(ref, object, template)
		w.resources.touch(ref, object)
		_, err := w.resources.act()
		return wl, err
	}
	w.write(ref, object)
	w.rulesChanged()
	return nil, nil
}

// rulesChanged has everything that admission or the scheduler refused tried again.
func (w *World) rulesChanged() {
	w.epochs++
	w.counters.epoch = w.epochs
	w.agenda.news.anything, w.agenda.claims = true, true
	w.retryRefused("")
}

// write keeps an object, and tells all who read its kind.
func (w *World) write(ref Ref, object runtime.Object) {
	w.keep(ref, object)
	w.engine.Apply(object)
}

// keep enters an object in every index but the engine's.
func (w *World) keep(ref Ref, object runtime.Object) {
	switch o := object.(type) {
	case *v1.PersistentVolume:
		w.volumes.noteAvailability(o)
	case *v1.Node:
		w.kubelets.noteReadiness(o)
	case *unstructured.Unstructured, *v1.LimitRange:
		w.resources.index(ref, o)
	}
	put(w, w.objects, ref, object)
	w.chain.Apply(object)
	if target, a := autoscalerOf(object); a != nil {
		put(w, w.autoscalers, target, a)
	}
}

func autoscalerOf(object runtime.Object) (target Ref, a *Autoscaler) {
	switch o := object.(type) {
	case *autoscalingv1.HorizontalPodAutoscaler:
		t := o.Spec.ScaleTargetRef
		return Ref{o.Namespace, kinds.Qualify(t.APIVersion, t.Kind), t.Name}, &Autoscaler{Name: o.Name, Min: int(ptr.Deref(o.Spec.MinReplicas, 1)), Max: int(o.Spec.MaxReplicas)}
	case *autoscalingv2.HorizontalPodAutoscaler:
		t := o.Spec.ScaleTargetRef
		return Ref{o.Namespace, kinds.Qualify(t.APIVersion, t.Kind), t.Name}, &Autoscaler{Name: o.Name, Min: int(ptr.Deref(o.Spec.MinReplicas, 1)), Max: int(o.Spec.MaxReplicas)}
	case *unstructured.Unstructured:
		return scaledBy(o)
	}
	return Ref{}, nil
}

// Delete removes the object of this kind and name. A node's or workload's pods go with it, at once.
func (w *World) Delete(object runtime.Object) { w.deleteBut(object, func(*Pod) bool { return false }) }

// deleteBut keeps the records of some of a node's pods, and of all that are waived.
func (w *World) deleteBut(object runtime.Object, kept func(*Pod) bool) {
	ref := RefOf(object)
	if wl := w.Workload(ref); wl != nil {
		w.deleteWorkload(wl)
	} else if p := w.Pod(ref.Namespace, ref.Name); p != nil && ref.Kind == kinds.Pod {
		w.DeletePod(p)
	}
	stored := w.objects[ref]
	if stored == nil {
		return
	}
	switch stored.(type) {
	case *v1.Node:
		for _, p := range w.PodsOn(ref.Name) {
			if !kept(p) && !w.waived[p.Workload] {
				w.DeletePod(p)
			}
		}
		w.nodeChanged(ref.Name)
		drop(w, w.kubelets.down, ref.Name)
	case *v1.PersistentVolumeClaim:
		w.retryRefused(ref.Namespace)
	case *policyv1.PodDisruptionBudget:
		w.setBudget(ref, nil)
	case *v1.PersistentVolume:
		drop(w, w.volumes.free, ref.Name)
	default:
		w.rulesChanged()
	}
	if target, a := autoscalerOf(stored); a != nil {
		drop(w, w.autoscalers, target)
	}
	w.resources.indexVPA(ref, nil)
	drop(w, w.objects, ref)
	w.engine.Delete(stored)
	w.chain.Delete(stored)
	w.resources.touch(ref, stored)
	_, _ = w.resources.act() // a resource that cannot do without it stays as it is
}

func (w *World) deleteWorkload(wl *Workload) {
	for _, p := range wl.Pods() {
		w.DeletePod(p)
	}
	w.forget(wl)
}

func (w *World) putNode(node *v1.Node) {
	w.nodeChanged(node.Name)
	w.write(Ref{Kind: "Node", Name: node.Name}, node)
}

// nodeChanged comes before the change itself.
func (w *World) nodeChanged(name string) {
	w.agenda.news.topology = true
	w.agenda.news.about(name)
	added := w.engine.Node(name) == nil
	for _, wl := range w.daemonSets {
		// One known only by its pods may have rules that those do not show.
		if added || wl.Object != nil || len(wl.byNode()[name]) > 0 {
			w.agenda.call(wl, name)
		}
	}
}

// workload returns the named workload, which it adds if there is none.
func (w *World) workload(ref Ref) *Workload {
	ns := w.namespace(ref.Namespace)
	wl := ns.workloads[ref]
	if wl != nil {
		return wl
	}
	k := kinds.Named(ref.Kind)
	wl = &Workload{Ref: ref, Adapter: k, roster: &roster{}, Set: kinds.PodSet{Style: k.Style, InOrder: k.Style == kinds.Ordinal}}
	put(w, ns.workloads, ref, wl)
	switch k.Style {
	case kinds.PerNode:
		wl.targeted, wl.reach = map[string][]*Pod{}, &daemonReach{}
		push(w, &w.daemonSets, wl)
	case kinds.Operated:
		wl.Unchecked = fmt.Sprintf("the controller of a %s is not modelled", ref.Kind)
	}
	return wl
}

func (w *World) putPod(ref Ref, pod *v1.Pod) *Workload {
	wl := w.Workload(ref)
	if p := w.Pod(ref.Namespace, ref.Name); p != nil && !p.New && (wl == nil || !eased(pod, p)) {
		set(w, &p.Workload.Action, cmp.Or(p.Workload.Action, None))
		return p.Workload
	}
	if wl != nil {
		w.deleteWorkload(wl)
	}
	w.assumeNamespace(ref.Namespace)
	wl = w.workload(ref)
	wl.describe(pod)
	wl.Action, wl.Replicas = Create, 1
	w.newRevision(wl, wl.Set.Template).replicas = 1
	w.agenda.callEverywhere(wl)
	return wl
}

// eased reports whether an update lifts a gate from a waiting pod, or gives it a toleration. No other could move it.
func eased(update *v1.Pod, p *Pod) bool {
	added := func(t v1.Toleration) bool {
		return !slices.ContainsFunc(p.Spec.Tolerations, func(had v1.Toleration) bool { return t.MatchToleration(&had) })
	}
	return p.Node == "" && (len(update.Spec.SchedulingGates) < len(p.Spec.SchedulingGates) || slices.ContainsFunc(update.Spec.Tolerations, added))
}

func (w *World) putWorkload(ref Ref, object runtime.Object, template *v1.PodTemplateSpec) *Workload {
	w.assumeNamespace(ref.Namespace)
	wl := w.workload(ref)
	if wl.Custom == nil {
		w.write(ref, object)
	}
	save(w, wl)
	was := wl.Set.Template
	if was == nil && wl.revisions != nil {
		w.Assume(fmt.Sprintf("the template of %s/%s is assumed to change: the snapshot holds only its pods", ref.Namespace, ref))
	}
	changed := was == nil || !sameTemplate(*was, *template)
	wl.describe(object)
	if wl.Set.Queued > 0 {
		push(w, &w.queue.batch.jobs, wl)
	}
	wl.Before, wl.Steps = wl.Replicas, nil
	if !wl.Is(kinds.PerNode) && (!wl.Adapter.Recurs || changed) {
		wl.Replicas = wl.Set.Replicas
	}
	w.agenda.callEverywhere(wl)
	// Others' terminating pods stay, to be safe. Its own would make it look stuck.
	for _, p := range wl.Pods() {
		if p.DeletionTimestamp != nil {
			w.Assume(fmt.Sprintf("the terminating pods of %s/%s are assumed to finish, unless their node is down", ref.Namespace, ref))
			w.agenda.stopping = append(w.agenda.stopping, p)
		}
	}

	if wl.revisions == nil {
		wl.Action = Create
		if r := w.newRevision(wl, template); !wl.Set.Rollout.Paused {
			r.replicas = wl.Replicas
		}
		return wl
	}
	wl.Action = None
	if wl.Replicas != wl.Before {
		wl.Action = Scale
	}
	rolls := wl.Adapter.Rolls
	if wl.Action == Scale || !rolls {
		w.rescale(wl)
	}
	switch {
	case !changed:
	case !rolls: // only its later pods differ
		r := wl.current()
		save(w, r)
		r.earlier = &revision{template: r.template, sample: r.sample, earlier: r.earlier}
		r.template, r.sample, r.admitted = template, nil, admitted{}
		if wl.Adapter.Recurs {
			wl.Action = Rollout
		}
	default:
		wl.Action = Rollout
		if !w.revive(wl, template) {
			w.newRevision(wl, template)
		}
	}
	if wl.Action == Rollout && rolls {
		w.noteStep(wl)
	}
	return wl
}

// Scale sets the replicas of a [Workload.Scalable] workload, as kubectl scale does.
func (w *World) Scale(wl *Workload, replicas int) {
	if replicas == wl.Replicas {
		return
	}
	save(w, wl)
	if wl.Action == "" || wl.Action == None {
		wl.Action, wl.Before = Scale, wl.Replicas
	}
	if wl.Replicas = replicas; wl.Object != nil {
		scaled := shallowCopy(wl.Object)
		wl.Adapter.Scale(scaled, replicas)
		wl.describe(scaled)
		if wl.Custom == nil {
			put(w, w.objects, wl.Ref, wl.Object)
		}
	}
	if wl.Action == Scale && wl.Replicas == wl.Before {
		wl.Action = None
	}
	w.rescale(wl)
	w.agenda.callEverywhere(wl)
}

func (w *World) assumeNamespace(name string) {
	ref := Ref{"", "Namespace", name}
	if w.objects[ref] != nil {
		return
	}
	if name != metav1.NamespaceDefault && name != metav1.NamespaceSystem && len(w.namespace(name).byName()) == 0 {
		w.Assume(fmt.Sprintf("namespace %s is assumed to exist", name))
	}
	ns := &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	admission.Default(ns)
	w.write(ref, ns)
}

// keyOf is RefOf, with a name made up for an object that needs none, such as a pool file.
func (w *World) keyOf(object runtime.Object) Ref {
	ref := RefOf(object)
	if ref.Name == "" {
		ref.Name = string(w.newUID())
	}
	return ref
}

// RefOf names an object.
func RefOf(object runtime.Object) Ref {
	meta := object.(metav1.Object)
	ref := Ref{Namespace: meta.GetNamespace(), Name: meta.GetName()}
	if custom, ok := object.(*unstructured.Unstructured); ok {
		ref.Kind = custom.GroupVersionKind().GroupKind().String()
	} else if t, ok := object.GetObjectKind().(*metav1.TypeMeta); ok && t.APIVersion == adapter.StandInVersion {
		ref.Kind = t.Kind
	} else {
		ref.Kind = reflect.TypeOf(object).Elem().Name() // an object built in Go does not state its kind
	}
	return ref
}

// shallowCopy is all that defaulting needs, since it copies what it changes below the top.
func shallowCopy(object runtime.Object) runtime.Object {
	original := reflect.ValueOf(object).Elem()
	duplicate := reflect.New(original.Type())
	duplicate.Elem().Set(original)
	return duplicate.Interface().(runtime.Object)
}
