package engine

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// Eligible returns the nodes that pass the pod's nodeName, nodeSelector, required
// node affinity and tolerations, which is how a DaemonSet chooses its nodes.
func (c *Cluster) Eligible(pod *v1.Pod) (nodes NodeSet) {
	c.EligibleInto(&nodes, pod)
	return nodes
}

// EligibleInto is Eligible for a caller that asks often. It overwrites a set, and so any copy of that.
func (c *Cluster) EligibleInto(nodes *NodeSet, pod *v1.Pod) {
	*nodes = NodeSet{c, append(nodes.bits[:0], c.eligible(pod)...)}
}

// IsEligible is Eligible for one node.
func (c *Cluster) IsEligible(pod *v1.Pod, node string) bool {
	return NodeSet{c, c.eligible(pod)}.Has(node)
}

func (c *Cluster) eligible(pod *v1.Pod) dense {
	cy := c.bareCycle(pod)
	cy.prepareNodeAffinity()
	cy.start(nothing, cy.orAll(cy.affine))
	if cy.prepareNodeName() {
		cy.filterNodeName()
	}
	cy.keepTolerated(cy.alive)
	return cy.alive
}

// Matching returns the nodes that pass a nodeSelector and a required node affinity. Either may be nil.
func (c *Cluster) Matching(nodeSelector map[string]string, required *v1.NodeSelector) NodeSet {
	c.scratch.Reset(len(c.all))
	return c.export(c.orAll(c.matchPlacement(nodeSelector, required)))
}

// Selected returns the nodes whose labels match a selector, which must not be nil.
func (c *Cluster) Selected(selector *metav1.LabelSelector) NodeSet {
	c.scratch.Reset(len(c.all))
	return c.export(c.matchLabelSelector(selector))
}

// LabelKeys lists the keys of all node labels in order.
func (c *Cluster) LabelKeys() []string { return slices.Sorted(maps.Keys(c.labels)) }

// Domains lists in order the values that a label has on some nodes.
func (c *Cluster) Domains(name string, among NodeSet) []string {
	key, nodes := c.labels[name], c.widen(among)
	if key == nil {
		return nil
	}
	var values []string
	for _, d := range key.domains {
		if nodes.Meets(d.nodes) {
			values = append(values, d.value)
		}
	}
	slices.Sort(values)
	return values
}

// CountDomains counts the values that a label has on some nodes.
func (c *Cluster) CountDomains(name string, among NodeSet) int {
	return c.labels[name].domainsIn(c.widen(among), c.size)
}

// CountLabelled counts the nodes whose label has a value.
func (c *Cluster) CountLabelled(name, value string) int { return c.labels[name].with(value).Count }

func (c *Cluster) widen(set NodeSet) dense { return nodeset.Extend(slices.Clip(set.bits), len(c.all)) }

// Taints returns each distinct taint with its nodes, by key, value and effect.
func (c *Cluster) Taints() []Step {
	c.scratch.Reset(len(c.all))
	steps := make([]Step, len(c.taints.all))
	for i, t := range c.taints.all {
		steps[i] = Step{Cause{Reason: UntoleratedTaint, Taint: &t.taint}, c.export(c.scratch.Expand(t.nodes))}
	}
	return steps
}

// PodsMatching lists, by namespace and name, the pods on nodes that a term of a pod in the namespace selects.
func (c *Cluster) PodsMatching(namespace string, term *v1.PodAffinityTerm) []*Pod {
	c.sweep()
	var pods []*Pod
	c.eachSelected(c.selectorOfTerm(namespace, term), func(like *shape) { pods = append(pods, like.pods...) })
	slices.SortFunc(pods, compareNames)
	return pods
}

// TermMatches reports whether a term of a pod in the namespace selects another pod, placed or not.
func (c *Cluster) TermMatches(namespace string, term *v1.PodAffinityTerm, pod *v1.Pod) bool {
	draft := &c.selectors.drafts(1)[0]
	draft.fromTerm(namespace, term)
	return draft.matches(c.namespaceOf(pod), pod.Labels)
}

// Opponents lists, by namespace and name, the running pods behind one step of
// the pod's Objections: those that hold its port, disk or claim, that
// its anti-affinity term selects, or whose own anti-affinity selects it.
func (c *Cluster) Opponents(pod *v1.Pod, why Cause) []*Pod {
	cy := c.begin(pod)
	nodes, opposes := c.scratch.Empty(), func(*Pod) bool { return false }
	include := func(pods *census) {
		for _, b := range pods.bands {
			nodes.Include(b.nodes)
		}
	}
	switch why.Reason {
	case PortTaken, DiskTaken, ClaimInUse:
		wants := slices.DeleteFunc(slices.Clone(cy.wants), func(h hold) bool { return h.cause() != why })
		for _, want := range wants {
			for rivals := range c.holds.rivals(want) {
				include(rivals)
			}
		}
		opposes = func(p *Pod) bool {
			return slices.ContainsFunc(wants, func(want hold) bool { return c.holds.rivalsIn(p, want) > 0 })
		}
	case PodAntiAffinity:
		return c.PodsMatching(pod.Namespace, &TermsOf(&pod.Spec).Anti[why.Index])
	case RepelledByRunningPod:
		repels := func(t *heldTerm) bool {
			return t.kind == requiredAnti && (why.TopologyKey == "" || t.topologyKey == why.TopologyKey) && slices.Contains(cy.matching, t.selector)
		}
		for _, s := range cy.matching {
			for _, t := range s.terms {
				if repels(t) {
					include(&t.holders)
				}
			}
		}
		opposes = func(p *Pod) bool { return slices.ContainsFunc(p.terms, repels) }
	}
	var pods []*Pod
	for id := range nodes.IDs() {
		for _, p := range c.nodes[id].pods {
			if opposes(p) {
				pods = append(pods, p)
			}
		}
	}
	slices.SortFunc(pods, compareNames)
	return pods
}

// A SpreadDomain is one domain as a topology spread constraint sees it.
type SpreadDomain struct {
	Value string
	Pods  int
	Nodes int // that count toward it
}

// SpreadDomains lists by value the domains of the pod's constraint at an index, as in Cause.Index.
func (c *Cluster) SpreadDomains(pod *v1.Pod, index int) []SpreadDomain {
	cy := c.begin(pod)
	i := slices.IndexFunc(cy.spread, func(c constraint) bool { return c.index == index && (index >= 0 || c.hard) })
	if i < 0 || cy.spread[i].key == nil {
		return nil
	}
	constraint := &cy.spread[i]
	eligible := cy.eligibleFor(constraint, cy.withEveryKey(constraint.hard))
	t := cy.countByDomain(cy.siblings(constraint), constraint.key, eligible)
	var domains []SpreadDomain
	for _, d := range constraint.key.domains {
		if nodes := cy.orAll(eligible).Overlap(d.nodes); nodes > 0 {
			domains = append(domains, SpreadDomain{d.value, t.at(d.nodes.First()), nodes})
		}
	}
	slices.SortFunc(domains, func(a, b SpreadDomain) int { return strings.Compare(a.Value, b.Value) })
	return domains
}

// Usage returns what the pods on a node request, and what it has for them in all.
func (c *Cluster) Usage(name string) (requested, allocatable Resources) {
	id := c.idOf(name)
	if id == noNode {
		return nil, nil
	}
	requested, allocatable = Resources{}, Resources{}
	note := func(name v1.ResourceName, col *resourceColumn) {
		if col.requested[id] != 0 || col.allocatable.Of[id] != 0 {
			requested[name], allocatable[name] = col.requested[id], col.allocatable.Of[id]
		}
	}
	for _, name := range []v1.ResourceName{v1.ResourcePods, v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage} {
		note(name, c.resources.column(name))
	}
	for name, col := range c.resources.scalars {
		note(name, col)
	}
	return requested, allocatable
}

// A Room is how much of one resource a node has. Free is negative on a node that is overcommitted.
type Room struct {
	Node              string
	Free, Allocatable int64
}

// Rooms lists one resource on some nodes, by name.
func (c *Cluster) Rooms(name v1.ResourceName, among NodeSet) []Room {
	ids, col := among.byName(), c.resources.column(name)
	rooms := make([]Room, len(ids))
	for i, id := range ids {
		if rooms[i].Node = c.nodes[id].name; col != nil {
			rooms[i].Allocatable = col.allocatable.Of[id]
			rooms[i].Free = rooms[i].Allocatable - col.requested[id]
		}
	}
	return rooms
}

// Requested sums what the pods on some nodes request of one resource.
func (c *Cluster) Requested(name v1.ResourceName, among NodeSet) (sum int64) {
	if col := c.resources.column(name); col != nil {
		for id := range among.bits.IDs() {
			sum += col.requested[id]
		}
	}
	return sum
}
