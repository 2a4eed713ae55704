package diagnose

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// gangObstacle returns nil unless it is the pod's group that keeps it waiting.
func (d *Diagnosis) gangObstacle() rule {
	key, grouped := engine.GroupOf(d.pod.Pod)
	if !grouped || d.pod.Status != sim.Pending || d.ungrouped {
		return nil
	}
	switch c := d.pod.GangCycle(); {
	case c == nil && d.cluster.Group(key) == nil:
		return d.newObstacle("gang", causef(d.groupField(), "it waits for its PodGroup %s, which does not exist", key.Name))
	case c == nil:
		return nil
	case c.Outcome == engine.GangTooFew:
		return d.newObstacle("gang", causef(d.groupField(), "pod group %s starts only with %d pods (%s), and has %d", key.Name, c.Min, key.MinField(), c.Scheduled+len(c.Pods)))
	case c.Outcome == engine.GangDisagrees:
		return d.newObstacle("gang", causef(d.groupField(), "the scheduler refuses pod group %s: %s", key.Name, d.world.Message(d.pod)))
	case c.Scheduled < c.Min && d.cluster.Feasible(d.pod.Pod).Len() > 0:
		return &gangRule{d.object(engine.Step{Nodes: d.all}, choosing, Key{Rule: "gang", Name: key.Name}, "gang"), c}
	}
	return nil
}

// groupField is nil for a group that is named by a label.
func (d *Diagnosis) groupField() *field.Path {
	if d.pod.Spec.SchedulingGroup == nil {
		return nil
	}
	return d.specField("schedulingGroup")
}

// A gangRule stops a pod that has room itself, for too few of its group have.
type gangRule struct {
	*objection
	cycle *sim.GangCycle
}

// withMisfit shows what stops the first member that found no node, once those before it have theirs.
func (r *gangRule) withMisfit(look func(*Diagnosis)) {
	defer r.cluster.Checkpoint()()
	c := r.cycle
	for i, one := range c.Tried[:c.Misfit()] {
		r.cluster.Reserve(c.Waiting[i], one.Node)
	}
	look(NewSurvey(r.world).diagnose(c.Pods[c.Misfit()], true))
}

func (r *gangRule) explain(engine.NodeSet) (cause answer.Cause) {
	c := r.cycle
	r.withMisfit(func(d *Diagnosis) {
		cause = causef(r.groupField(), "pod group %s starts only with room for %d pods (%s), and the scheduler gives up with room for %d; for %s, %s",
			c.Name, c.Min, c.MinField(), c.Scheduled, d.pod.Name, d.causes()[0].Text)
	})
	return cause
}

func (r *gangRule) remedies() (remedies []Remedy) {
	r.withMisfit(func(d *Diagnosis) {
		if remedies = []Remedy{MoreNodes()}; d.workload == r.workload {
			remedies = d.Remedies()
		}
	})
	return remedies
}

func (r *gangRule) note() string {
	c := r.cycle
	var places []string
	for i, node := range r.cluster.Pack(&c.Gang) {
		if node != "" {
			places = append(places, c.Pods[i].Name+" on "+node)
		}
	}
	if places == nil {
		return ""
	}
	return fmt.Sprintf("another packing exists: %s. The scheduler misses it, as it takes members in the order of their creation and never goes back: create the hardest to place first",
		words.Series(places, "and", named))
}
