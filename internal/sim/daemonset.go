package sim

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"

	"github.com/berth-scheduler/berth/internal/object"
)

// daemonSets is the DaemonSet controller. Its next pod is meant for no node yet, and is named as a ReplicaSet's is.
type daemonSets struct{ replicaSets }

func (daemonSets) fit(_ *Workload, _ *revision, pod *v1.Pod, s slot) {
	if s.node != "" {
		pod.Spec.NodeName, pod.Spec.Affinity = "", withRequiredNodes(pod.Spec.Affinity, onlyNode(s.node))
	}
}

func (c daemonSets) missing(wl *Workload, yield func(slot, string)) {
	if wl.refusal == nil {
		return
	}
	wanted, _ := c.daemonNodes(wl)
	for _, node := range wanted.Names() {
		if len(wl.byNode()[node]) == 0 {
			yield(c.daemonSlot(wl, node), "")
		}
	}
}

// daemonNodes returns the nodes where a DaemonSet wants a pod, and those where one may stay.
// Both are good until the next call for the same workload.
func (w *World) daemonNodes(wl *Workload) (wanted, tolerated engine.NodeSet) {
	probe := &v1.Pod{Spec: wl.Template().Spec}
	probe.Spec.Tolerations = withDaemonTolerations(&probe.Spec)
	w.engine.EligibleInto(&wl.reach.wanted, probe)
	probe.Spec.Tolerations = append(probe.Spec.Tolerations, v1.Toleration{Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule})
	w.engine.EligibleInto(&wl.reach.tolerated, probe)
	return wl.reach.wanted, wl.reach.tolerated
}

// daemonReach is room for daemonNodes, which runs whenever any node changes.
type daemonReach struct{ wanted, tolerated engine.NodeSet }

func (c daemonSets) sync(wl *Workload, t task) {
	wanted, tolerated := c.daemonNodes(wl)
	nodes := slices.Clone(t.nodes)
	if t.everywhere {
		nodes = slices.AppendSeq(wanted.Names(), maps.Keys(wl.byNode()))
	}
	slices.Sort(nodes)
	for _, node := range slices.Compact(nodes) {
		pods := wl.byNode()[node]
		replaced := slices.ContainsFunc(pods, func(p *Pod) bool { return !p.Outdated() && p.serves() })
		for _, p := range pods {
			if !tolerated.Has(node) || replaced && p.Outdated() {
				c.stop(p, Deleted)
			}
		}
		if len(pods) > 1 && wl.Object != nil && wl.Strategy().MaxSurge == 0 {
			c.dropSurge(wl.byNode()[node])
		}
		if len(pods) == 0 && wanted.Has(node) {
			c.create(wl, wl.current(), c.daemonSlot(wl, node))
		}
	}
	if wl.Object == nil {
		set(c, &wl.Replicas, wl.Active())
		return
	}
	set(c, &wl.Replicas, wanted.Len())
	if strategy := wl.Strategy(); strategy.Type == kinds.RollingUpdate && wl.outdated() > 0 {
		c.rollDaemons(wl, strategy, wanted)
	}
}

// dropSurge removes the pods that wait beside a running one, which a DaemonSet that no longer surges does not keep.
func (c daemonSets) dropSurge(pods []*Pod) {
	if slices.ContainsFunc(pods, func(p *Pod) bool { return p.active() && p.Node != "" }) {
		for _, p := range pods {
			if p.Node == "" {
				c.stop(p, Deleted)
			}
		}
	}
}

// daemonRollout is what a DaemonSet has left to update.
type daemonRollout struct {
	waiting []*Pod // old pods not yet dealt with, those that do not serve first
	surging []*Pod // old pods that stay until the new one beside them serves
}

func (c daemonSets) daemonRolloutOf(wl *Workload) *daemonRollout {
	pr := c.progressOf(wl)
	if pr.daemons != nil {
		return pr.daemons
	}
	pr.daemons = &daemonRollout{}
	var serving []*Pod
	for _, p := range wl.Pods() {
		switch {
		case !p.Outdated() || !p.active():
		case len(wl.byNode()[p.target]) > 1:
			pr.daemons.surging = append(pr.daemons.surging, p)
		case p.Ready:
			serving = append(serving, p)
		default:
			pr.daemons.waiting = append(pr.daemons.waiting, p)
		}
	}
	Scramble(c.World, serving)
	pr.daemons.waiting = append(pr.daemons.waiting, serving...)
	return pr.daemons
}

func (c daemonSets) rollDaemons(wl *Workload, strategy Strategy, wanted engine.NodeSet) {
	roll := c.daemonRolloutOf(wl)
	roll.surging = slices.DeleteFunc(roll.surging, func(p *Pod) bool { return !p.active() })
	for ; len(roll.waiting) > 0; roll.waiting = roll.waiting[1:] {
		switch p := roll.waiting[0]; {
		case !p.active():
		case strategy.MaxSurge == 0:
			if p.Ready && wl.Replicas-wl.Ready() >= strategy.MaxUnavailable {
				return
			}
			c.stop(p, Deleted)
		case !wanted.Has(p.target):
			c.stop(p, Deleted)
		case p.Ready && len(roll.surging) >= strategy.MaxSurge, !c.create(wl, wl.current(), c.daemonSlot(wl, p.target)):
			return
		default:
			roll.surging = append(roll.surging, p)
		}
	}
}

func (c daemonSets) daemonSlot(wl *Workload, node string) slot {
	name := wl.Name + "-" + node
	for !c.nameFree(wl.Namespace, name) {
		name += "-new"
	}
	return slot{name: name, node: node}
}

// withDaemonTolerations returns a spec's tolerations and those that every DaemonSet's pod gets.
func withDaemonTolerations(spec *v1.PodSpec) []v1.Toleration {
	tolerations := slices.Clone(spec.Tolerations)
	tolerate := func(effect v1.TaintEffect, keys ...string) {
		for _, key := range keys {
			t := v1.Toleration{Key: key, Operator: v1.TolerationOpExists, Effect: effect}
			tolerations = append(slices.DeleteFunc(tolerations, func(own v1.Toleration) bool { return t.MatchToleration(&own) }), t)
		}
	}
	tolerate(v1.TaintEffectNoExecute, v1.TaintNodeNotReady, v1.TaintNodeUnreachable)
	tolerate(v1.TaintEffectNoSchedule, v1.TaintNodeDiskPressure, v1.TaintNodeMemoryPressure, v1.TaintNodePIDPressure, v1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		tolerate(v1.TaintEffectNoSchedule, v1.TaintNodeNetworkUnavailable)
	}
	return tolerations
}

func onlyNode(name string) *v1.NodeSelector {
	is := v1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{name}}
	return &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{is}}}}
}

func withRequiredNodes(affinity *v1.Affinity, required *v1.NodeSelector) *v1.Affinity {
	a := ptr.Deref(affinity, v1.Affinity{})
	nodes := ptr.Deref(a.NodeAffinity, v1.NodeAffinity{})
	nodes.RequiredDuringSchedulingIgnoredDuringExecution = required
	a.NodeAffinity = &nodes
	return &a
}

// Target is the node that a DaemonSet means it for, or "" for any other pod.
func (p *Pod) Target() string { return p.target }

// pinnedTo returns the node that a DaemonSet means its pod for, or "" for any other pod.
func pinnedTo(p *object.Pod) string {
	pod := p.Shape
	if owner := metav1.GetControllerOfNoCopy(pod); owner == nil || owner.Kind != kinds.DaemonSet {
		return ""
	}
	if a := pod.Spec.Affinity; p.NodeName == "" && a != nil && a.NodeAffinity != nil {
		for _, term := range ptr.Deref(a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, v1.NodeSelector{}).NodeSelectorTerms {
			for _, r := range term.MatchFields {
				if r.Operator == v1.NodeSelectorOpIn && len(r.Values) == 1 {
					return r.Values[0]
				}
			}
		}
	}
	return p.NodeName
}
