package pools

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/engine"
)

// newNodeAnnotation marks the nodes that Candidates proposes.
const newNodeAnnotation = "berth.dev/new-node"

// IsNew reports whether a node is one that a pool would add, and not one that exists.
func IsNew(node *v1.Node) bool { return node.Annotations[newNodeAnnotation] != "" }

// Daemons returns the pods that DaemonSets would run on a node, which is in
// the cluster during the call. They need no names, and must not be pinned to
// another node. A nil Daemons means that there are none.
type Daemons func(*v1.Node) []*v1.Pod

// Offer returns the node that an autoscaler would add for a pod, and its pool,
// or nil and nil. It leaves the cluster as it was.
func (s *Set) Offer(c *engine.Cluster, pod *v1.Pod, daemons Daemons) (*Pool, *v1.Node) {
	order := s.plainFirst
	for name := range engine.Requests(pod) {
		if IsGPUResource(name) {
			order = s.gpuFirst
		}
	}
	for _, i := range order {
		pool := s.Pools[i]
		if node := pool.nodeFor(c, pod, daemons); node != nil {
			return pool, node
		}
	}
	return nil, nil
}

func (p *Pool) weight() int32 {
	if p.karpenter == nil {
		return 0
	}
	return p.karpenter.Spec.Weight
}

// rank returns the places of the pools that grow, in the order in which to ask them for a pod with or without GPUs.
func rank(pools []*Pool, gpu bool) []int {
	var suited, others []int
	for i, p := range pools {
		switch {
		case !p.Grows():
		case gpu == (slices.ContainsFunc(p.shapes, HasGPU) || p.karpenter != nil && p.karpenter.mentioned.Has(nvidiaGPU)):
			suited = append(suited, i)
		default:
			others = append(others, i)
		}
	}
	order := append(suited, others...)
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(pools[b].weight(), pools[a].weight()) })
	return order
}

// nodeFor returns a new node, within the pool's maximum or limits, that takes
// the pod beside its DaemonSet pods, or nil. It does not ask whether anything
// would add that node. It leaves the cluster as it was.
func (p *Pool) nodeFor(c *engine.Cluster, pod *v1.Pod, daemons Daemons) *v1.Node {
	if p.atMaximum(c) {
		return nil
	}
	allowed := p.withinLimits(c)
	for node := range p.Candidates(c, pod) {
		if allowed(node) && Takes(c, node, pod, daemons) {
			return node
		}
	}
	return nil
}

// Takes reports whether a node, if it joined the cluster and ran its DaemonSet
// pods, would take the pod.
func Takes(c *engine.Cluster, node *v1.Node, pod *v1.Pod, daemons Daemons) bool {
	defer c.Checkpoint()()
	c.Apply(node)
	if !c.IsEligible(pod, node.Name) {
		return false
	}
	if daemons != nil {
		for i, model := range daemons(node) {
			daemon := new(*model)
			daemon.Name = fmt.Sprintf("daemon %d of %s", i, node.Name) // the spaces keep it from any real pod's
			c.Reserve(daemon, node.Name)
		}
	}
	return c.IsFeasible(pod, node.Name)
}

// Candidates yields the nodes that the pool could gain next, whatever its
// maximum or limits, under one name that the cluster does not have. Karpenter
// chooses labels and size for a pod, so its candidates are those that might
// suit this one, smallest first; other pools have one for each zone.
func (p *Pool) Candidates(c *engine.Cluster, pod *v1.Pod) iter.Seq[*v1.Node] {
	// Zones take turns, so that a growing pool stays balanced.
	turn := c.CountLabelled(Label, p.Name)
	var name string
	for number := turn + 1; name == "" || c.Node(name) != nil; number++ {
		name = fmt.Sprintf("%s-new-%d", nodePrefix(p.Name), number)
	}
	shapes := slices.Values(rotated(p.shapes, turn))
	if p.karpenter != nil {
		shapes = p.karpenter.shapes(pod, slices.Concat(topologyKeys(&pod.Spec), p.barredKeys()), turn)
	}
	return func(yield func(*v1.Node) bool) {
		for shape := range shapes {
			node := p.instantiate(shape, name)
			node.Annotations = map[string]string{newNodeAnnotation: "true"}
			barred := slices.ContainsFunc(p.barred, func(selector labels.Selector) bool { return selector.Matches(labels.Set(node.Labels)) })
			if !barred && !yield(node) {
				return
			}
		}
	}
}

func (p *Pool) barredKeys() (keys []string) {
	for _, selector := range p.barred {
		requirements, _ := selector.Requirements()
		for _, requirement := range requirements {
			keys = append(keys, canonical(requirement.Key()))
		}
	}
	return keys
}

func rotated[T any](list []T, by int) []T {
	if len(list) == 0 {
		return nil
	}
	by %= len(list)
	return slices.Concat(list[by:], list[:by])
}
