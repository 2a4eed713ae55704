package engine

import (
	"iter"
	"math/bits"
	"slices"
)

// A sparse set lists only the blocks that it has members in. The indexes store
// these, so that a set of twenty nodes stays small in a cluster of any size.
type sparse struct {
	chunks []chunk // by ascending word
	count  int
	mirror *dense // the same nodes, kept only while they are in so many blocks that a pass over all is quicker
}

// Set operations take about as long for one chunk as for this many words.
const wordsPerChunk = 6

// mirrorWord repairs the mirror after a change to one word, and makes or drops it as the set thickens or thins.
func (s *sparse) mirrorWord(w int, word uint64) {
	const fewChunks = 48
	chunks := len(s.chunks)
	if chunks < fewChunks/2 {
		s.mirror = nil
		return
	}
	switch words := s.chunks[chunks-1].word + 1; {
	case s.mirror == nil && (chunks < fewChunks || words > wordsPerChunk*chunks):
	case s.mirror == nil:
		mirror := make(dense, words)
		mirror.include(*s)
		s.mirror = &mirror
	case words > 2*wordsPerChunk*chunks:
		s.mirror = nil
	default:
		*s.mirror = extend(*s.mirror, w+1)
		(*s.mirror)[w] = word
	}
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
		s.mirrorWord(id.word(), s.chunks[i].bits)
	}
}

// remove reports whether the node was a member.
func (s *sparse) remove(id nodeID) bool {
	i, found := s.search(id.word())
	if !found || s.chunks[i].bits&id.bit() == 0 {
		return false
	}
	s.count--
	word := s.chunks[i].bits &^ id.bit()
	if s.chunks[i].bits = word; word == 0 {
		s.chunks = slices.Delete(s.chunks, i, i+1)
	}
	s.mirrorWord(id.word(), word)
	return true
}

func (s sparse) equals(other sparse) bool {
	return s.count == other.count && slices.Equal(s.chunks, other.chunks)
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
	if s.mirror != nil {
		d.or(*s.mirror)
		return
	}
	for _, c := range s.chunks {
		d[c.word] |= c.bits
	}
}

func (d dense) exclude(s sparse) {
	if s.mirror != nil {
		d.andNot(*s.mirror)
		return
	}
	for _, c := range s.chunks {
		d[c.word] &^= c.bits
	}
}

func (d dense) restrict(s sparse) {
	if s.mirror != nil {
		d.and(*s.mirror)
		return
	}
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
