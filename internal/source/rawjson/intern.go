package rawjson

import (
	"hash/maphash"
	"strings"
	"sync"

	"github.com/berth-scheduler/berth/internal/undo"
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
//
// Most texts are new when they are sought. A map would miss the processor's cache for each, and copy all its entries
// as it grew. Here a slot is four bytes, and entries stay where they are.
type Interned[T any] struct {
	mu sync.Mutex
	// A slot's low bits, as many as it takes to choose a slot, count to its entry. The rest are from the entry's key.
	slots   []uint32
	entries undo.Stack[interned[T]]
}

type interned[T any] struct {
	key   Fingerprint
	value T
}

// Get returns the value for a text, if there is one.
func (in *Interned[T]) Get(key Fingerprint) (value T, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.find(key)
}

// Keep returns the value to use, which is another if another goroutine came first.
func (in *Interned[T]) Keep(key Fingerprint, value T) T {
	in.mu.Lock()
	defer in.mu.Unlock()
	if first, ok := in.find(key); ok {
		return first
	}
	if 2*in.entries.Len() >= len(in.slots) {
		in.slots = make([]uint32, max(16, 2*len(in.slots)))
		for n := range in.entries.Len() {
			in.enter(n)
		}
	}
	in.entries.Push(interned[T]{key, value})
	in.enter(in.entries.Len() - 1)
	return value
}

func (in *Interned[T]) find(key Fingerprint) (value T, ok bool) {
	hash, low := uint32(key[0]), uint32(len(in.slots)-1)
	for i := hash & low; len(in.slots) > 0 && in.slots[i] != 0; i = (i + 1) & low {
		if slot := in.slots[i]; slot&^low == hash&^low {
			if e := in.entries.At(int(slot&low) - 1); e.key == key {
				return e.value, true
			}
		}
	}
	return value, false
}

func (in *Interned[T]) enter(n int) {
	hash, low := uint32(in.entries.At(n).key[0]), uint32(len(in.slots)-1)
	i := hash & low
	for in.slots[i] != 0 {
		i = (i + 1) & low
	}
	in.slots[i] = hash&^low | uint32(n+1)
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
