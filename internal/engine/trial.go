package engine

import "slices"

// A trial asks whether the pod would fit one node if some pods left or joined
// it. It moves counters on top of what the filters prepared, where a checkpoint
// would repair every index, because preemption tries this for each pod of each node.
type trial struct {
	*cycle
	node *node

	freed     []int64 // by demand
	clashes   []int   // change in rivals, by wanted hold
	siblings  []int   // by spread constraint
	wanted    int     // change in pods that match all affinity terms
	avoided   []int   // by anti-affinity term
	repelling int     // change in anti-affinity terms that match the pod
	mounted   map[attachable]int

	onlyResources bool // no other rule can turn the node down, whoever leaves
	causes        []Cause
}

func (t *trial) reset(cy *cycle, n *node, onlyResources bool) {
	t.cycle, t.node, t.onlyResources = cy, n, onlyResources
	t.freed = zeroed(t.freed, len(cy.demands))
	t.clashes = zeroed(t.clashes, len(cy.wants))
	t.siblings = zeroed(t.siblings, len(cy.spread))
	t.avoided = zeroed(t.avoided, len(cy.affinity.avoided))
	t.wanted, t.repelling = 0, 0
	clear(t.mounted)
}

func zeroed[E any](list []E, n int) []E {
	list = slices.Grow(list[:0], n)[:n]
	clear(list)
	return list
}

// move adds a pod to the node (+1) or takes one away (-1).
func (t *trial) move(p *Pod, sign int) {
	for i := range t.demands {
		t.freed[i] -= int64(sign) * p.request.amount(t.demands[i].name)
	}
	if t.onlyResources {
		return
	}
	for i, want := range t.wants {
		t.clashes[i] += sign * want.rivalsIn(p)
	}
	t.moveVolumes(p, sign)
	for i := range t.spread {
		// As in kube-scheduler, this counts terminating pods, which the tally left out.
		if c := &t.spread[i]; c.hard() && t.orAll(c.eligible).has(t.node.id) && c.selector.matches(p.namespace, p.Labels) {
			t.siblings[i] += sign
		}
	}
	if t.affinity.active() {
		t.moveAffinity(p, sign)
	}
}

func (t *trial) moveAffinity(p *Pod, sign int) {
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

// moveNominated adds or takes away the pods that have a claim on the node ahead
// of this one, and reports whether there are any.
func (t *trial) moveNominated(sign int) (found bool) {
	for _, p := range t.node.nominated {
		if p.priority >= t.priority && (p.Name != t.pod.Name || p.Namespace != t.pod.Namespace) {
			t.move(p, sign)
			found = true
		}
	}
	return found
}

// objectionsWithNominated returns nothing unless the node has pods nominated ahead of this one and fails with them.
func (t *trial) objectionsWithNominated() []Cause {
	if !t.moveNominated(+1) {
		return nil
	}
	defer t.moveNominated(-1)
	return t.objections()
}

// verdict is empty if the pod fits, with the nominated pods and, since they may never come, without.
func (t *trial) verdict() []Cause {
	if causes := t.objectionsWithNominated(); len(causes) > 0 {
		return causes
	}
	return t.objections()
}

// objections returns the causes that the first plugin to turn the node down gives.
func (t *trial) objections() []Cause {
	t.causes = t.causes[:0]
	if t.onlyResources {
		t.checkResources()
		return t.causes
	}
	for _, plugin := range t.profile.filters {
		switch plugin {
		case NodePorts, VolumeRestrictions:
			t.checkHolds(plugin)
		case NodeResourcesFit:
			t.checkResources()
		case NodeVolumeLimits:
			t.checkVolumeLimits()
		case PodTopologySpread:
			t.checkSpread()
		case InterPodAffinity:
			t.checkPodAffinity()
		default:
			for _, s := range t.fixedSteps() {
				if s.Reason.Plugin() == plugin && s.nodes.has(t.node.id) {
					t.object(s.Cause)
				}
			}
		}
		if len(t.causes) > 0 {
			break
		}
	}
	return t.causes
}

func (t *trial) object(why Cause) {
	if len(t.causes) == 0 || why.Reason.joint() {
		t.causes = append(t.causes, why)
	}
}

// fixedPlugins are the filters that do not care which pods a node holds.
var fixedPlugins = Plugins(NodeUnschedulable, NodeName, TaintToleration, NodeAffinity, VolumeBinding, VolumeZone)

// fixedSteps returns what each of the fixed plugins says of every node, asking them once a cycle.
func (cy *cycle) fixedSteps() []step {
	if cy.knowsFixed {
		return cy.fixed
	}
	mode, alive, entering, steps := cy.mode, cy.alive, cy.entering, cy.steps
	cy.fixed, cy.knowsFixed = cy.fixed[:0], true
	for _, plugin := range cy.profile.filters {
		if fixedPlugins.Has(plugin) {
			cy.start(firstCause, cy.all)
			cy.run(plugin)
			cy.fixed = append(cy.fixed, cy.steps...)
		}
	}
	cy.mode, cy.alive, cy.entering, cy.steps = mode, alive, entering, steps
	return cy.fixed
}

func (t *trial) checkResources() {
	for i := range t.demands {
		d, free := &t.demands[i], t.freed[i]
		if d.column != nil {
			free += d.column.free.amount[t.node.id]
		}
		if d.amount > free {
			t.object(d.cause())
		}
	}
}

func (t *trial) checkHolds(plugin Plugin) {
	for i, want := range t.wants {
		if want.reason.Plugin() != plugin {
			continue
		}
		holders := t.clashes[i]
		for rivals := range t.holds.rivals(want) {
			if want.reason == ClaimInUse {
				holders += rivals.within(t.all)
			} else {
				holders += countAt(rivals.bands, t.node.id)
			}
		}
		if holders > 0 {
			t.object(want.cause())
		}
	}
}

func (t *trial) checkSpread() {
	id := t.node.id
	for i := range t.spread {
		c := &t.spread[i]
		if !c.hard() {
			continue
		}
		if !c.tally.covers(id) {
			t.object(c.cause(SpreadLabelMissing))
			continue
		}
		count, least := c.tally.at(id)+t.siblings[i], c.least
		if t.siblings[i] > 0 {
			least = t.emptiest(c, c.key.domainOf[id])
		}
		if t.siblings[i] != 0 {
			least = min(least, count)
		}
		if c.exceeds(count, least) {
			t.object(c.cause(SpreadSkew))
		}
	}
}

func (t *trial) checkPodAffinity() {
	a, id := &t.affinity, t.node.id
	first := a.first(a.counted() + t.wanted*len(a.near))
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

// filterWithNominated turns down the nodes that have no place for the pod once
// the pods nominated to them have come.
func (cy *cycle) filterWithNominated() {
	t, failing := &cy.trial, cy.scratch.empty()
	for id := range cy.nominated.ids() {
		if !cy.alive.has(id) {
			continue
		}
		t.reset(cy, cy.nodes[id], false)
		causes := t.objectionsWithNominated()
		failing.add(id)
		if cy.mode != nothing {
			for _, why := range causes {
				cy.record(why, failing)
			}
		}
		if failing.remove(id); len(causes) > 0 && cy.mode != everyCause {
			cy.alive.remove(id)
		}
	}
}
