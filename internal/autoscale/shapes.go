package autoscale

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/autoscale/machine"
)

// A Shape is a node that a pool could launch. None of it may be changed.
type Shape struct {
	Pool *Pool
	Type *machine.Type // for a node that names no known type, as much as its size shows
	Zone string
	Spot bool
	// Price is for an hour, and 0 if unknown. A spot node without a price of its own has the on-demand one.
	Price float64

	Taints                []v1.Taint
	Capacity, Allocatable v1.ResourceList

	// Its labels come in two parts, which many shapes share. The type's prevail.
	ofPlace, ofType labels.Set
}

// Label returns the value of one of its labels, and whether it has that.
func (s Shape) Label(key string) (string, bool) {
	if value, ok := s.ofType[key]; ok {
		return value, true
	}
	return s.ofPlace.Lookup(key)
}

// PoolName is that of its pool, even of one that the Set does not have.
func (s Shape) PoolName() string {
	if s.Pool != nil {
		return s.Pool.Name
	}
	return NameOf(newShape(s.ofPlace, nil, nil, nil))
}

// Node returns a ready node of this shape. For its attach limits, see [Set.CSINode].
func (s Shape) Node(name string) *v1.Node {
	return s.Pool.newNode(newShape(labels.Merge(s.ofPlace, s.ofType), s.Taints, s.Capacity, s.Allocatable), name)
}

// ShapeOf returns the type and price of a node that exists, or that a pool would add.
func (s *Set) ShapeOf(node *v1.Node) Shape {
	return s.byName[NameOf(node)].shapeOf(node, typeOf(s.Machines, node))
}

func (p *Pool) shapeOf(node *v1.Node, t *machine.Type) Shape {
	s := Shape{
		Pool: p, Type: t, Zone: node.Labels[v1.LabelTopologyZone], Spot: IsSpot(node), Price: t.Price,
		ofPlace: node.Labels, Taints: node.Spec.Taints, Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable,
	}
	if s.Spot {
		s.Price = cmp.Or(t.SpotPrice, t.Price)
	}
	return s
}

func typeOf(catalog *machine.Catalog, node *v1.Node) *machine.Type {
	if t := catalog.Lookup(node.Labels[v1.LabelInstanceTypeStable]); t != nil {
		return t
	}
	return typeOfNode(node)
}

func (p *Pool) bars(set labels.Set) bool {
	return slices.ContainsFunc(p.barred, func(selector labels.Selector) bool { return selector.Matches(set) })
}

// unbarred returns the models and places that the pool's launcher can still use.
// There is a place for each value of the given labels, and of those that bar some nodes.
func (p *Pool) unbarred(varied []string) (models []*model, places []labels.Set) {
	l := p.launcher
	models, places = l.own(), l.places
	var byPlace []labels.Selector
	for _, selector := range p.barred {
		list, _ := selector.Requirements()
		if !slices.ContainsFunc(list, func(r labels.Requirement) bool { return l.typeKey(canonical(r.Key())) }) {
			byPlace = append(byPlace, selector)
			for _, r := range list {
				varied = append(slices.Clip(varied), canonical(r.Key()))
			}
			continue
		}
		models = keep(models, func(m *model) bool {
			return !slices.ContainsFunc(l.places, func(place labels.Set) bool { return selector.Matches(p.labelsAt(m, place)) })
		})
	}
	for _, key := range varied {
		values := l.requirements[key].examples()
		if l.typeKey(key) {
			values = valuesOf(models, key, func(m *model) labels.Set { return m.labels })
		}
		if len(values) == 0 || len(places) == 0 || places[0].Has(key) || l.placeKey(key) {
			continue
		}
		var product []labels.Set
		for _, value := range values {
			for _, place := range places {
				product = append(product, labels.Merge(place, labels.Set{key: value}))
			}
		}
		places = product[:min(len(product), maxSites)]
	}
	places = keep(places, func(place labels.Set) bool {
		return !slices.ContainsFunc(byPlace, func(selector labels.Selector) bool { return selector.Matches(p.labelsAt(&model{}, place)) })
	})
	return models, places[:min(len(places), maxSites)]
}

func (p *Pool) labelsAt(m *model, place labels.Set) labels.Set {
	return p.instantiate(p.launcher.shape(m, place, p.launcher.requirements), "").Labels
}
