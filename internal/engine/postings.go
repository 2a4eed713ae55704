package engine

import (
	"iter"
	"math"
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

// postings is the label index of one namespace. Most labels are never selected
// by, so it lists pods only under the keys that some selector has needed.
type postings struct {
	byLabel  map[label]*posting
	every    *posting // all pods, and the selectors that need no particular label
	keys     []string
	everyKey bool // there came to be more than fewKeys
}

// fewKeys bounds both the lookups for one pod and the passes over all pods for new keys.
const fewKeys = 6

func newPostings() postings { return postings{byLabel: map[label]*posting{}, every: new(posting)} }

func (ps *postings) lists(key string) bool { return ps.everyKey || slices.Contains(ps.keys, key) }

// listed yields those of a pod's labels that it is listed under.
func (ps *postings) listed(labels map[string]string) iter.Seq[label] {
	return func(yield func(label) bool) {
		if ps.everyKey {
			for key, value := range labels {
				if !yield(label{key, value}) {
					return
				}
			}
			return
		}
		for _, key := range ps.keys {
			if value, ok := labels[key]; ok && !yield(label{key, value}) {
				return
			}
		}
	}
}

// list starts to list pods under a key.
func (ps *postings) list(key string) {
	if len(ps.keys) < fewKeys {
		ps.keys = append(ps.keys, key)
		for _, p := range ps.every.pods {
			if value, ok := p.Labels[key]; ok {
				p.join(ps.of(label{key, value}))
			}
		}
		return
	}
	for _, p := range ps.every.pods {
		for key, value := range p.Labels {
			if !ps.lists(key) {
				p.join(ps.of(label{key, value}))
			}
		}
	}
	ps.keys, ps.everyKey = nil, true
}

func (p *Pod) join(to *posting) {
	p.postings = append(p.postings, membership{to, len(to.pods)})
	to.pods = append(to.pods, p)
}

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

// rare returns a requirement that few pods and selectors share, or nil if none
// asks for a particular value. It lists another key only if those listed will not do.
func (ps *postings) rare(rs requirements) (best *requirement) {
	const selectorWeight, crowded = 50, 250 // every newcomer meets a posting's selectors, but its pods are met once
	least := math.MaxInt
	for _, listed := range [...]bool{true, false} {
		for i := range rs {
			r := &rs[i]
			if r.operator != opEquals && r.operator != opIn || ps.lists(r.key) != listed {
				continue
			}
			if !listed {
				if least < crowded {
					return best
				}
				ps.list(r.key)
			}
			if crowd := ps.crowd(r, selectorWeight); crowd < least {
				best, least = r, crowd
			}
		}
	}
	return best
}

func (ps *postings) crowd(r *requirement, selectorWeight int) (n int) {
	for l := range r.labels() {
		if p := ps.byLabel[l]; p != nil {
			n += len(p.pods) + selectorWeight*len(p.selectors)
		}
	}
	return n
}

// candidates visits the pods that could meet the requirements.
func (ps *postings) candidates(rs requirements, visit func([]*Pod)) {
	r := ps.rare(rs)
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
	p.postings = p.firstPostings[:0]
	p.join(ps.every)
	for l := range ps.listed(p.Labels) {
		p.join(ps.of(l))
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
	clear(p.firstPostings[:])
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
		for _, m := range p.postings {
			for _, s := range m.posting.selectors {
				if !yield(s) {
					return
				}
			}
		}
		c.selectors.anywhere.eachNear(p.Labels, yield)
	}
}

// eachNear visits the selectors that could match some labels, until told to stop.
func (ps *postings) eachNear(labels map[string]string, visit func(*selector) bool) {
	for _, s := range ps.every.selectors {
		if !visit(s) {
			return
		}
	}
	for l := range ps.listed(labels) {
		if p := ps.byLabel[l]; p != nil {
			for _, s := range p.selectors {
				if !visit(s) {
					return
				}
			}
		}
	}
}

// appendWatching adds the selectors that match a newcomer and that a running
// pod's term, a Service or a budget uses.
func (c *Cluster) appendWatching(found []*selector, ns *namespace, labels map[string]string) []*selector {
	consider := func(s *selector) bool {
		if s.pinned() && s.matches(ns, labels) {
			found = append(found, s)
		}
		return true
	}
	ns.postings.eachNear(labels, consider)
	c.selectors.anywhere.eachNear(labels, consider)
	return found
}
