package engine_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/berth-scheduler/berth/internal/release"
)

type candidate struct {
	*host
	victims    []*v1.Pod // most important first
	violations int
}

func (c *cycle) preempt(statuses map[string]status, a *answer) {
	if excuse := c.ineligible(statuses); excuse != "" {
		a.Message += " preemption: not eligible due to " + excuse + "."
		a.KeepNomination = true
		return
	}
	var candidates []candidate
	refusals := map[string]status{}
	for _, h := range c.hosts {
		lower := slices.DeleteFunc(slices.Clone(h.pods), func(pod *v1.Pod) bool { return priorityOf(pod) >= priorityOf(c.pod) })
		switch {
		case !statuses[h.Name].curable:
			refusals[h.Name] = incurable("Preemption is not helpful for scheduling")
		case len(lower) == 0:
			refusals[h.Name] = incurable("No preemption victims found for incoming pod")
		default:
			if refusals[h.Name] = c.filter(h, lower); refusals[h.Name].ok() {
				candidates = append(candidates, c.reprieve(h, lower))
			}
		}
	}
	if len(candidates) == 0 {
		a.Message += " preemption: " + c.unavailable(c.histogram(refusals))
		return
	}

	for _, measure := range []func(candidate) int64{
		func(k candidate) int64 { return int64(k.violations) },
		func(k candidate) int64 { return priorityOf(k.victims[0]) },
		func(k candidate) int64 {
			return int64(sumOver(k.victims, func(pod *v1.Pod) int { return int(priorityOf(pod) + 1<<31) }))
		},
		func(k candidate) int64 { return int64(len(k.victims)) },
		func(k candidate) int64 { return -startOf(k.victims[0]) },
	} {
		candidates = lowest(candidates, measure)
	}
	c.equals = map[string][]string{}
	for _, k := range candidates {
		c.equals[k.Name] = keysOf(k.victims)
	}
	a.Node = lowest(candidates, func(k candidate) int64 { return int64(len(k.pods)) })[0].Name
	a.Victims = c.equals[a.Node]
	if c.has(release.PreemptionWording) {
		a.Message += fmt.Sprintf(" preemption: found a potential placement for pod on node %s, preempting %d victims", a.Node, len(a.Victims))
	}
}

func (c *cycle) ineligible(statuses map[string]status) string {
	if valueOr(c.pod.Spec.PreemptionPolicy, "") == v1.PreemptNever {
		return "preemptionPolicy=Never"
	}
	for _, h := range c.hosts {
		if h.Name == c.pod.Status.NominatedNodeName && statuses[h.Name].curable && slices.ContainsFunc(h.pods, func(pod *v1.Pod) bool {
			return priorityOf(pod) < priorityOf(c.pod) && pod.DeletionTimestamp != nil && slices.Contains(pod.Status.Conditions, preempted)
		}) {
			return "a terminating pod on the nominated node"
		}
	}
	return ""
}

var preempted = v1.PodCondition{Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: v1.PodReasonPreemptionByScheduler}

func startOf(pod *v1.Pod) int64 {
	if pod.Status.StartTime == nil {
		return math.MaxInt64
	}
	return pod.Status.StartTime.Unix()
}

func byImportance(a, b *v1.Pod) int {
	return cmp.Or(cmp.Compare(priorityOf(b), priorityOf(a)), cmp.Compare(startOf(a), startOf(b)),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// reprieve puts back each pod that can stay, starting with those whose budgets are spent.
func (c *cycle) reprieve(h *host, lower []*v1.Pod) candidate {
	slices.SortFunc(lower, byImportance)
	budgets, spent := list[*policyv1.PodDisruptionBudget](c.world), map[*policyv1.PodDisruptionBudget]int32{}
	var violating, others []*v1.Pod
	for _, pod := range lower {
		violates := false
		for _, budget := range budgets {
			if _, counted := budget.Status.DisruptedPods[pod.Name]; !counted && budget.Namespace == pod.Namespace && len(pod.Labels) > 0 &&
				!selectsAll(budget.Spec.Selector) && selects(budget.Spec.Selector, pod.Labels) {
				spent[budget]++
				violates = violates || spent[budget] > budget.Status.DisruptionsAllowed
			}
			if violates && c.has(release.FirstSpentBudgetStops) {
				break
			}
		}
		if violates {
			violating = append(violating, pod)
		} else {
			others = append(others, pod)
		}
	}

	k := candidate{host: h, victims: lower}
	for i, pod := range slices.Concat(violating, others) {
		fewer := slices.DeleteFunc(slices.Clone(k.victims), func(victim *v1.Pod) bool { return victim == pod })
		if c.filter(h, fewer).ok() {
			k.victims = fewer
		} else if i < len(violating) {
			k.violations++
		}
	}
	return k
}
