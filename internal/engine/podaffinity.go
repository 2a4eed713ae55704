package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/engine/scoresum"
)

// PodTerms are a pod's affinity and anti-affinity terms.
type PodTerms struct {
	Affinity, Anti                   []v1.PodAffinityTerm // required
	PreferredAffinity, PreferredAnti []v1.WeightedPodAffinityTerm
}

// TermsOf returns a pod's terms, without copying them.
func TermsOf(spec *v1.PodSpec) (t PodTerms) {
	if a := spec.Affinity; a != nil && a.PodAffinity != nil {
		t.Affinity = a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		t.PreferredAffinity = a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	if a := spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		t.Anti = a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		t.PreferredAnti = a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	return t
}

// Required reports whether any term is required.
func (t *PodTerms) Required() bool { return len(t.Affinity)+len(t.Anti) > 0 }

// An ownTerm is one of a pod's terms, with its selector found.
type ownTerm struct {
	termEffect
	selector *selector
}

// appendTerms adds a pod's terms in the order of PodTerms. Preferred anti-affinity has a negative weight.
func appendTerms(list []ownTerm, pod *v1.Pod, selectorOf func(namespace string, term *v1.PodAffinityTerm) *selector) []ownTerm {
	add := func(required []v1.PodAffinityTerm, kind termKind) {
		for i := range required {
			list = append(list, ownTerm{termEffect{kind, 0, required[i].TopologyKey}, selectorOf(pod.Namespace, &required[i])})
		}
	}
	addPreferred := func(preferred []v1.WeightedPodAffinityTerm, sign int32) {
		for i := range preferred {
			term := &preferred[i].PodAffinityTerm
			list = append(list, ownTerm{termEffect{preference, sign * preferred[i].Weight, term.TopologyKey}, selectorOf(pod.Namespace, term)})
		}
	}
	if pod.Spec.Affinity != nil {
		terms := TermsOf(&pod.Spec)
		add(terms.Affinity, requiredAffinity)
		add(terms.Anti, requiredAnti)
		addPreferred(terms.PreferredAffinity, +1)
		addPreferred(terms.PreferredAnti, -1)
	}
	return list
}

// A heldTerm is a term that running pods have, with where they run. It hangs on
// its selector, so a newcomer meets only the terms that match it.
type heldTerm struct {
	termEffect
	selector *selector
	holders  census
	shapes   int          // posted ones that have it
	alone    [1]*heldTerm // itself: the list of a shape that has no other
}

type termEffect struct {
	kind        termKind
	weight      int32
	topologyKey string
}

type termKind uint8

const (
	requiredAffinity termKind = iota
	requiredAnti
	preference
)

// holdTerms hangs a shape's terms on their selectors.
func (p *shape) holdTerms(terms []ownTerm) {
	for _, own := range terms {
		s := own.selector
		i := slices.IndexFunc(s.terms, func(t *heldTerm) bool { return t.termEffect == own.termEffect })
		if i < 0 {
			held := &heldTerm{termEffect: own.termEffect, selector: s}
			held.alone[0] = held
			i, s.terms = len(s.terms), append(s.terms, held)
		}
		if s.terms[i].shapes++; p.terms == nil {
			p.terms = s.terms[i].alone[:]
		} else {
			p.terms = append(p.terms, s.terms[i])
		}
	}
}

func (p *shape) releaseTerms() {
	for _, t := range p.terms {
		if t.shapes--; t.shapes == 0 {
			t.selector.terms = without(t.selector.terms, t)
		}
	}
	p.terms = nil
}

// podAffinity is where the pods are that a newcomer's required terms select,
// and those whose required anti-affinity selects it.
type podAffinity struct {
	selfMatch bool
	near      []termCounts
	avoided   []termCounts
	repelling []termCounts
}

type termCounts struct {
	domainCounts
	selector    *selector
	reason      Reason
	index       int
	topologyKey string
}

func (t *termCounts) cause() Cause {
	return Cause{Reason: t.reason, Index: t.index, TopologyKey: t.topologyKey}
}

// mayGoFirst reports whether the pod may be the first of its kind, given how many pods the affinity terms have counted.
func (a *podAffinity) mayGoFirst(counted int) bool { return counted == 0 && a.selfMatch }

func (a *podAffinity) counted() (pods int) {
	for i := range a.near {
		pods += a.near[i].pods
	}
	return pods
}

func (cy *cycle) preparePodAffinity() bool {
	a := &cy.affinity
	a.near, a.avoided, a.repelling = a.near[:0], a.avoided[:0], a.repelling[:0]
	count := func(list *[]termCounts, reason Reason, key string, s *selector, pods *census) *termCounts {
		t := nodeset.Push(list)
		t.domainCounts, t.selector, t.reason, t.topologyKey = cy.countByDomain(pods, cy.topology(key), nil), s, reason, key
		return t
	}
	a.selfMatch = cy.wanted != nil && slices.Contains(cy.matching, cy.wanted)
	for i := range cy.terms {
		switch own := &cy.terms[i]; own.kind {
		case requiredAffinity:
			count(&a.near, PodAffinityUnmet, own.topologyKey, cy.wanted, cy.count(cy.wanted)).index = i
		case requiredAnti:
			count(&a.avoided, PodAntiAffinity, own.topologyKey, own.selector, cy.count(own.selector)).index = i - len(a.near)
		}
	}
	for _, s := range cy.matching {
		for _, held := range s.terms {
			if held.kind == requiredAnti && count(&a.repelling, RepelledByRunningPod, held.topologyKey, s, &held.holders).pods == 0 {
				a.repelling = a.repelling[:len(a.repelling)-1]
			}
		}
	}
	return len(a.near)+len(a.avoided)+len(a.repelling) > 0
}

func (cy *cycle) filterPodAffinity() {
	a := &cy.affinity
	for i := range a.near {
		t, passing := &a.near[i], cy.scratch.Empty()
		if a.mayGoFirst(a.counted()) && t.key != nil {
			copy(passing, t.key.has)
		}
		for _, b := range t.bands {
			passing.Include(b.nodes)
		}
		cy.keep(t.cause(), passing)
	}
	for i := range a.avoided {
		cy.dropBands(a.avoided[i].cause(), a.avoided[i].bands)
	}
	for i := range a.repelling {
		cy.dropBands(a.repelling[i].cause(), a.repelling[i].bands)
	}
}

var podAffinityHooks = dryRunHooks{
	reset: func(t *dryRun) {
		t.wanted, t.repelling, t.avoided = 0, 0, nodeset.Zeroed(t.avoided, len(t.affinity.avoided))
	},
	move:  (*dryRun).moveAffinity,
	check: (*dryRun).checkPodAffinity,
	dropFragile: func(cy *cycle) { // the pod that leaves may be the one that the newcomer wants to be near
		if len(cy.affinity.near) > 0 {
			for _, b := range cy.count(cy.wanted).bands {
				cy.alive.Exclude(b.nodes)
			}
		}
	},
}

func (t *dryRun) moveAffinity(p *Pod, sign int) {
	a := &t.affinity
	if len(a.near) > 0 && t.reading.wanted.matches(p.namespace, p.Labels) {
		t.wanted += sign
	}
	for i := range a.avoided {
		if a.avoided[i].selector.matches(p.namespace, p.Labels) {
			t.avoided[i] += sign
		}
	}
	anti := TermsOf(&p.Spec).Anti
	for i := range anti {
		if _, covered := t.node.object.Labels[anti[i].TopologyKey]; covered && t.TermMatches(p.Namespace, &anti[i], t.pod) {
			t.repelling += sign
		}
	}
}

func (t *dryRun) checkPodAffinity() {
	a, id := &t.affinity, t.node.id
	first := a.mayGoFirst(a.counted() + t.wanted*len(a.near))
	for i := range a.near {
		if n := &a.near[i]; !n.covers(id) || n.at(id)+t.wanted <= 0 && !first {
			t.object(n.cause())
		}
	}
	for i := range a.avoided {
		if n := &a.avoided[i]; n.covers(id) && n.at(id)+t.avoided[i] > 0 {
			t.object(n.cause())
		}
	}
	repelling := t.repelling
	for i := range a.repelling {
		repelling += a.repelling[i].at(id)
	}
	if repelling > 0 {
		t.object(Cause{Reason: RepelledByRunningPod})
	}
}

func (cy *cycle) scorePodAffinity(p *scoresum.Partition) bool {
	if cy.profile.IgnoreOthersPreference && !slices.ContainsFunc(cy.terms, func(own ownTerm) bool { return own.kind == preference }) {
		return false
	}
	weigh := func(pods *census, key string, weight int32) {
		bands := cy.countAlike(pods, cy.topology(key), nil)
		if len(bands) == 0 {
			return
		}
		term := p.NewTerm(0)
		for i := range bands {
			term.Raise(bands[i].nodes, float64(bands[i].count)*float64(weight))
		}
		p.FoldLast()
	}
	for i := range cy.terms {
		if own := &cy.terms[i]; own.kind == preference {
			weigh(cy.count(own.selector), own.topologyKey, own.weight)
		}
	}
	for _, s := range cy.matching {
		for _, held := range s.terms {
			if held.kind == preference {
				weigh(&held.holders, held.topologyKey, held.weight)
			} else if held.kind == requiredAffinity && cy.profile.HardAffinityWeight > 0 {
				weigh(&held.holders, held.topologyKey, cy.profile.HardAffinityWeight)
			}
		}
	}
	if len(p.Terms) == 0 {
		return false
	}
	p.Normalise(func(raw float64, all scoresum.Span) int64 {
		if all.Most == all.Least {
			return 0
		}
		return int64(scoresum.MaxScore * ((raw - all.Least) / (all.Most - all.Least)))
	})
	return true
}
