package engine

import "github.com/berth-scheduler/berth/internal/engine/profile"

// A dryRun asks whether the pod would fit one node if some pods left or joined
// it. It moves counters on top of what the filters prepared, where a checkpoint
// would repair every index, because preemption tries this for each pod of each node.
type dryRun struct {
	*cycle
	node   *node
	asked  []profile.Plugin
	hooks  []*dryRunHooks // of those
	causes []Cause

	freed     []int64 // by demand
	clashes   []int   // change in rivals, by wanted hold
	siblings  []int   // by spread constraint
	wanted    int     // change in pods that match all affinity terms
	avoided   []int   // by anti-affinity term
	repelling int     // change in anti-affinity terms that match the pod
	mounted   map[attachable]int
}

// reset starts on a node. With onlyResources, no other rule can turn it down, whoever leaves.
func (t *dryRun) reset(cy *cycle, n *node, onlyResources bool) {
	if t.cycle, t.node, t.asked = cy, n, cy.active; onlyResources {
		t.asked = fitAlone
	}
	t.hooks = t.hooks[:0]
	for _, plugin := range t.asked {
		if hooks := filters[plugin].dryRun; hooks != nil {
			t.hooks = append(t.hooks, hooks)
			hooks.reset(t)
		}
	}
}

var fitAlone = []profile.Plugin{profile.NodeResourcesFit}

// move adds a pod to the node (+1) or takes one away (-1).
func (t *dryRun) move(p *Pod, sign int) {
	for _, hooks := range t.hooks {
		hooks.move(t, p, sign)
	}
}

// moveNominated adds or takes away the pods that have a claim on the node ahead
// of this one, and reports whether there are any.
func (t *dryRun) moveNominated(sign int) (found bool) {
	for _, p := range t.node.nominated {
		if p.priority >= t.priority && (p.Name != t.pod.Name || p.Namespace != t.pod.Namespace) {
			t.move(p, sign)
			found = true
		}
	}
	return found
}

// objectionsWithNominated returns nothing unless the node has pods nominated ahead of this one and fails with them.
func (t *dryRun) objectionsWithNominated() []Cause {
	if !t.moveNominated(+1) {
		return nil
	}
	defer t.moveNominated(-1)
	return t.objections()
}

// objectionsEitherWay is empty if the pod fits, with the nominated pods and, since they may never come, without.
func (t *dryRun) objectionsEitherWay() []Cause {
	if causes := t.objectionsWithNominated(); len(causes) > 0 {
		return causes
	}
	return t.objections()
}

// objections returns the causes that the first plugin to turn the node down gives.
func (t *dryRun) objections() []Cause {
	t.causes = t.causes[:0]
	for _, plugin := range t.asked {
		f := &filters[plugin]
		if f.dryRun != nil {
			f.dryRun.check(t)
		} else {
			t.checkFixed(plugin)
		}
		if len(t.causes) > 0 && f.joint {
			return t.causes
		} else if len(t.causes) > 0 {
			return t.causes[:1]
		}
	}
	return nil
}

func (t *dryRun) checkFixed(plugin profile.Plugin) {
	for _, s := range t.fixedSteps() {
		if s.Reason.Plugin() == plugin && s.nodes.Has(t.node.id) {
			t.object(s.Cause)
		}
	}
}

func (t *dryRun) object(why Cause) {
	why.dated = t.wordsOtherwise(why.Reason)
	t.causes = append(t.causes, why)
}

// fixedSteps returns what each filter that does not care about pods says of every node, asking them once a cycle.
func (cy *cycle) fixedSteps() []step {
	if cy.knowsFixed {
		return cy.fixed
	}
	mode, alive, entering, steps, taintSteps := cy.mode, cy.alive, cy.entering, cy.steps, cy.taintSteps
	cy.fixed, cy.knowsFixed, cy.steps = cy.fixed[:0], true, nil
	for _, plugin := range cy.active {
		if filters[plugin].dryRun == nil {
			cy.start(firstCause, cy.all)
			cy.run(plugin)
			cy.fixed = append(cy.fixed, cy.steps...)
		}
	}
	cy.mode, cy.alive, cy.entering, cy.steps, cy.taintSteps = mode, alive, entering, steps, taintSteps
	return cy.fixed
}

// filterWithNominated turns down the nodes that have no place for the pod once
// the pods nominated to them have come.
func (cy *cycle) filterWithNominated() {
	t, failing := &cy.dryRun, cy.scratch.Empty()
	for id := range cy.nominated.IDs() {
		if !cy.alive.Has(id) {
			continue
		}
		t.reset(cy, cy.nodes[id], false)
		causes := t.objectionsWithNominated()
		failing.Add(id)
		if cy.mode != nothing {
			for _, why := range causes {
				cy.record(why, failing)
			}
		}
		if failing.Remove(id); len(causes) > 0 && cy.mode != everyCause {
			cy.alive.Remove(id)
		}
	}
}
