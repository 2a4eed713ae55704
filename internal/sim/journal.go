package sim

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/undo"
)

// Checkpoint starts a what-if. The function that it returns takes back every
// change made since, in the engine too, in time proportional to their number.
// Checkpoints nest: undoing one first undoes those after it that are still open. Undo each at most once.
func (w *World) Checkpoint() (undo func()) {
	depth := len(w.undos)
	w.undos = append(w.undos, w.checkpoint())
	return func() {
		for _, undo := range slices.Backward(w.undos[depth:]) {
			undo()
		}
		w.undos = slices.Delete(w.undos, depth, len(w.undos))
	}
}

func (w *World) checkpoint() (undo func()) {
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

// undoable is the World or any of its parts.
type undoable interface{ undoLog() *undo.Log }

func (s *store) undoLog() *undo.Log { return &s.journal }

// save comes before a change to *field. It is enough for a slice that is only
// appended to or cut from the front.
func save[T any](w undoable, field *T) { undo.Save(w.undoLog(), field) }

func set[T any](w undoable, field *T, value T) {
	save(w, field)
	*field = value
}

func push[T any](w undoable, list *[]T, value T) {
	set(w, list, append(*list, value))
}

// without copies, so that a saved slice stays as it was.
func without[T comparable](list []T, value T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == value })
}

func put[K comparable, V any](w undoable, m map[K]V, key K, value V) {
	undo.SaveEntry(w.undoLog(), m, key)
	m[key] = value
}

func drop[K comparable, V any](w undoable, m map[K]V, key K) {
	if _, ok := m[key]; ok {
		undo.SaveEntry(w.undoLog(), m, key)
		delete(m, key)
	}
}
