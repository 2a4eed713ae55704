package shape

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-scheduler/berth/internal/engine"
)

const replicasPerService = 20

// fleet is four node pools and many services with mixed rules, of which one in six is scaling up.
func fleet(s *Scenario) {
	patterns := s.addFleet()
	s.random.Shuffle(len(patterns), func(i, j int) { patterns[i], patterns[j] = patterns[j], patterns[i] })
	s.interleave(patterns[:max(1, s.waiting()/8)], replicasPerService)
}

// unique is the fleet with a backlog in which no two pods are alike in labels, rules or requests.
func unique(s *Scenario) {
	patterns := s.addFleet()
	for i := range s.waiting() {
		pod := s.newService(fmt.Sprint("one-off-", i), pick(s.random, patterns...), 100+i, 128+(i*7)%2003)
		s.Backlog = append(s.Backlog, pod)
	}
}

// addFleet returns the patterns of the services' pods.
func (s *Scenario) addFleet() []*v1.Pod {
	for i := range s.size.Nodes {
		s.addNode(s.newPoolNode(i))
	}
	namespaces := max(1, s.size.Nodes/100)
	for i := range namespaces {
		s.addNamespace(fmt.Sprint("team-", i), nil)
	}
	patterns := make([]*v1.Pod, s.size.Nodes*s.size.FleetPodsPerNode/replicasPerService)
	for i := range patterns {
		peer := newPod("", 0, 0)
		if peer.Namespace = fmt.Sprint("team-", i%namespaces); i >= namespaces {
			peer = patterns[i-namespaces]
		}
		patterns[i] = s.newService(fmt.Sprint("service-", i), peer, pick(s.random, 100, 200, 250, 500, 1000), pick(s.random, 256, 512, 1024, 2048))
		s.addService(patterns[i])
		s.addReplicaSet(patterns[i], replicasPerService)
	}

	// Running pods are where a scheduler would have put them, so nodes are evenly
	// loaded and many are close to winning. Random places would be easier.
	cluster := engine.New(nil)
	for _, object := range s.Cluster {
		cluster.Apply(object)
	}
	for _, pattern := range patterns {
		for i := range replicasPerService {
			pod := replica(pattern, i)
			if decision := cluster.Decide(pod); decision.Failure == nil {
				s.run(pod, decision.Node)
				cluster.Apply(pod)
			}
		}
	}
	return patterns
}

// newPoolNode mixes the pools in name order, as cloud providers' names do.
func (s *Scenario) newPoolNode(i int) (node *v1.Node) {
	switch share := s.random.IntN(100); {
	case i < len(zones) || share < 5:
		node = newNode(i, 32000, 128<<10)
		node.Labels["pool"] = "gpu"
		node.Status.Allocatable[gpu] = resource.MustParse("8")
		node.Spec.Taints = []v1.Taint{{Key: string(gpu), Effect: v1.TaintEffectNoSchedule}}
	case share < 25:
		node = newNode(i, 16000, 128<<10)
		node.Labels["pool"] = "memory"
	case share < 50:
		node = newNode(i, 8000, 32<<10)
		node.Labels["pool"] = "spot"
		node.Spec.Taints = []v1.Taint{{Key: "spot", Effect: v1.TaintEffectNoSchedule}}
	default:
		node = newNode(i, 16000, 64<<10)
		node.Labels["pool"] = "general"
	}
	return node
}

// newService returns a pod with a random mix of rules, in the namespace of a peer that it may want to be near.
func (s *Scenario) newService(app string, peer *v1.Pod, millicores, mebibytes int) *v1.Pod {
	pod := newPod(app, millicores, mebibytes)
	pod.Namespace = peer.Namespace
	pod.Labels["tier"], pod.Labels["pod-template-hash"] = pick(s.random, "web", "api", "worker"), fmt.Sprintf("%08x", s.random.Uint32())
	switch share := s.random.IntN(100); {
	case share < 2:
		pod.Spec.NodeSelector = labels{"pool": "gpu"}
		pod.Spec.Tolerations = []v1.Toleration{{Key: string(gpu), Operator: v1.TolerationOpExists}}
		resources := &pod.Spec.Containers[0].Resources
		resources.Requests[gpu] = resource.MustParse("1")
		resources.Limits = v1.ResourceList{gpu: resource.MustParse("1")}
	case share < 17:
		pod.Spec.NodeSelector = labels{"pool": "memory"}
	case share < 42:
		pod.Spec.Tolerations = []v1.Toleration{{Key: "spot", Operator: v1.TolerationOpExists}}
		requireNodes(pod, nodesWith("pool", v1.NodeSelectorOpIn, "spot", "general"), nodesWith("pool", v1.NodeSelectorOpIn, "spot"))
	}
	switch share := s.random.IntN(100); {
	case share < 20 && pod.Spec.NodeSelector == nil:
		requireApart(pod, appTerm(app, v1.LabelHostname))
	case share < 45:
		preferApart(pod, appTerm(app, v1.LabelHostname))
	case share < 70:
		spreadOut(pod)
	case share < 80 && peer.Name != "":
		preferNear(pod, appTerm(peer.Name, v1.LabelTopologyZone))
	}
	return pod
}
