package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// A selector is a set of pods, interned so that all who mean it share one census.
type selector struct {
	used  bool // since the last sweep
	sure  bool // it matches every pod in the postings that list it
	blank bool // it requires no label

	services int32
	terms    []*heldTerm
	all      tally
	living   tally // leaves out terminating pods

	clauses []clause // a pod must match all
	pdbs    []*pdb
	key     string
	anchors []anchor
}

// A tally is a census that is made when first read, and kept true from then on.
type tally struct {
	kept bool
	census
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

	// version changes with the Services and controllers, and at each sweep. It is never zero.
	version uint32
	// The next term's selector is often the last one's, and checking that is far quicker than drafting it.
	lastOfTerm *selector
	lastKey    string // the first that the newest selector requires, and so one that many do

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

func (s *selector) spells(namespace string, term *v1.PodAffinityTerm) bool {
	return len(s.clauses) == 1 && s.clauses[0].spells(namespace, term)
}

func (s *selector) counted() bool { return s.all.kept || s.living.kept }

// outdate makes every shape find its selectors again.
func (x *selectorIndex) outdate() { x.version = max(x.version+1, 1) }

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
	return c.intern(draft)
}

// selectorOfTerm interns the pods that a term of a pod in the namespace selects.
func (c *Cluster) selectorOfTerm(namespace string, term *v1.PodAffinityTerm) *selector {
	x := &c.selectors
	if x.lastOfTerm == nil || !x.lastOfTerm.spells(namespace, term) {
		draft := x.drafts(1)
		draft[0].fromTerm(namespace, term)
		x.lastOfTerm = c.intern(draft)
	}
	return x.lastOfTerm
}

func (c *Cluster) intern(draft []clause) *selector {
	x := &c.selectors
	x.key = x.key[:0]
	for i := range draft {
		x.key = draft[i].appendKey(x.key)
	}
	s := x.byKey[string(x.key)]
	if s == nil {
		s = &selector{key: string(x.key), blank: len(draft[0].labels) == 0, clauses: make([]clause, len(draft))}
		for i := range draft {
			s.clauses[i] = draft[i].clone()
			x.readNamespaces = x.readNamespaces || len(draft[i].namespaceLabels) > 0
		}
		x.byKey[s.key], c.cycle.located = s, false // it may have pods listed under another key
		if !s.blank {
			x.lastKey = draft[0].labels[0].key
		}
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
	first := &s.clauses[0]
	n, found := ps.rare(first)
	if s.sure = len(s.clauses) == 1 && !first.byNamespaceLabel && (s.blank || found && len(first.labels) == 1); !found {
		attach(&ps.every)
		return
	}
	for l := range n.labels() {
		attach(ps.of(l))
	}
}

// count returns the census of the selector's pods.
func (c *Cluster) count(s *selector) *census { return c.take(&s.all, s) }

// countLiving leaves out those that are terminating.
func (c *Cluster) countLiving(s *selector) *census { return c.take(&s.living, s) }

func (c *Cluster) take(t *tally, s *selector) *census {
	if t.kept {
		return &t.census
	}
	// The pods lie all over memory. With nothing else to do meanwhile, the processor fetches many at once.
	ids := c.ids[:0]
	c.eachSelected(s, func(like *shape) {
		for _, p := range like.pods {
			if !p.terminating || t == &s.all {
				ids = append(ids, p.node.id)
			}
		}
	})
	t.kept, c.ids = true, ids
	t.start(make([]nodeset.Chunk, min(len(ids)+len(ids)/4, len(c.all))))
	for _, id := range ids {
		t.adjust(id, +1)
	}
	return &t.census
}

func (c *Cluster) eachSelected(s *selector, visit func(*shape)) {
	search := func(among *posting) {
		const atOnce = 32
		for shapes := range slices.Chunk(among.shapes, atOnce) {
			if !s.sure {
				c.warmLabels(shapes)
			}
			for _, like := range shapes {
				if s.sure || s.matches(like.namespace, like.Labels) {
					visit(like)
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

// sweepSelectors drops those that nothing has needed since the last sweep.
func (c *Cluster) sweepSelectors() {
	x := &c.selectors
	x.lastOfTerm = nil
	x.outdate()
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
