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

// insert ranks a new node, and notes the others that it had to move.
func (o *tieOrder) insert(n *node, changes *changeLog) {
	i, known := o.position(n.name)
	if known {
		o.byName[i].id, o.key[n.id] = n.id, o.byName[i].rank
		o.unused--
		return
	}
	o.byName, o.key[n.id] = slices.Insert(o.byName, i, &rankedName{name: n.name, id: n.id}), 0
	// Spread the ranks evenly over the smallest stretch that has room. A longer one must
	// have more, so that nodes which keep arriving at one place seldom move many.
	for reach := 0; ; reach = 2*reach + 1 {
		from, to := max(0, i-reach), min(len(o.byName), i+reach+1)
		low, high := uint64(0), uint64(rankMask)
		if from > 0 {
			low = o.byName[from-1].rank
		}
		if to < len(o.byName) {
			high = o.byName[to].rank
		}
		gap := min(rankGap, (high-low)/uint64(to-from+1))
		if gap <= uint64(reach) && to-from < len(o.byName) {
			continue
		}
		for _, r := range o.byName[from:to] {
			if low += gap; r.id != noNode {
				o.key[r.id] = o.key[r.id]&^rankMask | low
				changes.note(r.id)
			}
			r.rank = low
		}
		return
	}
}

func (o *tieOrder) remove(n *node) {
	i, _ := o.position(n.name)
	o.byName[i].id = noNode
	if o.unused++; 2*o.unused > len(o.byName) {
		o.byName, o.unused = slices.DeleteFunc(o.byName, func(r *rankedName) bool { return r.id == noNode }), 0
	}
}
