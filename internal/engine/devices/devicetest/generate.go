// Package devicetest makes random device classes, slices and claims for tests.
package devicetest

import (
	"fmt"
	"math/rand/v2"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine/devices"
)

// The drivers, each with a class of its name.
const (
	GPU    = "gpu.example.com"
	NIC    = "nic.example.com"
	Fabric = "fabric.example.com"
)

const (
	largeGPU = "large-gpu"
	pcieRoot = "resource.kubernetes.io/pcieRoot"
)

// A Generator uses the features that are on.
type Generator struct {
	*rand.Rand
	devices.Features
	// Faults adds what ends in an error, or may: selectors that fail, and pools that are incomplete or invalid.
	Faults bool
}

func (g Generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[E any](g Generator, from ...E) E { return from[g.IntN(len(from))] }

// Selectors wraps CEL expressions.
func Selectors(expressions ...string) (list []resourcev1.DeviceSelector) {
	for _, e := range expressions {
		list = append(list, resourcev1.DeviceSelector{CEL: &resourcev1.CELDeviceSelector{Expression: e}})
	}
	return list
}

// Class returns the class of all a driver's devices.
func Class(driver string) *resourcev1.DeviceClass {
	return &resourcev1.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: driver},
		Spec:       resourcev1.DeviceClassSpec{Selectors: Selectors(fmt.Sprintf("device.driver == %q", driver))},
	}
}

// Classes returns all that claims name.
func (g Generator) Classes() []*resourcev1.DeviceClass {
	large := Class(GPU)
	large.Name = largeGPU
	large.Spec.Selectors = append(large.Spec.Selectors, Selectors(
		fmt.Sprintf(`device.capacity["gpu.example.com"].memory.compareTo(quantity(%q)) >= 0`, pick(g, "40Gi", "80Gi")))...)
	return []*resourcev1.DeviceClass{Class(GPU), Class(NIC), Class(Fabric), large}
}

// Slice returns a pool of one slice, on one node.
func Slice(driver, node string, list ...resourcev1.Device) *resourcev1.ResourceSlice {
	return &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: node + "-" + driver},
		Spec: resourcev1.ResourceSliceSpec{
			Driver: driver, NodeName: &node, Devices: list,
			Pool: resourcev1.ResourcePool{Name: node, Generation: 1, ResourceSliceCount: 1},
		},
	}
}

// Device returns one with a serial number, on a PCIe root.
func Device(name, serial, model string, root int) resourcev1.Device {
	return resourcev1.Device{Name: name, Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
		"uuid":   {StringValue: &serial},
		"model":  {StringValue: &model},
		"numa":   {IntValue: new(int64(root / 2))},
		pcieRoot: {StringValue: new(fmt.Sprintf("pci0000:%02d", root))},
	}}
}

var memory = map[string]string{"l4": "24Gi", "a100": "40Gi", "h100": "80Gi"}

// NodeSlices returns the slices of one node's GPUs and NICs.
func (g Generator) NodeSlices(node string) []*resourcev1.ResourceSlice {
	var gpus, nics []resourcev1.Device
	model, partitioned := pick(g, "l4", "a100", "h100"), g.PartitionableDevices && g.oneIn(3)
	for i := range pick(g, 0, 1, 2, 4, 4, 6) {
		if g.oneIn(8) {
			model = pick(g, "l4", "a100", "h100")
		}
		d := Device(fmt.Sprint("gpu-", i), fmt.Sprint(node, "-", i), model, i/2)
		d.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse(memory[model])}}
		if partitioned {
			d.ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: "card", Counters: cores(pick(g, "1", "1", "2"))}}
		}
		gpus = append(gpus, g.vary(d))
	}
	for i := range pick(g, 0, 1, 2, 3) {
		d := Device(fmt.Sprint("nic-", i), fmt.Sprint(node, "-", i), "cx7", pick(g, i, i, 2))
		if g.ConsumableCapacity && g.oneIn(2) {
			d.AllowMultipleAllocations = new(true)
			d.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"bandwidth": {Value: resource.MustParse("100G")}}
		}
		nics = append(nics, g.vary(d))
	}
	pool := []*resourcev1.ResourceSlice{Slice(GPU, node, gpus...)}
	another := func(list ...resourcev1.Device) *resourcev1.ResourceSlice {
		s := Slice(GPU, node, list...)
		s.Name += fmt.Sprint("-", len(pool))
		pool = append(pool, s)
		return s
	}
	if len(gpus) > 2 && g.oneIn(3) {
		pool[0].Spec.Devices = gpus[2:]
		another(gpus[:2]...)
	}
	if partitioned {
		another().Spec.SharedCounters = []resourcev1.CounterSet{{Name: "card", Counters: cores(pick(g, "2", "4"))}}
	}
	if g.Faults && g.oneIn(15) {
		another(gpus[:len(gpus)/2]...)
	}
	count := int64(len(pool))
	if g.Faults && g.oneIn(15) {
		count++
	}
	for _, s := range pool {
		s.Spec.Pool.Generation, s.Spec.Pool.ResourceSliceCount = 2, count
	}
	if g.oneIn(12) {
		another(Device("gpu-old", "old", "h100", 0)) // of the generation before
	}
	return append(pool, Slice(NIC, node, nics...))
}

func cores(amount string) map[string]resourcev1.Counter {
	return map[string]resourcev1.Counter{"cores": {Value: resource.MustParse(amount)}}
}

func (g Generator) vary(d resourcev1.Device) resourcev1.Device {
	if g.oneIn(12) {
		delete(d.Attributes, pcieRoot)
	}
	if g.DeviceTaints && g.oneIn(8) {
		d.Taints = []resourcev1.DeviceTaint{{Key: "example.com/hot", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
	}
	if g.BindingConditions && g.oneIn(12) {
		d.BindingConditions, d.BindingFailureConditions, d.BindsToNode = []string{"Attached"}, []string{"Failed"}, new(true)
	}
	return d
}

// SharedSlice returns a pool of channels for all nodes, or for those with a label.
func (g Generator) SharedSlice(name, label string, values ...string) *resourcev1.ResourceSlice {
	selector := func() *v1.NodeSelector {
		return &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{
			{Key: label, Operator: v1.NodeSelectorOpIn, Values: []string{pick(g, values...)}},
		}}}}
	}
	s := Slice(Fabric, name)
	s.Spec.NodeName = nil
	for i := range pick(g, 1, 3, 8) {
		s.Spec.Devices = append(s.Spec.Devices, g.vary(Device(fmt.Sprint("channel-", i), name, "link", i/6)))
	}
	switch {
	case g.PartitionableDevices && g.oneIn(3):
		s.Spec.PerDeviceNodeSelection = new(true)
		for i := range s.Spec.Devices {
			s.Spec.Devices[i].NodeSelector = selector()
		}
	case g.oneIn(3):
		s.Spec.AllNodes = new(true)
	default:
		s.Spec.NodeSelector = selector()
	}
	return s
}

// ClaimSpec returns one with its defaults.
func (g Generator) ClaimSpec() resourcev1.ResourceClaimSpec {
	var claim resourcev1.DeviceClaim
	var names []string
	counted := true
	for i := range pick(g, 1, 1, 1, 2, 2, 3) {
		r := resourcev1.DeviceRequest{Name: fmt.Sprint("r", i)}
		if names = append(names, r.Name); g.PrioritizedList && g.oneIn(4) {
			for j := range 2 + g.IntN(2) {
				e := g.exactRequest()
				r.FirstAvailable = append(r.FirstAvailable, resourcev1.DeviceSubRequest{
					Name: fmt.Sprint("s", j), DeviceClassName: e.DeviceClassName, Selectors: e.Selectors,
					AllocationMode: e.AllocationMode, Count: e.Count, Tolerations: e.Tolerations, Capacity: e.Capacity,
				})
				counted = counted && e.Count > 0
			}
			names = append(names, r.Name+"/s0")
		} else {
			if r.Exactly = g.exactRequest(); g.AdminAccess && g.oneIn(15) {
				r.Exactly.AdminAccess = new(true)
			}
			counted = counted && r.Exactly.Count > 0
		}
		claim.Requests = append(claim.Requests, r)
	}
	for (counted || g.Faults) && g.oneIn(3) && len(claim.Constraints) < 2 {
		c := resourcev1.DeviceConstraint{MatchAttribute: new(pick[resourcev1.FullyQualifiedName](g, pcieRoot, pcieRoot, GPU+"/numa", GPU+"/model"))}
		if g.ConsumableCapacity && g.oneIn(3) {
			c.MatchAttribute, c.DistinctAttribute = nil, c.MatchAttribute
		}
		for _, name := range names {
			if g.oneIn(2) {
				c.Requests = append(c.Requests, name)
			}
		}
		claim.Constraints = append(claim.Constraints, c)
	}
	return resourcev1.ResourceClaimSpec{Devices: claim}
}

func (g Generator) exactRequest() *resourcev1.ExactDeviceRequest {
	r := &resourcev1.ExactDeviceRequest{
		DeviceClassName: pick(g, GPU, GPU, GPU, largeGPU, NIC, NIC, Fabric),
		AllocationMode:  resourcev1.DeviceAllocationModeExactCount, Count: pick[int64](g, 1, 1, 1, 1, 2, 2, 3),
	}
	if g.oneIn(12) {
		r.AllocationMode, r.Count = resourcev1.DeviceAllocationModeAll, 0
	}
	if r.DeviceClassName == GPU && g.oneIn(2) {
		r.Selectors = Selectors(pick(g,
			`device.attributes["gpu.example.com"].model == "h100"`,
			`device.attributes["gpu.example.com"]["model"] in ["l4", "a100"]`,
			`device.attributes["gpu.example.com"].uuid.endsWith("1")`,
			`has(device.attributes["resource.kubernetes.io"].pcieRoot)`,
			`device.attributes["resource.kubernetes.io"].?pcieRoot.orValue("") != "pci0000:00"`,
			`cel.bind(g, device.attributes["gpu.example.com"], g.numa == 1 || g.model.startsWith("h"))`,
			`device.attributes["gpu.example.com"]["mo" + "del"] != "l4"`,
			`device.capacity["gpu.example.com"].memory.isLessThan(quantity("50Gi"))`,
		))
	}
	if g.Faults && g.oneIn(25) {
		r.Selectors = Selectors(`device.attributes["resource.kubernetes.io"].pcieRoot != ""`)
	}
	if g.DeviceTaints && g.oneIn(3) {
		r.Tolerations = []resourcev1.DeviceToleration{{Key: "example.com/hot", Operator: resourcev1.DeviceTolerationOpExists}}
	}
	if g.ConsumableCapacity && r.DeviceClassName == NIC && !g.oneIn(3) {
		r.Capacity = &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{"bandwidth": resource.MustParse(pick(g, "30G", "60G"))}}
	}
	return r
}
