package diagnose

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/words"
)

// unwritten reports whether the pod has a rule that its own template lacks.
func (d *Diagnosis) unwritten(r rule) bool {
	if d.workload.Set.Template == nil || !d.pod.New && d.pod.Outdated() {
		return false
	}
	spec := d.written()
	switch r := r.(type) {
	case *labelRule:
		if r.term < 0 {
			_, written := spec.NodeSelector[r.want.Key]
			return !written
		}
		return !slices.ContainsFunc(*r.list(spec), func(own v1.NodeSelectorRequirement) bool { return own.Key == r.want.Key })
	case *alternativesRule:
		return len(nodeTermsOf(spec)) == 0
	case *affinityRule:
		return r.Index >= len(r.side.required(spec))
	case *antiAffinityRule:
		return r.Index >= len(r.side.required(spec))
	case *spreadRule:
		return r.Index >= len(spec.TopologySpreadConstraints)
	}
	return false
}

// attribute says who put a rule there, if its author did not, and stops blaming a field that does not exist.
func (d *Diagnosis) attribute(r rule, c *answer.Cause) {
	if !d.unwritten(r) {
		return
	}
	c.Field = ""
	class := orBlank(stored[nodev1.RuntimeClass](d.world, "", "RuntimeClass", *orBlank(d.pod.Spec.RuntimeClassName)))
	_, ofClass := orBlank(class.Scheduling).NodeSelector[r.base().key.Name]
	c.Text += "; that rule is not in its template: "
	switch hooks := d.world.Webhooks(d.pod.Pod); {
	case ofClass:
		c.Text += "its RuntimeClass " + class.Name + " adds it"
		c.Field, c.Parties = d.specField("runtimeClassName").String(), append(c.Parties, "RuntimeClass "+class.Name)
	case len(hooks) > 0:
		c.Text += "the webhook " + words.Series(hooks, "or", named) + " adds it"
	default:
		c.Text += "something that berth cannot see, such as a webhook, adds it"
	}
}
