package scoresum

import (
	"cmp"
	"math"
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
	ts.scratch, ts.list, ts.shared, ts.last = s, append(ts.list[:0], tier{nodes: nodes}), true, Term{unraised: math.MaxInt}
	if len(terms) > fewTerms && splitsWidely(terms[:len(terms)-1]) {
		return false
	}
	for i, t := range terms {
		if i > 0 {
			ts.split(ts.last)
		}
		if len(ts.list)*(len(terms)-i) > manySplits {
			return false
		}
		ts.last = t
	}
	if len(ts.last.raises) == 1 {
		ts.raised = s.View(ts.last.raises[0].nodes)
		return true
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
	raises, parts := 0, 1
	for _, t := range terms {
		raises, parts = raises+len(t.raises), min(parts*max(len(t.raises), 1), manySplits)
	}
	return raises > manySplits/2 || parts > manySplits/4
}

func (ts *tiers) split(by Term) {
	old := len(ts.list)
	for i := range old {
		for _, r := range by.raises {
			if !ts.list[i].nodes.Meets(r.nodes) {
				continue
			}
			if ts.collect(ts.list[i].raw+r.amount, ts.list[i].nodes, r.nodes, old); by.raisesAll() {
				continue
			}
			if ts.shared {
				ts.list[0].nodes, ts.shared = ts.scratch.Clone(ts.list[0].nodes), false
			}
			ts.list[i].nodes.Exclude(r.nodes)
		}
		ts.list[i].raw += by.rest
	}
	if len(ts.list) > old {
		ts.dropSpent(old, by.raisesAll())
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

// dropSpent removes, of the first n tiers, all or those that are empty.
func (ts *tiers) dropSpent(n int, all bool) {
	for i := n - 1; i >= 0; i-- {
		if nodes := ts.list[i].nodes; all || nodes.Empty() {
			if !ts.shared {
				ts.scratch.Release(nodes)
			}
			ts.list = slices.Delete(ts.list, i, i+1)
		}
	}
	ts.shared = false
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
		if raw := t.raw + ts.last.rest; !all.holds(raw) && !ts.last.raisesAll() && t.nodes.Exceeds(ts.raised) {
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
	raises, anyRest := ts.last.raises, false
	marksOf := func(tier int) []mark { return ts.marks[tier*(len(raises)+1):][:len(raises)+1] }
	// In a large workload, a pod more or less on a node seldom changes its final score.
	whole := func(tier int) bool {
		return !slices.ContainsFunc(marksOf(tier), func(m mark) bool { return m != wanted && m != unmarked })
	}
	for i, t := range ts.list {
		if marksOf(i)[len(raises)] == wanted && !whole(i) {
			into.Or(t.nodes)
			anyRest = true
		}
	}
	if anyRest {
		into.AndNot(ts.raised)
	}
	for i, t := range ts.list {
		if whole(i) {
			into.Or(t.nodes)
			continue
		}
		for j := range raises {
			if marksOf(i)[j] == wanted {
				ts.scratch.IncludeShared(into, t.nodes, raises[j].nodes)
			}
		}
	}
}
