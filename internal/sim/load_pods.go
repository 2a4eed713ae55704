package sim

import (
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
	done, namespace := map[*v1.Pod]bool{}, ""
	for shape := range object.Shapes(pods) {
		if shape.Namespace != namespace {
			namespace = shape.Namespace
			clear(done)
		}
		if !done[shape] {
			done[shape] = true
			l.noteOwners(shape)
			l.chain.Complete(shape)
		}
	}
}

// placedAlike counts the pods at the start of a list that have one shape, and each a node.
func placedAlike(pods []*object.Pod) (n int) {
	for n < len(pods) && pods[n].Shape == pods[0].Shape && pods[n].NodeName != "" {
		n++
	}
	return n
}

// bindPods gives the engine the pods that have a node, or are nominated to one.
func (l *loader) bindPods(pods []*object.Pod) {
	var nominated []*object.Pod
	for len(pods) > 0 {
		pod, n := pods[0], placedAlike(pods)
		switch {
		case !present(pod):
		case n > 0:
			l.engine.BindAll(pods[:n])
		case pod.Shape.Status.NominatedNodeName != "":
			nominated = append(nominated, pod)
		}
		pods = pods[max(n, 1):]
	}
	for _, pod := range nominated {
		l.engine.Apply(pod.Whole())
	}
}

func (l *loader) addPods(pods []*object.Pod) {
	l.chain.Found(pods)
	l.findDaemonHashes(pods)
	for len(pods) > 0 {
		ns, n := l.namespace(pods[0].Shape.Namespace), object.InNamespace(pods)
		ns.found, pods = pods[:n], pods[n:]
		for rest := ns.found; len(rest) > 0; {
			rest = rest[l.addFirst(ns, rest):]
		}
	}
}

// addFirst adds the first of some pods, with those after it that are its plain replicas, and says how many that is.
func (l *loader) addFirst(ns *namespace, pods []*object.Pod) (n int) {
	if !present(pods[0]) {
		return 1
	}
	p, typical := l.describe(pods[0])
	wl := p.Workload
	if len(wl.listed) == 0 {
		ns.rosters = append(ns.rosters, wl.roster)
	}
	l.list(p)
	if n = 1; typical {
		n = placedAlike(pods)
	}
	if n > 1 {
		wl.runs = append(wl.runs, run{p, pods[1:n]})
		l.count(p, p.podCounts().times(n-1))
	}
	// The newest pod shows best what the webhooks do today.
	for _, pod := range pods[:n] {
		if s := p.revision.sample; s == nil || pod.CreationTimestamp > s.CreationTimestamp {
			p.revision.sample = pod
		}
	}
	return n
}

// describe makes a pod's record, and reports whether another of its shape on a node would differ only in identity and target.
func (l *loader) describe(pod *object.Pod) (p *Pod, typical bool) {
	shape, o := pod.Shape, l.ownerOf(pod)
	p = &Pod{Pod: shape, Identity: &pod.Identity, Workload: o.workload, revision: o.revision, Status: Placed, Node: pod.NodeName, Terminating: pod.Terminating}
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
	if p.Node != "" && len(shape.Spec.ResourceClaims) > 0 {
		l.claiming = append(l.claiming, p)
	}
	return p, p.Pod == shape && (o.workload.interchangeable() || p.target != "") && !mountsClaim(shape)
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
