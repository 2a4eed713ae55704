package nodemap

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// reach asks the engine about the pod that says most about a workload: one that is
// Pending, else one more of the same. Where each has a name and disks of its own, it is
// the first that is losing its place, or else the first.
func (s *survey) reach(wl *sim.Workload, pods []*sim.Pod) Reach {
	if i := slices.IndexFunc(pods, func(p *sim.Pod) bool { return p.Status == sim.Pending }); i >= 0 {
		return s.reachOf(pods[i].Pod, "the Pending pod "+pods[i].Name, everyRule)
	}
	if len(pods) == 0 || wl.Is(kinds.PerNode) || wl.Scalable() && !wl.Is(kinds.Ordinal) {
		pod, err := s.world.NextPod(wl)
		switch {
		case err != nil:
			return Reach{Unknown: err.Error()}
		case wl.Is(kinds.PerNode):
			return s.reachOf(pod, "its pods, by node selector, node affinity and taints", choosesDaemonNodes)
		}
		return s.reachOf(pod, "one more pod", everyRule)
	}
	first := pods[max(0, slices.IndexFunc(pods, func(p *sim.Pod) bool { return p.Terminating || s.world.Down(p.Node) }))]
	if first.Mirror() {
		return Reach{Unknown: "a static pod belongs to its node, and is never scheduled"}
	}
	defer s.world.Engine().Checkpoint()()
	s.world.Engine().DeletePod(first.Namespace, first.Name)
	return s.reachOf(first.Unbound(), "the pod "+first.Name+", if it were created again", everyRule)
}

func everyRule(engine.Reason) bool { return true }

// choosesDaemonNodes leaves out the rules by which a DaemonSet's own pod would keep a second one off its node.
func choosesDaemonNodes(r engine.Reason) bool {
	return slices.Contains([]profile.Plugin{profile.NodeName, profile.NodeUnschedulable, profile.NodeAffinity, profile.TaintToleration}, r.Plugin())
}

func (s *survey) reachOf(pod *v1.Pod, subject string, counts func(engine.Reason) bool) Reach {
	cluster := s.world.Engine()
	reach := Reach{Subject: subject, Unknown: cluster.Unmodelled(pod)}
	if reach.Unknown == "" {
		reach.Unknown = cluster.EachObjection(pod, func(step engine.Step) {
			if counts(step.Reason) {
				reach.Rules = append(reach.Rules, Rule{s.Texts.add(describe(step.Cause, pod)), s.set(step)})
			}
		})
	}
	return reach
}

// describe words a rule so that it can follow a node's name.
func describe(c engine.Cause, pod *v1.Pod) string {
	switch c.Reason {
	case engine.NotNamed:
		return "not the node that the pod names"
	case engine.Cordoned:
		return "cordoned"
	case engine.UntoleratedTaint:
		return "untolerated taint " + c.Taint.ToString()
	case engine.NodeAffinityMismatch:
		var rules []string
		if len(pod.Spec.NodeSelector) > 0 {
			rules = append(rules, "node selector "+labels.Set(pod.Spec.NodeSelector).String())
		}
		if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
			rules = append(rules, "required node affinity")
		}
		return "fails " + strings.Join(rules, " or ")
	case engine.PortTaken:
		return "host port " + c.Name + " is taken"
	case engine.TooManyPods:
		return "at its limit of pods"
	case engine.Insufficient:
		return fmt.Sprintf("less than %s %s free", words.Quantity(c.Resource, engine.Requests(pod)[c.Resource]), c.Resource)
	case engine.SpreadLabelMissing:
		return "no label " + c.TopologyKey + " to spread over"
	case engine.SpreadSkew:
		return "would skew the spread over " + c.TopologyKey
	case engine.PodAffinityUnmet:
		return "pod affinity by " + c.TopologyKey
	case engine.PodAntiAffinity:
		return "pod anti-affinity by " + c.TopologyKey
	case engine.RepelledByRunningPod:
		return "a running pod's anti-affinity by " + c.TopologyKey
	}
	text := strings.TrimPrefix(c.Text(), "node(s) ")
	if c.Name != "" {
		text += " (" + c.Name + ")"
	}
	return text
}
