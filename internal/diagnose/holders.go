package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// scarcestFirst orders the resource rules among themselves: hardware, which no smaller request gets round,
// and then by how little of the need the freest node meets.
func (d *Diagnosis) scarcestFirst() {
	var places []int
	var short []*resourceRule
	for i, r := range d.rules {
		if r, ok := r.(*resourceRule); ok {
			places, short = append(places, i), append(short, r)
		}
	}
	supply := func(r *resourceRule) float64 {
		if !r.divisible() {
			return -1
		}
		return float64(max(0, d.stockOf(r.Resource, r.contested(r.Nodes)).freest.Free)) / float64(r.need())
	}
	slices.SortStableFunc(short, func(a, b *resourceRule) int { return cmp.Compare(supply(a), supply(b)) })
	for i, r := range short {
		d.rules[places[i]] = r
	}
}

// contested narrows some of the rule's nodes to those that have the resource and lack nothing but room, as far as there are any.
func (r *resourceRule) contested(refused engine.NodeSet) engine.NodeSet {
	open := refused
	for _, other := range r.rules {
		if _, room := other.(*resourceRule); !room {
			open = open.AndNot(other.base().Nodes)
		}
	}
	if open.Len() == 0 {
		open = refused
	}
	if offering := open.And(r.offering(r.Resource)); offering.Len() > 0 {
		return offering
	}
	return open
}

// offering returns the nodes that have any of a resource.
func (s *Survey) offering(name v1.ResourceName) engine.NodeSet {
	return memo.Get(s.offers, name, func() engine.NodeSet {
		var without []string
		for _, room := range s.cluster.Rooms(name, s.all) {
			if room.Allocatable <= 0 {
				without = append(without, room.Node)
			}
		}
		return s.all.AndNot(s.cluster.NodesNamed(without...))
	})
}

// roomCauses go on from the resources of the cover: to the others that are short on the
// same nodes, and to whoever holds the room without the use of it.
func (d *Diagnosis) roomCauses() (causes []answer.Cause, notes []string) {
	named := slices.Clone(d.cover)
	for _, r := range d.cover {
		r, ok := r.(*resourceRule)
		if !ok {
			continue
		}
		nodes := r.contested(r.Nodes)
		held := r.holdings(nodes)
		if c, ok := r.resizeCause(nodes); ok {
			causes = append(causes, c)
		} else if c, ok := r.leadersCause(held); ok {
			causes = append(causes, c)
		} else if held.total > 0 && r.largest(nodes).Allocatable >= r.need() {
			notes = append(notes, r.holdersText(held))
		}
		for _, other := range d.rules {
			if other, ok := other.(*resourceRule); ok && !slices.Contains(named, rule(other)) && nodes.AndNot(other.Nodes).Len() == 0 {
				c := other.explainAs("it also needs", nodes)
				c.Rule = other.key.Rule
				causes, named = append(causes, c), append(named, other)
			}
		}
	}
	return causes, notes
}

// holdings are how much of one resource each workload has on some nodes.
type holdings struct {
	nodes   engine.NodeSet
	amounts map[*sim.Workload]int64
	total   int64
}

// holdings looks at all of a few nodes with some hardware, and otherwise at the nearest miss.
func (r *resourceRule) holdings(nodes engine.NodeSet) holdings {
	const few = 32
	if r.divisible() || nodes.Len() > few {
		nodes = r.cluster.NodesNamed(r.stockOf(r.Resource, nodes).freest.Node)
	}
	h := holdings{nodes: nodes, amounts: map[*sim.Workload]int64{}}
	for _, node := range nodes.Names() {
		for _, p := range r.world.PodsOn(node) {
			if amount := engine.Requests(p.Pod)[r.Resource]; amount > 0 {
				h.amounts[p.Workload] += amount
				h.total += amount
			}
		}
	}
	return h
}

func (r *resourceRule) holdersText(h holdings) string {
	var shares []string
	for _, wl := range slices.SortedFunc(maps.Keys(h.amounts), func(a, b *sim.Workload) int {
		return cmp.Or(cmp.Compare(h.amounts[b], h.amounts[a]), a.Compare(b.Ref))
	}) {
		name := Qualified(wl.Ref)
		if wl == r.workload {
			name = "its own replicas"
		}
		shares = append(shares, fmt.Sprintf("%s (%s)", name, r.text(h.amounts[wl])))
	}
	return fmt.Sprintf("the %s on %s is held by %s", r.Resource, r.where(h.nodes), words.Series(shares, "and", named))
}

// leadersCause is for a worker whose room has gone to the leaders of its own and other groups.
func (r *resourceRule) leadersCause(h holdings) (answer.Cause, bool) {
	leaders, whole := r.leaders()
	if leaders == nil || 2*h.amounts[leaders] <= h.total {
		return answer.Cause{}, false
	}
	state := "no group is whole"
	if whole > 0 {
		state = fmt.Sprintf("at most %d of %s %s whole", whole, words.Count(leaders.Replicas, "group"), words.Plural(whole, "is", "are"))
	}
	root := Qualified(r.rootOf(r.workload))
	c := causef(nil, "the %s on %s is held by the leaders of the same %s, which cannot serve without their workers: %s", r.Resource, r.where(h.nodes), root, state)
	c.Rule, c.Parties = "group", []string{root}
	return c, true
}

// leaders returns the workload of one pod a group whose workers this one has, if any, and how many groups could be whole.
func (d *Diagnosis) leaders() (*sim.Workload, int) {
	for _, set := range d.group() {
		if set != d.workload && set.Custom.GroupSize == 1 {
			return set, (len(PodsOf(d.world, d.workload)) - len(Blocked(d.world, d.workload))) / max(1, d.workload.Custom.GroupSize)
		}
	}
	// Without the custom resource, each group's workers are a workload that their leader owns.
	leader := d.leaderOf(d.workload)
	if leader == nil {
		return nil, 0
	}
	return leader.Workload, memo.Get(d.wholeGroups, leader.Workload, func() (n int) {
		for _, wl := range d.world.Workloads(leader.Namespace) {
			if other := d.leaderOf(wl); other != nil && other.Workload == leader.Workload && other.Node != "" && len(Blocked(d.world, wl)) == 0 {
				n++
			}
		}
		return n
	})
}

// listResizes finds the pods that wait to grow in place. The scheduler counts them as if they had.
func (s *Survey) listResizes() (pods []*sim.Pod) {
	deferred := func(c v1.PodCondition) bool { return c.Type == v1.PodResizePending && c.Reason == v1.PodReasonDeferred }
	for _, wl := range s.world.Workloads("") {
		for p := range wl.EachPod() {
			if p.Node != "" && slices.ContainsFunc(p.Pod.Status.Conditions, deferred) {
				pods = append(pods, p)
			}
		}
	}
	slices.SortFunc(pods, sim.ComparePods)
	return pods
}

// awaited is how much more of a resource a pod's containers ask for than they run with.
func awaited(pod *v1.Pod, name v1.ResourceName) (more int64) {
	containers := slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if status.Resources != nil {
			c := at(containers, slices.IndexFunc(containers, func(c v1.Container) bool { return c.Name == status.Name }))
			more += max(0, amountOf(name, c.Resources.Requests[name])-amountOf(name, status.Resources.Requests[name]))
		}
	}
	return more
}

// resizeCause names the deferred resizes without which a node would have enough of the resource.
func (r *resourceRule) resizeCause(nodes engine.NodeSet) (answer.Cause, bool) {
	promised, pods := map[string]int64{}, map[string][]string{}
	for _, p := range r.resizes() {
		more := awaited(p.Pod, r.Resource)
		if more == 0 || !nodes.Has(p.Node) {
			continue
		}
		promised[p.Node], pods[p.Node] = promised[p.Node]+more, append(pods[p.Node], "Pod "+p.Key())
		if requested, allocatable := r.cluster.Usage(p.Node); allocatable[r.Resource]-requested[r.Resource]+promised[p.Node] >= r.need() {
			c := causef(nil, "on %s, %s %s is held for a deferred resize of %s: the kubelet has not granted it, yet the scheduler counts it until the resize is taken back",
				p.Node, r.text(promised[p.Node]), r.Resource, words.Series(pods[p.Node], "and", named))
			c.Rule, c.Parties = "resize", pods[p.Node]
			return c, true
		}
	}
	return answer.Cause{}, false
}
