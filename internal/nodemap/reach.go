package nodemap

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// reach asks the engine about the pod that says most about a workload: one that is
// Pending, else one more of the same. Where each has a name and disks of its own, it is
// the first that is losing its place, or else the first.
func (s *survey) reach(wl *sim.Workload, pods []*sim.Pod) Reach {
	if wl.Is(kinds.PerNode) {
		return s.daemonReach(wl, pods)
	}
	if i := slices.IndexFunc(pods, func(p *sim.Pod) bool { return p.Status == sim.Pending }); i >= 0 {
		return s.reachOf(pods[i].Pod, "the Pending pod "+pods[i].Name, everyRule)
	}
	if len(pods) == 0 || wl.Scalable() && !wl.Is(kinds.Ordinal) {
		pod, err := s.world.NextPod(wl)
		if err != nil {
			return Reach{Unknown: err.Error()}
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

// daemonReach has the template's rules for every node, and for each Pending pod, what keeps it off its own.
// Such a pod is tied to that node by an affinity that the user never wrote, so it says nothing of the others.
func (s *survey) daemonReach(wl *sim.Workload, pods []*sim.Pod) Reach {
	template, err := s.world.NextPod(wl)
	if err != nil {
		return Reach{Unknown: err.Error()}
	}
	cluster := s.world.Engine()
	reach := s.reachOf(template, "its pods, by node selector, node affinity and taints", choosesDaemonNodes)
	refusing := map[string][]string{}
	for _, p := range pods {
		if node := p.Target(); p.Status == sim.Pending && cluster.Node(node) != nil {
			for _, cause := range cluster.ObjectionsTo(p.Pod, node) {
				if !choosesDaemonNodes(cause.Reason) {
					text := "its pod is Pending: " + describe(cause, p.Pod)
					refusing[text] = append(refusing[text], node)
				}
			}
		}
	}
	for _, text := range slices.Sorted(maps.Keys(refusing)) {
		reach.Subject = "its pods, by node selector, node affinity and taints, and for each Pending pod on its own node"
		reach.Rules = append(reach.Rules, Rule{s.Texts.add(text), s.set(engine.Step{Nodes: cluster.NodesNamed(refusing[text]...)})})
	}
	return reach
}

func everyRule(engine.Reason) bool { return true }

// choosesDaemonNodes leaves out the rules by which a DaemonSet's own pod would keep a second one off its node.
func choosesDaemonNodes(r engine.Reason) bool {
	return slices.Contains([]profile.Plugin{profile.NodeName, profile.NodeUnschedulable, profile.NodeAffinity, profile.TaintToleration}, r.Plugin())
}

func (s *survey) reachOf(pod *v1.Pod, subject string, counts func(engine.Reason) bool) Reach {
	cluster := s.world.Engine()
	reach := Reach{Subject: subject, Unknown: cluster.Unmodelled(pod)}
	if reach.Unknown != "" {
		return reach
	}
	terms := termsOf(cluster, pod)
	reach.Unknown = cluster.EachObjection(pod, func(step engine.Step) {
		switch {
		case step.Reason == engine.NotNamed, step.Reason == engine.NodeAffinityMismatch:
			for _, t := range terms {
				reach.Rules = append(reach.Rules, Rule{s.Texts.add(t.text), s.set(engine.Step{Cause: step.Cause, Nodes: t.failing})})
			}
			terms = nil // they cover both reasons
		case counts(step.Reason):
			reach.Rules = append(reach.Rules, Rule{s.Texts.add(describe(step.Cause, pod)), s.set(step)})
		}
	})
	return reach
}
