package engine

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// A rehearsal is what preempting on one node would cost.
type rehearsal struct {
	victims     int // zero if evictions cannot make room
	violations  int // victims that a disruption budget protects
	topPriority int32
	prioritySum int64
	earliest    int64    // start among the victims of top priority
	objections  []string // if evictions cannot make room: what still stands in the way
}

// compare puts the cheaper rehearsal first.
func (r *rehearsal) compare(other *rehearsal) int {
	switch {
	case r.violations != other.violations:
		return cmp.Compare(r.violations, other.violations)
	case r.topPriority != other.topPriority:
		return cmp.Compare(r.topPriority, other.topPriority)
	case r.prioritySum != other.prioritySum:
		return cmp.Compare(r.prioritySum, other.prioritySum)
	case r.victims != other.victims:
		return cmp.Compare(r.victims, other.victims)
	}
	return cmp.Compare(other.earliest, r.earliest)
}

// rehearsals keeps, for one priority and size of request, the outcome on nodes
// where only resources are in the way. That depends on nothing but the node.
type rehearsals struct {
	outcomes []rehearsal
	fresh    dense
	leaders  []leader // by block
	seen     uint64   // position in the change log
}

// A leader is the cheapest among some nodes of a block, or noNode if evictions help on none.
type leader struct {
	among uint64
	id    nodeID
}

type rehearsalKey struct {
	priority int32
	demands  string
}

const maxRehearsals = 16

// eviction is scratch space for choosing victims.
type eviction struct {
	lower, victims []*Pod
	protected      []bool // by position in lower
	spent          map[*budget]int32
}

// preempt completes a failed decision. Curable nodes are those where evictions might help.
func (cy *cycle) preempt(failure *Failure, curable dense) Decision {
	if cy.profile.preempts {
		failure.Ineligible = cy.ineligible(curable)
	}
	if !cy.profile.preempts || failure.Ineligible != "" {
		failure.KeepNomination = cy.profile.preempts
		return Decision{Failure: failure}
	}
	candidates := cy.scratch.empty()
	for priority, nodes := range cy.byLowest {
		if priority < cy.priority {
			candidates.include(*nodes)
		}
	}
	if candidates.intersect(candidates, curable) {
		if id := cy.cheapest(candidates, failure); id != noNode {
			cy.rehearse(id, false)
			victims := slices.SortedFunc(slices.Values(cy.eviction.victims), moreImportant)
			return Decision{Node: cy.nodes[id].name, Victims: victims, Failure: failure}
		}
	}
	helpful := curable.count()
	failure.Preemption = addCount(failure.Preemption, "No preemption victims found for incoming pod", helpful-candidates.count())
	failure.Preemption = addCount(failure.Preemption, "Preemption is not helpful for scheduling", cy.size-helpful)
	return Decision{Failure: failure}
}

func (cy *cycle) ineligible(curable dense) string {
	if policy := cy.pod.Spec.PreemptionPolicy; policy != nil && *policy == v1.PreemptNever {
		return "not eligible due to preemptionPolicy=Never."
	}
	if id := cy.nominatedID(); id != noNode && curable.has(id) {
		for _, p := range cy.nodes[id].pods {
			if p.priority < cy.priority && preempted(p) {
				return "not eligible due to a terminating pod on the nominated node."
			}
		}
	}
	return ""
}

func preempted(p *Pod) bool {
	return p.terminating && slices.ContainsFunc(p.Status.Conditions, func(c v1.PodCondition) bool {
		return c.Type == v1.DisruptionTarget && c.Status == v1.ConditionTrue && c.Reason == v1.PodReasonPreemptionByScheduler
	})
}

// cheapest returns the best of all candidate nodes. If evictions help on none,
// it returns noNode and notes in the failure what stands in the way.
func (cy *cycle) cheapest(candidates dense, failure *Failure) nodeID {
	plain, kept := cy.onlyShortOfResources(candidates), cy.keptRehearsals()
	best := candidate{id: noNode}
	var objections []Count
	note := func(r *rehearsal) {
		for _, text := range r.objections {
			objections = addCount(objections, text, 1)
		}
	}
	for w, word := range plain {
		if id := cy.leaderOf(kept, w, word); id != noNode {
			cy.consider(&best, &kept.outcomes[id], id)
		}
	}
	for id := range cy.scratch.without(candidates, plain).ids() {
		r := cy.rehearse(id, false)
		cy.consider(&best, &r, id)
		note(&r)
	}
	if best.id == noNode {
		for id := range plain.ids() {
			note(&kept.outcomes[id])
		}
		failure.Preemption = objections
	}
	return best.id
}

type candidate struct {
	rehearsal
	id nodeID
}

func (cy *cycle) consider(best *candidate, r *rehearsal, id nodeID) {
	if r.victims == 0 {
		return
	}
	if order := r.compare(&best.rehearsal); best.id == noNode || order < 0 || order == 0 && cy.order.key[id] < cy.order.key[best.id] {
		*best = candidate{*r, id}
	}
}

// leaderOf brings the kept outcomes of some nodes of a block up to date, and returns the cheapest.
func (cy *cycle) leaderOf(kept *rehearsals, w int, word uint64) nodeID {
	if word == 0 {
		return noNode
	}
	if l := kept.leaders[w]; l.among == word && word&^kept.fresh[w] == 0 {
		return l.id
	}
	best := candidate{id: noNode}
	for rest := word; rest != 0; rest &= rest - 1 {
		id := lowest(w, rest)
		if !kept.fresh.has(id) {
			kept.outcomes[id] = cy.rehearse(id, true)
			kept.fresh.add(id)
		}
		cy.consider(&best, &kept.outcomes[id], id)
	}
	kept.leaders[w] = leader{word, best.id}
	return best.id
}

// onlyShortOfResources lends the nodes where no rule but resources can turn the pod down, whoever leaves.
func (cy *cycle) onlyShortOfResources(among dense) dense {
	cy.start(nothing, among)
	for _, plugin := range cy.profile.filters {
		if plugin != NodeResourcesFit {
			cy.run(plugin)
		}
	}
	cy.alive.exclude(cy.nominated)
	// Losing a pod can hurt if the newcomer wants to be near it, or shares its volume on a node near its limit.
	if len(cy.affinity.near) > 0 {
		cy.alive.excludeAll(cy.count(cy.affinity.wanted))
	}
	for _, d := range cy.limitingDrivers() {
		cy.alive.andNot(cy.nearLimit(d))
	}
	return cy.alive
}

func (cy *cycle) keptRehearsals() *rehearsals {
	var demands []byte
	for _, d := range cy.demands {
		demands = binary.AppendVarint(appendString(demands, string(d.name)), d.amount)
	}
	kept, found := cy.rehearsed.get(rehearsalKey{cy.priority, string(demands)}, maxRehearsals)
	kept.outcomes, kept.leaders = extend(kept.outcomes, len(cy.nodes)), extend(kept.leaders, len(cy.all))
	if kept.fresh = extend(kept.fresh, len(cy.all)); !found || !cy.changes.replay(&kept.seen, kept.fresh.remove) {
		clear(kept.fresh)
		kept.seen = cy.changes.count
	}
	return kept
}

func moreImportant(a, b *Pod) int {
	if order := cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.started, b.started)); order != 0 {
		return order
	}
	return compareNames(a, b)
}

// rehearse takes all pods of lower priority off a node, then puts back as many
// as it can. It leaves the rest in cy.eviction.victims.
func (cy *cycle) rehearse(id nodeID, onlyResources bool) (r rehearsal) {
	t, e := &cy.trial, &cy.eviction
	t.reset(cy, cy.nodes[id], onlyResources)
	e.lower, e.victims = e.lower[:0], e.victims[:0]
	for _, p := range t.node.pods {
		if p.priority < cy.priority {
			e.lower = append(e.lower, p)
			t.move(p, -1)
		}
	}
	for _, why := range t.verdict() {
		r.objections = append(r.objections, why.Text())
	}
	if len(r.objections) > 0 {
		return r
	}
	slices.SortFunc(e.lower, moreImportant)
	cy.markProtected()
	for _, protected := range [...]bool{true, false} {
		for i, p := range e.lower {
			if e.protected[i] != protected {
				continue
			}
			if t.move(p, +1); len(t.verdict()) > 0 {
				t.move(p, -1)
				e.victims = append(e.victims, p)
				r.addVictim(p, protected)
			}
		}
	}
	return r
}

func (r *rehearsal) addVictim(p *Pod, protected bool) {
	if r.victims == 0 || p.priority > r.topPriority || p.priority == r.topPriority && p.started < r.earliest {
		r.topPriority, r.earliest = p.priority, p.started
	}
	r.victims++
	r.prioritySum += int64(p.priority) - math.MinInt32 // never negative, so that more victims cost more
	if protected {
		r.violations++
	}
}

// markProtected finds the pods whose eviction would overdraw a budget. As in
// kube-scheduler, the most important pods spend it first, even if they then stay.
func (cy *cycle) markProtected() {
	e := &cy.eviction
	e.protected = zeroed(e.protected, len(e.lower))
	clear(e.spent)
	for i, p := range e.lower {
		if len(p.namespace.budgets) == 0 || len(p.Labels) == 0 {
			continue
		}
		for s := range cy.near(p) {
			if len(s.budgets) == 0 || !s.matches(p.namespace, p.Labels) {
				continue
			}
			for _, b := range s.budgets {
				if _, counted := b.object.Status.DisruptedPods[p.Name]; counted {
					continue
				}
				if e.spent == nil {
					e.spent = map[*budget]int32{}
				}
				e.spent[b]++
				e.protected[i] = e.protected[i] || e.spent[b] > b.object.Status.DisruptionsAllowed
			}
		}
	}
}
