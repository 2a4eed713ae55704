package engine

import (
	"slices"
	"strings"
)

// tieOrder gives each node one integer that sorts as (pod count, name) does.
// Names are ranked with gaps, so that a new node seldom moves the others.
type tieOrder struct {
	key    []uint64 // pod count above rankBits, the name's rank below
	byName []*node
}

const (
	rankBits = 44
	rankMask = 1<<rankBits - 1
	rankGap  = 1 << 23
)

func (o *tieOrder) rank(id nodeID) uint64 { return o.key[id] & rankMask }

func (o *tieOrder) setPods(id nodeID, pods int) { o.key[id] = uint64(pods)<<rankBits | o.rank(id) }

func (o *tieOrder) position(n *node) int {
	i, _ := slices.BinarySearchFunc(o.byName, n.name, func(n *node, name string) int {
		return strings.Compare(n.name, name)
	})
	return i
}

// insert ranks a new node, and reports whether all were ranked anew.
func (o *tieOrder) insert(n *node) (renumbered bool) {
	i := o.position(n)
	o.byName = slices.Insert(o.byName, i, n)
	var before uint64
	if i > 0 {
		before = o.rank(o.byName[i-1].id)
	}
	after := min(before+2*rankGap, rankMask)
	if i+1 < len(o.byName) {
		after = o.rank(o.byName[i+1].id)
	}
	if after-before > 1 {
		o.key[n.id] = (before + after) / 2
		return false
	}
	for i, n := range o.byName {
		o.key[n.id] = o.key[n.id]&^rankMask | uint64(i+1)*rankGap
	}
	return true
}

func (o *tieOrder) remove(n *node) {
	i := o.position(n)
	o.byName = slices.Delete(o.byName, i, i+1)
}
