package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"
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

// eachPreferred visits the preferred terms, anti-affinity with a negative weight.
func (t *PodTerms) eachPreferred(visit func(term *v1.PodAffinityTerm, weight int32)) {
	for i := range t.PreferredAffinity {
		visit(&t.PreferredAffinity[i].PodAffinityTerm, t.PreferredAffinity[i].Weight)
	}
	for i := range t.PreferredAnti {
		visit(&t.PreferredAnti[i].PodAffinityTerm, -t.PreferredAnti[i].Weight)
	}
}

// A heldTerm is a term that running pods have, with where they run. It hangs on
// its selector, so a newcomer meets only the terms that match it.
type heldTerm struct {
	termEffect
	selector *selector
	holders  census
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

func (c *Cluster) holdTerms(p *Pod) {
	if p.Spec.Affinity == nil {
		return
	}
	hold := func(term *v1.PodAffinityTerm, kind termKind, weight int32) {
		s, effect := c.selectorOfTerm(p.Namespace, term), termEffect{kind, weight, term.TopologyKey}
		i := slices.IndexFunc(s.terms, func(t *heldTerm) bool { return t.termEffect == effect })
		if i < 0 {
			i, s.terms = len(s.terms), append(s.terms, &heldTerm{termEffect: effect, selector: s})
		}
		s.terms[i].holders.adjust(p.node.id, +1)
		p.terms = append(p.terms, s.terms[i])
	}
	terms := TermsOf(&p.Spec)
	for i := range terms.Affinity {
		hold(&terms.Affinity[i], requiredAffinity, 0)
	}
	for i := range terms.Anti {
		hold(&terms.Anti[i], requiredAnti, 0)
	}
	terms.eachPreferred(func(term *v1.PodAffinityTerm, weight int32) { hold(term, preference, weight) })
}

func (c *Cluster) releaseTerms(p *Pod) {
	for _, t := range p.terms {
		if t.holders.adjust(p.node.id, -1); t.holders.empty() {
			t.selector.terms = without(t.selector.terms, t)
		}
	}
	p.terms = nil
}

// podAffinity is where the pods are that a newcomer's required terms select,
// and those whose required anti-affinity selects it.
type podAffinity struct {
	PodTerms
	wanted    *selector // a pod counts only if it matches all affinity terms
	selfMatch bool
	near      []termTally
	avoided   []termTally
	repelling []termTally
}

type termTally struct {
	tally
	cause    Cause
	selector *selector
}

func (a *podAffinity) active() bool { return len(a.near)+len(a.avoided)+len(a.repelling) > 0 }

// first reports whether the pod may found its group, given how many pods the affinity terms have counted.
func (a *podAffinity) first(counted int) bool { return counted == 0 && a.selfMatch }

func (a *podAffinity) counted() (pods int) {
	for i := range a.near {
		pods += a.near[i].pods
	}
	return pods
}

func (cy *cycle) preparePodAffinity() {
	a := &cy.affinity
	a.PodTerms, a.near, a.avoided, a.repelling = TermsOf(&cy.pod.Spec), a.near[:0], a.avoided[:0], a.repelling[:0]
	tallied := func(reason Reason, index int, key string, s *selector, pods *census) termTally {
		return termTally{cy.tally(pods, cy.topology(key), nil), Cause{Reason: reason, Index: index, TopologyKey: key}, s}
	}
	if len(a.Affinity) > 0 {
		draft := cy.selectors.drafts(len(a.Affinity))
		for i := range draft {
			draft[i].fromTerm(cy.pod.Namespace, &a.Affinity[i])
		}
		a.wanted = cy.intern(draft, false)
		a.selfMatch = a.wanted.matches(cy.namespace, cy.pod.Labels)
		for i := range a.Affinity {
			a.near = append(a.near, tallied(PodAffinityUnmet, i, a.Affinity[i].TopologyKey, a.wanted, cy.count(a.wanted)))
		}
	}
	for i := range a.Anti {
		s := cy.selectorOfTerm(cy.pod.Namespace, &a.Anti[i])
		a.avoided = append(a.avoided, tallied(PodAntiAffinity, i, a.Anti[i].TopologyKey, s, cy.count(s)))
	}
	for _, s := range cy.watching {
		for _, held := range s.terms {
			if held.kind != requiredAnti {
				continue
			}
			if t := tallied(RepelledByRunningPod, 0, held.topologyKey, s, &held.holders); t.pods > 0 {
				a.repelling = append(a.repelling, t)
			}
		}
	}
}

func (cy *cycle) filterPodAffinity() {
	a := &cy.affinity
	for i := range a.near {
		t, passing := &a.near[i], cy.scratch.empty()
		if a.first(a.counted()) && t.key != nil {
			copy(passing, t.key.has)
		}
		for _, b := range t.bands {
			passing.include(b.nodes)
		}
		cy.keep(t.cause, passing)
	}
	for i := range a.avoided {
		cy.dropBands(a.avoided[i].cause, a.avoided[i].bands)
	}
	for i := range a.repelling {
		cy.dropBands(a.repelling[i].cause, a.repelling[i].bands)
	}
}

func (cy *cycle) scorePodAffinity(p *partition) bool {
	a := &cy.affinity
	if cy.profile.ignoreOthersPreference && len(a.PreferredAffinity)+len(a.PreferredAnti) == 0 {
		return false
	}
	weigh := func(pods *census, key string, weight int32) {
		t := cy.tally(pods, cy.topology(key), nil)
		if len(t.bands) == 0 {
			return
		}
		term := p.newTerm(0)
		for _, b := range t.bands {
			term.raise(b.nodes, float64(b.count)*float64(weight))
		}
		p.foldLast()
	}
	a.eachPreferred(func(term *v1.PodAffinityTerm, weight int32) {
		weigh(cy.count(cy.selectorOfTerm(cy.pod.Namespace, term)), term.TopologyKey, weight)
	})
	for _, s := range cy.watching {
		for _, held := range s.terms {
			if held.kind == preference {
				weigh(&held.holders, held.topologyKey, held.weight)
			} else if held.kind == requiredAffinity && cy.profile.hardAffinityWeight > 0 {
				weigh(&held.holders, held.topologyKey, cy.profile.hardAffinityWeight)
			}
		}
	}
	if len(p.terms) == 0 {
		return false
	}
	p.normalise(func(raw float64, all span) int64 {
		if all.most == all.least {
			return 0
		}
		return int64(maxScore * ((raw - all.least) / (all.most - all.least)))
	})
	return true
}
