package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A reading is what a pod's spec comes to, whatever the nodes. A shared shape keeps its own from one question to the next.
type reading struct {
	of         *v1.Pod
	request    request
	containers request // request without pod-level resources
	holdsAny   bool

	// The selectors of its rules, which hold for one version of the index.
	version  uint32
	spreadBy []*selector // by constraint; if it has none, the one that the defaults use, if any
	wanted   *selector   // a pod counts only if it matches all affinity terms
	terms    []ownTerm
}

// read finds the pod's reading, its namespace, and the selectors that match it.
func (cy *cycle) read(like *shape) {
	switch {
	case like == nil:
		like, cy.reading = &cy.newcomer, &cy.ownReading
		cy.readAmounts()
		like.Pod, like.namespace = cy.pod, cy.namespaceOf(cy.pod)
		cy.located = cy.locate(like)
	case like.reading == nil:
		like.reading = new(reading)
		cy.reading = like.reading
		cy.readAmounts()
	default:
		cy.reading = like.reading
	}
	cy.namespace, cy.matching = like.namespace, cy.appendMatching(cy.matching[:0], like, nil)
	if cy.version != cy.selectors.version {
		cy.readSelectors()
	}
}

func (cy *cycle) readAmounts() {
	cy.of, cy.version, cy.holdsAny = cy.pod, 0, len(cy.holds.holdsOf(cy.pod, "")) > 0
	if cy.request.readPlain(&cy.pod.Spec) {
		cy.containers = cy.request
	} else {
		cy.request, cy.containers = compileRequest(cy.pod, cy.config.Release, specOnly)
	}
}

func (cy *cycle) readSelectors() {
	cy.version, cy.spreadBy, cy.wanted = cy.selectors.version, cy.spreadBy[:0], nil
	own := cy.pod.Spec.TopologySpreadConstraints
	for i := range own {
		cy.spreadBy = append(cy.spreadBy, cy.spreadSelector(&own[i]))
	}
	if len(own) == 0 && len(cy.profile.DefaultConstraints) > 0 && len(cy.matching)+len(cy.pod.OwnerReferences) > 0 {
		if siblings := cy.defaultSelector(); siblings != nil {
			cy.spreadBy = append(cy.spreadBy, siblings)
		}
	}
	if cy.terms = appendTerms(cy.terms[:0], cy.pod, cy.termSelector); len(cy.terms) == 0 || cy.terms[0].kind != requiredAffinity {
		return
	}
	cy.wanted = cy.terms[0].selector
	if wanted := TermsOf(&cy.pod.Spec).Affinity; len(wanted) > 1 {
		draft := cy.selectors.drafts(len(wanted))
		for i := range draft {
			draft[i].fromTerm(cy.pod.Namespace, &wanted[i])
		}
		cy.wanted = cy.meet(cy.intern(draft))
	}
}

// likelyOwn is where to look first for the selector of one of the pod's rules, since most are about its own replicas.
func (cy *cycle) likelyOwn() []*selector {
	const worthTrying = 8 // before interning is the quicker way
	return cy.matching[:min(len(cy.matching), worthTrying)]
}

func (cy *cycle) termSelector(namespace string, term *v1.PodAffinityTerm) *selector {
	for _, s := range cy.likelyOwn() {
		if s.spells(namespace, term) {
			s.used = true
			return s
		}
	}
	return cy.meet(cy.selectorOfTerm(namespace, term))
}

func (cy *cycle) selectorOfDraft(draft []clause) *selector {
	for _, s := range cy.likelyOwn() {
		if len(s.clauses) == 1 && s.clauses[0].equals(&draft[0]) {
			s.used = true
			return s
		}
	}
	return cy.meet(cy.intern(draft))
}

// meet adds a selector, which may be new, to those that match the pod if it does.
func (cy *cycle) meet(s *selector) *selector {
	if !slices.Contains(cy.matching, s) && s.matches(cy.namespace, cy.pod.Labels) {
		cy.matching = append(cy.matching, s)
	}
	return s
}

func (cy *cycle) spreadSelector(c *v1.TopologySpreadConstraint) *selector {
	if len(c.MatchLabelKeys) == 0 {
		return cy.termSelector(cy.pod.Namespace, &v1.PodAffinityTerm{LabelSelector: c.LabelSelector})
	}
	draft := cy.selectors.drafts(1)
	draft[0].inNamespace(cy.pod.Namespace)
	labels := draft[0].labels.with(c.LabelSelector)
	for _, key := range c.MatchLabelKeys {
		if value, ok := cy.pod.Labels[key]; ok {
			labels = labels.withEquals(key, value)
		}
	}
	draft[0].labels = labels
	return cy.selectorOfDraft(draft)
}

// defaultSelector selects the pods that share this one's Services and controller, or is nil if it has neither.
func (cy *cycle) defaultSelector() *selector {
	draft := cy.selectors.drafts(1)
	draft[0].inNamespace(cy.pod.Namespace)
	labels := draft[0].labels
	for _, s := range cy.matching {
		if s.services > 0 {
			for _, r := range s.clauses[0].labels {
				labels = labels.withEquals(r.key, r.value)
			}
		}
	}
	if owner := metav1.GetControllerOfNoCopy(cy.pod); owner != nil {
		if selector := cy.namespace.owners[ownerKey{ownerKindOf(owner), owner.Name}]; selector != nil {
			labels = labels.with(selector)
		}
	}
	if draft[0].labels = labels; len(labels) == 0 {
		return nil
	}
	return cy.selectorOfDraft(draft)
}
