package engine

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// packingSteps bounds Pack, beyond one step for each member.
const packingSteps = 2_000

// Pack looks, with backtracking, for nodes that give a gang its minimum on the cluster as it stands.
// It returns an entry for each waiting member, as in [GangDecision.Nodes], or nil, which does not prove that there are none.
func (c *Cluster) Pack(g *Gang) []string {
	defer c.beginGang(g)()
	// The members with the least choice go first, and of those the largest.
	type member struct {
		index, choices int
		requests       Resources
	}
	order := make([]member, len(g.Waiting))
	for i, pod := range g.Waiting {
		order[i] = member{i, c.Feasible(pod).Len(), Requests(pod)}
	}
	slices.SortStableFunc(order, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.choices, b.choices),
			cmp.Compare(b.requests[v1.ResourceCPU], a.requests[v1.ResourceCPU]), cmp.Compare(b.requests[v1.ResourceMemory], a.requests[v1.ResourceMemory]))
	})

	nodes, steps := make([]string, len(order)), packingSteps+len(order)
	var place func(rest []member, needed int) bool
	place = func(rest []member, needed int) bool {
		if steps--; needed == 0 || needed > len(rest) || steps < 0 {
			return needed == 0
		}
		i := rest[0].index
		for node := range c.Feasible(g.Waiting[i]).All() {
			undo := c.Checkpoint()
			c.Reserve(g.Waiting[i], node.Name)
			found := place(rest[1:], needed-1)
			if undo(); found {
				nodes[i] = node.Name
				return true
			} else if steps < 0 {
				return false
			}
		}
		return place(rest[1:], needed)
	}
	if !place(order, max(1, g.Min-c.Scheduled(g.GroupKey))) {
		return nil
	}
	return nodes
}
