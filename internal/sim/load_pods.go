package sim

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
)

// present reports whether a snapshot's pod takes room, or may come to.
func present(pod *object.Pod) bool {
	phase := pod.Shape.Status.Phase
	return phase != v1.PodSucceeded && phase != v1.PodFailed && (!pod.Terminating || pod.NodeName != "")
}

// completeShapes readies each shape for the engine, once.
func (l *loader) completeShapes(pods []*object.Pod) {
	done := map[*v1.Pod]bool{}
	for i, pod := range pods {
		if (i == 0 || pod.Shape != pods[i-1].Shape) && !done[pod.Shape] {
			done[pod.Shape] = true
			l.noteOwners(pod.Shape)
			l.chain.Complete(pod.Shape)
		}
	}
}

// bindPods gives the engine the pods that have a node, or are nominated to one.
func (l *loader) bindPods(pods []*object.Pod) {
	bound := make([]*object.Pod, 0, len(pods))
	for _, pod := range pods {
		switch {
		case !present(pod):
		case pod.NodeName != "":
			bound = append(bound, pod)
		case pod.Shape.Status.NominatedNodeName != "":
			l.engine.Apply(pod.Whole())
		}
	}
	l.engine.BindAll(bound)
}

func (l *loader) addPods(pods []*object.Pod) {
	l.chain.Found(pods)
	l.findDaemonHashes(pods)
	records := make([]Pod, len(pods))
	var like *Pod // the one before, if its replicas can be made from it
	for i, pod := range pods {
		if !present(pod) {
			continue
		}
		p := &records[i]
		if ns := l.namespace(pod.Shape.Namespace); len(ns.pods) == 0 {
			ns.pods = make(map[string]*Pod, object.InNamespace(pods[i:]))
		}
		if like != nil && like.Pod == pod.Shape && pod.NodeName != "" {
			*p = *like
			p.Identity, p.Node = &pod.Identity, pod.NodeName
		} else if like = nil; l.describe(p, pod) {
			like, p.Workload.pods = p, slices.Grow(p.Workload.pods, object.OfShape(pods[i:]))
		}
		// The newest pod shows best what the webhooks do today.
		if s := p.revision.sample; s == nil || cmp.Or(cmp.Compare(pod.CreationTimestamp, s.CreationTimestamp), strings.Compare(s.Name, pod.Name)) > 0 {
			p.revision.sample = pod
		}
		if p.Node != "" && len(p.Spec.ResourceClaims) > 0 {
			l.claiming = append(l.claiming, p)
		}
		l.enrol(p)
	}
}

// describe fills in a pod's record, and reports whether another of its shape on a node would differ only in identity.
func (l *loader) describe(p *Pod, pod *object.Pod) (typical bool) {
	shape, o := pod.Shape, l.ownerOf(pod)
	*p = Pod{Pod: shape, Identity: &pod.Identity, Workload: o.workload, revision: o.revision, Status: Placed, Node: pod.NodeName, Terminating: pod.Terminating}
	if p.Node == "" || ownsClaims(shape) || o.workload.Is(kinds.Bare) {
		p.Pod = pod.Whole()
	}
	p.details = &details{budgets: l.namespace(shape.Namespace).budgets.matching(shape.Labels)}
	switch ready := readiness(shape); {
	case p.Node == "":
		p.Status = Pending
		l.waiting = append(l.waiting, p)
	case ready >= 0:
		p.Ready = shape.Status.Conditions[ready].Status == v1.ConditionTrue
	default:
		p.Ready = shape.Status.Phase != v1.PodPending // written by hand
	}
	switch o.workload.Set.Style {
	case kinds.Bare:
		o.workload.Object = p.Pod
	case kinds.Ordinal:
		p.ordinal = ordinalIn(pod.Name)
	case kinds.PerNode:
		p.target = pinnedTo(pod)
	}
	if p.Node != "" && mountsClaim(shape) {
		l.mounting = append(l.mounting, p)
	}
	return p.Pod == shape && o.workload.interchangeable() && !mountsClaim(shape)
}

func (l *loader) ownerOf(p *object.Pod) owner {
	pod := p.Shape
	ref := controllerOf(pod)
	if o, ok := l.replicaSets[ref]; ok {
		return o
	}
	switch hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]; {
	case ref.Kind == "" || ref.Kind == "Node":
		ref = Ref{pod.Namespace, kinds.Pod, p.Name}
	case ref.Kind == kinds.ReplicaSet && l.Workload(ref) == nil && strings.HasSuffix(ref.Name, "-"+hash):
		return l.addReplicaSet(Ref{ref.Namespace, kinds.Deployment, strings.TrimSuffix(ref.Name, "-"+hash)}, ref.Name, pod.Labels)
	}
	wl := l.workload(ref)
	if wl.revisions == nil {
		wl.revisions = []*revision{{owner: ref.Name}}
	}
	current := wl.current()
	hash := pod.Labels[appsv1.ControllerRevisionHashLabelKey]
	if (ref.Kind == kinds.StatefulSet || ref.Kind == kinds.DaemonSet) && current.hash != "" && hash != "" && hash != current.hash {
		if len(wl.revisions) == 1 {
			wl.revisions = []*revision{{owner: ref.Name, hash: hash}, current}
		}
		return owner{wl, wl.revisions[0]}
	}
	return owner{wl, current}
}
