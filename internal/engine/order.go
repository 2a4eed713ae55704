package engine

import (
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// tieOrder gives each node one integer that sorts as (pod count, name) does.
// Names are ranked with gaps, so that a new node seldom moves the others.
type tieOrder struct {
	key  []uint64 // pod count above rankBits, the name's rank below
	pods nodeset.Gauge
	// A name stays when its node goes, so that undoing a zone's removal moves nothing.
	names  []rankedName
	byName []int32 // places in names: an insertion moves many, and pointers are slow to move
	unused int
}

type rankedName struct {
	name string
	rank uint64
	id   nodeID // noNode if it is unused
}

const (
	rankBits = 30
	rankMask = 1<<rankBits - 1
	rankGap  = 1 << 12
	tieBits  = rankBits + 20
	tieMask  = 1<<tieBits - 1
)

func (o *tieOrder) rank(id nodeID) uint64 { return o.key[id] & rankMask }

func (o *tieOrder) grow(words int) {
	o.key = nodeset.Extend(o.key, words*blockSize)
	o.pods.Grow(words)
}

func (o *tieOrder) setPods(id nodeID, pods int) {
	o.key[id] = uint64(pods)<<rankBits&tieMask | o.rank(id)
	o.pods.Move(id, uint8(min(pods, nodeset.Full)))
}

// morePods returns nodes of a block that lose a tie, whatever their names.
func (o *tieOrder) morePods(w int, tie uint64) uint64 {
	return o.pods.Above(w, uint8(min(tie>>rankBits, nodeset.Full)))
}

// at returns the name that is in a position.
func (o *tieOrder) at(i int) *rankedName { return &o.names[o.byName[i]] }

func (o *tieOrder) position(name string) (int, bool) {
	return slices.BinarySearchFunc(o.byName, name, func(place int32, name string) int { return strings.Compare(o.names[place].name, name) })
}

// insert ranks a new node, and notes the others that it had to move.
func (o *tieOrder) insert(n *node, changes *changeLog) {
	i, known := o.position(n.name)
	if known {
		o.at(i).id, o.key[n.id] = n.id, o.at(i).rank
		o.unused--
		return
	}
	o.byName, o.key[n.id] = slices.Insert(o.byName, i, int32(len(o.names))), 0
	o.names = append(o.names, rankedName{name: n.name, id: n.id})
	// Spread the ranks evenly over the smallest stretch that has room. A longer one must
	// have more, so that nodes which keep arriving at one place seldom move many.
	for reach := 0; ; reach = 2*reach + 1 {
		from, to := max(0, i-reach), min(len(o.byName), i+reach+1)
		low, high := uint64(0), uint64(rankMask)
		if from > 0 {
			low = o.at(from - 1).rank
		}
		if to < len(o.byName) {
			high = o.at(to).rank
		}
		gap := min(rankGap, (high-low)/uint64(to-from+1))
		if gap <= uint64(reach) && to-from < len(o.byName) {
			continue
		}
		for j := from; j < to; j++ {
			r := o.at(j)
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
	o.at(i).id = noNode
	if o.unused++; 2*o.unused > len(o.byName) {
		o.forgetUnused()
	}
}

func (o *tieOrder) forgetUnused() {
	used := make([]rankedName, 0, len(o.names)-o.unused)
	for i := range o.byName {
		if r := o.at(i); r.id != noNode {
			o.byName[len(used)] = int32(len(used))
			used = append(used, *r)
		}
	}
	o.names, o.byName, o.unused = used, o.byName[:len(used)], 0
}
