package engine

import (
	"iter"
	"math"
	"slices"
)

// A posting joins one label to the shapes that carry it and to the selectors
// that need it. So a new selector meets only the pods that could match it, and
// a new pod only the selectors, however many labels are unique to one pod.
type posting struct {
	index     *postings
	label     label
	shapes    []*shape
	selectors []*selector
}

// A label is something about a pod that a selector can need.
type label struct {
	facet      facet
	key, value string
}

type facet uint8

const (
	ownValue       facet = iota // a label of the pod
	ownKey                      // the same, whatever its value
	namespaceValue              // a label of its namespace
	facets
)

// A membership is a shape's place in a posting.
type membership struct {
	posting *posting
	slot    int
}

// postings is the label index of one namespace, or of the whole cluster. Most labels
// are never selected by, so it lists pods only under the keys that some selector has needed.
type postings struct {
	byLabel map[label]*posting
	last    *posting // found in byLabel: a pod's is asked for again as it is reserved
	// every has the selectors that need no particular label and, in a namespace, all pods.
	every      posting
	namespaces map[string]*namespace // set for the whole cluster
	keys       [facets]listedKeys
	listsAny   bool
}

type listedKeys struct {
	few []string
	all bool // there came to be more than fewKeys
}

// fewKeys bounds both the lookups for one pod and the passes over all pods for new keys.
const fewKeys = 6

func (k *listedKeys) has(key string) bool { return k.all || slices.Contains(k.few, key) }

func (p *posting) unused() bool { return len(p.shapes) == 0 && len(p.selectors) == 0 }

func (ps *postings) empty() bool { return len(ps.byLabel) == 0 && ps.every.unused() }

func (ps *postings) find(l label) *posting {
	if ps.last == nil || ps.last.label != l {
		ps.last = ps.byLabel[l]
	}
	return ps.last
}

func (ps *postings) of(l label) *posting {
	p := ps.find(l)
	if p == nil {
		p = &posting{index: ps, label: l}
		store(&ps.byLabel, l, p, true)
	}
	return p
}

func (p *posting) dropIfUnused() {
	if p.index != nil && p.unused() {
		delete(p.index.byLabel, p.label)
		p.index.last = nil
	}
}

// eachLabel visits those of a pod's labels that it is listed under.
func (ps *postings) eachLabel(ns *namespace, labels map[string]string, visit func(label)) {
	for f := facet(0); ps.listsAny && f < facets; f++ {
		if k := &ps.keys[f]; k.all || len(k.few) > 0 {
			k.each(f, ns, labels, visit)
		}
	}
}

func (k *listedKeys) each(f facet, ns *namespace, labels map[string]string, visit func(label)) {
	if f == namespaceValue {
		labels = ns.labels()
	}
	found := func(key, value string) {
		if f == ownKey {
			value = ""
		}
		visit(label{f, key, value})
	}
	if k.all {
		for key, value := range labels {
			found(key, value)
		}
	}
	for _, key := range k.few {
		if value, ok := labels[key]; ok {
			found(key, value)
		}
	}
}

// list starts to list pods under a key.
func (ps *postings) list(f facet, key string) {
	before, added := ps.keys[f], listedKeys{few: []string{key}}
	if ps.listsAny = true; len(before.few) < fewKeys {
		ps.keys[f].few = append(before.few, key)
	} else {
		added = listedKeys{all: true}
		ps.keys[f] = added
	}
	enter := func(shapes []*shape) {
		for _, p := range shapes {
			added.each(f, p.namespace, p.Labels, func(l label) {
				if !before.has(l.key) {
					p.join(ps.of(l))
				}
			})
		}
	}
	enter(ps.every.shapes)
	for _, ns := range ps.namespaces {
		enter(ns.postings.every.shapes)
	}
}

// A need is a requirement that only pods with certain labels can meet.
type need struct {
	*requirement
	facet facet
}

// needs yields those that every pod which matches the clause must meet.
func (cl *clause) needs() iter.Seq[need] {
	return func(yield func(need) bool) {
		for i := range cl.labels {
			r := &cl.labels[i]
			if r.namesValues() && !yield(need{r, ownValue}) || r.operator == opExists && !yield(need{r, ownKey}) {
				return
			}
		}
		for i := range cl.namespaceLabels {
			if r := &cl.namespaceLabels[i]; len(cl.namespaces) == 0 && r.namesValues() && !yield(need{r, namespaceValue}) {
				return
			}
		}
	}
}

func (r *requirement) namesValues() bool { return r.operator == opEquals || r.operator == opIn }

// labels yields the labels of which a pod must have one.
func (n need) labels() iter.Seq[label] {
	return func(yield func(label) bool) {
		if n.operator != opIn {
			yield(label{n.facet, n.key, n.value})
			return
		}
		for _, value := range slices.Compact(slices.Sorted(slices.Values(n.values))) {
			if !yield(label{n.facet, n.key, value}) {
				return
			}
		}
	}
}

// rare returns a need that few pods and selectors share, if the clause has any.
// It lists another key only if those listed will not do.
func (ps *postings) rare(cl *clause) (best need, found bool) {
	const selectorWeight, crowded = 50, 250 // every newcomer meets a posting's selectors, but its pods are met once
	least := math.MaxInt
	for _, listed := range [...]bool{true, false} {
		for n := range cl.needs() {
			if ps.keys[n.facet].has(n.key) != listed {
				continue
			}
			if !listed && least < crowded {
				return best, true
			} else if !listed {
				ps.list(n.facet, n.key)
			}
			crowd := 0
			for l := range n.labels() {
				if p := ps.byLabel[l]; p != nil {
					crowd += len(p.shapes) + selectorWeight*len(p.selectors)
				}
			}
			if crowd < least {
				best, least = n, crowd
			}
		}
	}
	return best, best.requirement != nil
}

func (p *shape) join(to *posting) {
	p.postings = append(p.postings, membership{to, len(to.shapes)})
	to.shapes = append(to.shapes, p)
}

// post enters a shape under its labels.
func (c *Cluster) post(p *shape) {
	p.postings = p.firstPostings[:0]
	p.join(&p.namespace.postings.every)
	for _, ps := range [...]*postings{&p.namespace.postings, &c.selectors.anywhere} {
		ps.eachLabel(p.namespace, p.Labels, func(l label) { p.join(ps.of(l)) })
	}
}

func (c *Cluster) unpost(p *shape) {
	for _, m := range p.postings {
		from, last := m.posting, len(m.posting.shapes)-1
		moved := from.shapes[last]
		for i := range moved.postings {
			if moved.postings[i].posting == from {
				moved.postings[i].slot = m.slot
			}
		}
		from.shapes[m.slot], from.shapes[last] = moved, nil
		from.shapes = from.shapes[:last]
		from.dropIfUnused()
	}
	p.postings, p.firstPostings = nil, [2]membership{}
}

func (c *Cluster) recount(p *Pod, sign int) {
	for s := range c.near(p.shape) {
		if s.counted && s.counts(p) {
			s.census.adjust(p.node.id, sign)
		}
	}
}

// near yields the selectors that could match a posted shape.
func (c *Cluster) near(p *shape) iter.Seq[*selector] {
	return func(yield func(*selector) bool) {
		for i := 0; i <= len(p.postings); i++ {
			from := &c.selectors.anywhere.every
			if i < len(p.postings) {
				from = p.postings[i].posting
			}
			for _, s := range from.selectors {
				if !yield(s) {
					return
				}
			}
		}
	}
}

// appendWatching adds the selectors that match a newcomer and that a running
// pod's term, a Service or a budget uses.
func (c *Cluster) appendWatching(found []*selector, ns *namespace, labels map[string]string) []*selector {
	consider := func(p *posting) {
		for _, s := range p.selectors {
			if s.pinned() && s.matches(ns, labels) {
				found = append(found, s)
			}
		}
	}
	for _, ps := range [...]*postings{&ns.postings, &c.selectors.anywhere} {
		consider(&ps.every)
		ps.eachLabel(ns, labels, func(l label) {
			if p := ps.find(l); p != nil {
				consider(p)
			}
		})
	}
	return found
}
