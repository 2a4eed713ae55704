// Package why answers: why is it Pending, and what is the smallest change that
// fixes it? Or: why did it land there?
//
// Package diagnose finds the causes, and guesses at remedies. The search
// (search.go) turns guesses into patches, applies those very
// patches in a what-if, replans, and keeps what worked. Where a remedy clears one
// rule and meets another, the search diagnoses again and goes on from there.
package why
