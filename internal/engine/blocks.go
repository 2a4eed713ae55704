package engine

import (
	"math/bits"

	v1 "k8s.io/api/core/v1"
)

// blocks hands out node IDs so that like nodes share a word of every set. Then a
// pod's rules keep or drop whole words, and a bound on a block's score is close
// to true. Nothing but speed depends on it.
type blocks struct {
	kinds []nodeKind // by block
	free  map[nodeKind][]nodeID
}

type nodeKind struct {
	cpu, memory int // orders of magnitude
	zone, taint string
}

func kindOf(node *v1.Node) nodeKind {
	kind := nodeKind{
		cpu:    bits.Len64(uint64(node.Status.Allocatable.Cpu().MilliValue())),
		memory: bits.Len64(uint64(node.Status.Allocatable.Memory().Value())),
		zone:   node.Labels[v1.LabelTopologyZone],
	}
	if len(node.Spec.Taints) > 0 {
		kind.taint = node.Spec.Taints[0].Key
	}
	return kind
}

// take returns an ID for a node, which may be the first of a new block.
func (b *blocks) take(kind nodeKind, nodes int) nodeID {
	// Empty places slow every pass over a set, so past a point any place will do.
	const alwaysAffordable = 12 * blockSize
	if empty := len(b.kinds)*blockSize - nodes; len(b.free[kind]) == 0 && empty > alwaysAffordable+nodes/8 {
		for kind = range b.free {
			break
		}
	}
	free := b.free[kind]
	if len(free) == 0 {
		first := nodeID(len(b.kinds) * blockSize)
		for id := first + blockSize - 1; id >= first; id-- {
			free = append(free, id)
		}
		b.kinds = append(b.kinds, kind)
	}
	last := len(free) - 1
	store(&b.free, kind, free[:last], last > 0)
	return free[last]
}

func (b *blocks) release(id nodeID) {
	kind := b.kinds[id.Word()]
	store(&b.free, kind, append(b.free[kind], id), true)
}
