package shape

import (
	"fmt"
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
)

// The shapes in this file vary the nodes, and how full they are.

// fill runs one pod on each like node, which takes a random share of its CPU and of its memory.
func (s *Scenario) fill(fromPercent, toPercent int) {
	s.addLikeNodes()
	share := func(whole int) int { return whole*fromPercent/100 + s.random.IntN(whole*(toPercent-fromPercent)/100) }
	for i, node := range s.nodes {
		s.run(replica(newPod("tenant", share(8000), share(32<<10)), i), node.Name)
	}
}

// sized returns pods of eight sizes, from one unit to four.
func sized(millicores, mebibytes int) []*v1.Pod {
	var patterns []*v1.Pod
	for i := range 8 {
		patterns = append(patterns, newPod(fmt.Sprint("size-", i), millicores*(1+i%4), mebibytes*(1+i/2)))
	}
	return patterns
}

func nearlyFull(s *Scenario) {
	s.fill(91, 99)
	s.interleave(sized(100, 256), 0)
}

// unplaceable has nine pods in ten that ask for more than any node has free.
func unplaceable(s *Scenario) {
	s.fill(60, 90)
	patterns := []*v1.Pod{newPod("small", 100, 500)}
	for i := range 9 {
		pattern := newPod(fmt.Sprint("large-", i), 4000+250*i, 4096)
		if i%3 == 0 {
			pattern.Spec.NodeSelector = labels{"disk": "ssd"}
		}
		patterns = append(patterns, pattern)
	}
	s.interleave(patterns, 0)
}

// preemption fills every node with four pods, of which each waiting pod must evict two.
func preemption(s *Scenario) {
	s.addLikeNodes()
	const high = 1000
	s.add(&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "high"}, Value: high})
	filler, started := newPod("batch", 1900, 4096), time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range 4 * len(s.nodes) {
		pod := replica(filler, i)
		pod.Status.StartTime = &metav1.Time{Time: started.Add(time.Duration(s.random.IntN(1e6)) * time.Second)}
		s.run(pod, s.nodes[i/4].Name)
	}
	urgent := newPod("urgent", 3000, 4096)
	urgent.Spec.PriorityClassName, urgent.Spec.Priority = "high", new(int32(high))
	s.interleave([]*v1.Pod{urgent}, 0)
}

func mostAllocated(s *Scenario) {
	s.Config = &configv1.KubeSchedulerConfiguration{Profiles: []configv1.KubeSchedulerProfile{{
		PluginConfig: []configv1.PluginConfig{{
			Name: "NodeResourcesFit", Args: runtime.RawExtension{Raw: []byte(`{"scoringStrategy":{"type":"MostAllocated"}}`)},
		}},
	}}}
	s.fill(5, 80)
	s.interleave(sized(250, 1024), 0)
}

func unevenNodes(s *Scenario) {
	s.addNamespace(namespace, nil)
	for i := range s.size.Nodes {
		node := newNode(i, 4000+s.random.IntN(60000), 8192+s.random.IntN(250000))
		node.Labels["rack"], node.Labels["serial"] = fmt.Sprint("rack-", s.random.IntN(200)), strconv.Itoa(i)
		node.Labels["generation"] = strconv.Itoa(1 + s.random.IntN(9))
		node.Labels[fmt.Sprint("feature-", s.random.IntN(500))] = "true"
		s.addNode(node)
	}
	patterns := sized(250, 512)
	for i, pattern := range patterns[:4] {
		requireNodes(pattern, nodesWith("generation", v1.NodeSelectorOpGt, strconv.Itoa(i+1)))
	}
	s.runAndInterleave(patterns)
}

// churn is the spread shape with one change after each decision: in turn a pod
// ends, a node is relabelled, a node joins, and an empty one leaves.
func churn(s *Scenario) {
	spread(s)
	running := s.Cluster[len(s.Cluster)-len(s.nodes)/5:]
	var joined *v1.Node
	for i := range s.Backlog {
		var change Change
		switch i % 4 {
		case 0:
			change = Change{Object: running[i/4], Delete: true}
		case 1:
			node := s.nodes[s.random.IntN(len(s.nodes))].DeepCopy()
			node.Labels["disk"] = fmt.Sprint("kind-", i)
			change = Change{Object: node}
		case 2:
			joined = newNode(len(s.nodes)+i, 8000, 32<<10)
			joined.Spec.Taints = []v1.Taint{{Key: v1.TaintNodeNotReady, Effect: v1.TaintEffectNoSchedule}}
			change = Change{Object: joined}
		case 3:
			change = Change{Object: joined, Delete: true}
		}
		s.Churn = append(s.Churn, change)
	}
}
