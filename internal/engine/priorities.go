package engine

import (
	"iter"
	"math"
	"slices"
	"sort"
)

// A priorityIndex lists the nodes by the lowest priority among their pods, which tells preemption where to look.
type priorityIndex []lowestOn // ascending

type lowestOn struct {
	priority int32
	nodes    sparse
}

const noPriority = math.MaxInt32

// below yields the sets of nodes that have a pod of less than a priority.
func (x priorityIndex) below(priority int32) iter.Seq[sparse] {
	return func(yield func(sparse) bool) {
		for _, l := range x {
			if l.priority >= priority || !yield(l.nodes) {
				return
			}
		}
	}
}

// note follows a pod that the rules have just come to see (+1), or ceased to (-1).
func (x *priorityIndex) note(n *node, priority, sign int32) {
	if priority < n.lowest {
		x.move(n, priority, 1)
	} else if priority == n.lowest {
		n.atLowest += sign
	}
	if n.atLowest > 0 {
		return
	}
	lowest, count := int32(noPriority), int32(0)
	for _, p := range n.pods {
		if p.slot == unindexed || p.priority > lowest {
			continue
		}
		if p.priority < lowest {
			lowest, count = p.priority, 0
		}
		count++
	}
	x.move(n, lowest, count)
}

func (x *priorityIndex) move(n *node, priority, count int32) {
	if n.lowest != noPriority {
		if i, _ := x.search(n.lowest); (*x)[i].nodes.Remove(n.id) && (*x)[i].nodes.Count == 0 {
			*x = slices.Delete(*x, i, i+1)
		}
	}
	if n.lowest, n.atLowest = priority, count; priority != noPriority {
		i, found := x.search(priority)
		if !found {
			*x = slices.Insert(*x, i, lowestOn{priority: priority})
		}
		(*x)[i].nodes.Add(n.id)
	}
}

func (x priorityIndex) search(priority int32) (int, bool) {
	i := sort.Search(len(x), func(i int) bool { return x[i].priority >= priority })
	return i, i < len(x) && x[i].priority == priority
}
