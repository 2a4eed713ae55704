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

func (c *Cluster) internTerms(p *shape) {
	if a := p.Spec.Affinity; a == nil || a.PodAffinity == nil && a.PodAntiAffinity == nil {
		return
	}
	hold := func(term *v1.PodAffinityTerm, kind termKind, weight int32) {
		s, effect := c.selectorOfTerm(p.Namespace, term), termEffect{kind, weight, term.TopologyKey}
		i := slices.IndexFunc(s.terms, func(t *heldTerm) bool { return t.termEffect == effect })
		if i < 0 {
			i, s.terms = len(s.terms), append(s.terms, &heldTerm{termEffect: effect, selector: s})
		}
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

// podAffinity is where the pods are that a newcomer's required terms select,
// and those whose required anti-affinity selects it.
type podAffinity struct {
	PodTerms
	wanted    *selector // a pod counts only if it matches all affinity terms
	selfMatch bool
	near      []termCounts
	avoided   []termCounts
	repelling []termCounts
}

type termCounts struct {
	domainCounts
	cause    Cause
	selector *selector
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
	a.PodTerms, a.near, a.avoided, a.repelling = TermsOf(&cy.pod.Spec), a.near[:0], a.avoided[:0], a.repelling[:0]
	counted := func(reason Reason, index int, key string, s *selector, pods *census) termCounts {
		return termCounts{cy.countByDomain(pods, cy.topology(key), nil), Cause{Reason: reason, Index: index, TopologyKey: key}, s}
	}
	if len(a.Affinity) > 0 {
		draft := cy.selectors.drafts(len(a.Affinity))
		for i := range draft {
			draft[i].fromTerm(cy.pod.Namespace, &a.Affinity[i])
		}
		a.wanted = cy.intern(draft, false)
		a.selfMatch = a.wanted.matches(cy.namespace, cy.pod.Labels)
		for i := range a.Affinity {
			a.near = append(a.near, counted(PodAffinityUnmet, i, a.Affinity[i].TopologyKey, a.wanted, cy.count(a.wanted)))
		}
	}
	for i := range a.Anti {
		s := cy.selectorOfTerm(cy.pod.Namespace, &a.Anti[i])
		a.avoided = append(a.avoided, counted(PodAntiAffinity, i, a.Anti[i].TopologyKey, s, cy.count(s)))
	}
	for _, s := range cy.watching {
		for _, held := range s.terms {
			if held.kind != requiredAnti {
				continue
			}
			if t := counted(RepelledByRunningPod, 0, held.topologyKey, s, &held.holders); t.pods > 0 {
				a.repelling = append(a.repelling, t)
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
		cy.keep(t.cause, passing)
	}
	for i := range a.avoided {
		cy.dropBands(a.avoided[i].cause, a.avoided[i].bands)
	}
	for i := range a.repelling {
		cy.dropBands(a.repelling[i].cause, a.repelling[i].bands)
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
			for _, b := range cy.count(cy.affinity.wanted).bands {
				cy.alive.Exclude(b.nodes)
			}
		}
	},
}

func (t *dryRun) moveAffinity(p *Pod, sign int) {
	a := &t.affinity
	if len(a.near) > 0 && a.wanted.matches(p.namespace, p.Labels) {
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
			t.object(n.cause)
		}
	}
	for i := range a.avoided {
		if n := &a.avoided[i]; n.covers(id) && n.at(id)+t.avoided[i] > 0 {
			t.object(n.cause)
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
	a := &cy.affinity
	if cy.profile.IgnoreOthersPreference && len(a.PreferredAffinity)+len(a.PreferredAnti) == 0 {
		return false
	}
	weigh := func(pods *census, key string, weight int32) {
		t := cy.countByDomain(pods, cy.topology(key), nil)
		if len(t.bands) == 0 {
			return
		}
		term := p.NewTerm(0)
		for _, b := range t.bands {
			term.Raise(b.nodes, float64(b.count)*float64(weight))
		}
		p.FoldLast()
	}
	a.eachPreferred(func(term *v1.PodAffinityTerm, weight int32) {
		weigh(cy.count(cy.selectorOfTerm(cy.pod.Namespace, term)), term.TopologyKey, weight)
	})
	for _, s := range cy.watching {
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
