package engine

import "math/bits"

// A changeLog lists the nodes that changed lately, so that what is kept per
// node can be repaired when it is next read and costs nothing until then.
type changeLog struct {
	recent []nodeID // a ring, whose length is a power of two
	count  uint64
}

// cover makes the log as long as twice the cluster, so that a reader that has
// to start over has missed more changes than it has nodes to look at.
func (l *changeLog) cover(nodes int) {
	if length := 1 << bits.Len(uint(2*nodes-1)); length > len(l.recent) {
		l.recent = make([]nodeID, length)
		l.count += uint64(length) + 1 // puts every reader too far behind to catch up
	}
}

func (l *changeLog) note(id nodeID) {
	l.recent[l.count&uint64(len(l.recent)-1)] = id
	l.count++
}

// replay visits the nodes noted since a reader last looked. It reports false,
// and visits none, if the log no longer reaches back that far.
func (l *changeLog) replay(seen *uint64, visit func(nodeID)) bool {
	from := *seen
	*seen = l.count
	if l.count-from > uint64(len(l.recent)) {
		return false
	}
	for ; from < l.count; from++ {
		visit(l.recent[from&uint64(len(l.recent)-1)])
	}
	return true
}

// A cache keeps a bounded number of values, and reuses the memory of one that
// has not been asked for lately when it needs room for another.
type cache[K comparable, V any] struct {
	byKey   map[K]*cached[K, V]
	entries []*cached[K, V]
	hand    int
	last    *cached[K, V] // spares a run of like pods from hashing the key
}

type cached[K comparable, V any] struct {
	key   K
	value V
	used  bool
}

// get returns the key's value. Unless found, that is zero or another key's leftover.
func (c *cache[K, V]) get(key K, limit int) (value *V, found bool) {
	if c.last == nil || c.last.key != key {
		c.last = c.byKey[key]
	}
	if c.last != nil {
		c.last.used = true
		return &c.last.value, true
	}
	var e *cached[K, V]
	if len(c.entries) < limit {
		e = new(cached[K, V])
		c.entries = append(c.entries, e)
	} else {
		for e = c.entries[c.hand]; e.used; e = c.entries[c.hand] {
			e.used = false
			c.hand = (c.hand + 1) % len(c.entries)
		}
		c.hand = (c.hand + 1) % len(c.entries)
		delete(c.byKey, e.key)
	}
	e.key = key
	store(&c.byKey, key, e, true)
	return &e.value, false
}

// A spelling turns bytes into a cache's key, without allocating if they are the same as last time.
type spelling struct {
	bytes []byte // room for the next
	last  string
}

func (s *spelling) spell(bytes []byte) string {
	if s.bytes = bytes; s.last != string(bytes) {
		s.last = string(bytes)
	}
	return s.last
}
