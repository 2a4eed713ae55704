package devices_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/engine/devices/devicetest"
	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

const gpu, nic = devicetest.GPU, devicetest.NIC

// gpuCluster has on each node eight GPUs and four NICs, on four PCIe roots, and channels that all nodes share.
func gpuCluster(features devices.Features, nodes int) *cluster {
	c := newCluster(features, nodes)
	channels := devicetest.Slice(devicetest.Fabric, "all")
	channels.Spec.NodeName, channels.Spec.AllNodes = nil, new(true)
	for i := range 128 {
		channels.Spec.Devices = append(channels.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("channel-", i)})
	}
	c.put(channels, true)
	for _, driver := range []string{gpu, nic, devicetest.Fabric} {
		c.put(devicetest.Class(driver), true)
	}
	for n, node := range c.nodes {
		for driver, count := range map[string]int{gpu: 8, nic: 4} {
			s := devicetest.Slice(driver, node.Name)
			for i := range count {
				s.Spec.Devices = append(s.Spec.Devices, devicetest.Device(fmt.Sprint("d", i), fmt.Sprint(n, "-", i), []string{"l4", "h100"}[n%2], i*4/count))
			}
			c.put(s, true)
		}
	}
	return c
}

func ask(class string, count int64, selectors ...string) resourcev1.DeviceRequest {
	return resourcev1.DeviceRequest{Name: class[:3], Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: count, Selectors: devicetest.Selectors(selectors...)}}
}

func claimOf(requests ...resourcev1.DeviceRequest) resourcev1.ResourceClaimSpec {
	return resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: requests}}
}

func aligned(requests ...resourcev1.DeviceRequest) resourcev1.ResourceClaimSpec {
	spec := claimOf(requests...)
	spec.Devices.Constraints = []resourcev1.DeviceConstraint{{MatchAttribute: new(resourcev1.FullyQualifiedName("resource.kubernetes.io/pcieRoot"))}}
	return spec
}

func (c *cluster) fitting(claims []devices.Claim) (ids []nodeset.ID) {
	for v, nodes := range c.Demand(claims).Verdicts(c.all) {
		if v.Result == devices.Fits {
			ids = slices.AppendSeq(ids, nodes.IDs())
		}
	}
	return ids
}

func (c *cluster) place(t testing.TB, pod string, id nodeset.ID, spec resourcev1.ResourceClaimSpec) {
	claims := c.claimsFor(t, pod, spec)
	if !c.Allocate(claims, id) {
		t.Fatalf("%s does not fit", pod)
	}
	c.Commit(claims, pod, "")
}

const isH100 = `device.attributes["gpu.example.com"].model == "h100"`

func TestAlikeNodesAndDevicesShareTheWork(t *testing.T) {
	c, random := gpuCluster(early, 200), rand.New(rand.NewPCG(1, 1))
	specs := []resourcev1.ResourceClaimSpec{claimOf(ask(gpu, 1, isH100)), aligned(ask(gpu, 1), ask(nic, 1)), claimOf(ask(gpu, 2), ask(devicetest.Fabric, 1))}
	for i := range 360 {
		pod, spec := fmt.Sprint("p", i), specs[i%3]
		ids := c.fitting(c.claimsFor(t, pod, spec))
		c.place(t, pod, ids[random.IntN(len(ids))], spec)
	}
	if c.Runs() > 40 || c.Evaluations() > 15 {
		t.Errorf("the allocator ran %d times and CEL %d, for 360 pods on 200 nodes", c.Runs(), c.Evaluations())
	}
}

func TestExplainNamesWhatIsLacking(t *testing.T) {
	c := gpuCluster(early, 2)
	c.put(devicetest.Class("tpu.example.com"), true)
	c.place(t, "trainer", 1, claimOf(ask(gpu, 7)))
	second := ask(gpu, 5)
	second.Name = "more"
	for want, spec := range map[devices.Lack]resourcev1.ResourceClaimSpec{
		devices.EmptyClass:   claimOf(ask(gpu, 1), ask("tpu.example.com", 1)),
		devices.Unmatched:    claimOf(ask(gpu, 1, isH100, `device.attributes["gpu.example.com"].numa == 7`)),
		devices.TooFew:       claimOf(ask(gpu, 9)),
		devices.Held:         claimOf(ask(gpu, 2, isH100)),
		devices.Unaligned:    aligned(ask(gpu, 3), ask(nic, 1)),
		devices.Incompatible: claimOf(ask(gpu, 5), second),
		devices.Broken:       claimOf(ask(gpu, 1, `device.attributes["gpu.example.com"].colour == "red"`)),
	} {
		s := c.Explain(c.claimsFor(t, "p", spec), c.all)
		if s == nil || s.Lack != want {
			t.Fatalf("got %+v, want lack %d", s, want)
		}
		if first := s.Supplies[0]; want == devices.Held && (len(first.Holders) != 7 || first.Holders[0].Pods[0] != "trainer" || first.MostFree != devices.NodeCount{Node: "n1", Devices: 1}) {
			t.Errorf("the supply is %+v", first)
		}
	}
	c.Vacate("", "trainer")
	if s := c.Explain(c.claimsFor(t, "p", claimOf(ask(gpu, 8, isH100))), c.all); s != nil {
		t.Errorf("with the trainer gone: %+v", s)
	}
}

func TestAnIncompletePoolServesOnlyOnEarlyReleases(t *testing.T) {
	for _, whole := range []bool{false, true} {
		c, slice := newCluster(devices.Features{WholePools: whole}, 1), devicetest.Slice(gpu, "n0", resourcev1.Device{Name: "d"})
		slice.Spec.Pool.ResourceSliceCount = 2
		c.put(devicetest.Class(gpu), true)
		c.put(slice, true)
		if fits := len(c.fitting(c.claimsFor(t, "p", claimOf(ask(gpu, 1))))) > 0; fits == whole {
			t.Errorf("with WholePools %t, fits is %t", whole, fits)
		}
	}
}

func TestAnAssumedAllocationHoldsUntilItsLastPodLetsGo(t *testing.T) {
	c := gpuCluster(early, 1)
	all, one := c.claimsFor(t, "all", claimOf(ask(gpu, 8))), c.claimsFor(t, "one", claimOf(ask(gpu, 1)))
	c.Allocate(all, 0)
	shared := slices.Clone(all)
	c.Assume("a", all, +1)
	c.Assume("b", shared, +1)
	c.Apply(all[0].Object.DeepCopy(), true) // news from before the allocation was written
	if c.Assume("a", all, -1); len(c.fitting(one)) > 0 {
		t.Error("a device was given away twice")
	}
	if c.Assume("b", shared, -1); len(c.fitting(one)) == 0 {
		t.Error("the devices did not come back")
	}
}

func TestAnInitContainerBorrowsExtendedResources(t *testing.T) {
	c, class := gpuCluster(late, 1), devicetest.Class(gpu)
	class.Spec.ExtendedResourceName = new("example.com/gpu")
	c.put(class, true)
	wanting := func(name, amount string) v1.Container {
		return v1.Container{Name: name, Resources: v1.ResourceRequirements{Requests: v1.ResourceList{"example.com/gpu": resource.MustParse(amount)}}}
	}
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: v1.PodSpec{
		InitContainers: []v1.Container{wanting("init", "4")}, Containers: []v1.Container{wanting("a", "1"), wanting("b", "2")},
	}}
	claims := []devices.Claim{c.ExtendedClaim(pod, []v1.ResourceName{"example.com/gpu"})}
	if !c.Allocate(claims, 0) || len(claims[0].Allocation.Devices.Results) != 4 || len(claims[0].Mappings) != 5 {
		t.Errorf("got %+v", claims[0])
	}
}

func BenchmarkVerdictsAndAllocation(b *testing.B) {
	c := gpuCluster(early, 1000)
	claims := c.claimsFor(b, "p", aligned(ask(gpu, 1), ask(nic, 1)))
	for i := 0; b.Loop(); i++ {
		own := slices.Clone(claims)
		c.Demand(own).Verdicts(c.all)
		c.Allocate(own, nodeset.ID(i%1000))
		c.Assume("p", own, +1)
		c.Assume("p", own, -1)
	}
}
