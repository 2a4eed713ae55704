package fit

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/words"
)

// nodes tries each pool alone and, if none will do, all of them together.
func (q *question) nodes() (*answer.NodesNeeded, error) {
	candidates, err := q.pools()
	if err != nil {
		return nil, err
	}
	needed := &answer.NodesNeeded{SurviveZone: q.SurviveZone}
	q.suitAll = slices.Clone(candidates)
	together, err := q.search(candidates)
	if err != nil {
		return nil, err
	}
	if len(together.Add) == 0 {
		if needed.Enough = len(together.Unhelped) == 0; !needed.Enough {
			needed.Options = []answer.NodeOption{together.NodeOption}
		}
		return needed, nil
	}
	if len(candidates) == 1 {
		needed.Options = []answer.NodeOption{together.NodeOption}
		return needed, nil
	}
	candidates, q.suitAll = q.suitAll, nil
	for i, pool := range candidates {
		q.Progress(i, len(candidates))
		alone, err := q.search([]*autoscale.Pool{pool})
		if err != nil {
			return nil, err
		}
		if len(alone.Add) > 0 && alone.unhelped() <= together.unhelped() && alone.crowdedOut <= together.crowdedOut {
			needed.Options = append(needed.Options, alone.NodeOption)
		}
	}
	if len(needed.Options) == 0 {
		needed.Options = []answer.NodeOption{together.NodeOption}
	}
	rank := func(o answer.NodeOption) int {
		if a := o.Add[0]; a.OverMax() {
			return 2
		}
		return costly(q.world.Pools().Named(o.Add[0].Pool))
	}
	slices.SortStableFunc(needed.Options, func(a, b answer.NodeOption) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Add[0].Nodes, b.Add[0].Nodes))
	})
	return needed, nil
}

// An option is some nodes to add, and what it is compared with others by.
type option struct {
	answer.NodeOption
	crowdedOut int // pods of any workload that are left Pending, over all the zones lost
}

func (o option) unhelped() (pods int) {
	for _, u := range o.Unhelped {
		pods += u.Pods
	}
	return pods
}

// pools returns those that may grow, the likeliest choice first.
func (q *question) pools() ([]*autoscale.Pool, error) {
	set := q.world.Pools()
	var list []*autoscale.Pool
	var names []string
	for _, pool := range set.Pools {
		names = append(names, pool.Name)
		controlPlane := len(pool.Nodes) > 0 && autoscale.IsControlPlane(pool.Nodes[0])
		if slices.Contains(q.Pools, pool.Name) || len(q.Pools) == 0 && (!controlPlane || len(set.Pools) == 1) {
			list = append(list, pool)
		}
	}
	for _, name := range q.Pools {
		if set.Named(name) == nil {
			return nil, fmt.Errorf("there is no pool %q\nhelp: the pools are %s", name, words.List(names, 20))
		}
	}
	slices.SortStableFunc(list, func(a, b *autoscale.Pool) int {
		return cmp.Or(cmp.Compare(costly(a), costly(b)), cmp.Compare(len(b.Nodes), len(a.Nodes)))
	})
	return list, nil
}

// costly is 1 for a pool that no one would grow while another will do, and else 0.
func costly(pool *autoscale.Pool) int {
	if slices.ContainsFunc(pool.Nodes, autoscale.HasGPU) {
		return 1
	}
	return 0
}

// additions sums up nodes, which are in the cluster, by pool.
func (q *question) additions(nodes []*v1.Node) []answer.Addition {
	var list []answer.Addition
	for _, node := range nodes {
		pool := q.world.Pools().Named(autoscale.NameOf(node))
		i := slices.IndexFunc(list, func(a answer.Addition) bool { return a.Pool == pool.Name })
		if i < 0 {
			i, list = len(list), append(list, answer.Addition{
				Pool: pool.Name, Size: len(pool.Nodes), Max: pool.Max, Zones: map[string]int{}, Types: map[string]int{},
			})
		}
		a := &list[i]
		a.Nodes++
		a.Daemons = max(a.Daemons, len(q.world.Daemons(node)))
		if zone := node.Labels[v1.LabelTopologyZone]; zone != "" {
			a.Zones[zone]++
		}
		if machine := node.Labels[v1.LabelInstanceTypeStable]; machine != "" {
			a.Types[machine]++
		}
	}
	slices.SortFunc(list, func(a, b answer.Addition) int { return cmp.Compare(a.Pool, b.Pool) })
	return list
}
