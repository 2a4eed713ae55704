package pools

import (
	"maps"
	"sync"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

// resourceNodes limits a NodePool's number of nodes.
const resourceNodes v1.ResourceName = "nodes"

// limits are what a NodePool may still launch. An existing node counts with its
// capacity. A node that berth added counts with what its pods request, since
// Karpenter would pack a batch of pods more tightly than one at a time does.
type limits struct {
	unused  engine.Resources // by the members
	members []*v1.Node       // as loaded
	marked  []string         // the members that have Label, and so look like added nodes
}

func newLimits(np *nodePool, members []*v1.Node) limits {
	l := limits{unused: engine.Resources{}, members: members}
	for name := range np.Spec.Limits {
		var loaded int64
		for _, node := range members {
			loaded += capacity(node, name)
		}
		// The status also counts machines that have not joined yet.
		l.unused[name] = amount(np.Spec.Limits, name) - max(loaded, amount(np.Status.Resources, name))
	}
	for _, node := range members {
		if node.Labels[Label] != "" {
			l.marked = append(l.marked, node.Name)
		}
	}
	return l
}

// withinLimits returns a test of whether the pool may gain a node, as the cluster stands.
func (p *Pool) withinLimits(c *engine.Cluster) func(*v1.Node) bool {
	if p.karpenter == nil || len(p.karpenter.limits.unused) == 0 {
		return func(*v1.Node) bool { return true }
	}
	l := &p.karpenter.limits
	added := p.madeUp(c).AndNot(c.NodesNamed(l.marked...))
	left := maps.Clone(l.unused)
	for name := range left {
		if name == resourceNodes {
			left[name] -= int64(added.Len())
		} else {
			left[name] -= c.Requested(name, added)
		}
	}
	// Members are looked up one by one only at the limit, and only if some are missing.
	refunded := sync.OnceValue(func() engine.Resources {
		if len(l.marked) == 0 && p.whole(c) {
			return left
		}
		return l.refund(c, left)
	})
	return func(node *v1.Node) bool { return within(node, left) || within(node, refunded()) }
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
