// Package undo is the log behind every what-if.
package undo

import "slices"

// A Step takes one change back.
type Step interface{ Undo() }

// A Log holds steps. The zero value is ready, and has no checkpoint open.
//
// A zone's loss takes millions, so they are kept by value, in a stack for each type, whose room is used again.
type Log struct {
	stacks []stack
	order  Stack[uint8] // for each step, the stack that it is in
	open   int          // numbers the innermost checkpoint
	made   int
}

type stack interface{ undoLast() }

type steps[S Step] struct{ Stack[S] }

func (s *steps[S]) undoLast() { s.Pop().Undo() }

// Checkpoint returns a function that runs, last first, the steps added since.
// Checkpoints nest; undo each once, the latest first.
func (l *Log) Checkpoint() (undo func()) {
	mark, outer := l.order.Len(), l.open
	l.made++
	l.open = l.made
	return func() {
		for l.order.Len() > mark {
			l.stacks[l.order.Pop()].undoLast()
		}
		l.open = outer
	}
}

// Open numbers the innermost checkpoint as no other has been, or is 0 outside all.
func (l *Log) Open() int { return l.open }

// Push keeps a step if a checkpoint is open.
func Push[S Step](l *Log, step S) {
	if l.open == 0 {
		return
	}
	for i, s := range l.stacks {
		if s, ok := s.(*steps[S]); ok {
			s.Push(step)
			l.order.Push(uint8(i))
			return
		}
	}
	if len(l.stacks) == 1<<8 {
		panic("undo: too many types of step")
	}
	l.stacks = append(l.stacks, new(steps[S]))
	Push(l, step)
}

type call func()

func (f call) Undo() { f() }

// Add is Push for a function. Making one allocates, so it suits changes that are rare.
func (l *Log) Add(step func()) { Push(l, call(step)) }

type saved[T any] struct {
	field *T
	old   T
}

func (s saved[T]) Undo() { *s.field = s.old }

// Save comes before a change to *field.
func Save[T any](l *Log, field *T) {
	if l.open != 0 {
		Push(l, saved[T]{field, *field})
	}
}

type savedEntry[K comparable, V any] struct {
	m       map[K]V
	key     K
	old     V
	existed bool
}

func (s savedEntry[K, V]) Undo() {
	if s.existed {
		s.m[s.key] = s.old
	} else {
		delete(s.m, s.key)
	}
}

// SaveEntry comes before a change to m[key].
func SaveEntry[K comparable, V any](l *Log, m map[K]V, key K) {
	if l.open != 0 {
		old, existed := m[key]
		Push(l, savedEntry[K, V]{m, key, old, existed})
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
