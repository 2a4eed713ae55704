package sim

import "slices"

// Checkpoint starts a what-if. The function that it returns takes back every
// change made since, in the engine too, in time proportional to their number.
// Checkpoints nest; undo each once, the latest first.
func (w *World) Checkpoint() (undo func()) {
	undoEngine, undoChain, undoOwn := w.engine.Checkpoint(), w.chain.Checkpoint(), w.journal.Checkpoint()
	events, agenda, counters := len(w.events), w.agenda.clone(), w.counters
	return func() {
		undoOwn()
		w.events, w.agenda, w.counters = w.events[:events], agenda, counters
		undoChain()
		undoEngine()
		if w.journal.Open() == 0 {
			clear(w.gaps.needed)
		}
	}
}

// save comes before a change to *field. It is enough for a slice that is only
// appended to or cut from the front.
func save[T any](w *World, field *T) {
	if w.journal.Open() > 0 {
		old := *field
		w.journal.Add(func() { *field = old })
	}
}

func set[T any](w *World, field *T, value T) {
	save(w, field)
	*field = value
}

func push[T any](w *World, list *[]T, value T) {
	set(w, list, append(*list, value))
}

// without copies, so that a saved slice stays as it was.
func without[T comparable](list []T, value T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == value })
}

func put[K comparable, V any](w *World, m map[K]V, key K, value V) {
	saveEntry(w, m, key)
	m[key] = value
}

func drop[K comparable, V any](w *World, m map[K]V, key K) {
	if _, ok := m[key]; ok {
		saveEntry(w, m, key)
		delete(m, key)
	}
}

func saveEntry[K comparable, V any](w *World, m map[K]V, key K) {
	if w.journal.Open() == 0 {
		return
	}
	if old, ok := m[key]; ok {
		w.journal.Add(func() { m[key] = old })
	} else {
		w.journal.Add(func() { delete(m, key) })
	}
}
