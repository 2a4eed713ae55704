package engine

import (
	"iter"
	"math/bits"
	"slices"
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

func (d dense) and(other dense) {
	for w, word := range other[:len(d)] {
		d[w] &= word
	}
}

func (d dense) or(other dense) {
	for w, word := range other[:len(d)] {
		d[w] |= word
	}
}

func (d dense) andNot(other dense) {
	for w, word := range other[:len(d)] {
		d[w] &^= word
	}
}

// orWithout adds the nodes of a that are not in b.
func (d dense) orWithout(a, b dense) {
	a, b = a[:len(d)], b[:len(d)]
	for w := range d {
		d[w] |= a[w] &^ b[w]
	}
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

// intersect sets d to what a and b share, and reports whether that is anything.
func (d dense) intersect(a, b dense) bool {
	var union uint64
	a, b = a[:len(d)], b[:len(d)]
	for w := range d {
		word := a[w] & b[w]
		d[w] = word
		union |= word
	}
	return union != 0
}

func (d dense) count() int {
	n := 0
	for _, word := range d {
		n += bits.OnesCount64(word)
	}
	return n
}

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

// A sparse set lists only the blocks that it has members in. The indexes store
// these, so that a set of twenty nodes stays small in a cluster of any size.
type sparse struct {
	chunks []chunk // by ascending word
	count  int
}

type chunk struct {
	word int
	bits uint64
}

func (s *sparse) search(w int) (int, bool) {
	low, high := 0, len(s.chunks)
	for low < high {
		if mid := (low + high) / 2; s.chunks[mid].word < w {
			low = mid + 1
		} else {
			high = mid
		}
	}
	return low, low < len(s.chunks) && s.chunks[low].word == w
}

func (s *sparse) has(id nodeID) bool {
	i, found := s.search(id.word())
	return found && s.chunks[i].bits&id.bit() != 0
}

func (s *sparse) add(id nodeID) {
	i, found := s.search(id.word())
	if !found {
		s.chunks = slices.Insert(s.chunks, i, chunk{word: id.word()})
	}
	if s.chunks[i].bits&id.bit() == 0 {
		s.chunks[i].bits |= id.bit()
		s.count++
	}
}

// remove reports whether the node was a member.
func (s *sparse) remove(id nodeID) bool {
	i, found := s.search(id.word())
	if !found || s.chunks[i].bits&id.bit() == 0 {
		return false
	}
	s.count--
	if s.chunks[i].bits &^= id.bit(); s.chunks[i].bits == 0 {
		s.chunks = slices.Delete(s.chunks, i, i+1)
	}
	return true
}

// first must not be asked of an empty set.
func (s sparse) first() nodeID { return lowest(s.chunks[0].word, s.chunks[0].bits) }

func (s sparse) ids() iter.Seq[nodeID] {
	return func(yield func(nodeID) bool) {
		for _, c := range s.chunks {
			for word := c.bits; word != 0; word &= word - 1 {
				if !yield(lowest(c.word, word)) {
					return
				}
			}
		}
	}
}

func (d dense) include(s sparse) {
	for _, c := range s.chunks {
		d[c.word] |= c.bits
	}
}

// includeWithin adds the nodes of s that are in another set.
func (d dense) includeWithin(s sparse, other dense) {
	other = other[:len(d)]
	for _, c := range s.chunks {
		d[c.word] |= c.bits & other[c.word]
	}
}

// move hands those of its nodes that are in s to another set.
func (d dense) move(s sparse, to dense) {
	to = to[:len(d)]
	for _, c := range s.chunks {
		word := d[c.word] & c.bits
		d[c.word] ^= word
		to[c.word] |= word
	}
}

func (d dense) exclude(s sparse) {
	for _, c := range s.chunks {
		d[c.word] &^= c.bits
	}
}

func (d dense) restrict(s sparse) {
	next := 0
	for _, c := range s.chunks {
		if next < c.word {
			clear(d[next:c.word])
		}
		d[c.word] &= c.bits
		next = c.word + 1
	}
	clear(d[next:])
}

func (d dense) meets(s sparse) bool {
	for _, c := range s.chunks {
		if d[c.word]&c.bits != 0 {
			return true
		}
	}
	return false
}

func (d dense) contains(s sparse) bool {
	for _, c := range s.chunks {
		if c.bits&^d[c.word] != 0 {
			return false
		}
	}
	return true
}

func (d dense) overlap(s sparse) int {
	n := 0
	for _, c := range s.chunks {
		n += bits.OnesCount64(d[c.word] & c.bits)
	}
	return n
}

// scratch lends out the sets of one question, and takes them all back at the
// start of the next, so that a decision allocates nothing.
type scratch struct {
	words  int
	sets   []dense
	lent   int
	spare  []dense // handed back early
	chunks []chunk
	bands  []band
}

func (s *scratch) reset(words int) {
	if words != s.words {
		s.words, s.sets = words, nil
	}
	s.lent, s.spare, s.chunks, s.bands = 0, s.spare[:0], s.chunks[:0], s.bands[:0]
}

// dirty lends a set whose content the caller overwrites.
func (s *scratch) dirty() dense {
	if n := len(s.spare); n > 0 {
		d := s.spare[n-1]
		s.spare = s.spare[:n-1]
		return d
	}
	if s.lent == len(s.sets) {
		s.sets = append(s.sets, make(dense, s.words))
	}
	s.lent++
	return s.sets[s.lent-1]
}

func (s *scratch) empty() dense {
	d := s.dirty()
	clear(d)
	return d
}

func (s *scratch) clone(from dense) dense {
	d := s.dirty()
	copy(d, from)
	return d
}

func (s *scratch) without(from, other dense) dense {
	d := s.dirty()
	from, other = from[:len(d)], other[:len(d)]
	for w := range d {
		d[w] = from[w] &^ other[w]
	}
	return d
}

func (s *scratch) expand(from sparse) dense {
	d := s.empty()
	d.include(from)
	return d
}

func (s *scratch) release(d dense) { s.spare = append(s.spare, d) }

func (s *scratch) pack(from dense) sparse {
	start, count := len(s.chunks), 0
	for w, word := range from {
		if word != 0 {
			s.chunks = append(s.chunks, chunk{w, word})
			count += bits.OnesCount64(word)
		}
	}
	return sparse{s.chunks[start:], count}
}

// mask lends the part of a set that lies within another.
func (s *scratch) mask(from sparse, within dense) sparse {
	start, count := len(s.chunks), 0
	for _, c := range from.chunks {
		if word := c.bits & within[c.word]; word != 0 {
			s.chunks = append(s.chunks, chunk{c.word, word})
			count += bits.OnesCount64(word)
		}
	}
	return sparse{s.chunks[start:], count}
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
