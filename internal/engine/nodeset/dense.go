// Package nodeset holds sets of nodes as bits, and amounts by node that can be searched a word at a time.
package nodeset

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/kelindar/bitmap"
)

// An ID is a node's position in every column and set. It depends on arrival
// order, so no result may depend on it.
type ID int32

const (
	BlockSize    = 64 // nodes to a word
	None      ID = -1
)

func (id ID) Word() int   { return int(uint32(id) / BlockSize) }
func (id ID) Bit() uint64 { return 1 << (uint32(id) % BlockSize) }

// Lowest is the first node among the set bits of word number w.
func Lowest(w int, word uint64) ID { return ID(w*BlockSize + bits.TrailingZeros64(word)) }

// A Dense set has a word for every block of nodes. Decisions work on these.
type Dense []uint64

func (d Dense) Has(id ID) bool { return d[id.Word()]&id.Bit() != 0 }
func (d Dense) Add(id ID)      { d[id.Word()] |= id.Bit() }
func (d Dense) Remove(id ID)   { d[id.Word()] &^= id.Bit() }

// And, AndNot and Or run on the processor's vector unit, at several times the speed of a loop.
// The other set may be shorter, and then lacks the nodes past its end.
func (d Dense) And(other Dense) { (*bitmap.Bitmap)(&d).And(bitmap.Bitmap(other)) }

func (d Dense) AndNot(other Dense) { (*bitmap.Bitmap)(&d).AndNot(bitmap.Bitmap(other)) }

func (d Dense) Or(other Dense) {
	if other = other[:min(len(d), len(other))]; len(other) > 0 { // the library would grow d for a longer one, and panics on an empty one
		(*bitmap.Bitmap)(&d).Or(bitmap.Bitmap(other))
	}
}

// MeetsDense reports whether the sets share a node.
func (d Dense) MeetsDense(other Dense) bool {
	for w, word := range other[:len(d)] {
		if d[w]&word != 0 {
			return true
		}
	}
	return false
}

// Exceeds reports whether it has a node that the other lacks.
func (d Dense) Exceeds(other Dense) bool {
	for w, word := range other[:len(d)] {
		if d[w]&^word != 0 {
			return true
		}
	}
	return false
}

// Intersect sets d, which is not b, to what a and b share, and reports whether that is anything.
func (d Dense) Intersect(a, b Dense) bool {
	copy(d, a[:len(d)])
	d.And(b)
	return !d.Empty()
}

func (d Dense) Count() int { return bitmap.Bitmap(d).Count() }

func (d Dense) First() ID {
	w := 0
	for w+4 <= len(d) && d[w]|d[w+1]|d[w+2]|d[w+3] == 0 {
		w += 4
	}
	for ; w < len(d); w++ {
		if d[w] != 0 {
			return Lowest(w, d[w])
		}
	}
	return None
}

// Sole reports whether the set has at most one member, and then returns that or None.
func (d Dense) Sole() (id ID, atMostOne bool) {
	if id = d.First(); id == None {
		return None, true
	}
	return id, d[id.Word()] == id.Bit() && d[id.Word()+1:].Empty()
}

func (d Dense) Empty() bool { return d.First() == None }

func (d Dense) IDs() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for w, word := range d {
			for ; word != 0; word &= word - 1 {
				if !yield(Lowest(w, word)) {
					return
				}
			}
		}
	}
}

// Block returns one block's part of a column.
func Block[E any](column []E, w int) *[BlockSize]E { return (*[BlockSize]E)(column[w*BlockSize:]) }

// Extend lengthens a column to n entries, the new ones zero.
func Extend[S ~[]E, E any](column S, n int) S {
	if n <= len(column) {
		return column
	}
	if n > cap(column) {
		column = slices.Grow(column, max(n-len(column), len(column))) // append alone would grow a long one by a quarter at a time
	}
	return append(column, make(S, n-len(column))...)
}

// Zeroed returns n zeros, in the list's memory if that will do.
func Zeroed[E any](list []E, n int) []E {
	list = slices.Grow(list[:0], n)[:n]
	clear(list)
	return list
}

// Push adds a zero to a list, for the caller to fill in. Appending a literal of more than four words
// assembles it on the stack and copies it straight out again, which stalls the processor for longer than a set operation takes.
func Push[E any](list *[]E) *E {
	var zero E
	*list = append(*list, zero)
	return &(*list)[len(*list)-1]
}
