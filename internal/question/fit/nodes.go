package fit

import (
	"cmp"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/sizing"
)

// effort is what a search may spend on a cheaper answer than its first, in decisions.
const effort = 20_000

// nodes tries each pool alone and, if none will do, all of them together.
func (q *question) nodes() (*answer.NodesNeeded, error) {
	// The pools of the manifests are among those to choose from. One that is refused is left for each trial to note.
	defer q.world.Checkpoint()()
	defer func(all []*object.Manifest) { q.manifests = all }(q.manifests)
	q.manifests = slices.DeleteFunc(slices.Clone(q.manifests), func(m *object.Manifest) bool {
		if !autoscale.Defines(m.Object) {
			return false
		}
		_, err := q.world.Apply(m)
		return err == nil
	})
	candidates, err := sizing.Pools(q.world, q.Pools)
	if err != nil {
		return nil, err
	}
	needed := &answer.NodesNeeded{SurviveZone: q.SurviveZone}
	together, err := q.search(candidates, effort)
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
	candidates = together.alone
	slices.SortStableFunc(candidates, func(a, b *autoscale.Pool) int { return cmp.Compare(len(b.Nodes), len(a.Nodes)) })
	for i, pool := range candidates {
		q.Progress(i, len(candidates))
		alone, err := q.search([]*autoscale.Pool{pool}, effort/len(candidates))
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
	crowdedOut int               // pods of any workload that are left Pending, or are once a zone is lost
	alone      []*autoscale.Pool // those that might do by themselves
}

func (o option) unhelped() (pods int) {
	for _, u := range o.Unhelped {
		pods += u.Pods
	}
	return pods
}

// search finds the cheapest nodes of some pools with which the workloads fit.
func (q *question) search(from []*autoscale.Pool, effort int) (o option, err error) {
	var ours []*sim.Workload
	growth := sizing.Growth{Pools: from, Lucky: q.Allow.Luck, Effort: effort, Start: func() (_ []*sim.Workload, err error) {
		ours, err = q.install()
		return ours, err
	}}
	if q.SurviveZone {
		growth.Tests = []sizing.Test{sizing.ZoneRoom}
	}
	zones := 0
	growth.Inspect = func(a sizing.Addition) {
		c := q.world.Engine()
		o.Add, o.alone, zones = q.additions(a.Nodes), a.Alone, c.CountDomains(v1.LabelTopologyZone, c.Nodes())
		for _, e := range a.Events {
			if e.Kind == sim.Preempted {
				o.Victims++
			}
		}
		noted := map[sim.Ref]bool{}
		for _, u := range a.Unmet {
			o.crowdedOut += u.Pods
			// That some order leaves a pod out, whatever is added, is a doubt about luck.
			wl := q.world.Workload(u.Ref)
			if !noted[u.Ref] && (!u.Luck || u.Test != sizing.Placement) && slices.Contains(ours, wl) && q.unchecked(wl) == "" {
				noted[u.Ref] = true
				o.Unhelped = append(o.Unhelped, answer.Unhelped{Namespace: u.Namespace, Workload: u.String(), Pods: u.Pods, LostZone: u.Zone, Limit: u.Text})
			}
		}
	}
	if err = sizing.Add(q.world, growth); err == nil && q.SurviveZone && zones == 0 {
		err = errors.New("there is no zone to lose: no node has the label " + v1.LabelTopologyZone)
	}
	return o, err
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
