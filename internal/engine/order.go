package engine

import (
	"slices"
	"strings"
)

// tieOrder gives each node one integer that sorts as (pod count, name) does.
// Names are ranked with gaps, so that a new node seldom moves the others.
type tieOrder struct {
	key []uint64 // pod count above rankBits, the name's rank below
	// A name stays when its node goes, so that undoing a zone's removal moves nothing.
	byName []*rankedName
	unused int
}

type rankedName struct {
	name string
	rank uint64
	id   nodeID // noNode if it is unused
}

const (
	rankBits = 44
	rankMask = 1<<rankBits - 1
	rankGap  = 1 << 23
)

func (o *tieOrder) rank(id nodeID) uint64 { return o.key[id] & rankMask }

func (o *tieOrder) setPods(id nodeID, pods int) { o.key[id] = uint64(pods)<<rankBits | o.rank(id) }

func (o *tieOrder) position(name string) (int, bool) {
	return slices.BinarySearchFunc(o.byName, name, func(r *rankedName, name string) int { return strings.Compare(r.name, name) })
}

// insert ranks a new node, and reports whether all were ranked anew.
func (o *tieOrder) insert(n *node) (renumbered bool) {
	i, known := o.position(n.name)
	if known {
		o.byName[i].id, o.key[n.id] = n.id, o.byName[i].rank
		o.unused--
		return false
	}
	var before uint64
	if i > 0 {
		before = o.byName[i-1].rank
	}
	after := min(before+2*rankGap, rankMask)
	if i < len(o.byName) {
		after = o.byName[i].rank
	}
	o.key[n.id] = (before + after) / 2
	o.byName = slices.Insert(o.byName, i, &rankedName{n.name, o.key[n.id], n.id})
	if after-before > 1 {
		return false
	}
	gap := min(rankGap, rankMask/uint64(len(o.byName)+1))
	for i, r := range o.byName {
		if r.rank = uint64(i+1) * gap; r.id != noNode {
			o.key[r.id] = o.key[r.id]&^rankMask | r.rank
		}
	}
	return true
}

func (o *tieOrder) remove(n *node) {
	i, _ := o.position(n.name)
	o.byName[i].id = noNode
	if o.unused++; 2*o.unused > len(o.byName) {
		o.byName, o.unused = slices.DeleteFunc(o.byName, func(r *rankedName) bool { return r.id == noNode }), 0
	}
}
