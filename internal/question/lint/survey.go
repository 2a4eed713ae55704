package lint

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/words"
)

// A survey is what is known of the nodes, worked out once for all workloads.
type survey struct {
	names   []string
	keys    *nearmiss.Index // of their labels
	taints  []engine.Step   // those that keep pods off for good
	tainted engine.NodeSet  // by any of those
	passing []v1.Toleration // for the taints that will go, such as a cordon's
	// bench holds one node at a time, to ask the engine about nodes that pools would add.
	bench *engine.Cluster

	// These fill as questions are asked.
	values    map[string]labelValues
	having    map[string]engine.NodeSet
	tolerated map[v1.Toleration][]engine.Step
	examples  map[string]string
	reaches   map[string]*reach
	supplies  map[string][]devices.Supply
}

func newSurvey(c *engine.Cluster) survey {
	s := survey{
		names: c.Nodes().Names(), keys: nearmiss.NewIndex(c.LabelKeys()), bench: engine.New(nil),
		values: map[string]labelValues{}, having: map[string]engine.NodeSet{}, tolerated: map[v1.Toleration][]engine.Step{},
		examples: map[string]string{}, reaches: map[string]*reach{}, supplies: map[string][]devices.Supply{},
	}
	seen := sets.New[string]()
	for _, step := range c.Taints() {
		switch key := step.Taint.Key; {
		case step.Taint.Effect == v1.TaintEffectPreferNoSchedule || step.Nodes.Len() == 0 || seen.Has(key):
		case autoscale.IsTransient(step.Taint):
			seen.Insert(key)
			s.passing = append(s.passing, v1.Toleration{Key: key, Operator: v1.TolerationOpExists})
		default:
			s.taints, s.tainted = append(s.taints, step), s.tainted.Or(step.Nodes)
		}
	}
	return s
}

// labelValues are the values that a label has on nodes.
type labelValues struct {
	*nearmiss.Index
	summary string // the first few, for a sentence; "" if there are none
}

// valuesOf takes metadata.name to mean the nodes' names.
func (l *linter) valuesOf(key string) labelValues {
	return memo.Get(l.values, key, func() labelValues {
		values := l.names
		if key != metav1.ObjectNameField {
			values = l.engine.Domains(key, l.engine.Nodes())
		}
		shown := make([]string, len(values))
		for i, value := range values {
			shown[i] = showValue(value)
		}
		return labelValues{nearmiss.NewIndex(values), words.List(shown, 6)}
	})
}

// nodesWith returns the nodes that have a label.
func (l *linter) nodesWith(key string) engine.NodeSet {
	return memo.Get(l.having, key, func() engine.NodeSet {
		return l.engine.Selected(&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpExists}}})
	})
}

// toleratedBy returns the lasting taints that a toleration covers.
func (l *linter) toleratedBy(t v1.Toleration) []engine.Step {
	return memo.Get(l.tolerated, t, func() (steps []engine.Step) {
		for _, step := range l.taints {
			if engine.Tolerates([]v1.Toleration{t}, step.Taint) {
				steps = append(steps, step)
			}
		}
		return steps
	})
}

// example names the first of some nodes. A few are quick to put in order, and one of many is soon met.
func (l *linter) example(nodes engine.NodeSet) string {
	if n := nodes.Len(); n*n < len(l.names) {
		return nodes.Names()[0]
	}
	return memo.Get(l.examples, nodes.Key(), func() string { return l.names[slices.IndexFunc(l.names, nodes.Has)] })
}
