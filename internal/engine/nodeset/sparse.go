package nodeset

import (
	"iter"
	"math/bits"
	"slices"
)

// A Sparse set lists only the blocks that it has members in. The indexes store
// these, so that a set of twenty nodes stays small in a cluster of any size.
type Sparse struct {
	Chunks []Chunk // by ascending word
	Count  int
	mirror *Dense // the same nodes, kept only while they are in so many blocks that a pass over all is quicker
}

// Set operations take about as long for one chunk as for this many words.
const wordsPerChunk = 6

// mirrorWord repairs the mirror after a change to one word, and makes or drops it as the set thickens or thins.
func (s *Sparse) mirrorWord(w int, word uint64) {
	const fewChunks = 48
	chunks := len(s.Chunks)
	if chunks < fewChunks/2 {
		s.mirror = nil
		return
	}
	switch words := s.Chunks[chunks-1].Word + 1; {
	case s.mirror == nil && (chunks < fewChunks || words > wordsPerChunk*chunks):
	case s.mirror == nil:
		mirror := make(Dense, words)
		mirror.Include(*s)
		s.mirror = &mirror
	case words > 2*wordsPerChunk*chunks:
		s.mirror = nil
	default:
		*s.mirror = Extend(*s.mirror, w+1)
		(*s.mirror)[w] = word
	}
}

type Chunk struct {
	Word int
	Bits uint64
}

// search counts its way through the last few chunks, which takes no branch and lets the processor fetch them all at once.
func (s *Sparse) search(w int) (int, bool) {
	const few = 24
	low, high := 0, min(len(s.Chunks), w+1)
	if high > w && s.Chunks[w].Word == w { // as in a set that is in every block
		return w, true
	}
	for high-low > few {
		if mid := (low + high) / 2; s.Chunks[mid].Word < w {
			low = mid + 1
		} else {
			high = mid
		}
	}
	for _, c := range s.Chunks[low:high] {
		low += int(uint(c.Word-w) >> (bits.UintSize - 1))
	}
	return low, low < len(s.Chunks) && s.Chunks[low].Word == w
}

func (s *Sparse) Has(id ID) bool {
	i, found := s.search(id.Word())
	return found && s.Chunks[i].Bits&id.Bit() != 0
}

func (s *Sparse) Add(id ID) {
	i, found := s.search(id.Word())
	if !found {
		s.Chunks = slices.Insert(s.Chunks, i, Chunk{Word: id.Word()})
	}
	if s.Chunks[i].Bits&id.Bit() == 0 {
		s.Chunks[i].Bits |= id.Bit()
		s.Count++
		s.mirrorWord(id.Word(), s.Chunks[i].Bits)
	}
}

// Remove reports whether the node was a member.
func (s *Sparse) Remove(id ID) bool {
	i, found := s.search(id.Word())
	if !found || s.Chunks[i].Bits&id.Bit() == 0 {
		return false
	}
	s.Count--
	word := s.Chunks[i].Bits &^ id.Bit()
	if s.Chunks[i].Bits = word; word == 0 {
		s.Chunks = slices.Delete(s.Chunks, i, i+1)
	}
	s.mirrorWord(id.Word(), word)
	return true
}

func (s Sparse) Equals(other Sparse) bool {
	a, b := s.Chunks, other.Chunks
	if s.Count != other.Count || len(a) != len(b) {
		return false
	}
	const run = 16 // arrays are compared on the vector unit
	for len(a) >= run && *(*[run]Chunk)(a) == *(*[run]Chunk)(b) {
		a, b = a[run:], b[run:]
	}
	return slices.Equal(a, b)
}

// First must not be asked of an empty set.
func (s Sparse) First() ID { return Lowest(s.Chunks[0].Word, s.Chunks[0].Bits) }

func (s Sparse) IDs() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for _, c := range s.Chunks {
			for word := c.Bits; word != 0; word &= word - 1 {
				if !yield(Lowest(c.Word, word)) {
					return
				}
			}
		}
	}
}

func (d Dense) Include(s Sparse) {
	if s.mirror != nil {
		d.Or(*s.mirror)
		return
	}
	for _, c := range s.Chunks {
		d[c.Word] |= c.Bits
	}
}

func (d Dense) Exclude(s Sparse) {
	if s.mirror != nil {
		d.AndNot(*s.mirror)
		return
	}
	for _, c := range s.Chunks {
		d[c.Word] &^= c.Bits
	}
}

func (d Dense) Restrict(s Sparse) {
	if s.mirror != nil {
		d.And(*s.mirror)
		return
	}
	next := 0
	for _, c := range s.Chunks {
		if next < c.Word {
			clear(d[next:c.Word])
		}
		d[c.Word] &= c.Bits
		next = c.Word + 1
	}
	clear(d[next:])
}

func (d Dense) Meets(s Sparse) bool {
	for _, c := range s.Chunks {
		if d[c.Word]&c.Bits != 0 {
			return true
		}
	}
	return false
}

func (d Dense) Contains(s Sparse) bool {
	for _, c := range s.Chunks {
		if c.Bits&^d[c.Word] != 0 {
			return false
		}
	}
	return true
}

func (d Dense) Overlap(s Sparse) int {
	n := 0
	for _, c := range s.Chunks {
		n += bits.OnesCount64(d[c.Word] & c.Bits)
	}
	return n
}

// A Union is a set that other sets join and leave whole. It keeps a chunk for every block, empty or not.
type Union struct{ Sparse }

func NewUnion(words int) Union {
	u := Union{Sparse{Chunks: make([]Chunk, words), mirror: new(make(Dense, words))}}
	for w := range u.Chunks {
		u.Chunks[w].Word = w
	}
	return u
}

// Move adds a set that it has none of (+1), or removes one that it has all of (-1).
func (u *Union) Move(part Sparse, sign int) {
	chunks, mirror := u.Chunks, (*u.mirror)[:len(u.Chunks)]
	for _, c := range part.Chunks {
		word := mirror[c.Word] ^ c.Bits
		mirror[c.Word], chunks[c.Word].Bits = word, word
	}
	u.Count += sign * part.Count
}
