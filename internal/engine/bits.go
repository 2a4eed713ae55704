package engine

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/kelindar/bitmap"
)

// A nodeID is a node's position in every column and set. It depends on arrival
// order, so no result may depend on it.
type nodeID int32

const (
	blockSize        = 64 // nodes to a word
	noNode    nodeID = -1
)

func (id nodeID) word() int   { return int(uint32(id) / blockSize) }
func (id nodeID) bit() uint64 { return 1 << (uint32(id) % blockSize) }

// lowest is the first node among the set bits of word number w.
func lowest(w int, word uint64) nodeID { return nodeID(w*blockSize + bits.TrailingZeros64(word)) }

// A dense set has a word for every block of nodes. Decisions work on these.
type dense []uint64

func (d dense) has(id nodeID) bool { return d[id.word()]&id.bit() != 0 }
func (d dense) add(id nodeID)      { d[id.word()] |= id.bit() }
func (d dense) remove(id nodeID)   { d[id.word()] &^= id.bit() }

// and, andNot and or run on the processor's vector unit, at several times the speed of a loop.
// The other set may be shorter, and then lacks the nodes past its end.
func (d dense) and(other dense) { (*bitmap.Bitmap)(&d).And(bitmap.Bitmap(other)) }

func (d dense) andNot(other dense) { (*bitmap.Bitmap)(&d).AndNot(bitmap.Bitmap(other)) }

func (d dense) or(other dense) {
	if other = other[:min(len(d), len(other))]; len(other) > 0 { // the library would grow d for a longer one, and panics on an empty one
		(*bitmap.Bitmap)(&d).Or(bitmap.Bitmap(other))
	}
}

// meetsDense reports whether the sets share a node.
func (d dense) meetsDense(other dense) bool {
	for w, word := range other[:len(d)] {
		if d[w]&word != 0 {
			return true
		}
	}
	return false
}

// exceeds reports whether it has a node that the other lacks.
func (d dense) exceeds(other dense) bool {
	for w, word := range other[:len(d)] {
		if d[w]&^word != 0 {
			return true
		}
	}
	return false
}

// intersect sets d, which is not b, to what a and b share, and reports whether that is anything.
func (d dense) intersect(a, b dense) bool {
	copy(d, a[:len(d)])
	d.and(b)
	return !d.empty()
}

func (d dense) count() int { return bitmap.Bitmap(d).Count() }

func (d dense) first() nodeID {
	w := 0
	for w+4 <= len(d) && d[w]|d[w+1]|d[w+2]|d[w+3] == 0 {
		w += 4
	}
	for ; w < len(d); w++ {
		if d[w] != 0 {
			return lowest(w, d[w])
		}
	}
	return noNode
}

// sole reports whether the set has at most one member, and then returns that or noNode.
func (d dense) sole() (id nodeID, atMostOne bool) {
	if id = d.first(); id == noNode {
		return noNode, true
	}
	return id, d[id.word()] == id.bit() && d[id.word()+1:].empty()
}

func (d dense) empty() bool { return d.first() == noNode }

func (d dense) ids() iter.Seq[nodeID] {
	return func(yield func(nodeID) bool) {
		for w, word := range d {
			for ; word != 0; word &= word - 1 {
				if !yield(lowest(w, word)) {
					return
				}
			}
		}
	}
}

// block returns one block's part of a column.
func block[E any](column []E, w int) *[blockSize]E { return (*[blockSize]E)(column[w*blockSize:]) }

// extend lengthens a column to n entries, the new ones zero.
func extend[S ~[]E, E any](column S, n int) S {
	if n <= len(column) {
		return column
	}
	return append(column, make(S, n-len(column))...)
}

// without removes the first occurrence of item, in no particular order.
func without[E comparable](list []E, item E) []E {
	i, last := slices.Index(list, item), len(list)-1
	list[i] = list[last]
	clear(list[last:])
	return list[:last]
}
