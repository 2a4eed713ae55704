// Package engine chooses nodes for pods, as a given release of kube-scheduler would if it
// scored every node. It touches nothing outside its arguments.
//
// The caller must:
//  1. use a Cluster from one goroutine at a time, questions included, since
//     they share scratch space;
//  2. report every change through Apply, Bind and Delete, with objects that are
//     defaulted and admitted, and never modify an object afterwards;
//  3. Reserve a decision before asking for the next, if the next should see it;
//  4. end each reservation with Release, Delete, or Apply of the bound pod.
//
// Nodes are small integers and sets of nodes are bitsets. A question reads the pod
// (reading.go), a filter narrows a set (filters.go), a score splits one into grades
// (scoresum), and the search opens only the grades and blocks that can win (score.go, ranking.go).
package engine
