package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// taintRules makes one rule of a cordon and its taint, and one of a taint that comes with two effects while a node is down.
func (d *Diagnosis) taintRules(step engine.Step) []rule {
	var r rule
	switch {
	case step.Reason == engine.Cordoned || step.Taint.Key == v1.TaintNodeUnschedulable:
		r = &cordonRule{d.object(step, barred, Key{Rule: "cordon"}, "cordon")}
	case autoscale.IsTransient(step.Taint):
		r = &troubleRule{d.object(step, barred, Key{Rule: "taint", Name: step.Taint.Key}, "taint "+step.Taint.Key)}
	default:
		return []rule{&taintRule{d.object(step, barred, Key{Rule: "taint", Name: step.Taint.ToString()}, "taint "+step.Taint.ToString())}}
	}
	for _, known := range d.rules {
		if o := known.base(); o.key == r.base().key {
			o.Nodes = o.Nodes.Or(step.Nodes)
			return nil
		}
	}
	return []rule{r}
}

// A cordonRule is the nodes that are marked unschedulable.
type cordonRule struct{ *objection }

func (r *cordonRule) explain(refused engine.NodeSet) answer.Cause {
	return causef(nil, "%s %s cordoned (closed to new pods)", r.where(refused), words.Plural(refused.Len(), "is", "are"))
}

func (r *cordonRule) remedies() []Remedy {
	names := r.nearest(r.Nodes).Names()
	uncordon := func(n int) Remedy {
		m := Remedy{Rank: number, Text: "uncordon " + words.Series(names[:n], "and", named), GivesUp: "whatever the cordon was for: check that the work on the node is done"}
		for _, name := range names[:n] {
			m.Edits = append(m.Edits, editOf(sim.Ref{Kind: "Node", Name: name}, func(node *v1.Node) {
				node.Spec.Unschedulable = false
				cut(&node.Spec.Taints, slices.IndexFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeUnschedulable }))
			}))
		}
		return m
	}
	return []Remedy{uncordon(1), Dial(1, max(1, min(len(names), len(Blocked(r.world, r.workload)))), uncordon)}
}

// A troubleRule is a taint that tells of a node's present state. Tolerating it cures nothing.
type troubleRule struct{ *objection }

// troubleStates say what a node is, by the key of its taint.
var troubleStates = map[string]string{
	v1.TaintNodeNotReady:                             "not Ready",
	v1.TaintNodeUnreachable:                          "unreachable",
	v1.TaintNodeOutOfService:                         "out of service",
	v1.TaintNodeDiskPressure:                         "short of disk space",
	v1.TaintNodeMemoryPressure:                       "short of memory",
	v1.TaintNodePIDPressure:                          "short of process IDs",
	v1.TaintNodeNetworkUnavailable:                   "without a pod network",
	"node.cloudprovider.kubernetes.io/uninitialized": "waiting for the cloud controller manager",
}

func (r *troubleRule) explain(refused engine.NodeSet) answer.Cause {
	state := cmp.Or(troubleStates[r.Taint.Key], "starting up or being removed")
	return causef(nil, "%s %s %s (taint %s)", r.where(refused), words.Plural(refused.Len(), "is", "are"), state, r.Taint.Key)
}

func (r *troubleRule) note() string {
	if r.alone().Len() == 0 {
		return ""
	}
	return fmt.Sprintf("nothing else keeps it off %s: it needs no change if the taint %s clears", r.where(r.alone()), r.Taint.Key)
}

func (r *troubleRule) remedies() []Remedy { return nil }

// A taintRule is a taint that reserves nodes.
type taintRule struct{ *objection }

// nearToleration finds the toleration that was meant for the taint, and says how it misses. The index is -1 if there is none.
func (r *taintRule) nearToleration() (index int, miss string) {
	taint := r.Taint
	for i, t := range r.written().Tolerations {
		_, valueSlip := nearmiss.Best(t.Value, []string{taint.Value})
		_, keySlip := nearmiss.Best(t.Key, []string{taint.Key})
		sameValue := t.Operator == v1.TolerationOpExists || t.Value == taint.Value
		switch {
		case t.Key == taint.Key && sameValue:
			return i, fmt.Sprintf("has the effect %s, not %s", t.Effect, taint.Effect)
		case r.serves(t):
		case t.Key == taint.Key && (valueSlip || t.Value == "" || taint.Value == ""):
			return i, fmt.Sprintf("has the value %s, not %s", words.Value(t.Value), words.Value(taint.Value))
		case autoscale.Replacement(t.Key) == taint.Key:
			return i, "has the deprecated key " + t.Key
		case keySlip && sameValue:
			return i, "has the key " + t.Key
		}
	}
	return -1, ""
}

// serves reports whether a toleration covers some taint of the cluster as it is written.
func (d *Diagnosis) serves(t v1.Toleration) bool {
	return slices.ContainsFunc(d.taints(), func(s engine.Step) bool { return engine.Tolerates([]v1.Toleration{t}, s.Taint) })
}

// sought reports whether the pod itself asks for the nodes that have the taint. To
// want a kind of machine is not to ask for somebody's dedicated nodes, though only those be of that kind.
func (r *taintRule) sought() bool {
	taint := r.Taint
	if engine.Requests(r.pod.Pod)[v1.ResourceName(taint.Key)] > 0 {
		return true
	}
	if value, ok := r.pod.Spec.NodeSelector[taint.Key]; ok && (value == taint.Value || taint.Value == "") {
		return true // even if every node has that label
	}
	only := func(wanted engine.NodeSet) bool { return wanted.Len() > 0 && wanted.AndNot(r.Nodes).Len() == 0 }
	return slices.ContainsFunc(r.rules, func(other rule) bool {
		wanted := r.all.AndNot(other.base().Nodes)
		switch other := other.(type) {
		case *labelRule:
			return only(wanted) && r.askedForBy(other.want)
		case *alternativesRule:
			return only(wanted) && slices.ContainsFunc(slices.Concat(other.terms...), func(part *labelRule) bool { return r.askedForBy(part.want) })
		case *resourceRule:
			return only(wanted) && autoscale.IsGPUResource(other.Resource) && !autoscale.IsControlPlaneKey(taint.Key) &&
				(!marksBoundary(taint.Key) || strings.Contains(taint.Value, "gpu"))
		}
		return false
	})
}

// askedForBy reports whether a requirement that leaves only tainted nodes was written to get those.
func (r *taintRule) askedForBy(want v1.NodeSelectorRequirement) bool {
	key, taint := want.Key, r.Taint
	switch {
	case want.Operator != v1.NodeSelectorOpIn && want.Operator != v1.NodeSelectorOpExists, isZonal(key):
		return false
	case autoscale.IsControlPlaneKey(taint.Key):
		return autoscale.IsControlPlaneKey(key)
	case key == taint.Key, taint.Value != "" && taint.Value != "true" && (slices.Contains(want.Values, taint.Value) || path.Base(key) == taint.Value):
		return true
	case marksBoundary(taint.Key):
		return autoscale.IsPoolLabel(key) || strings.HasSuffix(key, "pool") || marksBoundary(key)
	}
	return !slices.Contains([]string{v1.LabelArchStable, v1.LabelOSStable}, cmp.Or(autoscale.Replacement(key), key))
}

// incidental reports whether the taint is on nodes that the pod never wanted.
func (r *taintRule) incidental() bool {
	i, _ := r.nearToleration()
	return i < 0 && !r.sought()
}

func (r *taintRule) explain(refused engine.NodeSet) answer.Cause {
	path, where, has := r.specField("tolerations"), r.where(refused), words.Plural(refused.Len(), "has", "have")
	if i, miss := r.nearToleration(); i >= 0 {
		return causef(path.Index(i), "%s %s the taint %s, and its toleration just misses: it %s", where, has, r.Taint.ToString(), miss)
	}
	if autoscale.IsControlPlaneKey(r.Taint.Key) {
		return causef(path, "%s %s reserved for the control plane (taint %s)", where, words.Plural(refused.Len(), "is", "are"), r.Taint.ToString())
	}
	return causef(path, "%s %s the taint %s, which it does not tolerate", where, has, r.Taint.ToString())
}

func (r *taintRule) remedies() []Remedy {
	taint := *r.Taint
	exact := v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
	if taint.Value == "" {
		exact.Operator = v1.TolerationOpExists
	}
	add := propose(slip, r.editSpec(func(spec *v1.PodSpec) { spec.Tolerations = append(spec.Tolerations, exact) }), "tolerate the taint %s", taint.ToString())
	i, _ := r.nearToleration()
	switch {
	case i >= 0 && !r.serves(r.written().Tolerations[i]):
		return []Remedy{propose(slip, r.editSpec(func(spec *v1.PodSpec) {
			t := at(spec.Tolerations, i)
			if t.Key = taint.Key; t.Operator != v1.TolerationOpExists {
				t.Value = taint.Value
			}
			if t.Effect != "" && t.Effect != taint.Effect {
				t.Effect, t.TolerationSeconds = taint.Effect, nil
			}
		}), "correct the toleration to match %s", taint.ToString())}
	case i >= 0 || r.sought():
		return []Remedy{add}
	}
	add.Rank = drop
	return []Remedy{add.costing("it may run on nodes that were set aside for something else").breaking(true)}
}
