package nodemap

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

// A Set holds node numbers in the shorter of two forms.
type Set struct {
	// Base, if set, is an earlier place in Sets. The numbers are then those in which the two sets differ.
	Base *int `json:"base,omitempty"`
	// Runs says how many to skip, how many to take, how many to skip, and so on.
	Runs []int `json:"runs,omitempty"`
	// Bits has one for each number, the lowest first. It suits scattered nodes, such as those that are full.
	Bits []byte `json:"bits,omitempty"`
}

// A landmark is a large set, from which others are told by how they differ. Thousands of workloads
// are each kept off nearly the same nodes, and to list those for each would cost workloads times nodes.
type landmark struct {
	nodes       engine.NodeSet
	size, place int
}

// A ruleKind is what the rules that give like sets have in common.
type ruleKind struct {
	reason   engine.Reason
	resource v1.ResourceName
}

// slight is the most nodes that are worth listing again rather than keeping a landmark for.
const slight = 64

// set returns the place in Sets of the nodes that a rule excludes, which are only lent.
func (s *survey) set(rule engine.Step) int {
	s.key = rule.Nodes.AppendKey(s.key[:0])
	if place, known := s.sets[string(s.key)]; known {
		return place
	}
	kind, size := ruleKind{rule.Reason, rule.Resource}, rule.Nodes.Len()
	landmarks := s.landmarks[kind]
	at, _ := slices.BinarySearchFunc(landmarks, size, func(l landmark, size int) int { return cmp.Compare(l.size, size) })

	var base *int
	listed := rule.Nodes
	if size > slight {
		for _, near := range landmarks[max(0, at-1):min(at+1, len(landmarks))] {
			if differing := rule.Nodes.AndNot(near.nodes).Or(near.nodes.AndNot(rule.Nodes)); differing.Len() < listed.Len() {
				base, listed = new(near.place), differing
			}
		}
	}
	set := s.encode(listed)
	set.Base = base
	place := s.Sets.add(set)
	switch {
	case listed.Len() > slight:
		s.sets[string(s.key)], s.landmarks[kind] = place, slices.Insert(landmarks, at, landmark{rule.Nodes.Clone(), size, place})
	case base == nil:
		s.sets[string(s.key)] = place
	}
	return place
}

func (s *survey) encode(nodes engine.NodeSet) Set {
	var numbers []int
	for node := range nodes.All() {
		numbers = append(numbers, s.Nodes.add(node.Name))
	}
	slices.Sort(numbers)

	var runs []int
	next := 0
	for _, n := range numbers {
		if n > next || runs == nil {
			runs = append(runs, n-next, 0)
		}
		runs[len(runs)-1]++
		next = n + 1
	}
	const few, bitsPerRun = 4, 12 // a run takes two characters or more, and a character holds six bits
	if len(runs) <= max(few, next/bitsPerRun) {
		return Set{Runs: runs}
	}
	bits := make([]byte, (next+7)/8)
	for _, n := range numbers {
		bits[n/8] |= 1 << (n % 8)
	}
	return Set{Bits: bits}
}
