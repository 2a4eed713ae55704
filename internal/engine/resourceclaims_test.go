package engine_test

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/devices/devicetest"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/release"
)

// modelCluster has a node for each model, named after it, with one GPU.
func modelCluster(minor int, models ...string) *engine.Cluster {
	all := release.All()
	config, _ := profile.NewConfig(nil, all[slices.IndexFunc(all, func(r release.Release) bool { return r.Minor == minor })])
	c := engine.New(config)
	class := devicetest.Class(devicetest.GPU)
	class.Spec.ExtendedResourceName = new(backedResource)
	c.Apply(class)
	for _, model := range models {
		c.Apply(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: model}, Status: v1.NodeStatus{Allocatable: v1.ResourceList{v1.ResourcePods: resource.MustParse("110")}}})
		c.Apply(devicetest.Slice(devicetest.GPU, model, devicetest.Device("gpu", model, model, 0)))
	}
	return c
}

func TestEarlierChoicesOfDeviceScoreHigher(t *testing.T) {
	choice := func(model string) resourcev1.DeviceSubRequest {
		return resourcev1.DeviceSubRequest{
			Name: model, DeviceClassName: devicetest.GPU, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: 1,
			Selectors: devicetest.Selectors(`device.attributes["gpu.example.com"].model == "` + model + `"`),
		}
	}
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}}
	claim.Spec.Devices.Requests = []resourcev1.DeviceRequest{{Name: "gpu", FirstAvailable: []resourcev1.DeviceSubRequest{choice("h100"), choice("a100")}}}
	pod := &v1.Pod{Spec: v1.PodSpec{ResourceClaims: []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &claim.Name}}}}
	for minor, want := range map[int]struct {
		scores [2]int64
		node   string
	}{34: {node: "a100"}, 35: {[2]int64{174, 200}, "h100"}} {
		c := modelCluster(minor, "a100", "h100")
		c.Apply(claim)
		trace := c.Trace(pod)
		if got, node := [2]int64{trace[0].Scores["DynamicResources"], trace[1].Scores["DynamicResources"]}, c.Decide(pod).Node; got != want.scores || node != want.node {
			t.Errorf("1.%d: scores %v and node %s, want %v", minor, got, node, want)
		}
	}
}

func TestDevicesBackAnExtendedResource(t *testing.T) {
	pod := &v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: v1.ResourceList{backedResource: resource.MustParse("2")}}}}}}
	for minor, want := range map[int]string{35: "Insufficient " + backedResource, 36: "cannot allocate all claims"} {
		if got := modelCluster(minor, "l4").Decide(pod).Failure.Counts[0].Reason; got != want {
			t.Errorf("1.%d: %s, want %s", minor, got, want)
		}
	}
}
