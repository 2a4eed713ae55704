package undo

// A Stack grows without copying what it holds, and keeps its room. The zero value is empty.
type Stack[E any] struct {
	runs []*[runLength]E
	n    uint
}

const runLength = 64

// Len counts its entries.
func (s *Stack[E]) Len() int { return int(s.n) }

// At returns an entry, counting from the first.
func (s *Stack[E]) At(i int) E { return s.runs[uint(i)/runLength][uint(i)%runLength] }

// Push adds an entry.
func (s *Stack[E]) Push(entry E) {
	if s.n == uint(len(s.runs))*runLength {
		s.runs = append(s.runs, new([runLength]E))
	}
	s.runs[s.n/runLength][s.n%runLength] = entry
	s.n++
}

// Pop takes off the last entry.
func (s *Stack[E]) Pop() (entry E) {
	s.n--
	slot := &s.runs[s.n/runLength][s.n%runLength]
	entry, *slot = *slot, entry
	return entry
}
