package engine

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// A selector is a set of pods, interned so that all who mean it share one census.
type selector struct {
	key     string
	clauses []clause // a pod must match all
	living  bool     // terminating pods are left out of the census
	anchors []anchor

	counted bool // the census is made when first read, and kept true from then on
	census  census
	used    bool // since the last sweep

	terms    []*heldTerm
	services int
	pdbs     []*pdb
}

// An anchor is a posting that lists the selector.
type anchor struct {
	namespace *namespace // nil in selectorIndex.anywhere
	posting   *posting
}

type selectorIndex struct {
	byKey          map[string]*selector
	anywhere       postings // selectors that choose namespaces by label
	sweepAt        int
	readNamespaces bool // some selector has needed a namespace's labels

	// The last selector of a term and of a spread constraint. The next is mostly the same, for a
	// replica or as the pod is reserved, and checking that is far quicker than drafting it.
	lastOfTerm, lastOfSpread *selector

	draft []clause
	key   []byte
}

// minSweep is how many selectors may gather between two sweeps of a small index.
const minSweep = 4096

func (s *selector) pinned() bool { return len(s.terms) > 0 || s.services > 0 || len(s.pdbs) > 0 }

func (s *selector) matches(ns *namespace, labels map[string]string) bool {
	for i := range s.clauses {
		if !s.clauses[i].matches(ns, labels) {
			return false
		}
	}
	return true
}

func (s *selector) counts(p *Pod) bool {
	return (!s.living || !p.terminating) && s.matches(p.namespace, p.Labels)
}

// drafts lends n clauses to fill in and intern. They last until the next call.
func (x *selectorIndex) drafts(n int) []clause {
	x.draft = nodeset.Extend(x.draft, n)
	return x.draft[:n]
}

// selectorIn interns a selector of one namespace's pods.
func (c *Cluster) selectorIn(namespace string, labels *metav1.LabelSelector) *selector {
	draft := c.selectors.drafts(1)
	draft[0].inNamespace(namespace)
	draft[0].labels = draft[0].labels.with(labels)
	return c.intern(draft, false)
}

// selectorOfTerm interns the pods that a term of a pod in the namespace selects.
func (c *Cluster) selectorOfTerm(namespace string, term *v1.PodAffinityTerm) *selector {
	x := &c.selectors
	if x.lastOfTerm == nil || !x.lastOfTerm.clauses[0].spells(namespace, term) {
		draft := x.drafts(1)
		draft[0].fromTerm(namespace, term)
		x.lastOfTerm = c.intern(draft, false)
	}
	return x.lastOfTerm
}

func (c *Cluster) intern(draft []clause, living bool) *selector {
	x := &c.selectors
	x.key = appendFlag(x.key[:0], living)
	for i := range draft {
		x.key = draft[i].appendKey(x.key)
	}
	s := x.byKey[string(x.key)]
	if s == nil {
		s = &selector{key: string(x.key), living: living, clauses: make([]clause, len(draft))}
		for i := range draft {
			s.clauses[i] = draft[i].clone()
			x.readNamespaces = x.readNamespaces || len(draft[i].namespaceLabels) > 0
		}
		x.byKey[s.key] = s
		if first := &s.clauses[0]; first.byNamespaceLabel {
			s.anchorIn(nil, &x.anywhere)
		} else {
			for _, name := range first.namespaces {
				ns := c.namespaceNamed(name)
				s.anchorIn(ns, &ns.postings)
			}
		}
	}
	s.used = true
	return s
}

func (s *selector) anchorIn(ns *namespace, ps *postings) {
	attach := func(p *posting) {
		p.selectors = append(p.selectors, s)
		s.anchors = append(s.anchors, anchor{ns, p})
	}
	n, found := ps.rare(&s.clauses[0])
	if !found {
		attach(&ps.every)
		return
	}
	for l := range n.labels() {
		attach(ps.of(l))
	}
}

// count returns the selector's census.
func (c *Cluster) count(s *selector) *census {
	if !s.counted {
		s.counted = true
		c.eachCounted(s, func(p *Pod) { s.census.adjust(p.node.id, +1) })
	}
	return &s.census
}

func (c *Cluster) eachCounted(s *selector, visit func(*Pod)) {
	search := func(among *posting) {
		for _, like := range among.shapes {
			if !s.matches(like.namespace, like.Labels) {
				continue
			}
			for _, p := range like.pods {
				if !s.living || !p.terminating {
					visit(p)
				}
			}
		}
	}
	for _, a := range s.anchors {
		if search(a.posting); a.posting != &c.selectors.anywhere.every {
			continue
		}
		for _, ns := range c.namespaces {
			if s.clauses[0].covers(ns) {
				search(&ns.postings.every)
			}
		}
	}
}

// sweep drops the selectors that nothing has needed since the last sweep. It
// runs only between questions, when nobody holds an unpinned one.
func (x *selectorIndex) sweep(c *Cluster) {
	if len(x.byKey) < x.sweepAt {
		return
	}
	x.lastOfTerm, x.lastOfSpread = nil, nil
	pinned := 0
	for key, s := range x.byKey {
		switch {
		case s.pinned():
			pinned++
		case !s.used:
			delete(x.byKey, key)
			s.detach(c)
		}
		s.used = false
	}
	// The interval follows what is pinned, not what is kept, or it would grow without end.
	x.sweepAt = len(x.byKey) + max(minSweep, pinned)
}

func (s *selector) detach(c *Cluster) {
	for _, a := range s.anchors {
		a.posting.selectors = without(a.posting.selectors, s)
		if a.posting.dropIfUnused(); a.namespace != nil {
			c.dropIfEmpty(a.namespace)
		}
	}
}
