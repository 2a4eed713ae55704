// Package why answers: why is it Pending, and what is the smallest change that
// fixes it? Or: why did it land there?
//
// A diagnosis turns the engine's objections to a pod into rules, and finds the
// fewest of them that turn down every node (diagnosis.go). Each kind of rule, in
// a file of its own, can explain itself and propose remedies. A remedy is only a
// guess. The search (search.go) turns guesses into patches, applies those very
// patches in a what-if, replans, and keeps what worked. Where a remedy clears one
// rule and meets another, the search diagnoses again and goes on from there.
package why
