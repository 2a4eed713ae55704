// Package diagnose says why a pod has no node, as typed causes, or why it has the one that it has.
//
// A [Diagnosis] turns the engine's objections to a pod into rules, and finds the fewest
// of them that turn down every node. Each kind of rule, in a file of its own, can
// explain itself and propose remedies. A [Remedy] is only a guess: nothing here tries one.
package diagnose
