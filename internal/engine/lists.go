package engine

import "slices"

// without removes the first occurrence of item, in no particular order.
func without[E comparable](list []E, item E) []E {
	i, last := slices.Index(list, item), len(list)-1
	list[i] = list[last]
	clear(list[last:])
	return list[:last]
}

// store puts a value in a map, which may be nil, or takes it out. It returns the one that was there.
func store[K comparable, V any](m *map[K]V, key K, value V, exists bool) V {
	previous := (*m)[key]
	switch {
	case !exists:
		delete(*m, key)
	case *m == nil:
		*m = map[K]V{key: value}
	default:
		(*m)[key] = value
	}
	return previous
}

// ensure returns what a map holds for a key, which is a new zero value if it held nothing.
func ensure[K comparable, V any](m *map[K]*V, key K) *V {
	value := (*m)[key]
	if value == nil {
		value = new(V)
		store(m, key, value, true)
	}
	return value
}
