package autoscale

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

// resourceNodes limits a NodePool's number of nodes.
const resourceNodes v1.ResourceName = "nodes"

// limits are what a NodePool may launch in all. Every node counts with its capacity.
type limits struct {
	stated  engine.Resources
	unused  engine.Resources // by the members
	members []*v1.Node       // as loaded
	marked  []string         // the members that have Label, and so look like added nodes
}

func newLimits(stated, used v1.ResourceList, members []*v1.Node) limits {
	l := limits{stated: amounts(stated), unused: engine.Resources{}, members: members}
	for name, most := range l.stated {
		var loaded int64
		for _, node := range members {
			loaded += capacity(node, name)
		}
		// The status also counts machines that have not joined yet.
		l.unused[name] = most - max(loaded, amount(used, name))
	}
	for _, node := range members {
		if node.Labels[Label] != "" {
			l.marked = append(l.marked, node.Name)
		}
	}
	return l
}

// Limits returns the most capacity that the pool's nodes may have in all, and under "nodes" their number.
// What is missing has no limit, or one that [Pool.Gap] says is unknown.
func (p *Pool) Limits() engine.Resources {
	all := engine.Resources{}
	if p.launcher != nil {
		maps.Copy(all, p.launcher.limits.stated)
	}
	if most, limited := all[resourceNodes]; p.Max > 0 && (!limited || int64(p.Max) < most) {
		all[resourceNodes] = int64(p.Max)
	}
	return all
}

// left returns what a pool with a launcher may still gain, as the cluster stands.
func (p *Pool) left(c *engine.Cluster) engine.Resources {
	l, left := &p.launcher.limits, engine.Resources{}
	if maps.Copy(left, l.unused); len(left) > 0 {
		added := p.madeUp(c).AndNot(c.NodesNamed(l.marked...))
		for _, name := range c.Domains(v1.LabelInstanceTypeStable, added) {
			count := int64(added.And(c.Matching(map[string]string{v1.LabelInstanceTypeStable: name}, nil)).Len())
			if i := slices.IndexFunc(p.launcher.own(), func(m *model) bool { return m.Name == name }); i >= 0 {
				for resource := range left {
					left[resource] -= count * p.launcher.own()[i].counts(resource)
				}
			}
		}
		// Members are looked up one by one only if some are missing.
		if len(l.marked) > 0 || !p.whole(c) {
			left = l.refund(c, left)
		}
	}
	if p.Max > 0 {
		room := int64(p.Max - p.Members(c).Len())
		if rest, limited := left[resourceNodes]; !limited || room < rest {
			left[resourceNodes] = room
		}
	}
	return left
}

// counts is what a node of the model takes of a limit.
func (m *model) counts(name v1.ResourceName) int64 {
	if name == resourceNodes {
		return 1
	}
	return m.whole[name]
}

// zoneFull reports whether the group that a new node would belong to is at its maximum.
func (p *Pool) zoneFull(c *engine.Cluster, node *v1.Node) bool {
	zone := node.Labels[v1.LabelTopologyZone]
	return p.zoneMax != nil && p.Members(c).And(c.Matching(map[string]string{v1.LabelTopologyZone: zone}, nil)).Len() >= p.zoneMax[zone]
}

// refund returns what is left together with the capacity of the members that have gone.
func (l *limits) refund(c *engine.Cluster, left engine.Resources) engine.Resources {
	left = maps.Clone(left)
	for _, node := range l.members {
		if c.Node(node.Name) == nil {
			for name := range left {
				left[name] += capacity(node, name)
			}
		}
	}
	return left
}

func within(node *v1.Node, left engine.Resources) bool {
	for name, rest := range left {
		if capacity(node, name) > rest {
			return false
		}
	}
	return true
}
