package engine

import (
	"iter"
	"slices"
)

// A posting joins one label to the pods that carry it and to the selectors
// that need it. So a new selector meets only the pods that could match it, and
// a new pod only the selectors, however many labels are unique to one pod.
type posting struct {
	label     label
	pods      []*Pod
	selectors []*selector
}

type label struct{ key, value string }

// A membership is a pod's place in a posting.
type membership struct {
	posting *posting
	slot    int
}

// postings is the label index of one namespace.
type postings struct {
	byLabel map[label]*posting
	every   *posting // all pods, and the selectors that need no particular label
}

func newPostings() postings { return postings{map[label]*posting{}, new(posting)} }

func (p *posting) unused() bool { return len(p.pods) == 0 && len(p.selectors) == 0 }

func (ps *postings) empty() bool { return len(ps.byLabel) == 0 && ps.every.unused() }

func (ps *postings) of(l label) *posting {
	p := ps.byLabel[l]
	if p == nil {
		p = &posting{label: l}
		ps.byLabel[l] = p
	}
	return p
}

func (ps *postings) dropIfUnused(p *posting) {
	if p != ps.every && p.unused() {
		delete(ps.byLabel, p.label)
	}
}

// labels yields the labels of which a pod needs one to meet the requirement.
func (r *requirement) labels() iter.Seq[label] {
	return func(yield func(label) bool) {
		if r.operator == opEquals {
			yield(label{r.key, r.value})
			return
		}
		for i, value := range r.values {
			if !slices.Contains(r.values[:i], value) && !yield(label{r.key, value}) {
				return
			}
		}
	}
}

// rarest returns the requirement that the fewest pods and selectors share, or
// nil if none asks for a particular value.
func (ps *postings) rarest(rs requirements) *requirement {
	var best *requirement
	least := 0
	for i := range rs {
		r := &rs[i]
		if r.operator != opEquals && r.operator != opIn {
			continue
		}
		if len(rs) == 1 {
			return r
		}
		crowd := 0
		for l := range r.labels() {
			if p := ps.byLabel[l]; p != nil {
				crowd += len(p.pods) + len(p.selectors)
			}
		}
		if best == nil || crowd < least {
			best, least = r, crowd
		}
	}
	return best
}

// candidates visits the pods that could meet the requirements.
func (ps *postings) candidates(rs requirements, visit func([]*Pod)) {
	r := ps.rarest(rs)
	if r == nil {
		visit(ps.every.pods)
		return
	}
	for l := range r.labels() {
		if p := ps.byLabel[l]; p != nil {
			visit(p.pods)
		}
	}
}

// post enters a pod under its labels and in the counts of the selectors that match it.
func (c *Cluster) post(p *Pod) {
	ps := &p.namespace.postings
	p.postings = make([]membership, 0, len(p.Labels)+1)
	join := func(to *posting) {
		p.postings = append(p.postings, membership{to, len(to.pods)})
		to.pods = append(to.pods, p)
	}
	join(ps.every)
	for key, value := range p.Labels {
		join(ps.of(label{key, value}))
	}
	c.recount(p, +1)
}

func (c *Cluster) unpost(p *Pod) {
	c.recount(p, -1)
	for _, m := range p.postings {
		from, last := m.posting, len(m.posting.pods)-1
		moved := from.pods[last]
		for i := range moved.postings {
			if moved.postings[i].posting == from {
				moved.postings[i].slot = m.slot
			}
		}
		from.pods[m.slot], from.pods[last] = moved, nil
		from.pods = from.pods[:last]
		p.namespace.postings.dropIfUnused(from)
	}
	p.postings = nil
}

func (c *Cluster) recount(p *Pod, sign int) {
	for s := range c.near(p) {
		if s.counted && s.counts(p) {
			s.census.adjust(p.node.id, sign)
		}
	}
}

// near yields the selectors that could match a posted pod.
func (c *Cluster) near(p *Pod) iter.Seq[*selector] {
	return func(yield func(*selector) bool) {
		for i, m := range p.postings {
			lists := [2][]*selector{m.posting.selectors}
			if shared := &c.selectors.anywhere; i == 0 {
				lists[1] = shared.every.selectors
			} else if len(shared.byLabel) > 0 {
				lists[1] = shared.selectorsAt(m.posting.label)
			}
			for _, list := range lists {
				for _, s := range list {
					if !yield(s) {
						return
					}
				}
			}
		}
	}
}

func (ps *postings) selectorsAt(l label) []*selector {
	if p := ps.byLabel[l]; p != nil {
		return p.selectors
	}
	return nil
}

// appendWatching adds the selectors that match a newcomer and that a running
// pod's term, a Service or a budget uses.
func (c *Cluster) appendWatching(found []*selector, ns *namespace, labels map[string]string) []*selector {
	consider := func(list []*selector) {
		for _, s := range list {
			if s.pinned() && s.matches(ns, labels) {
				found = append(found, s)
			}
		}
	}
	if len(c.selectors.byKey) == 0 {
		return found
	}
	shared := &c.selectors.anywhere
	consider(ns.postings.every.selectors)
	consider(shared.every.selectors)
	for key, value := range labels {
		consider(ns.postings.selectorsAt(label{key, value}))
		consider(shared.selectorsAt(label{key, value}))
	}
	return found
}
