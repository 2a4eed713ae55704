// Package undo is the log behind every what-if.
package undo

import "slices"

// A Log holds the steps that take changes back. The zero value is ready, and has no checkpoint open.
type Log struct {
	steps []func()
	open  int // numbers the innermost checkpoint
	made  int
}

// Checkpoint returns a function that runs, last first, the steps added since.
// Checkpoints nest; undo each once, the latest first.
func (l *Log) Checkpoint() (undo func()) {
	mark, outer := len(l.steps), l.open
	l.made++
	l.open = l.made
	return func() {
		for _, step := range slices.Backward(l.steps[mark:]) {
			step()
		}
		l.steps, l.open = slices.Delete(l.steps, mark, len(l.steps)), outer
	}
}

// Open numbers the innermost checkpoint as no other has been, or is 0 outside all.
func (l *Log) Open() int { return l.open }

// Add keeps a step if a checkpoint is open. Making the step allocates, so hot paths ask Open first.
func (l *Log) Add(step func()) {
	if l.open != 0 {
		l.steps = Append(l.steps, step)
	}
}

// Append adds to a log, and doubles it when it is full. The built-in grows a long
// slice by a quarter, and so would copy the millions of entries of a zone's loss five times over.
func Append[E any](log []E, entry E) []E {
	if len(log) == cap(log) {
		log = slices.Grow(log, len(log))
	}
	return append(log, entry)
}
