package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/engine/devices/devicetest"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// TestEngineEqualsKubeSchedulerWithClaims is the differential test for devices. BERTH_CLAIM_DECISIONS sets how long.
// The later features run on the same binary, behind their gates. Two cannot: the API of
// partitions has changed since, and consumable capacity crashes it.
func TestEngineEqualsKubeSchedulerWithClaims(t *testing.T) {
	for name, gates := range map[string]release.Gates{
		"default": nil,
		"gates":   {"DRADeviceTaints": true, "DRADeviceBindingConditions": true, "DRAExtendedResource": true},
	} {
		t.Run(name, func(t *testing.T) {
			flags := gateFlags(gates)
			c := kubetest.New(t, append(flags, "--disable-admission-plugins=Priority", "--runtime-config=resource.k8s.io/v1alpha3=true")...)
			r, _ := c.Release(t).Under(gates)
			if !r.Has(release.DynamicResourceAllocation) {
				t.Skip(r, "has no resource claims")
			}
			ps, outcomes := profiles{defaultProfile(v1.DefaultSchedulerName)}, map[string]int{}
			scheduler := startOracle(t, c, ps, flags...)
			for seed := range uint64(fixture.Count(t, "BERTH_CLAIM_DECISIONS", 100)+decisionsPerCluster-1) / decisionsPerCluster {
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
					d := claimDuel{
						duel: duel{emptyPair(t, seed, r, ps, 0), c, scheduler, outcomes},
						dice: devicetest.Generator{Rand: rand.New(rand.NewPCG(seed, 1)), Features: devices.FeaturesOf(r)},
					}
					d.run()
				})
			}
			t.Log("outcomes:", outcomes)
		})
	}
}

type claimDuel struct {
	duel
	dice devicetest.Generator
}

const (
	claimsNamespace = "ml"
	backedResource  = "example.com/gpu"
)

func (d claimDuel) oneIn(n int) bool { return d.dice.IntN(n) == 0 }

func (d claimDuel) create(o object) { d.commit(change{object: o}) }

func (d claimDuel) run() {
	d.must(d.real.Wipe(d.t.Context()))
	d.create(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: claimsNamespace, Labels: map[string]string{resourcev1.DRAAdminNamespaceLabelKey: "true"}}})
	for i, class := range d.dice.Classes() {
		if i == 0 && d.dice.ExtendedResources {
			class.Spec.ExtendedResourceName = new(backedResource)
		}
		d.create(class)
	}
	for i := range 3 + d.dice.IntN(5) {
		name := fmt.Sprint("n", i)
		size := v1.ResourceList{v1.ResourceCPU: resource.MustParse(fmt.Sprint(2 + d.dice.IntN(4))), v1.ResourceMemory: resource.MustParse("64Gi"), v1.ResourcePods: resource.MustParse("110")}
		if d.oneIn(4) {
			size[backedResource] = resource.MustParse("2")
		}
		d.create(&v1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"rack": fmt.Sprint(i % 3)}},
			Status:     v1.NodeStatus{Capacity: size, Allocatable: size},
		})
		for _, slice := range d.dice.NodeSlices(name) {
			d.create(slice)
		}
	}
	d.create(d.dice.SharedSlice("fabric", "rack", "0", "1"))
	for i := range decisionsPerCluster {
		d.disturb()
		d.decide(d.draft(fmt.Sprint("p", i)))
	}
}

// disturb takes away a pod, whose claims stay allocated, or a claim, or now and then a slice.
func (d claimDuel) disturb() {
	remove := func(n int, at func(int) object) {
		if n > 0 {
			d.commit(change{at(d.dice.IntN(n)), true})
		}
	}
	pods, claims, published := list[*v1.Pod](d.world), list[*resourcev1.ResourceClaim](d.world), list[*resourcev1.ResourceSlice](d.world)
	if d.oneIn(5) {
		remove(len(pods), func(i int) object { return pods[i] })
	}
	if d.oneIn(2) {
		remove(len(claims), func(i int) object { return claims[i] })
	}
	if d.oneIn(25) {
		remove(len(published), func(i int) object { return published[i] })
	}
}

func (d claimDuel) draft(name string) *v1.Pod {
	asks := v1.ResourceRequirements{Requests: v1.ResourceList{v1.ResourceCPU: resource.MustParse(fmt.Sprint(300*(1+d.dice.IntN(6)), "m"))}}
	pod := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: claimsNamespace, Name: name},
		Spec:       v1.PodSpec{SchedulerName: v1.DefaultSchedulerName, Priority: new(d.dice.Int32N(3))},
	}
	if d.oneIn(5) {
		pod.Spec.NodeSelector = map[string]string{"rack": fmt.Sprint(d.dice.IntN(3))}
	}
	claims := 1 + d.dice.IntN(5)/4
	if d.oneIn(6) {
		asks.Limits = v1.ResourceList{backedResource: resource.MustParse(fmt.Sprint(1 + d.dice.IntN(2)))}
		// With its alpha gate on, the binary turns down a node that has the resource itself if the pod has claims too.
		offers := func(n *v1.Node) bool { return !n.Status.Allocatable.Name(backedResource, "").IsZero() }
		if claims--; d.dice.ExtendedResources && slices.ContainsFunc(list[*v1.Node](d.world), offers) {
			claims = 0
		}
	}
	pod.Spec.Containers = []v1.Container{{Name: "main", Image: "app", Resources: asks}}
	for i := range claims {
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: claimsNamespace, Name: fmt.Sprint(name, "-", i)}, Spec: d.claimSpec()}
		allocated := slices.DeleteFunc(list[*resourcev1.ResourceClaim](d.world), func(c *resourcev1.ResourceClaim) bool { return c.Status.Allocation == nil })
		if r := claim.Spec.Devices.Requests[0].Exactly; r != nil && d.oneIn(30) {
			r.DeviceClassName = "absent"
		}
		if i == 0 && len(allocated) > 0 && d.oneIn(5) {
			claim = allocated[d.dice.IntN(len(allocated))]
		} else {
			d.create(claim)
		}
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, v1.PodResourceClaim{Name: fmt.Sprint("c", i), ResourceClaimName: &claim.Name})
	}
	return pod
}

// claimSpec avoids All as a later choice of firstAvailable, which the binary's allocator gets wrong and later ones do not.
func (d claimDuel) claimSpec() resourcev1.ResourceClaimSpec {
	spec := d.dice.ClaimSpec()
	for _, r := range spec.Devices.Requests {
		for i := 1; i < len(r.FirstAvailable); i++ {
			s := &r.FirstAvailable[i]
			s.AllocationMode, s.Count = resourcev1.DeviceAllocationModeExactCount, max(s.Count, 1)
		}
	}
	return spec
}

func (d claimDuel) decide(draft *v1.Pod) {
	pod, complaint := d.compareOnce(draft)
	for pause := 50 * time.Millisecond; complaint != ""; pause *= 4 { // see duel.decide
		if pause > 5*time.Second {
			d.fail(pod, complaint)
		}
		d.outcomes["(asked again)"]++
		time.Sleep(pause)
		again := new(*draft)
		again.Name = fmt.Sprint(draft.Name, "-", pause)
		pod, complaint = d.compareOnce(again)
	}
	decision := d.cluster.Decide(pod)
	switch f := decision.Failure; {
	case f == nil:
		d.outcomes["placed"]++
		d.place(draft, pod, decision.Node)
		return
	case f.Err != nil:
		d.outcomes["error"]++
	case f.Deallocate != nil:
		d.outcomes["deallocating"]++
	case decision.Node != "":
		d.outcomes["preempting"]++
	default:
		d.outcomes["unschedulable"]++
	}
	for _, claim := range list[*resourcev1.ResourceClaim](d.world) {
		if claim.Status.Allocation == nil {
			d.commit(change{claim, true})
		}
	}
}

// place stores the engine's allocations, which the API server must accept. Some are reserved for nobody.
func (d claimDuel) place(draft, admitted *v1.Pod, node string) {
	for _, c := range d.cluster.Allocate(admitted, node) {
		switch {
		case c.Object == nil:
			d.create(devices.Reserved(&resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.Name}, Spec: *c.Spec}, c.Allocation, draft.Name, admitted.UID))
		case c.Object.Status.Allocation == nil:
			status := devices.Reserved(c.Object, c.Allocation, draft.Name, admitted.UID).Status
			if d.oneIn(3) {
				status.ReservedFor = nil
			}
			d.patch(c.Object, "/status", status, "status")
			d.apply(change{object: d.fetch(c.Object)})
		}
	}
	running := new(*draft)
	running.Spec.NodeName = node
	running.Status.StartTime = new(metav1.Unix(1e9+int64(len(d.history)), 0))
	d.create(running)
}

func (d claimDuel) compareOnce(draft *v1.Pod) (pod *v1.Pod, complaint string) {
	real, err := d.scheduler.ask(d.t.Context(), draft, func() { pod = d.submit(draft, nil) })
	d.must(err)
	d.remove(pod)

	ours := ask(d.cluster, pod)
	shown := answer{Node: ours.Node, Message: ours.Message, Victims: slices.Sorted(slices.Values(ours.Victims)), Scores: ours.Scores, KeepNomination: real.KeepNomination}
	if slices.Contains(ours.Ties, real.Node) {
		shown.Node = real.Node
	}
	// Of several nodes where the allocator fails, kube-scheduler names any.
	if failed := `running "DynamicResources" filter plugin: `; strings.HasPrefix(ours.Message, failed) && strings.HasPrefix(real.Message, failed) {
		shown.Message = real.Message
	}
	// The engine counts a node where the allocator fails during preemption as one that does not fit.
	if reasons, preemption, _ := strings.Cut(real.Message, " preemption: "); strings.Contains(preemption, "filter plugin: ") && strings.HasPrefix(ours.Message, reasons) {
		shown.Message = real.Message
	}
	if f := d.cluster.Decide(pod).Failure; (f != nil && f.Deallocate != nil) != real.deallocated {
		return pod, fmt.Sprintf("kube-scheduler deallocates: %t, after %q", real.deallocated, real.Message)
	}
	if diff := difference(real.answer, shown); diff != "" {
		return pod, "(-kube-scheduler +engine)\n" + diff
	}
	return pod, ""
}
