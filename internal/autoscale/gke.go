package autoscale

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/autoscale/machine"
)

// The pools that stand for all those that GKE would create.
const (
	autopilotPool   = "autopilot"
	provisionedPool = "auto-provisioned"
)

var autopilotClasses = []string{"Accelerator", "Balanced", "Performance", "Scale-Out"}

// classOfCompute is what berth reads of a ComputeClass.
type classOfCompute struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Priorities           []priority `json:"priorities"`
		NodePoolAutoCreation struct {
			Enabled bool `json:"enabled"`
		} `json:"nodePoolAutoCreation"`
		Autopilot struct {
			Enabled bool `json:"enabled"`
		} `json:"autopilot"`
		WhenUnsatisfiable string `json:"whenUnsatisfiable"`
	} `json:"spec"`
}

type priority struct {
	MachineFamily string   `json:"machineFamily"`
	MachineType   string   `json:"machineType"`
	MinCores      int64    `json:"minCores"`
	MinMemoryGB   int64    `json:"minMemoryGb"`
	Spot          bool     `json:"spot"`
	NodePools     []string `json:"nodepools"`
	GPU           struct {
		Type  string `json:"type"`
		Count int64  `json:"count"`
	} `json:"gpu"`
}

func (p *priority) allows(t *machine.Type) bool {
	return len(p.NodePools) == 0 && cmp.Or(p.MachineFamily, t.Family) == t.Family && cmp.Or(p.MachineType, t.Name) == t.Name &&
		t.CPUs >= p.MinCores && t.MemoryMiB >= p.MinMemoryGB<<10 && cmp.Or(p.GPU.Type, t.GPUName) == t.GPUName && t.GPUs() >= p.GPU.Count
}

func isAutopilot(node *v1.Node) bool { return strings.HasPrefix(node.Name, "gk3-") }

// provision adds a pool for Autopilot or node auto-provisioning, and one for each ComputeClass that creates its own.
func (s *Set) provision(nodes []*v1.Node, classes []*classOfCompute) {
	autopilot := slices.ContainsFunc(nodes, isAutopilot)
	provisioned := slices.ContainsFunc(nodes, func(node *v1.Node) bool { return strings.HasPrefix(node.Labels[gkePool], "nap-") })
	machines := newFleet(gkeProvider, machine.Kubelet{}, s.Machines)
	add := func(name string, managed bool, l *launcher, capacityTypes ...string) {
		l.fleet = machines
		l.requirements.narrow(v1.LabelOSStable, oneOf("linux"))
		l.prepare(s.seen, s.seen.zonesOf(&nodeClass{}), capacityTypes...)
		pool := s.pool(name)
		pool.launcher, pool.Scaler, pool.unbounded = l, AutoProvisioning, !managed
		if managed {
			pool.Scaler = Autopilot
		}
	}
	// GKE launches Arm machines only for pods that ask, and takes e2 unless told otherwise.
	plainFirst := func(t *machine.Type) int {
		return slices.Index([]bool{t.Family == "e2", t.Arch == "amd64", true}, true)
	}
	if autopilot {
		add(autopilotPool, true, &launcher{requirements: requirements{computeClass: oneOf(autopilotClasses...).orAbsent()}, rank: plainFirst}, onDemand, spot)
	} else if provisioned {
		add(provisionedPool, false, &launcher{requirements: requirements{}, rank: plainFirst}, onDemand, spot)
	}
	for _, class := range classes {
		spec, name := &class.Spec, class.Metadata.Name
		if !autopilot && !spec.Autopilot.Enabled && !spec.NodePoolAutoCreation.Enabled {
			continue
		}
		var capacityTypes []string
		for _, p := range spec.Priorities {
			if capacity := cmp.Or(when(p.Spot, spot), onDemand); !slices.Contains(capacityTypes, capacity) {
				capacityTypes = append(capacityTypes, capacity)
			}
		}
		if capacityTypes == nil {
			capacityTypes = []string{onDemand}
		}
		l := &launcher{requirements: requirements{computeClass: oneOf(name)}, weight: 1, selectedBy: when(name != "default", computeClass)}
		l.rank = func(t *machine.Type) int {
			rank := slices.IndexFunc(spec.Priorities, func(p priority) bool { return p.allows(t) })
			if rank < 0 && (len(spec.Priorities) == 0 || spec.WhenUnsatisfiable == "ScaleUpAnyway") {
				rank = len(spec.Priorities)
			}
			return 3*rank + plainFirst(t)
		}
		add("class-"+name, autopilot || spec.Autopilot.Enabled, l, capacityTypes...)
	}
}
