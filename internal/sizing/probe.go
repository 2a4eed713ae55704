package sizing

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
)

// A probe is an empty node that stands for some offers, and is as large as any of them.
type probe struct {
	*v1.Node
	offers []*offer
}

type probes []*probe

// probing puts nodes in the engine that stand for some offers, for as long as ask runs. Pools may have tens
// of thousands, so those that some pods' rules cannot tell apart share one, unless each is to have its own.
func (m *market) probing(offers []*offer, pods []*v1.Pod, own bool, ask func(probes)) {
	read := map[string]bool{v1.LabelTopologyZone: true}
	for _, key := range m.keys {
		read[key] = true
	}
	for _, pod := range pods {
		noteKeys(read, &pod.Spec)
	}
	keys := slices.Collect(maps.Keys(read))

	type kind struct {
		*autoscale.Pool
		look string
		own  *offer
	}
	var all probes
	byKind := map[kind]*probe{}
	for _, o := range offers {
		k := kind{Pool: o.Pool, own: o}
		if !own {
			k.look, k.own = o.Look(keys), nil
		}
		p := byKind[k]
		if p == nil {
			p = &probe{Node: o.Node(fmt.Sprint("offer ", len(all)))} // the space keeps its name from any real node's
			p.Status.Allocatable = v1.ResourceList{}
			byKind[k], all = p, append(all, p)
		}
		p.offers = append(p.offers, o)
		for name, amount := range o.Allocatable {
			if amount.Cmp(p.Status.Allocatable[name]) > 0 {
				p.Status.Allocatable[name] = amount
			}
		}
	}

	c, pools := m.world.Engine(), m.world.Pools()
	defer c.Checkpoint()()
	for _, p := range all {
		c.Apply(p.Node)
		for _, slice := range pools.Slices(c, p.Node) {
			c.Apply(slice)
		}
		if drivers := pools.CSINode(p.Node); drivers != nil {
			c.Apply(drivers)
		}
	}
	ask(all)
}

// among returns in order the offers whose probes are among some nodes.
func (all probes) among(nodes engine.NodeSet) (offers []*offer) {
	for _, p := range all {
		if nodes.Has(p.Name) {
			offers = append(offers, p.offers...)
		}
	}
	slices.SortFunc(offers, func(a, b *offer) int { return a.id - b.id })
	return offers
}
