package engine

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine/profile"
)

// Feasible returns the nodes that take the pod as the cluster stands.
func (c *Cluster) Feasible(pod *v1.Pod) NodeSet { return c.export(c.begin(pod).filter(nothing)) }

// IsFeasible is Feasible for one node.
func (c *Cluster) IsFeasible(pod *v1.Pod, node string) bool {
	return !c.begin(pod).filterAmong(nothing, c.only(node)).Empty()
}

// Ties returns the nodes with the top score. kube-scheduler picks one of them
// at random, and Decide the one with the fewest pods, then the first by name.
func (c *Cluster) Ties(pod *v1.Pod) NodeSet {
	cy := c.begin(pod)
	feasible := cy.filter(nothing)
	if cy.checkClaims(feasible) != nil {
		return NodeSet{}
	}
	if id, settled := cy.foregone(feasible); settled {
		if clear(feasible); id != noNode {
			feasible.Add(id)
		}
		return c.export(feasible)
	}
	if cy.checkPreferences() != nil {
		return NodeSet{}
	}
	cy.score(feasible)
	return c.export(cy.tiedWithWinner(feasible))
}

// A Step is the nodes that one rule turns down.
type Step struct {
	Cause
	Nodes NodeSet
}

// Objections returns each rule that turns down a node, with all the nodes that it would turn down alone.
func (c *Cluster) Objections(pod *v1.Pod) []Step {
	cy := c.begin(pod)
	cy.objectTo(c.all)
	return c.recorded()
}

// ObjectionsAmong is Objections for some named nodes.
func (c *Cluster) ObjectionsAmong(pod *v1.Pod, nodes []string) []Step {
	cy := c.begin(pod)
	cy.objectTo(c.only(nodes...))
	return c.recorded()
}

func (c *Cluster) recorded() []Step {
	cy := &c.cycle
	steps := make([]Step, len(cy.steps))
	for i, s := range cy.steps {
		steps[i] = Step{s.Cause, c.export(s.nodes)}
	}
	return steps
}

// EachObjection is Rejection and, unless that has an answer, Objections, for a caller that asks of
// many pods. It lends visit each set of nodes, and visit must ask the cluster nothing.
func (c *Cluster) EachObjection(pod *v1.Pod, visit func(Step)) (rejection string) {
	cy := c.begin(pod)
	if cy.rejection.text == "" {
		cy.objectTo(c.all)
		for _, s := range cy.steps {
			visit(Step{s.Cause, NodeSet{c, s.nodes}})
		}
	}
	return cy.rejection.text
}

// Rejection returns kube-scheduler's words if it turns the pod down before looking at any node.
func (c *Cluster) Rejection(pod *v1.Pod) string { return c.begin(pod).rejection.text }

// ObjectionsTo returns the rules among Objections that turn down one node.
func (c *Cluster) ObjectionsTo(pod *v1.Pod, node string) (causes []Cause) {
	cy := c.begin(pod)
	cy.objectTo(c.only(node))
	for _, s := range cy.steps {
		causes = append(causes, s.Cause)
	}
	return causes
}

// objectTo puts each rule to some nodes. Running pods' terms are met in no fixed order, so it sorts them.
func (cy *cycle) objectTo(among dense) {
	slices.SortFunc(cy.affinity.repelling, func(a, b termCounts) int {
		return cmp.Compare(a.topologyKey, b.topologyKey)
	})
	cy.filterAmong(everyCause, among)
}

// A NodeResult is how one node came out.
type NodeResult struct {
	Node    string
	Reasons []string // in kube-scheduler's words; none if the node is feasible
	// Scores are weighted and go by plugin name. A plugin that sat the pod out is
	// missing, and there are none unless at least two nodes are feasible.
	Scores map[string]int64
	Total  int64
}

// Trace returns every node's verdict, by name, before any preemption.
func (c *Cluster) Trace(pod *v1.Pod) []NodeResult {
	cy := c.begin(pod)
	feasible := cy.filter(firstCause)
	verdicts, byID := make([]NodeResult, c.size), make([]*NodeResult, len(c.nodes))
	for i, id := range c.Nodes().byName() {
		verdicts[i].Node, byID[id] = c.nodes[id].name, &verdicts[i]
		if cy.rejection.text != "" {
			verdicts[i].Reasons = []string{cy.rejection.text}
		}
	}
	for _, s := range cy.steps {
		text := s.Text()
		for id := range s.nodes.IDs() {
			byID[id].Reasons = append(byID[id].Reasons, text)
		}
	}
	if _, atMostOne := feasible.Sole(); atMostOne || cy.checkPreferences() != nil {
		return verdicts
	}
	cy.score(feasible)
	award := func(id nodeID, plugin profile.Plugin, score int64) {
		v, weighted := byID[id], score*cy.profile.Weights[plugin]
		v.Scores[plugin.String()] = weighted
		v.Total += weighted
	}
	resources := &cy.scoring.resources
	resources.listResources(cy)
	for id := range feasible.IDs() {
		byID[id].Scores = map[string]int64{}
		if resources.fitWeight > 0 {
			award(id, profile.NodeResourcesFit, resources.fitScore(id))
		}
		if resources.balancedWeight > 0 {
			award(id, profile.NodeResourcesBalancedAllocation, resources.balancedScore(id))
		}
	}
	for i, t := range tieredScores {
		if !cy.scoring.scored.Has(t.plugin) {
			continue
		}
		p := &cy.scoring.partitions[i]
		for j, g := range p.Grades {
			for id := range p.Graded(j).IDs() {
				award(id, t.plugin, g.Score)
			}
		}
	}
	return verdicts
}
