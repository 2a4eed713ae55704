package nodeset

import "math/bits"

// Scratch lends out the sets of one question, and takes them all back at the
// start of the next, so that a decision allocates nothing.
type Scratch struct {
	Words  int
	sets   []Dense
	lent   int
	spare  []Dense // handed back early
	chunks []Chunk
}

func (s *Scratch) Reset(words int) {
	if words != s.Words {
		s.Words = words
		for i, set := range s.sets {
			s.sets[i] = Extend(set, words)[:words]
		}
	}
	s.lent, s.spare, s.chunks = 0, s.spare[:0], s.chunks[:0]
}

// Dirty lends a set whose content the caller overwrites.
func (s *Scratch) Dirty() Dense {
	if n := len(s.spare); n > 0 {
		d := s.spare[n-1]
		s.spare = s.spare[:n-1]
		return d
	}
	if s.lent == len(s.sets) {
		s.sets = append(s.sets, make(Dense, s.Words))
	}
	s.lent++
	return s.sets[s.lent-1]
}

func (s *Scratch) Empty() Dense {
	d := s.Dirty()
	clear(d)
	return d
}

func (s *Scratch) Clone(from Dense) Dense {
	d := s.Dirty()
	copy(d, from[:len(d)])
	return d
}

func (s *Scratch) Without(from, other Dense) Dense {
	d := s.Clone(from)
	d.AndNot(other)
	return d
}

func (s *Scratch) Expand(from Sparse) Dense {
	d := s.Empty()
	d.Include(from)
	return d
}

// View is Expand for a caller that neither changes nor releases the result.
func (s *Scratch) View(from Sparse) Dense {
	if from.mirror != nil && len(*from.mirror) == s.Words {
		return *from.mirror
	}
	return s.Expand(from)
}

func (s *Scratch) Release(d Dense) { s.spare = append(s.spare, d) }

func (s *Scratch) Pack(from Dense) Sparse {
	start, count := len(s.chunks), 0
	for w, word := range from {
		if word != 0 {
			s.chunks = append(s.chunks, Chunk{w, word})
			count += bits.OnesCount64(word)
		}
	}
	return Sparse{Chunks: s.chunks[start:], Count: count}
}

// Mask lends the part of a set that lies within another.
func (s *Scratch) Mask(from Sparse, within Dense) Sparse {
	start, count := len(s.chunks), 0
	for _, c := range from.Chunks {
		if word := c.Bits & within[c.Word]; word != 0 {
			s.chunks = append(s.chunks, Chunk{c.Word, word})
			count += bits.OnesCount64(word)
		}
	}
	return Sparse{Chunks: s.chunks[start:], Count: count}
}

// Shared lends the nodes that two sets share.
func (s *Scratch) Shared(a Dense, b Sparse) Dense {
	if b.mirror == nil {
		d := s.Empty()
		s.IncludeShared(d, a, b)
		return d
	}
	d := s.Clone(a)
	d.Restrict(b)
	return d
}

// IncludeShared adds to a set the nodes that two others share.
func (s *Scratch) IncludeShared(to, a Dense, b Sparse) {
	if b.mirror != nil {
		shared := s.Shared(a, b)
		to.Or(shared)
		s.Release(shared)
		return
	}
	for _, c := range b.Chunks {
		to[c.Word] |= a[c.Word] & c.Bits
	}
}
