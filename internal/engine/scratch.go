package engine

import "math/bits"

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
		s.words = words
		for i, set := range s.sets {
			s.sets[i] = extend(set, words)[:words]
		}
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
	copy(d, from[:len(d)])
	return d
}

func (s *scratch) without(from, other dense) dense {
	d := s.clone(from)
	d.andNot(other)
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
	return sparse{chunks: s.chunks[start:], count: count}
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
	return sparse{chunks: s.chunks[start:], count: count}
}

// shared lends the nodes that two sets share.
func (s *scratch) shared(a dense, b sparse) dense {
	if b.mirror == nil {
		d := s.empty()
		s.includeShared(d, a, b)
		return d
	}
	d := s.clone(a)
	d.restrict(b)
	return d
}

// includeShared adds to a set the nodes that two others share.
func (s *scratch) includeShared(to, a dense, b sparse) {
	if b.mirror != nil {
		shared := s.shared(a, b)
		to.or(shared)
		s.release(shared)
		return
	}
	for _, c := range b.chunks {
		to[c.word] |= a[c.word] & c.bits
	}
}
