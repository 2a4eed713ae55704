package diagnose

import (
	"fmt"
	"slices"
	"sort"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// A resourceRule is one resource that nodes are short of.
type resourceRule struct{ *objection }

func (r *resourceRule) need() int64 { return engine.Requests(r.pod.Pod)[r.Resource] }

func (r *resourceRule) text(amount int64) string {
	const mebibyte = 1 << 20
	if r.Resource != v1.ResourceCPU && amount > 16*mebibyte && amount%1_000_000 != 0 {
		amount -= amount % mebibyte
	}
	return amountText(r.Resource, amount)
}

func (r *resourceRule) largest(nodes engine.NodeSet) engine.Room {
	return r.stockOf(r.Resource, nodes).largest
}

// hungriest returns the container that asks for most, in the list that it is in.
func (r *resourceRule) hungriest() (list string, index int) {
	var most resource.Quantity
	list = "containers"
	for i, c := range slices.Concat(r.pod.Spec.Containers, r.pod.Spec.InitContainers) {
		if amount := c.Resources.Requests[r.Resource]; amount.Cmp(most) > 0 {
			most, index = amount, i
		}
	}
	if n := len(r.pod.Spec.Containers); index >= n {
		return "initContainers", index - n
	}
	return list, index
}

func (r *resourceRule) podLevel() bool {
	_, ok := orBlank(r.pod.Spec.Resources).Requests[r.Resource]
	return ok
}

// origin returns the field behind the request and, if the author may not know of it, how it comes about.
func (r *resourceRule) origin() (*field.Path, string) {
	if r.podLevel() {
		return r.specField("resources", "requests").Key(string(r.Resource)), ""
	}
	list, index := r.hungriest()
	path, written := r.specField(list).Index(index).Child("resources"), at(r.written().Containers, index)
	remark := ""
	if list == "initContainers" {
		written = at(r.written().InitContainers, index)
		remark = fmt.Sprintf(" (init container %s asks for most)", r.pod.Spec.InitContainers[index].Name)
	}
	if v := r.resizer(); v != nil {
		return nil, r.setBy("VerticalPodAutoscaler "+v.Namespace+"/"+v.Name, written)
	} else if r.resizedUnseen() {
		return nil, r.setBy("a VerticalPodAutoscaler that berth cannot see", written)
	}
	_, requested := written.Resources.Requests[r.Resource]
	_, limited := written.Resources.Limits[r.Resource]
	switch {
	case requested:
		if overhead, ok := r.pod.Spec.Overhead[r.Resource]; ok {
			remark = fmt.Sprintf(" (with its runtime class's overhead of %s)", &overhead)
		}
		return path.Child("requests").Key(string(r.Resource)), remark
	case limited && r.divisible():
		return path.Child("limits").Key(string(r.Resource)), " (a limit with no request counts as the request)"
	case limited:
		return path.Child("limits").Key(string(r.Resource)), remark
	}
	return path, " (it states none: a LimitRange or a webhook adds that)"
}

func (r *resourceRule) divisible() bool {
	return r.Resource == v1.ResourceCPU || r.Resource == v1.ResourceMemory || r.Resource == v1.ResourceEphemeralStorage
}

func (r *resourceRule) explain(refused engine.NodeSet) answer.Cause {
	return r.explainAs("it needs", refused)
}

func (r *resourceRule) explainAs(opening string, refused engine.NodeSet) answer.Cause {
	path, remark := r.origin()
	need := fmt.Sprintf("%s %s %s%s", opening, r.text(r.need()), r.Resource, remark)
	near := r.contested(refused)
	if alone := near.And(r.alone()); alone.Len() > 0 {
		near = alone
	}
	largest, best := r.largest(refused), r.stockOf(r.Resource, near).freest
	switch {
	case r.largest(r.all).Allocatable == 0:
		if name, ok := r.meantName(); ok {
			return causef(path, "%s, which no node offers; did you mean %s?", need, name)
		}
		return causef(path, "%s, which no node offers: either none has the hardware, or its device plugin is not running", need)
	case r.largest(near).Allocatable == 0:
		return causef(path, "%s, and there is none on %s", need, r.where(near))
	case best.Free <= 0 && largest.Allocatable >= r.need():
		return causef(path, "%s, and none is free on %s", need, r.where(near))
	case refused.Len() == 1:
		return causef(path, "%s, and %s has only %s free of %s", need, best.Node, r.text(max(0, best.Free)), r.text(best.Allocatable))
	case largest.Allocatable < r.need():
		return causef(path, "%s, too much for %s even when empty: the largest, %s, has %s in all", need, r.where(refused), largest.Node, r.text(largest.Allocatable))
	}
	return causef(path, "%s, more than is free on %s: the nearest is %s, with %s free", need, r.where(refused), best.Node, r.text(max(0, best.Free)))
}

func (r *resourceRule) note() string {
	total := r.stockOf(r.Resource, r.alone()).free
	if total < r.need() || r.largest(r.alone()).Allocatable < r.need() {
		return ""
	}
	return fmt.Sprintf("there is room in total (%s %s free across %s) but on no single node", r.text(total), r.Resource, r.where(r.alone()))
}

// meantName is the resource that some node offers under a name like this one.
func (r *resourceRule) meantName() (string, bool) {
	// The same word under another vendor's prefix is other hardware.
	found := nearmiss.Find(string(r.Resource), r.resources())
	if len(found) != 1 || found[0].Kind == nearmiss.Prefix || found[0].Kind == nearmiss.Sibling {
		return "", false
	}
	return found[0].Name, true
}

func (r *resourceRule) remedies() []Remedy {
	name, need, largest := r.Resource, r.need(), r.largest(r.all).Allocatable
	if largest == 0 {
		meant, ok := r.meantName()
		if !ok {
			return nil
		}
		return []Remedy{propose(slip, r.editAmounts(func(list v1.ResourceList, amount resource.Quantity) {
			delete(list, name)
			list[v1.ResourceName(meant)] = amount
		}), "ask for %s instead of %s", meant, name)}
	}
	if v := r.resizer(); v != nil {
		return r.caps(v)
	} else if r.resizedUnseen() {
		return nil // it would overwrite any change to the template
	}
	var remedies []Remedy
	// 500 for 500m, or 512Gi for 512Mi.
	if unit, divisor := r.slippedUnit(); need >= 100*unit && need > 4*largest {
		remedies = append(remedies, propose(slip, r.editAmounts(func(list v1.ResourceList, amount resource.Quantity) {
			if value := amountOf(name, amount); value >= 100*unit {
				list[name] = *words.Quantity(name, value/divisor)
			}
		}), "correct the unit: ask for %s %s, not %s", r.text(need/divisor), name, r.text(need)))
	}
	for _, total := range r.fittingRequests() {
		k := shrink
		if total >= need-need/4 && r.divisible() {
			k = number
		}
		if _, ok := r.lowerTo(total); ok && total >= need/8 {
			most := int((need - total - 1) / r.step())
			remedies = append(remedies, Dial(0, most, func(n int) Remedy {
				amount := total + int64(most-n)*r.step()
				e, _ := r.lowerTo(amount)
				return propose(k, e, "lower its %s request from %s to %s", name, r.text(need), r.text(amount)).
					costing("each pod is sure of %.0f%% less %s", 100*float64(need-amount)/float64(need), name)
			}))
		}
	}
	return remedies
}

func (r *resourceRule) slippedUnit() (unit, divisor int64) {
	switch r.Resource {
	case v1.ResourceCPU:
		return 1000, 1000
	case v1.ResourceMemory:
		return 1 << 30, 1 << 10
	}
	return 1 << 50, 1
}

func amountOf(name v1.ResourceName, q resource.Quantity) int64 {
	if name == v1.ResourceCPU {
		return q.MilliValue()
	}
	return q.Value()
}

// editAmounts visits each request and limit of the resource.
func (r *resourceRule) editAmounts(change func(v1.ResourceList, resource.Quantity)) Edit {
	name := r.Resource
	return r.editSpec(func(spec *v1.PodSpec) {
		all := []v1.ResourceRequirements{*orBlank(spec.Resources)}
		for _, c := range slices.Concat(spec.Containers, spec.InitContainers) {
			all = append(all, c.Resources)
		}
		for _, resources := range all {
			for _, list := range []v1.ResourceList{resources.Requests, resources.Limits} {
				if amount, ok := list[name]; ok {
					change(list, amount)
				}
			}
		}
	})
}

// step is the least change to a request that is worth writing.
func (r *resourceRule) step() int64 {
	switch {
	case r.Resource == v1.ResourceCPU:
		return 10
	case r.divisible():
		return 1 << 20
	}
	return 1
}

// fittingRequests guesses, largest first, at requests that all the workload's pods could have: sharing nodes, and not.
func (r *resourceRule) fittingRequests() []int64 {
	need, nodes := r.need(), r.alone()
	if nodes.Len() == 0 {
		nodes = r.Nodes
	}
	pods, held := 0, map[string]int64{}
	for _, p := range PodsOf(r.world, r.workload) {
		if p.Node != "" && nodes.Has(p.Node) {
			held[p.Node] += engine.Requests(p.Pod)[r.Resource]
		}
		if p.Node == "" || nodes.Has(p.Node) {
			pods++
		}
	}
	if r.workload.Is(kinds.PerNode) {
		pods = 1
	}
	var free []int64
	for _, room := range r.cluster.Rooms(r.Resource, nodes) {
		free = append(free, max(0, room.Free+held[room.Node]))
	}
	slices.Sort(free)
	free = free[max(0, len(free)-pods):]

	step := r.step()
	shared := int64(sort.Search(int(need/step), func(steps int) bool {
		var fit int64
		for _, room := range free {
			fit += room / (int64(steps+1) * step)
		}
		return fit < int64(pods)
	})) * step
	return slices.DeleteFunc(slices.Compact([]int64{shared, min(shared, free[0]/step*step)}), func(total int64) bool { return total <= 0 || total >= need })
}

// lowerTo takes what is over a total from the container that asks for most.
func (r *resourceRule) lowerTo(total int64) (Edit, bool) {
	name, whole := r.Resource, !r.divisible()
	set := func(resources *v1.ResourceRequirements, amount int64) {
		if resources.Requests == nil {
			resources.Requests = v1.ResourceList{}
		}
		if resources.Requests[name] = *words.Quantity(name, amount); whole && resources.Limits != nil {
			resources.Limits[name] = resources.Requests[name]
		}
	}
	excess := r.need() - total
	if r.podLevel() {
		amount := amountOf(name, r.pod.Spec.Resources.Requests[name]) - excess
		return r.editSpec(func(spec *v1.PodSpec) { set(orBlank(spec.Resources), amount) }), amount > 0
	}
	list, index := r.hungriest()
	c := at(containersIn(&r.pod.Spec, list), index)
	amount := amountOf(name, c.Resources.Requests[name]) - excess
	return r.editSpec(func(spec *v1.PodSpec) {
		containers := containersIn(spec, list)
		set(&at(containers, slices.IndexFunc(containers, func(own v1.Container) bool { return own.Name == c.Name })).Resources, amount)
	}), amount > 0
}

// A podLimitRule is the most pods that a kubelet will run.
type podLimitRule struct{ *objection }

func (r *podLimitRule) first(nodes engine.NodeSet) engine.Room {
	return r.stockOf(v1.ResourcePods, r.nearest(nodes)).freest
}

func (r *podLimitRule) explain(refused engine.NodeSet) answer.Cause {
	room := r.first(refused)
	if refused.Len() == 1 {
		return causef(nil, "%s already runs as many pods as it may (its limit is %d), whatever CPU and memory it has left", room.Node, room.Allocatable)
	}
	return causef(nil, "%s already run as many pods as they may (the limit is %d on %s), whatever CPU and memory they have left", r.where(refused), room.Allocatable, room.Node)
}

func (r *podLimitRule) note() string {
	if r.alone().Len() == 0 {
		return ""
	}
	return fmt.Sprintf("moving any pod that it does not need off %s would also make room", r.first(r.Nodes).Node)
}

func (r *podLimitRule) remedies() []Remedy {
	pods := Blocked(r.world, r.workload)
	rooms, extra := []engine.Room{r.first(r.Nodes)}, int64(len(pods))
	if r.workload.Is(kinds.PerNode) {
		var pinned engine.NodeSet
		for _, p := range pods {
			pinned = pinned.Or(r.cluster.Eligible(p.Pod))
		}
		rooms, extra = r.cluster.Rooms(v1.ResourcePods, pinned.And(r.Nodes)), 1
	}
	// A node's limit is bound up with its network, so another node is the better answer where one would do.
	m := Remedy{Rank: displace, GivesUp: "set maxPods in the kubelet's configuration, or the patch will not last; the node needs addresses for the extra pods"}
	var limits []string
	for _, room := range rooms {
		limit := room.Allocatable - room.Free + extra
		limits = append(limits, fmt.Sprintf("%s from %d to %d", room.Node, room.Allocatable, limit))
		m.Edits = append(m.Edits, editOf(sim.Ref{Kind: "Node", Name: room.Node}, func(node *v1.Node) {
			for _, list := range []v1.ResourceList{node.Status.Allocatable, node.Status.Capacity} {
				if list != nil {
					list[v1.ResourcePods] = *resource.NewQuantity(limit, resource.DecimalSI)
				}
			}
		}))
	}
	m.Text = "raise the pod limit of " + words.Series(limits, "and", named)
	return []Remedy{m}
}
