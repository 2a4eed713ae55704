package shape

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/engine/devices/devicetest"
)

// The shapes in this file have eight GPUs on each node, each with a serial number of its own, and a random third of them held.

type gpuModel struct{ name, memory string }

var gpuModels = []gpuModel{{"h100", "80Gi"}, {"a100", "40Gi"}, {"a100", "80Gi"}, {"l4", "24Gi"}}

// addGPUNodes gives each node one of some models, and NICs that share PCIe roots with its GPUs.
func (s *Scenario) addGPUNodes(models []gpuModel, nics int) {
	s.addLikeNodes()
	s.add(devicetest.Class(devicetest.GPU), devicetest.Class(devicetest.NIC))
	for n, node := range s.nodes {
		var held []resourcev1.DeviceRequestAllocationResult
		var requests []resourcev1.DeviceRequest
		publish := func(driver string, count int, model gpuModel) {
			slice, request := devicetest.Slice(driver, node.Name), deviceRequest(driver, 0)
			for i := range count {
				d := devicetest.Device(fmt.Sprint(request.Name, "-", i), fmt.Sprintf("%016x", s.random.Uint64()), model.name, i*4/count)
				d.Capacity = map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{"memory": {Value: resource.MustParse(model.memory)}}
				if slice.Spec.Devices = append(slice.Spec.Devices, d); s.random.IntN(3) == 0 {
					held = append(held, resourcev1.DeviceRequestAllocationResult{Request: request.Name, Driver: driver, Pool: node.Name, Device: d.Name})
					request.Exactly.Count++
				}
			}
			if s.add(slice); request.Exactly.Count > 0 {
				requests = append(requests, request)
			}
		}
		if publish(devicetest.GPU, 8, pick(s.random, models...)); nics > 0 {
			publish(devicetest.NIC, nics, gpuModel{"cx7", "1Gi"})
		}
		if len(held) == 0 {
			continue
		}
		pod := replica(newPod("tenant", 100*len(held), 512*len(held)), n)
		allocation := &resourcev1.AllocationResult{
			Devices: resourcev1.DeviceAllocationResult{Results: held},
			NodeSelector: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{node.Name}},
			}}}},
		}
		s.add(devices.Reserved(claimFor(pod, resourcev1.DeviceClaim{Requests: requests}), allocation, pod.Name, types.UID("uid-"+pod.Name)))
		s.run(pod, node.Name)
	}
}

func deviceRequest(driver string, count int64, selectors ...string) resourcev1.DeviceRequest {
	return resourcev1.DeviceRequest{Name: driver[:3], Exactly: &resourcev1.ExactDeviceRequest{
		DeviceClassName: driver, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count, Selectors: devicetest.Selectors(selectors...),
	}}
}

func gpusOf(count int64, selectors ...string) resourcev1.DeviceClaim {
	return resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{deviceRequest(devicetest.GPU, count, selectors...)}}
}

// claimFor gives a pod a claim of its own.
func claimFor(pod *v1.Pod, wanted resourcev1.DeviceClaim) *resourcev1.ResourceClaim {
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: pod.Name, Namespace: pod.Namespace}, Spec: resourcev1.ResourceClaimSpec{Devices: wanted}}
	pod.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "devices", ResourceClaimName: &claim.Name}}
	return claim
}

// queueClaims queues pods that want each of these in turn.
func (s *Scenario) queueClaims(wanted ...resourcev1.DeviceClaim) {
	s.interleave([]*v1.Pod{newPod("train", 500, 2048)}, 0)
	for i, pod := range s.Backlog {
		s.Claims = append(s.Claims, claimFor(pod, wanted[i%len(wanted)]))
	}
}

func modelIs(name string) string {
	return fmt.Sprintf(`device.attributes["gpu.example.com"].model == %q`, name)
}

func memoryAtLeast(size string) string {
	return fmt.Sprintf(`device.capacity["gpu.example.com"].memory.compareTo(quantity(%q)) >= 0`, size)
}

func alikeGPUs(s *Scenario) {
	s.addGPUNodes(gpuModels[:1], 0)
	s.queueClaims(gpusOf(1, modelIs("h100")), gpusOf(2, modelIs("h100")))
}

func mixedGPUs(s *Scenario) {
	s.addGPUNodes(gpuModels, 0)
	s.queueClaims(gpusOf(1, modelIs("l4")), gpusOf(2, modelIs("h100")), gpusOf(4, memoryAtLeast("80Gi")), gpusOf(1),
		gpusOf(2, modelIs("a100"), memoryAtLeast("80Gi")), gpusOf(1, memoryAtLeast("40Gi")))
}

func withAlignedNIC(gpus int64) resourcev1.DeviceClaim {
	claim := gpusOf(gpus)
	claim.Requests = append(claim.Requests, deviceRequest(devicetest.NIC, 1))
	claim.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName("resource.kubernetes.io/pcieRoot"))}}
	return claim
}

func alignedGPUs(s *Scenario) {
	s.addGPUNodes(gpuModels[:1], 4)
	s.queueClaims(withAlignedNIC(1), withAlignedNIC(2))
}

// unplaceableGPUs has nine pods in ten that want a model that is not there, too many, or too many on one root.
func unplaceableGPUs(s *Scenario) {
	s.addGPUNodes(gpuModels, 4)
	wanted := []resourcev1.DeviceClaim{gpusOf(1)}
	for i := range int64(3) {
		wanted = append(wanted, gpusOf(1+i, modelIs("b200")), gpusOf(9+i, memoryAtLeast("80Gi")), withAlignedNIC(3+i))
	}
	s.queueClaims(wanted...)
}
