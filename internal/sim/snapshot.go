package sim

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
)

// Snapshot returns the settled World as a cluster that [Load] could start from. What came from
// manifests is whole, environment values and all: pass it through the reader before it is saved.
func (w *World) Snapshot() *object.Snapshot {
	facts := w.Pools().Facts
	s := &object.Snapshot{Version: w.chain.ServerVersion, ClusterAutoscaler: facts.Autoscaled, NodeGroups: facts.Groups, Gaps: slices.Clone(w.gaps.unnamed)}
	s.Gaps = append(s.Gaps, slices.SortedFunc(maps.Values(w.gaps.unlisted), func(a, b object.Gap) int { return strings.Compare(a.Resource, b.Resource) })...)
	for _, ref := range slices.SortedFunc(maps.Keys(w.objects), Ref.Compare) {
		if stored := w.asItStands(ref); stored != nil {
			s.Objects = append(s.Objects, stored)
		}
	}
	for _, wl := range w.Workloads("") {
		if wl.Kind == kinds.Deployment && wl.Object != nil {
			s.Objects = append(s.Objects, replicaSetsOf(wl)...)
		}
		for _, p := range wl.Pods() {
			pod := p.asItStands()
			if wl.resource != nil { // what stood between them is left out
				whole := w.objects[wl.resource.ref].(*unstructured.Unstructured)
				pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(whole, whole.GroupVersionKind())}
			}
			pod.Status.Conditions = slices.Clone(pod.Status.Conditions)
			s.Pods = append(s.Pods, new(object.Split(pod)))
		}
	}
	return s
}

// asItStands brings a stored object's status up to date. It returns nil for one that is obsolete.
func (w *World) asItStands(ref Ref) runtime.Object {
	if kinds.Named(ref.Kind).Style != kinds.Operated && ref.Kind != kinds.ReplicaSet && w.Workload(ref) == nil {
		return nil // an operator made it, and a set of the resource has its pods
	}
	switch o := w.objects[ref].(type) {
	case *storagev1.CSINode:
		if w.engine.Node(o.Name) == nil {
			return nil
		}
	case *storagev1.VolumeAttachment:
		if w.engine.Node(o.Spec.NodeName) == nil {
			return nil
		}
	case *resourcev1.ResourceSlice:
		if o.Spec.NodeName != nil && w.engine.Node(*o.Spec.NodeName) == nil {
			return nil
		}
	case *appsv1.ReplicaSet:
		if owner := controllerOf(o); w.Workload(ref) == nil && (owner.Kind != kinds.Deployment || w.objects[owner] != nil || w.Workload(owner) == nil) {
			return nil // a Deployment's revisions or a resource's set stand for it, or it went with its owner
		}
		o = new(*o)
		o.Status = appsv1.ReplicaSetStatus{}
		return o
	case *appsv1.StatefulSet:
		o = new(*o)
		o.Status = appsv1.StatefulSetStatus{UpdateRevision: w.Workload(ref).current().hash}
		return o
	case *appsv1.DaemonSet:
		o = new(*o)
		o.Status = appsv1.DaemonSetStatus{}
		return o
	case *policyv1.PodDisruptionBudget:
		o = new(*o)
		o.Status = policyv1.PodDisruptionBudgetStatus{} // Load works it out from the pods
		return o
	}
	return autoscale.Realized(w.objects[ref])
}

func replicaSetsOf(wl *Workload) (sets []runtime.Object) {
	for _, r := range wl.revisions {
		if r.template == nil || r.present == 0 && r != wl.current() {
			continue
		}
		rs := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: wl.Namespace, Name: r.owner}}
		rs.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kinds.Deployment, Name: wl.Name, Controller: new(true)}}
		rs.Spec = appsv1.ReplicaSetSpec{Replicas: new(int32(r.replicas)), Selector: wl.Set.Selector.DeepCopy(), Template: *r.template}
		if r.hash != "" && rs.Spec.Selector != nil {
			rs.Spec.Template.Labels = with(r.template.Labels, appsv1.DefaultDeploymentUniqueLabelKey, r.hash)
			rs.Spec.Selector.MatchLabels = with(rs.Spec.Selector.MatchLabels, appsv1.DefaultDeploymentUniqueLabelKey, r.hash)
		}
		sets = append(sets, rs)
	}
	return sets
}

func (p *Pod) asItStands() *v1.Pod {
	pod := *p.Whole()
	if pod.Spec.NodeName = p.Node; !p.New && p.NodeName != "" {
		return &pod
	}
	pod.UID, pod.Status = "", v1.PodStatus{Phase: v1.PodPending}
	if p.Ready {
		pod.Status = v1.PodStatus{Phase: v1.PodRunning, Conditions: []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}}
	}
	return &pod
}
