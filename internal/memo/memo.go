// Package memo keeps answers in a map, so that each is worked out once.
package memo

// Get returns what the map holds for a key, having worked that out if need be.
func Get[K comparable, V any](known map[K]V, key K, work func() V) V {
	value, ok := known[key]
	if !ok {
		value = work()
		known[key] = value
	}
	return value
}
