package engine

import "reflect"

// without removes an item, in no particular order. It looks from the end, where a what-if has put what its undo takes away.
func without[E comparable](list []E, item E) []E {
	last := len(list) - 1
	i := last
	for list[i] != item {
		i--
	}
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

// sameMap and sameList report whether two share their memory, as the parts of an edited copy do. They read none of it.
func sameMap[K comparable, V any](a, b map[K]V) bool {
	return reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
}

func sameList[E any](a, b []E) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }
