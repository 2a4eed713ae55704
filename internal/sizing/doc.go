// Package sizing searches for the nodes that a cluster should have.
//
// A packer proposes sets of nodes, and only the simulation accepts one. The scheduler spreads
// pods where a packer would stack them, so a proposal is first mended, by adding nodes until
// it passes, and then trimmed, by dropping and swapping nodes for as long as it still does.
//
// Playing everything for each step would be slow. A step is played under the checks that have
// failed some earlier one, and only a set that would be the new best is put through all of them.
// Effort is counted in the engine's decisions, never by the clock, so that the same question
// gives the same bytes.
//
// There are three ways in: [Add] keeps every node, [Replace] keeps only those that cannot go,
// and [Shrink] only takes nodes away. All but Replace leave the World as it was.
package sizing
