package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/autoscale/machine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/release"
)

// Settings are what is known of a cluster beyond its objects.
type Settings struct {
	// Scheduler is nil for kube-scheduler's defaults.
	Scheduler *configv1.KubeSchedulerConfiguration
	// KubeVersion, such as "1.35", is the release to answer for, if not the cluster's own.
	KubeVersion string
	// Gates are the feature gates that are not at their defaults.
	Gates release.Gates
	// Machines, if set, are the machine types of a file.
	Machines *machine.Catalog
}

// Load builds a World from a snapshot, whose objects it takes over and defaults.
// No controller has run, and the pods that
// are Pending wait in the queue for the first Settle.
func Load(snapshot *object.Snapshot, settings Settings) (*World, error) {
	if slices.ContainsFunc(snapshot.Objects, is[*v1.Pod]) {
		return nil, errors.New("a snapshot's pods belong in its Pods: see object.SnapshotOf")
	}
	r, assumptions := releaseOf(snapshot, settings)
	profiles, err := profile.NewConfig(settings.Scheduler, r)
	if err != nil {
		return nil, fmt.Errorf("scheduler configuration: %w", err)
	}
	w := newWorld(profiles, snapshot.Gaps)
	w.chain.Release, w.chain.ServerVersion = r, snapshot.Version
	w.engine.SimulateClaimController()
	l := loader{World: w}
	if err := l.load(snapshot, settings.Machines); err != nil {
		return nil, err
	}
	w.scaler.noteFargate()
	if err := w.checkDaemons(); err != nil {
		return nil, err
	}
	if len(snapshot.Pods) == 0 && slices.ContainsFunc(snapshot.Objects, is[*v1.Node]) {
		w.Assume("the cluster has no pods, so every node is taken to be empty")
	}
	for _, gap := range snapshot.Gaps {
		w.Assume(gap.Text)
	}
	w.releaseAssumptions = assumptions
	for _, text := range assumptions {
		w.Assume(text)
	}
	return w, nil
}

func is[T runtime.Object](object runtime.Object) bool {
	_, ok := object.(T)
	return ok
}

type loader struct {
	*World
	toEngine    chan runtime.Object // which must not change once sent
	workloads   []runtime.Object
	replicaSets map[Ref]owner // those of Deployments
	waiting     []*Pod
	mounting    []*Pod // placed, and with claims
	claiming    []*Pod // placed, and with resource claims
}

type owner struct {
	workload *Workload
	revision *revision
}

func (l *loader) load(snapshot *object.Snapshot, machines *machine.Catalog) error {
	// The engine's indexes take longer to build than ours, and share nothing with them.
	// So it starts at once, and gets the pods before the workloads, which they do not need.
	var indexing sync.WaitGroup
	var pods []*object.Pod // set before the channel is closed
	l.engine.Expect(snapshot.Objects)
	l.toEngine = make(chan runtime.Object, len(snapshot.Objects))
	indexing.Go(func() {
		for object := range l.toEngine {
			l.engine.Apply(object)
		}
		l.bindPods(pods)
		l.engine.Settle()
	})
	l.objects = make(map[Ref]runtime.Object, len(snapshot.Objects))
	l.addObjects(snapshot.Objects)
	described, err := l.scaler.loadPools(snapshot, machines)
	if err != nil {
		close(l.toEngine)
		indexing.Wait()
		return err
	}
	l.addObjects(described)
	if pods = snapshot.Pods; !slices.IsSortedFunc(pods, object.ComparePods) {
		slices.SortFunc(pods, object.ComparePods)
	}
	l.completeShapes(pods)
	close(l.toEngine)

	l.addWorkloads(l.workloads)
	l.addPods(pods)
	deployments := l.finishWorkloads()
	indexing.Wait()
	for _, object := range l.workloads {
		l.engine.Apply(object)
	}
	l.link(deployments)
	return nil
}

// addObjects adds all but the workloads, which it sets aside.
func (l *loader) addObjects(objects []runtime.Object) {
	var claims []*v1.PersistentVolumeClaim
	l.workloads = slices.Grow(l.workloads, len(objects))
	for _, object := range objects {
		if template, _ := admission.Template(object); template != nil {
			l.workloads = append(l.workloads, object)
			continue
		}
		l.chain.Default(object)
		switch o := object.(type) {
		case *v1.PersistentVolumeClaim:
			claims = append(claims, o) // after the classes
			continue
		case *policyv1.PodDisruptionBudget:
			l.addBudget(o)
		}
		l.add(l.keyOf(object), object)
	}
	for _, claim := range claims {
		l.chain.CompleteClaim(claim)
		l.add(RefOf(claim), claim)
	}
}

// add is [World.write] while the engine is at work on another goroutine.
func (l *loader) add(ref Ref, object runtime.Object) {
	l.keep(ref, object)
	l.toEngine <- object
}

func (l *loader) addWorkloads(objects []runtime.Object) {
	var sets []*appsv1.ReplicaSet
	defaults := defaulter{l.chain, defaulted[v1.Container]{}, defaulted[v1.Volume]{}}
	for _, object := range objects {
		template, ref := defaults.apply(object), l.keyOf(object)
		l.keep(ref, object)
		if rs, ok := object.(*appsv1.ReplicaSet); ok && controllerOf(rs).Kind == kinds.Deployment {
			sets = append(sets, rs)
		} else {
			l.addWorkload(ref, object, template)
		}
	}
	// Only those of one Deployment need be in order, and they mostly come together already.
	slices.SortFunc(sets, func(a, b *appsv1.ReplicaSet) int {
		if order := cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(metav1.GetControllerOfNoCopy(a).Name, metav1.GetControllerOfNoCopy(b).Name)); order != 0 {
			return order
		}
		return compareReplicaSets(a, b)
	})
	l.replicaSets = make(map[Ref]owner, len(sets))
	for _, rs := range sets {
		o := l.addReplicaSet(controllerOf(rs), rs.Name, rs.Spec.Template.Labels)
		o.revision.template, o.revision.replicas = &rs.Spec.Template, min(int(*rs.Spec.Replicas), MaxReplicas)
	}
}

// finishWorkloads returns, in order, the Deployments that the snapshot has.
func (l *loader) finishWorkloads() (deployments []*Workload) {
	for _, ns := range l.namespaces {
		for _, wl := range ns.workloads {
			if l.finish(wl); wl.Kind == kinds.Deployment && wl.Object != nil {
				deployments = append(deployments, wl)
			}
		}
	}
	slices.SortFunc(deployments, compareWorkloads) // new revisions are numbered
	return deployments
}

// link works out what takes all the objects, and the engine, to know.
func (l *loader) link(deployments []*Workload) {
	for _, wl := range deployments {
		l.findCurrent(wl)
	}
	l.resources.load()
	slices.SortFunc(l.waiting, func(a, b *Pod) int {
		return cmp.Or(cmp.Compare(a.CreationTimestamp, b.CreationTimestamp), ComparePods(a, b))
	})
	l.allocateRunning(l.claiming)
	for _, p := range l.waiting {
		l.queue.enqueue(p)
	}
	l.attachDisks(l.mounting)
	l.reportBudgets()
}

func (l *loader) addBudget(object *policyv1.PodDisruptionBudget) {
	b, s := newBudget(object), &object.Status
	// A budget written by hand has no status, and a status can lag behind its spec.
	b.reported = s.ObservedGeneration >= object.Generation && s.ExpectedPods+s.DesiredHealthy+s.CurrentHealthy+s.DisruptionsAllowed > 0
	l.namespace(object.Namespace).budgets.add(l, b)
}

func (l *loader) addWorkload(ref Ref, object runtime.Object, template *v1.PodTemplateSpec) {
	wl := l.workload(ref)
	wl.describe(object)
	l.noteOwners(object.(metav1.Object))
	if !wl.Adapter.Recurs {
		wl.Replicas = wl.Set.Replicas
	}
	if ref.Kind == kinds.Deployment {
		return // its revisions are its ReplicaSets
	}
	r := &revision{template: template, owner: ref.Name, replicas: wl.Replicas}
	if set, ok := object.(*appsv1.StatefulSet); ok {
		r.hash = set.Status.UpdateRevision
	}
	wl.revisions = []*revision{r}
}

func (l *loader) addReplicaSet(deployment Ref, name string, labels map[string]string) owner {
	o := owner{l.workload(deployment), &revision{owner: name, hash: labels[appsv1.DefaultDeploymentUniqueLabelKey]}}
	o.workload.revisions = append(o.workload.revisions, o.revision)
	l.replicaSets[Ref{deployment.Namespace, kinds.ReplicaSet, name}] = o
	return o
}

func compareReplicaSets(a, b *appsv1.ReplicaSet) int {
	number := func(rs *appsv1.ReplicaSet) int {
		n, _ := strconv.Atoi(rs.Annotations["deployment.kubernetes.io/revision"]) // 0 if it has none
		return n
	}
	return cmp.Or(cmp.Compare(number(a), number(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
}

// finish fills in what a workload's pods must tell, once all are in.
func (l *loader) finish(wl *Workload) {
	for i, r := range wl.revisions {
		if r.template == nil {
			r.replicas = r.active
		}
		if r.sample != nil {
			r.hash = cmp.Or(r.hash, r.sample.Shape.Labels[appsv1.ControllerRevisionHashLabelKey])
			l.chain.Witness(r.template, r.sample)
		}
		if i > 0 {
			r.earlier = wl.revisions[i-1]
		}
	}
	switch {
	case wl.Object == nil && wl.Is(kinds.Ordinal):
		for _, p := range wl.pods() {
			wl.Replicas = max(wl.Replicas, min(p.ordinal+1, wl.podCount()))
		}
	case wl.Operated():
		wl.Replicas = wl.wantedPods()
	case wl.Object == nil || wl.Is(kinds.Bare) || wl.Is(kinds.PerNode):
		wl.Replicas = wl.Active()
	}
	wl.Before = wl.Replicas
}

// findCurrent puts last the revision that has a Deployment's template.
func (l *loader) findCurrent(wl *Workload) {
	template := wl.Set.Template
	switch {
	case len(wl.revisions) == 0:
		l.newRevision(wl, template)
	case (len(wl.revisions) > 1 || wl.Set.Rollout.Paused) && l.revive(wl, template):
	case wl.Set.Rollout.Paused && wl.current().template != nil:
		l.newRevision(wl, template)
	default:
		wl.current().template = template
	}
	if len(wl.revisions) == 1 && !wl.Set.Rollout.Paused {
		wl.current().replicas = wl.Replicas // a ReplicaSet written by hand may not say
	}
}

// revive makes current the revision that has a template, and reports whether there is one.
func (w *World) revive(wl *Workload, template *v1.PodTemplateSpec) bool {
	for _, r := range slices.Backward(wl.revisions) {
		if r.template != nil && sameTemplate(*r.template, *template) {
			set(w, &wl.revisions, append(without(wl.revisions, r), r))
			return true
		}
	}
	return false
}

func sameTemplate(a, b v1.PodTemplateSpec) bool {
	for _, t := range []*v1.PodTemplateSpec{&a, &b} {
		t.Labels = maps.Clone(t.Labels)
		delete(t.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	}
	return maps.Equal(a.Annotations, b.Annotations) && equality.Semantic.DeepEqual(&a, &b)
}

// controllerOf names an object's controller. The Kind is "" if it has none.
func controllerOf(object metav1.Object) Ref {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil {
		return Ref{}
	}
	return Ref{object.GetNamespace(), kinds.Qualify(owner.APIVersion, owner.Kind), owner.Name}
}
