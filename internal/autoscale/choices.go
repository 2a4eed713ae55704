package autoscale

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// Choices returns the shapes that are worth weighing for pods that read some node labels and
// request some resources. It leaves out a type if such pods could not tell it from a cheaper
// one that has as much. A pool without a launcher has each kind of node that it shows.
func (p *Pool) Choices(keys []string, resources []v1.ResourceName) (shapes []Shape) {
	l := p.launcher
	if l == nil {
		for _, node := range p.kindsOfNode(keys) {
			if !p.bars(node.Labels) {
				shapes = append(shapes, p.shapeOf(node, typeOf(p.catalog, node)))
			}
		}
		return shapes
	}
	var typeKeys, placeKeys []string
	for _, key := range keys {
		if key = canonical(key); l.typeKey(key) {
			typeKeys = append(typeKeys, key)
		} else {
			placeKeys = append(placeKeys, key)
		}
	}
	models, places := p.unbarred(placeKeys)
	spotAsked := slices.ContainsFunc(CapacityLabels, func(label CapacityLabel) bool { return slices.Contains(keys, label.Key) })
	blanks := make([]*v1.Node, len(places))
	for i, place := range places {
		blanks[i] = l.shape(&model{}, place, l.requirements)
	}
	for _, m := range l.undominated(models, typeKeys, resources) {
		var own []Shape
		for i, place := range places {
			if l.agrees(m, place) {
				s := p.shapeOf(blanks[i], m.Type)
				s.ofType, s.Capacity, s.Allocatable = m.labels, m.capacity, m.allocatable
				own = append(own, s)
			}
		}
		// Spot capacity can be taken back, so it has to be cheaper or asked for.
		if onDemand := keep(own, func(s Shape) bool { return !s.Spot }); !spotAsked && m.SpotPrice == 0 && len(onDemand) > 0 {
			own = onDemand
		}
		shapes = append(shapes, own...)
	}
	return shapes
}

// undominated takes models cheapest first.
func (l *launcher) undominated(models []*model, keys []string, resources []v1.ResourceName) (kept []*model) {
	rivals, limited := map[string][][]int64{}, slices.Collect(maps.Keys(l.limits.stated))
	for _, m := range models {
		// More is better in each.
		merits := []int64{-int64(m.SpotPrice * 1e6)}
		for _, name := range resources {
			merits = append(merits, m.room[name])
		}
		for _, name := range limited {
			merits = append(merits, -m.counts(name))
		}
		matches := func(rival []int64) bool {
			for i, merit := range merits {
				if rival[i] < merit {
					return false
				}
			}
			return true
		}
		if look := valuesAt(m.labels.Lookup, keys); !slices.ContainsFunc(rivals[look], matches) {
			rivals[look], kept = append(rivals[look], merits), append(kept, m)
		}
	}
	return kept
}

func valuesAt(label func(key string) (string, bool), keys []string) string {
	var text strings.Builder
	for _, key := range keys {
		if value, ok := label(key); ok {
			text.WriteString("=" + value)
		}
		text.WriteByte(',')
	}
	return text.String()
}

// kindsOfNode returns a shape for each way in which the pool's nodes differ, unless a pool file describes other nodes.
func (p *Pool) kindsOfNode(keys []string) []*v1.Node {
	keys = append(slices.Clip(keys), v1.LabelTopologyZone, v1.LabelInstanceTypeStable)
	kindOf := func(node *v1.Node) string {
		lasting := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint v1.Taint) bool { return IsTransient(&taint) })
		size := amounts(node.Status.Allocatable)
		size[v1.ResourceMemory] >>= 28 // machines of one type differ a little
		size[v1.ResourceEphemeralStorage] >>= 32
		kind := fmt.Sprint(valuesAt(labels.Set(node.Labels).Lookup, keys), size, IsSpot(node))
		for _, taint := range lasting {
			kind += " " + taint.ToString()
		}
		return kind
	}
	var order []string
	byKind := map[string][]*v1.Node{}
	for _, node := range p.Nodes {
		if kind := kindOf(node); !IsFargate(node) {
			if byKind[kind] == nil {
				order = append(order, kind)
			}
			byKind[kind] = append(byKind[kind], node)
		}
	}
	if slices.ContainsFunc(p.shapes, func(shape *v1.Node) bool { return byKind[kindOf(shape)] == nil }) {
		return p.shapes
	}
	var shapes []*v1.Node
	for _, kind := range order {
		shapes = append(shapes, shapesOf(byKind[kind])...)
	}
	slices.SortStableFunc(shapes, func(a, b *v1.Node) int {
		return strings.Compare(a.Labels[v1.LabelTopologyZone], b.Labels[v1.LabelTopologyZone])
	})
	return shapes
}

// NodeName is what the pool's new node of a number is called.
func (p *Pool) NodeName(number int) string {
	return fmt.Sprintf("%s-new-%d", nodePrefix(p.Name), number)
}

// Counts is how much of one of its pool's [Pool.Limits] a node takes.
func (s Shape) Counts(name v1.ResourceName) int64 {
	return capacity(&v1.Node{Status: v1.NodeStatus{Capacity: s.Capacity, Allocatable: s.Allocatable}}, name)
}

// Offers is how much of a resource a node has for pods.
func (s Shape) Offers(name v1.ResourceName) int64 { return amount(s.Allocatable, name) }

// Look is the same for shapes that have the same taints, and the same of some labels.
func (s Shape) Look(keys []string) string {
	look := valuesAt(s.Label, keys)
	for _, taint := range s.Taints {
		look += " " + taint.ToString()
	}
	return look
}

// Realized returns an object as a snapshot must have it once the cluster's nodes have been
// replaced: new nodes exist, and nothing calls for or counts the old ones. It is nil for one to leave out.
func Realized(obj runtime.Object) runtime.Object {
	switch o := obj.(type) {
	case *v1.Node:
		if IsNew(o) {
			node := *o
			node.Annotations = nil
			return &node
		}
	case *unstructured.Unstructured:
		switch o.GroupVersionKind().GroupKind() {
		case nodeClaimKind:
			return nil
		case nodePoolKind:
			o = o.DeepCopy()
			unstructured.RemoveNestedField(o.Object, "status", "resources")
		case fileKind:
			o = o.DeepCopy()
			pools, _ := o.Object["pools"].([]any)
			for _, pool := range pools {
				if fields, ok := pool.(map[string]any); ok {
					delete(fields, "count")
				}
			}
		}
		return o
	}
	return obj
}
