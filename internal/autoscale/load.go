package autoscale

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/object"
)

var (
	fileKind         = schema.GroupKind{Group: "berth.dev", Kind: "NodePools"}
	nodePoolKind     = schema.GroupKind{Group: "karpenter.sh", Kind: "NodePool"}
	nodeClaimKind    = schema.GroupKind{Group: "karpenter.sh", Kind: "NodeClaim"}
	computeClassKind = schema.GroupKind{Group: "cloud.google.com", Kind: "ComputeClass"}
)

// Defines reports whether obj is a pool file, a Karpenter NodePool or node class, or a ComputeClass.
func Defines(obj runtime.Object) bool {
	kind := obj.GetObjectKind().GroupVersionKind().GroupKind()
	return kind == fileKind || kind == nodePoolKind || kind == computeClassKind ||
		slices.ContainsFunc(karpenterProviders, func(p *provider) bool { return p.class == kind })
}

// IsFile reports whether obj is a pool file.
func IsFile(obj runtime.Object) bool {
	return obj.GetObjectKind().GroupVersionKind().GroupKind() == fileKind
}

// Reads reports whether [Load] learns anything from an object that is neither a node nor a workload.
func Reads(obj runtime.Object) bool {
	_, drivers := obj.(*storagev1.CSINode)
	return drivers || Defines(obj) || obj.GetObjectKind().GroupVersionKind().GroupKind() == nodeClaimKind
}

// definitions are a cluster's objects, sorted out.
type definitions struct {
	nodes, claims  []*v1.Node
	drivers        map[string]*storagev1.CSINode
	descriptions   []description
	nodePools      []*nodePool
	nodeClasses    map[classRef]*nodeClass
	computeClasses []*classOfCompute
}

// Runs reports whether one of a cluster's pods is cluster-autoscaler's, and has a node.
func Runs(pods []*object.Pod) bool {
	var seen *v1.Pod
	for _, pod := range pods {
		if pod.Shape != seen && pod.NodeName != "" {
			if seen = pod.Shape; runsAutoscaler(&seen.Spec) {
				return true
			}
		}
	}
	return false
}

// Load finds the pools among a cluster's objects, whose nodes must be defaulted.
func Load(objects []runtime.Object, facts Facts) (*Set, error) {
	d := definitions{drivers: map[string]*storagev1.CSINode{}, nodeClasses: map[classRef]*nodeClass{}}
	for _, obj := range objects {
		switch o := obj.(type) {
		case *v1.Node:
			d.nodes = append(d.nodes, o)
		case *storagev1.CSINode:
			d.drivers[o.Name] = o
		case *appsv1.Deployment:
			facts.Autoscaled = facts.Autoscaled || (o.Spec.Replicas == nil || *o.Spec.Replicas > 0) && runsAutoscaler(&o.Spec.Template.Spec)
		case *unstructured.Unstructured:
			if errs := d.read(o); len(errs) > 0 && o.GetName() == "" {
				return nil, fmt.Errorf("%s: %w", o.GetKind(), errs.ToAggregate())
			} else if len(errs) > 0 {
				return nil, fmt.Errorf("%s %q: %w", o.GetKind(), o.GetName(), errs.ToAggregate())
			}
		}
	}
	slices.SortFunc(d.nodes, compareNames)
	slices.SortFunc(d.claims, compareNames)
	slices.SortFunc(d.nodePools, func(a, b *nodePool) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })

	s := &Set{Facts: facts, byName: map[string]*Pool{}, seen: survey(d.nodes, d.claims, d.drivers)}
	s.group(d.nodes)
	for _, described := range d.descriptions {
		s.seen.addZones(oneOf(described.Zones...))
	}
	s.adopt(d.nodePools, d.nodeClasses)
	s.provision(d.nodes, d.computeClasses)
	if err := s.describe(d.descriptions, d.nodes); err != nil {
		return nil, err
	}
	s.Pools = slices.SortedFunc(maps.Values(s.byName), func(a, b *Pool) int { return cmp.Compare(a.Name, b.Name) })
	if s.Autoscaled {
		s.manage(s.Pools)
	}
	s.index = newIndex(slices.SortedStableFunc(slices.Values(s.Pools), askingOrder))
	s.listGrowing()
	return s, nil
}

func (d *definitions) read(o *unstructured.Unstructured) (errs field.ErrorList) {
	switch kind := o.GroupVersionKind().GroupKind(); {
	case kind == fileKind:
		more, errs := readFile(o)
		d.descriptions = append(d.descriptions, more...)
		return errs
	case kind == nodePoolKind:
		np, errs := readNodePool(o)
		d.nodePools = append(d.nodePools, np)
		return errs
	case kind == nodeClaimKind:
		var claim struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			Status   struct {
				Capacity    v1.ResourceList `json:"capacity"`
				Allocatable v1.ResourceList `json:"allocatable"`
			} `json:"status"`
		}
		_, errs = decode(o, &claim, field.NewPath("status"))
		d.claims = append(d.claims, &v1.Node{ObjectMeta: claim.Metadata, Status: v1.NodeStatus{Capacity: claim.Status.Capacity, Allocatable: claim.Status.Allocatable}})
	case kind == computeClassKind:
		class := &classOfCompute{}
		_, errs = decode(o, class, field.NewPath("spec"))
		d.computeClasses = append(d.computeClasses, class)
	case Defines(o):
		class := &nodeClass{}
		_, errs = decode(o, class, field.NewPath("spec"))
		d.nodeClasses[classRef{kind.Kind, o.GetName()}] = class
	}
	return errs
}

// Validate returns the faults of an object that [Defines] pools, with the paths of their fields.
func Validate(obj runtime.Object) field.ErrorList {
	if definition, ok := obj.(*unstructured.Unstructured); ok && Defines(obj) {
		return (&definitions{nodeClasses: map[classRef]*nodeClass{}}).read(definition)
	}
	return nil
}

func (s *Set) group(nodes []*v1.Node) {
	for _, node := range nodes {
		pool := s.pool(NameOf(node))
		pool.Nodes = append(pool.Nodes, node)
		if node.Labels[Label] == "" {
			pool.unmarked, pool.namedBy = append(pool.unmarked, node.Name), poolLabelOf(node)
		}
		s.azure = s.azure || node.Labels["kubernetes.azure.com/agentpool"] != ""
	}
	for _, pool := range s.byName {
		pool.shapes = shapesOf(keep(pool.Nodes, func(node *v1.Node) bool { return !IsFargate(node) }))
	}
}

// askingOrder puts launchers first, as Karpenter orders them: by weight and then by name, both descending.
func askingOrder(a, b *Pool) int {
	switch {
	case a.launcher != nil && b.launcher != nil:
		return cmp.Or(cmp.Compare(b.launcher.weight, a.launcher.weight), cmp.Compare(b.Name, a.Name))
	case a.launcher != nil:
		return -1
	case b.launcher != nil:
		return 1
	}
	return 0
}

func (s *Set) listGrowing() {
	s.launching = keep(s.Pools, func(p *Pool) bool { return p.Grows() && p.launcher != nil })
	s.copying = keep(s.Pools, func(p *Pool) bool { return p.Grows() && p.launcher == nil })
}
