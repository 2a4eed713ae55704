package engine

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine/profile"
)

// A Gang is a group, and those of its members that wait, in the order in which they are tried.
type Gang struct {
	Group
	Waiting []*v1.Pod
	// BreakTie, if set, may choose another node than the one that a member has just won.
	BreakTie func(pod *v1.Pod, winner string) string
}

// A GangOutcome is how a group's cycle ends.
type GangOutcome uint8

// Members get nodes only if the outcome is GangFits or GangPreempts.
const (
	GangFits      GangOutcome = iota
	GangPreempts              // it fits once the Victims have left
	GangAwaits                // the victims of its last preemption are still leaving
	GangTooFew                // it has fewer pods than its minimum, and is not tried
	GangDisagrees             // its members differ in what they must share
	GangLacksRoom
)

// A GangDecision is the outcome of one group's cycle.
type GangDecision struct {
	Outcome GangOutcome
	// Nodes has an entry for each waiting member, "" for one that goes without. Reserve them in this order.
	Nodes   []string
	Victims []*Pod
	// Tried is how the members fared on the cluster as it stands, up to where the cycle stopped.
	Tried []Decision
	// Scheduled counts the members that had room by then, those placed earlier included.
	Scheduled int

	verdict, preemption string
}

const groupUnschedulable = "pod group is unschedulable"

// DecideGang runs one group's cycle: all of the minimum gets a node, or no member does. Like upstream's,
// it is greedy, and never goes back on a member's node. It changes nothing that a caller can see.
func (c *Cluster) DecideGang(g *Gang) GangDecision {
	if have := c.Scheduled(g.GroupKey); have+len(g.Waiting) < g.Min {
		return GangDecision{Outcome: GangTooFew, Scheduled: have, verdict: "waiting for " + g.MinField() + " pods from a gang to appear in scheduling queue"}
	}
	if text := c.disagreement(g); text != "" {
		return GangDecision{Outcome: GangDisagrees, verdict: text}
	}
	defer c.beginGang(g)()
	undo := c.Checkpoint()
	d := c.placeInTurn(g)
	if undo(); d.Outcome == GangLacksRoom && c.config.For(g.Waiting[0].Spec.SchedulerName).Preempts {
		c.preemptFor(g, &d)
	}
	return d
}

// beginGang starts a what-if in which no member is kept from a node by another's nomination.
func (c *Cluster) beginGang(g *Gang) (end func()) {
	undo := c.Checkpoint()
	c.groups.deciding = true
	for _, pod := range g.Waiting {
		c.putPod(pod.Namespace, pod.Name, nil)
	}
	return func() {
		c.groups.deciding = false
		undo()
	}
}

// placeInTurn leaves reserved the members that fit.
func (c *Cluster) placeInTurn(g *Gang) GangDecision {
	before := c.Scheduled(g.GroupKey)
	d, nodes := GangDecision{Outcome: GangLacksRoom, Scheduled: before, verdict: groupUnschedulable}, make([]string, len(g.Waiting))
	for i, pod := range g.Waiting {
		one := c.Decide(pod)
		if one.Failure == nil {
			if g.BreakTie != nil {
				one.Node = g.BreakTie(pod, one.Node)
			}
			c.Reserve(pod, one.Node)
			d.Scheduled++
		}
		d.Tried, nodes[i] = append(d.Tried, one), one.Node
		if remaining := len(g.Waiting) - i - 1; d.Scheduled+remaining < g.Min {
			d.verdict = fmt.Sprintf("%s (%d) cannot be satisfied: %d scheduled, %d remaining", g.MinField(), g.Min, d.Scheduled, remaining)
			return d
		}
	}
	if d.Scheduled > before {
		d.Outcome, d.Nodes = GangFits, nodes
	}
	return d
}

// disagreement is upstream's complaint about members that differ, or "". Coscheduling's may.
func (c *Cluster) disagreement(g *Gang) string {
	if !g.Upstream() {
		return ""
	}
	const must = "all pods in a single pod group should have the same "
	pods := slices.Clone(g.Waiting)
	for _, p := range c.Members(g.GroupKey) {
		pods = append(pods, p.Pod)
	}
	scheduler := func(pod *v1.Pod) string { return cmp.Or(pod.Spec.SchedulerName, v1.DefaultSchedulerName) }
	for _, pod := range pods {
		switch first, priority := pods[0], ptr.Deref(g.Priority, 0); {
		case scheduler(pod) != scheduler(first):
			return fmt.Sprintf(must+".spec.schedulerName set, got: %q and %q", scheduler(first), scheduler(pod))
		case corehelpers.PodPriority(pod) != priority:
			return fmt.Sprintf(must+"priority as the pod group's priority, got %d and %d", corehelpers.PodPriority(pod), priority)
		case preemptionPolicy(pod) != preemptionPolicy(first):
			return fmt.Sprintf(must+"preemption policy, got %s and %s", preemptionPolicy(first), preemptionPolicy(pod))
		}
	}
	return ""
}

func preemptionPolicy(pod *v1.Pod) v1.PreemptionPolicy {
	return ptr.Deref(pod.Spec.PreemptionPolicy, v1.PreemptLowerPriority)
}

// Misfit returns the place among the waiting of the first member that found no node, or -1.
func (d *GangDecision) Misfit() int {
	return slices.IndexFunc(d.Tried, func(one Decision) bool { return one.Failure != nil })
}

// Plugins are those that turned down any member.
func (d *GangDecision) Plugins() (plugins profile.PluginSet) {
	for _, one := range d.Tried {
		if one.Failure != nil {
			plugins |= one.Failure.Plugins
		}
	}
	return plugins
}

// Message is what the scheduler says of the ith waiting member, if that is not bound.
func (d *GangDecision) Message(i int) string {
	whole := d.verdict
	if d.preemption != "" {
		whole += ", pod group preemption: " + d.preemption
	}
	switch {
	case i >= len(d.Tried):
		return d.verdict
	case d.Tried[i].Failure != nil:
		return d.Tried[i].Failure.Summary()
	case d.Outcome != GangLacksRoom:
		return whole
	}
	return groupUnschedulable + ", " + whole
}
