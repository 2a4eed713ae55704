// Package serve schedules a live cluster with the engine.
//
// Two kinds of goroutine share one scheduler under one lock. A feed (watch.go)
// lists and watches one resource and reports each change (observe.go). A worker
// (worker.go) takes the most urgent write that is due, sends it without the
// lock, and settles its outcome. A pod is decided by the worker that will bind
// it, at the moment that the binding can be sent, so no decision waits in a
// buffer while the cluster moves on.
//
// Three rules keep the scheduler's picture on the safe side of the truth:
//
//  1. Nothing is decided unless every feed is current.
//  2. A binding names the version of the pod that was decided, so the API server
//     refuses it if the pod has changed or been replaced.
//  3. Room that is reserved for a binding is given up only when the server has
//     refused that binding, or the watch shows the pod at another version. Until
//     then the binding may yet land, whatever became of its connection.
//     The devices of an allocation are held by the same rule (allocation.go).
package serve
