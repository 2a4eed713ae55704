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
	selectors      []*selector
	firstSelectors [2]*selector // spare it an allocation, and each pod a wait for memory
	shapes         []*shape
	label          label
	index          *postings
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
	slot    int32
	// By the place of the posting's first selectors: those that have been put to the shape, and those that matched.
	tried, matched uint16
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
	if last := ps.last; last == nil || last.label.value != l.value || last.label.facet != l.facet || last.label.key != l.key {
		ps.last = ps.byLabel[l]
	}
	return ps.last
}

func (ps *postings) of(l label) *posting {
	p := ps.find(l)
	if p == nil {
		p = &posting{index: ps, label: l}
		p.selectors = p.firstSelectors[:0]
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
	if ps.listsAny {
		ps.eachListed(ns, labels, visit)
	}
}

func (ps *postings) eachListed(ns *namespace, labels map[string]string, visit func(label)) {
	for f := range facets {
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
	p.postings = append(p.postings, membership{posting: to, slot: int32(len(to.shapes))})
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

// locate finds the postings of a newcomer, without entering it. It reports whether each of its labels has one yet.
func (c *Cluster) locate(p *shape) (complete bool) {
	p.postings, complete = append(p.postings[:0], membership{posting: &p.namespace.postings.every}), true
	for _, ps := range [...]*postings{&p.namespace.postings, &c.selectors.anywhere} {
		ps.eachLabel(p.namespace, p.Labels, func(l label) {
			if found := ps.find(l); found != nil {
				p.postings = append(p.postings, membership{posting: found})
			} else {
				complete = false
			}
		})
	}
	return complete
}

// postAs enters a shape where a newcomer with its labels was located, unless one of those postings has gone since.
func (p *shape) postAs(newcomer *shape) bool {
	if p.namespace != newcomer.namespace || slices.ContainsFunc(newcomer.postings[1:], func(m membership) bool { return m.posting.unused() }) {
		return false
	}
	p.postings, p.version = append(p.firstPostings[:0], newcomer.postings...), newcomer.version
	for i := range p.postings {
		m := &p.postings[i]
		m.slot, m.posting.shapes = int32(len(m.posting.shapes)), append(m.posting.shapes, p)
	}
	return true
}

// appendMatching adds those of the wanted selectors (nil for all) that match a shape.
func (c *Cluster) appendMatching(found []*selector, p *shape, wanted func(*selector) bool) []*selector {
	outdated := p.version != c.selectors.version // a sweep moves selectors
	p.version = c.selectors.version
	for i := range p.postings {
		m := &p.postings[i]
		if outdated {
			m.tried, m.matched = 0, 0
		}
		for place, s := range m.posting.selectors {
			if (wanted == nil || wanted(s)) && (s.sure || m.matches(place, p)) {
				found = append(found, s)
			}
		}
	}
	for _, s := range c.selectors.anywhere.every.selectors {
		if (wanted == nil || wanted(s)) && s.matches(p.namespace, p.Labels) {
			found = append(found, s)
		}
	}
	return found
}

// matches puts one of the posting's selectors to the shape.
func (m *membership) matches(place int, p *shape) bool {
	bit := uint16(1) << place
	if m.tried&bit != 0 {
		return m.matched&bit != 0
	}
	matches := m.posting.selectors[place].matches(p.namespace, p.Labels)
	if m.tried |= bit; matches {
		m.matched |= bit
	}
	return matches
}

// recount moves a pod's node in the censuses of its selectors: by one amount in those of all pods, and by another in those of the living.
func (c *Cluster) recount(p *Pod, all, living int) {
	c.counting = c.appendMatching(c.counting[:0], p.shape, (*selector).counted)
	for _, s := range c.counting {
		if s.all.kept && all != 0 {
			s.all.adjust(p.node.id, all)
		}
		if s.living.kept && living != 0 {
			s.living.adjust(p.node.id, living)
		}
	}
}
