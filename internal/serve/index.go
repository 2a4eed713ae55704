package serve

// An index lists values under keys, so that a change visits only those that it concerns.
// A list may be changed while it is ranged over.
type index[K, V comparable] map[K]map[V]struct{}

func (x index[K, V]) add(value V, keys []K) {
	for _, k := range keys {
		if x[k] == nil {
			x[k] = map[V]struct{}{}
		}
		x[k][value] = struct{}{}
	}
}

func (x index[K, V]) remove(value V, keys []K) {
	for _, k := range keys {
		if delete(x[k], value); len(x[k]) == 0 {
			delete(x, k)
		}
	}
}
