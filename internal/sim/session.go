package sim

import "context"

// cancelled is the panic that carries a cancellation from Settle up to Session.
type cancelled struct{}

// Session runs one question on the World as it was before any other, Options included. What the question
// leaves changed is undone only when the next session starts, so a program that asks once never pays for that.
//
// Once ctx is done, the next Settle does not return: the question is unwound, and Session returns ctx's error.
// So no question need look at a context, or know what to make of a cluster that has not settled.
func (w *World) Session(ctx context.Context, question func() error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if w.leave != nil {
		w.leave()
	}
	options, undo := w.Options, w.Checkpoint()
	w.done, w.leave = ctx.Done(), func() {
		undo()
		w.Options = options
		// What these remember goes with the question's manifests and pods.
		clear(w.merges)
		clear(w.dryRuns)
		clear(w.labelled)
		clear(w.topologies)
	}
	defer func() {
		w.done = nil
		if r := recover(); r == (cancelled{}) {
			err = ctx.Err()
		} else if r != nil {
			panic(r)
		}
	}()
	return question()
}

func (w *World) stopIfCancelled() {
	select {
	case <-w.done:
		panic(cancelled{})
	default:
	}
}
