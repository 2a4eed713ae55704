package engine

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/engine/profile"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/release"
)

// A preemption is what preempting on one node would cost.
type preemption struct {
	victims     int // zero if evictions cannot make room
	violations  int // victims that a disruption budget protects
	topPriority int32
	prioritySum int64
	earliest    object.Time // start among the victims of top priority
	objections  []string    // if evictions cannot make room: what still stands in the way
}

// compare puts the cheaper preemption first.
func (r *preemption) compare(other *preemption) int {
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

// preemptions keeps, for one priority and size of request, the outcome on nodes
// where only resources are in the way. That depends on nothing but the node.
type preemptions struct {
	outcomes []preemption
	fresh    dense
	leaders  []leader // by block
	seen     uint64   // position in the change log
}

// A leader is the cheapest among some nodes of a block, or noNode if evictions help on none.
type leader struct {
	among uint64
	candidate
}

const maxKeptPreemptions = 16

// eviction is scratch space for choosing victims.
type eviction struct {
	lower, victims []*Pod
	protected      []bool // by position in lower
	selectors      []*selector
	budgets        []*pdb
	spent          map[*pdb]int32
	key            spelling // of the kept preemptions
}

// preempt completes a failed decision. Curable nodes are those where evictions might help.
func (cy *cycle) preempt(failure *Failure, curable dense) Decision {
	if cy.groups.deciding {
		return Decision{Failure: failure}
	}
	if cy.profile.Preempts {
		failure.Ineligible = cy.ineligible(curable)
	}
	if !cy.profile.Preempts || failure.Ineligible != "" {
		failure.KeepNomination = cy.profile.Preempts
		return Decision{Failure: failure}
	}
	candidates, tried := cy.scratch.Empty(), 0
	for nodes := range cy.priorities.below(cy.priority) {
		candidates.Include(nodes)
		tried += nodes.Count
	}
	if tried > 0 {
		candidates.And(curable)
		tried = candidates.Count()
	}
	if tried > 0 {
		if id := cy.cheapest(candidates, failure); id != noNode {
			cy.selectVictims(id, false)
			victims := slices.Clone(cy.eviction.victims)
			slices.SortFunc(victims, moreImportant)
			if len(cy.groups.specs) > 0 {
				victims = slices.Concat(cy.unitsOf(victims)...)
			}
			if cy.has(release.PreemptionWording) {
				failure.Found = "found a potential placement for pod on node " + cy.nodes[id].name + ", preempting " + strconv.Itoa(len(victims)) + " victims"
			}
			return Decision{Node: cy.nodes[id].name, Victims: victims, Failure: failure}
		}
	}
	helpful := curable.Count()
	failure.Preemption = slices.Grow(failure.Preemption, 2)
	failure.Preemption = addCount(failure.Preemption, "No preemption victims found for incoming pod", helpful-tried)
	failure.Preemption = addCount(failure.Preemption, "Preemption is not helpful for scheduling", cy.size-helpful)
	return Decision{Failure: failure}
}

func (cy *cycle) ineligible(curable dense) string {
	if policy := cy.pod.Spec.PreemptionPolicy; policy != nil && *policy == v1.PreemptNever {
		return "not eligible due to preemptionPolicy=Never."
	}
	if id := cy.nominatedID(); id != noNode && curable.Has(id) {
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
	plain, kept := cy.onlyShortOfResources(candidates), cy.keptPreemptions()
	best := candidate{id: noNode}
	var objections []Count
	note := func(r *preemption) {
		for _, text := range r.objections {
			objections = addCount(objections, text, 1)
		}
	}
	for w, word := range plain {
		if word != 0 {
			l := cy.leaderOf(kept, w, word)
			cy.consider(&best, &l.preemption, l.id)
		}
	}
	for id := range cy.scratch.Without(candidates, plain).IDs() {
		r := cy.selectVictims(id, false)
		cy.consider(&best, &r, id)
		note(&r)
	}
	if best.id == noNode {
		for id := range plain.IDs() {
			note(&kept.outcomes[id])
		}
		failure.Preemption = objections
	}
	return best.id
}

type candidate struct {
	preemption
	id nodeID
}

func (cy *cycle) consider(best *candidate, r *preemption, id nodeID) {
	if r.victims == 0 {
		return
	}
	if order := r.compare(&best.preemption); best.id == noNode || order < 0 || order == 0 && cy.order.key[id] < cy.order.key[best.id] {
		*best = candidate{*r, id}
	}
}

// leaderOf brings the kept outcomes of some nodes of a block up to date, and returns the cheapest.
func (cy *cycle) leaderOf(kept *preemptions, w int, word uint64) *leader {
	l := &kept.leaders[w]
	if l.among == word && word&^kept.fresh[w] == 0 {
		return l
	}
	best := candidate{id: noNode}
	cy.warmPodsOn(w, word&^kept.fresh[w])
	for rest := word; rest != 0; rest &= rest - 1 {
		id := nodeset.Lowest(w, rest)
		if !kept.fresh.Has(id) {
			kept.outcomes[id] = cy.selectVictims(id, true)
			kept.fresh.Add(id)
		}
		cy.consider(&best, &kept.outcomes[id], id)
	}
	l.among, l.candidate = word, best
	return l
}

// onlyShortOfResources lends the nodes where no rule but resources can turn the pod down, whoever leaves.
func (cy *cycle) onlyShortOfResources(among dense) dense {
	cy.start(nothing, among)
	for _, plugin := range cy.active {
		if plugin != profile.NodeResourcesFit {
			cy.run(plugin)
		}
		if hooks := filters[plugin].dryRun; hooks != nil && hooks.dropFragile != nil {
			hooks.dropFragile(cy)
		}
	}
	cy.alive.Exclude(cy.nominated)
	return cy.alive
}

func (cy *cycle) keptPreemptions() *preemptions {
	key := binary.AppendVarint(cy.eviction.key.bytes[:0], int64(cy.priority))
	for _, d := range cy.demands {
		key = appendFlag(binary.AppendVarint(appendString(key, string(d.name)), d.amount), d.backed)
	}
	kept, found := cy.preemptions.get(cy.eviction.key.spell(key), maxKeptPreemptions)
	kept.outcomes, kept.leaders = nodeset.Extend(kept.outcomes, len(cy.nodes)), nodeset.Extend(kept.leaders, len(cy.all))
	if kept.fresh = nodeset.Extend(kept.fresh, len(cy.all)); !found || !cy.changes.replay(&kept.seen, kept.fresh.Remove) {
		clear(kept.fresh)
		kept.seen = cy.changes.count
	}
	return kept
}

func moreImportant(a, b *Pod) int {
	if a.priority != b.priority {
		return cmp.Compare(b.priority, a.priority)
	} else if a.Started != b.Started {
		return cmp.Compare(a.started(), b.started())
	}
	return compareNames(a, b)
}

// selectVictims takes all pods of lower priority off a node, then puts back as many
// as it can. It leaves the rest in cy.eviction.victims.
func (cy *cycle) selectVictims(id nodeID, onlyResources bool) (r preemption) {
	t, e := &cy.dryRun, &cy.eviction
	t.reset(cy, cy.nodes[id], onlyResources)
	e.lower, e.victims = e.lower[:0], e.victims[:0]
	for _, p := range t.node.pods {
		if p.priority < cy.priority {
			e.lower = append(e.lower, p)
			t.move(p, -1)
		}
	}
	for _, why := range t.objectionsEitherWay() {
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
			if t.move(p, +1); len(t.objectionsEitherWay()) > 0 {
				t.move(p, -1)
				e.victims = append(e.victims, p)
				r.addVictim(p, protected)
			}
		}
	}
	return r
}

func (r *preemption) addVictim(p *Pod, protected bool) {
	if r.victims == 0 || p.priority > r.topPriority || p.priority == r.topPriority && p.started() < r.earliest {
		r.topPriority, r.earliest = p.priority, p.started()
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
	e.protected = nodeset.Zeroed(e.protected, len(e.lower))
	clear(e.spent)
	for i, p := range e.lower {
		if len(p.namespace.pdbs) == 0 || len(p.Labels) == 0 {
			continue
		}
		e.budgets, e.selectors = e.budgets[:0], cy.appendMatching(e.selectors[:0], p.shape, func(s *selector) bool { return len(s.pdbs) > 0 })
		for _, s := range e.selectors {
			e.budgets = append(e.budgets, s.pdbs...)
		}
		slices.SortFunc(e.budgets, func(a, b *pdb) int { return cmp.Compare(a.object.Name, b.object.Name) })
		for _, b := range e.budgets {
			if _, counted := b.object.Status.DisruptedPods[p.Name]; counted || e.protected[i] && cy.has(release.FirstSpentBudgetStops) {
				continue
			}
			store(&e.spent, b, e.spent[b]+1, true)
			e.protected[i] = e.protected[i] || e.spent[b] > b.object.Status.DisruptionsAllowed
		}
	}
}
