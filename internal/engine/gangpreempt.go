package engine

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
)

// preemptFor completes the decision for a gang that lacks room. The gang is placed once, on a
// cluster without any pod of lower priority; then as many of those as can be are put back.
func (c *Cluster) preemptFor(g *Gang, d *GangDecision) {
	priority := int32(math.MaxInt32)
	for _, pod := range g.Waiting {
		if priority = min(priority, corehelpers.PodPriority(pod)); preemptionPolicy(pod) == v1.PreemptNever {
			d.preemption = "not eligible due to preemptionPolicy=Never."
			return
		}
	}
	for _, pod := range g.Waiting {
		if node := pod.Status.NominatedNodeName; node != "" && slices.ContainsFunc(c.find(node).pods, func(p *Pod) bool { return p.priority < priority && preempted(p) }) {
			d.Outcome, d.preemption = GangAwaits, "ongoing preemption on nominated nodes"
			return
		}
	}
	units := c.unitsBelow(priority, g)
	if len(units) == 0 {
		d.preemption = "No preemption victims found for incoming preemptor"
		return
	}
	for _, unit := range units {
		c.lift(unit)
	}
	emptied := c.placeInTurn(g)
	if emptied.Outcome != GangFits {
		d.preemption = emptied.verdict
		return
	}

	var all []int
	on, social := map[string][]int{}, false
	for i, node := range emptied.Nodes {
		if node != "" {
			all, on[node], social = append(all, i), append(on[node], i), social || reachesPastNode(g.Waiting[i])
		}
	}
	for _, unit := range units {
		affected := all
		if !social && !slices.ContainsFunc(unit, func(p *Pod) bool { return len(TermsOf(&p.Spec).Anti) > 0 }) {
			affected = nil
			for _, p := range unit {
				affected = append(affected, on[p.NodeName]...)
			}
			slices.Sort(affected)
			affected = slices.Compact(affected)
		}
		if !c.reprieve(unit, g, emptied.Nodes, affected) {
			d.Victims = append(d.Victims, unit...)
		}
	}
	slices.SortFunc(d.Victims, moreImportant)
	d.Outcome, d.Nodes = GangPreempts, emptied.Nodes
	if d.preemption = fmt.Sprintf("found a placement for podgroup, preempting %d victims", len(d.Victims)); len(d.Victims) == 0 {
		d.Outcome = GangFits // the emptied cluster led to a packing that the first try missed
	}
}

// reachesPastNode reports whether pods on other nodes can keep a pod from its own.
func reachesPastNode(pod *v1.Pod) bool {
	terms := TermsOf(&pod.Spec)
	return terms.Required() || len(pod.Spec.TopologySpreadConstraints) > 0 ||
		slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// unitsBelow lists what a gang may preempt, in the order of reprieve: what a budget protects, then the most important.
func (c *Cluster) unitsBelow(priority int32, g *Gang) [][]*Pod {
	var lower []*Pod
	for nodes := range c.priorities.below(priority) {
		for id := range nodes.IDs() {
			for _, p := range c.nodes[id].pods {
				if p.priority < priority && !c.groups.members[g.GroupKey][p] {
					lower = append(lower, p)
				}
			}
		}
	}
	units := c.unitsOf(lower)
	weight := func(unit []*Pod) int {
		if unit[0].Spec.SchedulingGroup == nil {
			return 0
		}
		return len(unit)
	}
	slices.SortFunc(units, func(a, b []*Pod) int {
		return cmp.Or(cmp.Compare(b[0].priority, a[0].priority), cmp.Compare(weight(b), weight(a)), moreImportant(a[0], b[0]))
	})

	cy := c.begin(g.Waiting[0])
	cy.eviction.lower = slices.Concat(units...)
	cy.markProtected()
	var protected, others [][]*Pod
	marks := cy.eviction.protected
	for _, unit := range units {
		if slices.Contains(marks[:len(unit)], true) {
			protected = append(protected, unit)
		} else {
			others = append(others, unit)
		}
		marks = marks[len(unit):]
	}
	return append(protected, others...)
}

// lift takes a unit off its nodes. Preemption frees neither devices nor volumes, so it keeps those.
func (c *Cluster) lift(unit []*Pod) {
	for _, p := range unit {
		c.putPod(p.Namespace, p.Name, nil)
		c.keepClaims(p, +1)
	}
}

func (c *Cluster) keepClaims(p *Pod, sign int) {
	assume := func(sign int) {
		c.storage.assume(p, sign)
		c.assumeClaims(p, sign)
	}
	assume(sign)
	c.journal.Add(func() { assume(-sign) })
}

// reprieve puts a unit back if the members that it could affect still pass the filters on their nodes.
func (c *Cluster) reprieve(unit []*Pod, g *Gang, nodes []string, affected []int) (spared bool) {
	members := make([]*Pod, len(affected))
	for n, i := range affected {
		members[n] = c.lookup(g.Waiting[i].Namespace, g.Waiting[i].Name)
		c.putPod(members[n].Namespace, members[n].Name, nil)
	}
	for _, p := range unit {
		c.keepClaims(p, -1)
		c.putPod(p.Namespace, p.Name, p)
	}
	spared = true
	for n, i := range affected {
		spared = spared && c.IsFeasible(g.Waiting[i], nodes[i])
		c.putPod(members[n].Namespace, members[n].Name, members[n])
	}
	if !spared {
		c.lift(unit)
	}
	return spared
}
