package scoresum

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// tiers is the grader for the usual few terms. It splits the nodes into sets that have one sum.
// Each term multiplies those, so the last is kept apart: most of the sets that it would make are never asked for.
type tiers struct {
	scratch *nodeset.Scratch
	list    []tier // by all terms but the last, lowest first
	shared  bool   // the only one still borrows the set that was given
	last    Term
	raised  nodeset.Dense // by the last term
	marks   []mark        // for each tier: one for each raise of the last term, then one for the rest
}

type tier struct {
	nodes nodeset.Dense
	raw   float64
}

// unmarked is for a part of a tier that is known to have no node.
const unmarked mark = -1

// manySplits bounds the tiers times the terms that are still to come.
const manySplits = 40

// sum gives up, and reports false, once the tiers promise to cost more than another grader.
func (ts *tiers) sum(terms []Term, nodes nodeset.Dense, s *nodeset.Scratch) bool {
	ts.scratch, ts.list, ts.shared, ts.last = s, append(ts.list[:0], tier{nodes: nodes}), true, Term{}
	if len(terms) > fewTerms && splitsWidely(terms[:len(terms)-1]) {
		return false
	}
	for i, t := range terms {
		ts.split(ts.last)
		if len(ts.list)*(len(terms)-i) > manySplits {
			return false
		}
		ts.last = t
	}
	ts.raised = s.Empty()
	for _, r := range ts.last.raises {
		ts.raised.Include(r.nodes)
	}
	return true
}

// Up to fewTerms terms are always worth a try.
const fewTerms = 3

// splitsWidely reports whether the terms raise so many sets that trying them would be dear.
func splitsWidely(terms []Term) bool {
	raises := 0
	for _, t := range terms {
		raises += len(t.raises)
	}
	return raises > manySplits/2
}

func (ts *tiers) split(by Term) {
	old := len(ts.list)
	for i := range old {
		for _, r := range by.raises {
			if !ts.list[i].nodes.Meets(r.nodes) {
				continue
			}
			if ts.shared {
				ts.list[0].nodes, ts.shared = ts.scratch.Clone(ts.list[0].nodes), false
			}
			from := ts.list[i].nodes
			ts.collect(ts.list[i].raw+r.amount, from, r.nodes, old)
			from.Exclude(r.nodes)
		}
		ts.list[i].raw += by.rest
	}
	if len(ts.list) > old {
		ts.dropEmpty(old)
		ts.merge()
	}
}

// collect puts the nodes that two sets share in a tier that is not among the old ones.
func (ts *tiers) collect(raw float64, a nodeset.Dense, b nodeset.Sparse, old int) {
	for _, t := range ts.list[old:] {
		if t.raw == raw {
			ts.scratch.IncludeShared(t.nodes, a, b)
			return
		}
	}
	ts.list = append(ts.list, tier{ts.scratch.Shared(a, b), raw})
}

// dropEmpty removes the empty ones among the first n tiers.
func (ts *tiers) dropEmpty(n int) {
	for i := n - 1; i >= 0; i-- {
		if nodes := ts.list[i].nodes; nodes.Empty() {
			ts.scratch.Release(nodes)
			ts.list = slices.Delete(ts.list, i, i+1)
		}
	}
}

// merge sorts the tiers and joins equal ones.
func (ts *tiers) merge() {
	slices.SortFunc(ts.list, func(a, b tier) int { return cmp.Compare(a.raw, b.raw) })
	kept := ts.list[:1]
	for _, t := range ts.list[1:] {
		if last := kept[len(kept)-1]; last.raw == t.raw {
			last.nodes.Or(t.nodes)
			ts.scratch.Release(t.nodes)
		} else {
			kept = append(kept, t)
		}
	}
	ts.list = kept
}

// span looks for a node only where one would widen it.
func (ts *tiers) span() Span {
	all := noSpan
	for i := range ts.list {
		t := &ts.list[(i+len(ts.list)-1)%len(ts.list)] // the highest and the lowest come first
		if raw := t.raw + ts.last.rest; !all.holds(raw) && t.nodes.Exceeds(ts.raised) {
			all.widen(raw)
		}
		for _, r := range ts.last.raises {
			if raw := t.raw + r.amount; !all.holds(raw) && t.nodes.Meets(r.nodes) {
				all.widen(raw)
			}
		}
	}
	return all
}

func (ts *tiers) normalise(final Scale) (given markSet) {
	all := ts.span()
	note := func(raw float64) {
		m := unmarked
		if all.holds(raw) {
			m = final.mark(raw, all)
			given.add(m)
		}
		ts.marks = append(ts.marks, m)
	}
	ts.marks = ts.marks[:0]
	for _, t := range ts.list {
		for _, r := range ts.last.raises {
			note(t.raw + r.amount)
		}
		note(t.raw + ts.last.rest)
	}
	return given
}

func (ts *tiers) gather(into nodeset.Dense, wanted mark) {
	raises := ts.last.raises
	for i, t := range ts.list {
		marks := ts.marks[i*(len(raises)+1):][:len(raises)+1]
		// In a large workload, a pod more or less on a node seldom changes its final score.
		if !slices.ContainsFunc(marks, func(m mark) bool { return m != wanted && m != unmarked }) {
			into.Or(t.nodes)
			continue
		}
		for j, r := range raises {
			if marks[j] == wanted {
				ts.scratch.IncludeShared(into, t.nodes, r.nodes)
			}
		}
		if marks[len(raises)] == wanted {
			rest := ts.scratch.Without(t.nodes, ts.raised)
			into.Or(rest)
			ts.scratch.Release(rest)
		}
	}
}
