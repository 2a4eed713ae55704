package rawjson

import (
	"hash/maphash"
	"strings"
	"sync"
)

// A Fingerprint stands for a text, so that the text need not be kept. It has
// 128 bits, seeded afresh in each run, so no two texts will have the same one.
type Fingerprint [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// FingerprintOf returns that of a text.
func FingerprintOf(text []byte) Fingerprint {
	return Fingerprint{maphash.Bytes(seeds[0], text), maphash.Bytes(seeds[1], text)}
}

// Interned holds one value for each text, for any number of goroutines. The zero value is ready.
type Interned[T any] struct {
	mu     sync.Mutex
	values map[Fingerprint]T
}

// Get returns the value for a text, if there is one.
func (in *Interned[T]) Get(key Fingerprint) (value T, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	value, ok = in.values[key]
	return value, ok
}

// Keep returns the value to use, which is another if another goroutine came first.
func (in *Interned[T]) Keep(key Fingerprint, value T) T {
	in.mu.Lock()
	defer in.mu.Unlock()
	if first, ok := in.values[key]; ok {
		return first
	}
	if in.values == nil {
		in.values = map[Fingerprint]T{}
	}
	in.values[key] = value
	return value
}

// Strings makes strings that are meant to last. It lays them end to end in runs,
// which is quicker than allocating each and leaves no gaps. The zero value is ready.
type Strings struct {
	run    strings.Builder
	recent *[1 << 10]string
}

// Unique copies text that is unlikely to come again.
func (s *Strings) Unique(text []byte) string {
	const runLength = 16 << 10
	if len(text) > runLength/8 {
		return string(text)
	}
	if s.run.Cap()-s.run.Len() < len(text) {
		s.run.Reset()
		s.run.Grow(runLength)
	}
	start := s.run.Len()
	s.run.Write(text)
	return s.run.String()[start:]
}

// Common copies text unless it has done so lately.
func (s *Strings) Common(text []byte) string {
	if s.recent == nil {
		s.recent = new([1 << 10]string)
	}
	slot := &s.recent[maphash.Bytes(seeds[0], text)%uint64(len(s.recent))]
	if *slot != string(text) {
		*slot = s.Unique(text)
	}
	return *slot
}
