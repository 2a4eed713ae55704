package sim

import "context"

// cancelled is the panic that carries a cancellation from Settle up to Session.
type cancelled struct{}

// Session runs one question, and then puts the World back as it was, Options included.
//
// Once ctx is done, the next Settle does not return: the question is unwound, and Session returns ctx's error.
// So no question need look at a context, or know what to make of a cluster that has not settled.
func (w *World) Session(ctx context.Context, question func() error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	options, undo := w.Options, w.Checkpoint()
	w.done = ctx.Done()
	defer func() {
		undo()
		w.Options, w.done = options, nil
		// What these remember goes with the question's manifests and pods.
		clear(w.merges)
		clear(w.dryRuns)
		clear(w.labelled)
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
