package serve_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/engine/devices/devicetest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

func gpus(node string, count int) *resourcev1.ResourceSlice {
	slice := devicetest.Slice(devicetest.GPU, node)
	for i := range count {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: fmt.Sprint("gpu-", i)})
	}
	return slice
}

func gpuClaim(name string) *resourcev1.ResourceClaim {
	return &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
		Spec: resourcev1.ResourceClaimSpec{Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{
			{Name: "gpu", Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: devicetest.GPU}},
		}}},
	}
}

func claiming(name string) func(*v1.Pod) {
	return func(p *v1.Pod) {
		p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimName: &name}}
	}
}

func (w *world) resourceClaim(name string) *resourcev1.ResourceClaim {
	w.t.Helper()
	claim, err := w.Client.ResourceV1().ResourceClaims("default").Get(w.ctx, name, metav1.GetOptions{})
	must(w.t, err)
	return claim
}

func TestClaimsAreAllocatedSharedAndReused(t *testing.T) {
	w := newWorld(t)
	controllers, err := w.StartControllers(w.ctx, kubetest.ControllerOptions{Controllers: []string{"resourceclaim-controller"}})
	must(t, err)
	t.Cleanup(controllers.Stop)
	w.load(newNode("a", "8"), newNode("b", "8"), devicetest.Class(devicetest.GPU), gpus("b", 1),
		&resourcev1.ResourceClaimTemplate{ObjectMeta: metav1.ObjectMeta{Name: "own"}, Spec: resourcev1.ResourceClaimTemplateSpec{Spec: gpuClaim("").Spec}},
		newPod("one", "1", claiming("shared")), newPod("two", "1", claiming("shared")))
	w.start(w.Kubeconfig).waitForMetric(`scheduler_pending_pods{queue="unschedulable"} 2`)
	if c := conditionOf(w.pod("one"), v1.PodScheduled); c.Reason != "" {
		t.Errorf("a pod whose claim is not there yet has %+v", c)
	}
	w.load(gpuClaim("shared"))
	w.boundTo("one", "b")
	w.boundTo("two", "b")
	if c := w.resourceClaim("shared"); len(c.Status.ReservedFor) != 2 || !slices.Contains(c.Finalizers, resourcev1.Finalizer) {
		t.Errorf("the claim is %v", c)
	}

	w.load(newPod("three", "1", func(p *v1.Pod) {
		p.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: new("own")}}
	}))
	w.pending("three", v1.PodReasonUnschedulable, "2 cannot allocate all claims")
	w.deletePod("one")
	w.deletePod("two")
	w.boundTo("three", "b")
}

func TestIdleClaimIsAllocatedAnewWhereThePodFits(t *testing.T) {
	w := newWorld(t)
	claim := gpuClaim("idle")
	claim.Status.Allocation = &resourcev1.AllocationResult{
		Devices: resourcev1.DeviceAllocationResult{Results: []resourcev1.DeviceRequestAllocationResult{{Request: "gpu", Driver: devicetest.GPU, Pool: "small", Device: "gpu-0"}}},
		NodeSelector: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{"small"}},
		}}}},
	}
	w.load(newNode("small", "1"), newNode("large", "8"), devicetest.Class(devicetest.GPU), gpus("small", 1), gpus("large", 1), claim, newPod("p", "4", claiming("idle")))
	w.start(w.Kubeconfig)
	w.boundTo("p", "large")
	if pool := w.resourceClaim("idle").Status.Allocation.Devices.Results[0].Pool; pool != "large" {
		t.Errorf("the claim has a device of %s", pool)
	}
}

func TestRoleWithoutDevicesSchedulesTheOtherPods(t *testing.T) {
	w := newWorld(t)
	w.kubectl("apply", "-k", fixture.Path(t, "deploy"))
	roles := w.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(w.ctx, "berth", metav1.GetOptions{})
	must(t, err)
	for i, rule := range role.Rules {
		if slices.Contains(rule.APIGroups, resourcev1.GroupName) {
			role.Rules[i].APIGroups = []string{"example.com"}
		}
	}
	_, err = roles.Update(w.ctx, role, metav1.UpdateOptions{})
	must(t, err)
	w.load(newNode("a", "8"), devicetest.Class(devicetest.GPU), gpus("a", 1), gpuClaim("gpu"), newPod("plain", "1"), newPod("gpu", "1", claiming("gpu")))
	d := w.start(w.kubeconfig(w.Config.Host, strings.TrimSpace(w.kubectl("-n", "kube-system", "create", "token", "berth"))))
	w.bound("plain")
	d.waitForReadiness(true)
	w.pending("gpu", v1.PodReasonSchedulerError, "cannot read deviceclasses.resource.k8s.io")
	w.kubectl("apply", "-k", fixture.Path(t, "deploy"))
	w.bound("gpu")
}

// A deviceTrial has more claims than devices, so a device that berth wrongly frees is given twice, and one that it leaks stays idle.
type deviceTrial struct {
	*trial
}

const trialDevices = trialNodes * 4

func newDeviceTrial(t *testing.T) *deviceTrial {
	w := newWorld(t)
	objects := []runtime.Object{devicetest.Class(devicetest.GPU)}
	for i := range trialNodes {
		objects = append(objects, newNode(fmt.Sprint("n", i), "64"), gpus(fmt.Sprint("n", i), trialDevices/trialNodes))
	}
	for i := range trialDevices + 16 {
		name := fmt.Sprint("p", i)
		objects = append(objects, gpuClaim(name), newPod(name, "1", claiming(name)))
	}
	w.load(objects...)
	return &deviceTrial{trial: &trial{world: w, proxy: w.newProxy()}}
}

// onAllocation hands f each write of a claim's status, numbered from 1.
func (tr *deviceTrial) onAllocation(f func(nth int64, r *request)) *atomic.Int64 {
	var count atomic.Int64
	tr.proxy.intercept(func(r *request) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/resourceclaims/") {
			f(count.Add(1), r)
		} else {
			r.pass()
		}
	})
	return &count
}

// judge knows nothing of the engine. No controller runs and every pod fits on every node, so nothing is ever deallocated and a fault stays to be seen.
func (tr *deviceTrial) judge() {
	tr.t.Helper()
	tr.eventually(func() error {
		pods, err := tr.Client.CoreV1().Pods("default").List(tr.ctx, metav1.ListOptions{})
		must(tr.t, err)
		claims, err := tr.Client.ResourceV1().ResourceClaims("default").List(tr.ctx, metav1.ListOptions{})
		must(tr.t, err)
		holders, nodes := map[string]string{}, map[types.UID]string{}
		for _, c := range claims.Items {
			if c.Status.Allocation == nil {
				continue
			}
			r := c.Status.Allocation.Devices.Results[0]
			if other := holders[r.Pool+"/"+r.Device]; other != "" {
				tr.t.Fatalf("%s/%s is in both %s and %s", r.Pool, r.Device, other, c.Name)
			}
			holders[r.Pool+"/"+r.Device], nodes[c.Status.ReservedFor[0].UID] = c.Name, r.Pool
		}
		for _, pod := range pods.Items {
			switch node := pod.Spec.NodeName; {
			case node != "" && node != nodes[pod.UID]:
				tr.t.Fatalf("%s is on %s, and its device on %q", pod.Name, node, nodes[pod.UID])
			case node == "" && (nodes[pod.UID] != "" || conditionOf(&pod, v1.PodScheduled).Reason != v1.PodReasonUnschedulable):
				return fmt.Errorf("%s is pending with a device on %q and %+v", pod.Name, nodes[pod.UID], conditionOf(&pod, v1.PodScheduled))
			}
		}
		if len(holders) < trialDevices {
			return fmt.Errorf("only %d of %d devices are in use", len(holders), trialDevices)
		}
		return nil
	})
}

func TestFaultKilledWhileAllocating(t *testing.T) {
	tr, release := newDeviceTrial(t), make(chan struct{})
	var stalled atomic.Int64
	tr.onAllocation(func(nth int64, r *request) {
		if nth <= 6 {
			r.pass()
			return
		}
		if nth%2 == 0 {
			r.deliver()
		}
		stalled.Add(1)
		r.await(release)
	})
	first := tr.serve()
	tr.until("every allocation is under way", func() bool { return stalled.Load() == trialDevices-6 })
	first.Stop()
	tr.proxy.intercept(nil)
	tr.serve()
	tr.judge()
}

func TestFaultAllocationsAreLostRefusedOrUnanswered(t *testing.T) {
	tr := newDeviceTrial(t)
	tr.onAllocation(func(nth int64, r *request) {
		switch {
		case nth > 40:
			r.pass()
		case nth%4 == 0:
			r.deliver()
			r.hangUp()
		case nth%4 == 1:
			r.fail(http.StatusBadGateway)
		case nth%4 == 2:
			r.fail(http.StatusForbidden)
		default:
			r.pass()
		}
	})
	thaw := tr.proxy.freeze("resourceclaims") // what landed without an answer is not seen either
	d := tr.serve()
	tr.until("pods have been tried again", func() bool {
		return strings.Count(d.log(), "A write failed") >= 25 && len(tr.events("reason=FailedScheduling")) >= 30
	})
	thaw()
	tr.judge()
}

func TestFaultPodsGoWhileTheirClaimsAreUnseen(t *testing.T) {
	tr := newDeviceTrial(t)
	written := tr.onAllocation(func(_ int64, r *request) { r.pass() })
	thaw := tr.proxy.freeze("resourceclaims")
	tr.serve()
	tr.until("every device is given out", func() bool { return len(tr.events("reason=Scheduled")) == trialDevices })
	for _, e := range tr.events("reason=Scheduled")[:8] {
		tr.deletePod(e.InvolvedObject.Name)
	}
	tr.load(newPod("plain", "1"))
	tr.bound("plain") // so the deletions have been seen
	tr.deletePod("plain")
	thaw()
	if tr.judge(); written.Load() != trialDevices {
		t.Errorf("%d allocations were written for %d devices", written.Load(), trialDevices)
	}
}

func TestExtendedResourcesAndBindingConditions(t *testing.T) {
	const gates = "--feature-gates=DRAExtendedResource=true,DRADeviceBindingConditions=true"
	w := &world{kubetest.New(t, gates), t, t.Context()}
	class, slice := devicetest.Class(devicetest.GPU), gpus("b", 1)
	class.Spec.ExtendedResourceName = new("example.com/gpu")
	slice.Spec.Devices[0].BindingConditions, slice.Spec.Devices[0].BindingFailureConditions = []string{"Attached"}, []string{"Failed"}
	w.load(newNode("a", "8"), newNode("b", "8"), class, slice, newPod("p", "1", func(p *v1.Pod) {
		p.Spec.Containers[0].Resources.Limits = v1.ResourceList{"example.com/gpu": resource.MustParse("1")}
	}))
	w.start(w.Kubeconfig, gates)
	var claim *resourcev1.ResourceClaim
	w.until("the pod's status names an allocated claim", func() bool {
		if named := w.pod("p").Status.ExtendedResourceClaimStatus; named != nil {
			claim = w.resourceClaim(named.ResourceClaimName)
		}
		return claim != nil && claim.Status.Allocation != nil
	})
	w.load(newPod("later", "1"))
	if w.bound("later"); w.pod("p").Spec.NodeName != "" {
		t.Fatal("the pod was bound before its device was ready")
	}
	claim.Status.Devices = []resourcev1.AllocatedDeviceStatus{{Driver: devicetest.GPU, Pool: "b", Device: "gpu-0", Conditions: []metav1.Condition{
		{Type: "Attached", Status: metav1.ConditionTrue, Reason: "Done", LastTransitionTime: metav1.Now()},
	}}}
	_, err := w.Client.ResourceV1().ResourceClaims("default").UpdateStatus(w.ctx, claim, metav1.UpdateOptions{})
	must(t, err)
	w.boundTo("p", "b")
}
