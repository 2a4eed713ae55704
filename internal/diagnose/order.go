package diagnose

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// awaitedSuccessors names the pods that an ordered StatefulSet holds back for this one, and without which this one has no node.
func (d *Diagnosis) awaitedSuccessors() (names []string) {
	const most = 32
	if !d.workload.Set.InOrder || !slices.ContainsFunc(d.cover, func(r rule) bool { return r.base().stage == uneven }) {
		return nil
	}
	held := slices.DeleteFunc(d.world.Uncreated(d.workload), func(p *sim.Pod) bool { return p.Status != sim.Held })
	defer d.cluster.Checkpoint()()
	for _, p := range held[:min(len(held), most)] {
		if decision := d.cluster.Decide(p.Pod); decision.Node != "" && len(decision.Victims) == 0 {
			d.cluster.Reserve(p.Whole(), decision.Node)
			if names = append(names, p.Name); d.cluster.Feasible(d.pod.Pod).Len() > 0 {
				return names
			}
		}
	}
	return nil
}

func (d *Diagnosis) orderCause() (answer.Cause, bool) {
	names := d.awaitedSuccessors()
	if len(names) == 0 {
		return answer.Cause{}, false
	}
	c := causef(field.NewPath("spec", "podManagementPolicy"), "it waits in a circle: only %s can even out its spread, and the StatefulSet does not create %s until %s is Ready",
		words.Series(names, "and", named), words.Plural(len(names), "that pod", "those pods"), d.pod.Name)
	c.Rule = "statefulset-order"
	return c, true
}

func (d *Diagnosis) orderRemedies() []Remedy {
	if len(d.awaitedSuccessors()) == 0 {
		return nil
	}
	m := propose(policy, editOf(d.workload.Ref, func(set *appsv1.StatefulSet) { set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement }),
		"set podManagementPolicy: Parallel, so that its pods do not wait for each other").costing("its pods start, and scale down, in any order")
	m.Subject = aboutOrder
	return []Remedy{m}
}
