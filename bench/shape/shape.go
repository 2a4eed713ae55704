// Package shape generates the clusters and backlogs that berth is measured on.
// The same name and size always give the same objects.
package shape

import (
	"math/rand/v2"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
)

// A Shape is one kind of load on a scheduler.
type Shape struct {
	Name  string
	Core  bool // also raced end to end
	build func(*Scenario)
}

// All lists every shape.
var All = []Shape{
	{"basic", true, basic},
	{"node-affinity", true, nodeAffinity},
	{"anti-affinity", true, antiAffinity},
	{"preferred-anti-affinity", true, preferredAntiAffinity(v1.LabelHostname)},
	{"pod-affinity", true, podAffinity},
	{"spread", true, spread},
	{"fleet", true, fleet},
	{"unique", true, unique},
	{"preferred-anti-affinity-zone", false, preferredAntiAffinity(v1.LabelTopologyZone)},
	{"indexed", false, indexed},
	{"namespace-selector", false, namespaceSelector},
	{"preferred-affinity", false, preferredAffinity},
	{"services", false, services},
	{"nearly-full", false, nearlyFull},
	{"unplaceable", false, unplaceable},
	{"preemption", false, preemption},
	{"daemonset", false, daemonSet},
	{"zonal-volumes", false, zonalVolumes},
	{"most-allocated", false, mostAllocated},
	{"uneven-nodes", false, unevenNodes},
	{"churn", false, churn},
	{"many-preferences", false, manyPreferences},
	{"many-spreads", false, manySpreads},
	{"gpus-alike", true, alikeGPUs},
	{"gpus-mixed", true, mixedGPUs},
	{"gpus-aligned", true, alignedGPUs},
	{"gpus-unplaceable", false, unplaceableGPUs},
}

// Size scales a shape.
type Size struct {
	Nodes int
	// FleetPodsPerNode is how many pods run on each node of the fleet shapes. Zero means 6.
	FleetPodsPerNode int
}

// A Scenario is a cluster and the pods that wait to be scheduled on it.
type Scenario struct {
	Config  *configv1.KubeSchedulerConfiguration // nil for the defaults
	Cluster []runtime.Object
	Backlog []*v1.Pod
	Claims  []*resourcev1.ResourceClaim // of the backlog, which scheduling it changes
	// Churn, if any, holds for each pod of the backlog a change to make once it is placed.
	Churn []Change

	size   Size
	nodes  []*v1.Node
	random *rand.Rand
}

// A Change creates, replaces or deletes an object.
type Change struct {
	Object runtime.Object
	Delete bool
}

// Build generates the shape at one size.
func (s Shape) Build(size Size) *Scenario {
	if size.FleetPodsPerNode == 0 {
		size.FleetPodsPerNode = 6
	}
	scenario := &Scenario{size: size, random: rand.New(rand.NewPCG(uint64(size.Nodes), 0))}
	s.build(scenario)
	return scenario
}

// waiting is the length of a backlog, short enough to give each pod a node of its own.
func (s *Scenario) waiting() int { return min(2000, s.size.Nodes*2/5) }

func pick[E any](random *rand.Rand, choices ...E) E { return choices[random.IntN(len(choices))] }
