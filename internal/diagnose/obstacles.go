package diagnose

import (
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// An obstacleRule stops a pod before any node is looked at.
type obstacleRule struct {
	*objection
	cause answer.Cause
	cures []Remedy
}

func (r *obstacleRule) explain(engine.NodeSet) answer.Cause { return r.cause }
func (r *obstacleRule) remedies() []Remedy                  { return r.cures }

func (d *Diagnosis) newObstacle(name string, c answer.Cause, cures ...Remedy) *obstacleRule {
	return &obstacleRule{d.object(engine.Step{Nodes: d.all}, choosing, Key{Rule: name, Name: c.Field}, name), c, cures}
}

func (d *Diagnosis) plainObstacle(name, text string) rule {
	return d.newObstacle(name, answer.Cause{Text: text})
}

// obstacle returns nil if it is the nodes that turn the pod down.
func (d *Diagnosis) obstacle() rule {
	p, spec := d.pod, &d.pod.Spec
	switch {
	case p.Stalled():
		return d.newDiskRule()
	case p.Status == sim.NeedsNode:
		return d.plainObstacle("autoscaler", fmt.Sprintf("no node takes it today; an autoscaler would add one to the pool %s", d.world.PoolOf(p.Node)))
	case p.Status == sim.Rejected && !errors.Is(d.workload.Refusal(), sim.ErrKubelet):
		return d.refusal(d.workload.Refusal())
	case p.Status == sim.Unchecked && d.world.Pod(p.Namespace, p.Name) != p:
		return d.plainObstacle("unchecked", "berth cannot say whether it is created: "+d.world.Message(p))
	case p.Status == sim.Unchecked && d.cluster.Unmodelled(p.Pod) != "":
		return d.otherScheduler()
	case p.Status == sim.Unchecked && len(spec.ResourceClaims) == 0:
		return d.plainObstacle("unchecked", "berth cannot say: "+d.world.Message(p))
	case p.Status == sim.Unchecked:
		return d.newObstacle("unchecked", causef(d.specField("resourceClaims"), "berth cannot say: %s", d.world.Message(p)))
	case p.Status == sim.Held && d.world.Pod(p.Namespace, p.Name) != p:
		return d.newObstacle("statefulset-order", causef(field.NewPath("spec", "podManagementPolicy"), "it is %s", d.world.Message(p)))
	case p.Status == sim.Held:
		return d.gates()
	case spec.NodeName != "":
		return d.nodeName()
	case d.all.Len() == 0:
		return d.plainObstacle("no-nodes", "the cluster has no nodes")
	}
	if r := d.gangObstacle(); r != nil {
		return r
	}
	if r := d.deviceObstacle(); r != nil {
		return r
	}
	return d.unusableClaim()
}

func (d *Diagnosis) gates() rule {
	var names []string
	for _, gate := range d.pod.Spec.SchedulingGates {
		names = append(names, gate.Name)
	}
	gates := words.Plural(len(names), "gate ", "gates ") + words.Series(names, "and", named)
	return d.newObstacle("scheduling-gate",
		causef(d.specField("schedulingGates"), "the scheduler will not look at it until whatever owns its scheduling %s lifts that", gates),
		propose(drop, d.editSpec(func(spec *v1.PodSpec) { spec.SchedulingGates = nil }), "remove the scheduling %s", gates).
			costing("it starts without whatever the gate was waiting for, such as a queue's approval"))
}

func (d *Diagnosis) otherScheduler() rule {
	name := d.pod.Spec.SchedulerName
	c := causef(d.specField("schedulerName"), "it waits for the scheduler %s, which berth does not model; if nothing runs under that name, it stays Pending and gets no event", name)
	m := propose(soften, d.editSpec(func(spec *v1.PodSpec) { spec.SchedulerName = v1.DefaultSchedulerName }), "have %s place it", v1.DefaultSchedulerName)
	if _, misspelt := nearmiss.Best(name, []string{v1.DefaultSchedulerName}); misspelt || name == "default" || name == "kube-scheduler" {
		c.Text, m.Rank = fmt.Sprintf("it waits for the scheduler %s; did you mean %s?", name, v1.DefaultSchedulerName), slip
	} else {
		m = m.costing("whatever %s does differently", name)
	}
	return d.newObstacle("scheduler-name", c, m)
}

func (d *Diagnosis) nodeName() rule {
	name := d.pod.Spec.NodeName
	c := causef(d.specField("nodeName"), "%s", d.world.Message(d.pod))
	var cures []Remedy
	if meant, ok := d.indexOfValues(metav1.ObjectNameField).Best(name); ok && d.cluster.Node(name) == nil {
		c.Text += fmt.Sprintf("; did you mean %s?", meant)
		cures = append(cures, propose(slip, d.editSpec(func(spec *v1.PodSpec) { spec.NodeName = meant }), "change nodeName from %s to %s", name, meant))
	}
	return d.newObstacle("node-name", c, append(cures,
		propose(drop, d.editSpec(func(spec *v1.PodSpec) { spec.NodeName = "" }), "remove nodeName, and let the scheduler choose").costing("it may run on any node"))...)
}
