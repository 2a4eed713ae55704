package devices_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/engine/devices/devicetest"
	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/undo"
)

var (
	early = devices.Features{AdminAccess: true, PrioritizedList: true, WholePools: true}
	late  = devices.Features{
		AdminAccess: true, PrioritizedList: true, WholePools: true, PartitionableDevices: true, DeviceTaints: true,
		DeviceTaintRules: true, ConsumableCapacity: true, BindingConditions: true, ExtendedResources: true,
	}
)

// A cluster is an index, and plain lists of what it has been given.
type cluster struct {
	*devices.Index
	features devices.Features
	journal  undo.Log
	nodes    []*v1.Node
	ids      map[string]nodeset.ID
	all      nodeset.Dense
	objects  map[string]runtime.Object
}

func newCluster(features devices.Features, nodes int) *cluster {
	c := &cluster{features: features, ids: map[string]nodeset.ID{}, all: make(nodeset.Dense, nodes/64+1), objects: map[string]runtime.Object{}}
	for id := range nodeset.ID(nodes) {
		name := fmt.Sprint("n", id)
		c.nodes, c.ids[name] = append(c.nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"rack": fmt.Sprint(id % 3)}}}), id
		c.all.Add(id)
	}
	c.Index = devices.New(features, c, &c.journal)
	return c
}

func (c *cluster) Node(id nodeset.ID) *v1.Node { return c.nodes[id] }

func (c *cluster) ID(name string) nodeset.ID {
	if id, found := c.ids[name]; found {
		return id
	}
	return nodeset.None
}

func (c *cluster) put(object runtime.Object, exists bool) {
	key := fmt.Sprintf("%T/%s", object, object.(metav1.Object).GetName())
	if c.Apply(object, exists); exists {
		c.objects[key] = object
	} else {
		delete(c.objects, key)
	}
}

func list[T runtime.Object](c *cluster) (found []T) {
	for _, key := range slices.Sorted(maps.Keys(c.objects)) {
		if o, is := c.objects[key].(T); is {
			found = append(found, o)
		}
	}
	return found
}

// claimsFor stores a claim for each spec, and returns them as a pod's.
func (c *cluster) claimsFor(t testing.TB, name string, specs ...resourcev1.ResourceClaimSpec) []devices.Claim {
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for i, spec := range specs {
		claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(name, "-", i)}, Spec: spec}
		c.put(claim, true)
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, v1.PodResourceClaim{Name: claim.Name, ResourceClaimName: &claim.Name})
	}
	claims, rejection := c.Claims(nil, pod)
	if rejection != nil {
		t.Fatal(rejection.Text())
	}
	return claims
}

type classes []*resourcev1.DeviceClass

func (l classes) List() ([]*resourcev1.DeviceClass, error) { return l, nil }

func (l classes) Get(name string) (*resourcev1.DeviceClass, error) {
	return l[slices.IndexFunc(l, func(c *resourcev1.DeviceClass) bool { return c.Name == name })], nil
}

// twin is upstream's allocator over everything, as kube-scheduler sets it up.
func (c *cluster) twin(t *testing.T, programs *cel.Cache) structured.Allocator {
	state := structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
	for _, claim := range list[*resourcev1.ResourceClaim](c) {
		if claim.Status.Allocation == nil {
			continue
		}
		for _, r := range claim.Status.Allocation.Devices.Results {
			switch id := structured.MakeDeviceID(r.Driver, r.Pool, r.Device); {
			case r.AdminAccess != nil:
			case r.ShareID != nil:
				state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, r.ShareID))
				state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, r.ConsumedCapacity))
			default:
				state.AllocatedDevices.Insert(id)
			}
		}
	}
	published := list[*resourcev1.ResourceSlice](c)
	for _, rule := range list[*resourcev1.DeviceTaintRule](c) {
		for i, s := range published {
			published[i] = s.DeepCopy()
			for j, d := range s.Spec.Devices {
				if d.Name == *rule.Spec.DeviceSelector.Device {
					published[i].Spec.Devices[j].Taints = append(slices.Clip(d.Taints), rule.Spec.Taint)
				}
			}
		}
	}
	later := c.features == late
	features := structured.Features{
		AdminAccess: true, PrioritizedList: true, PartitionableDevices: later, DeviceTaints: later, ConsumableCapacity: later, DeviceBindingAndStatus: later,
		FractionalCapacityRange: !later,
	}
	allocator, err := structured.NewAllocator(t.Context(), features, state, classes(list[*resourcev1.DeviceClass](c)), published, programs)
	if err != nil {
		t.Fatal(err)
	}
	return allocator
}

func (c *cluster) churn(g devicetest.Generator) {
	id := nodeset.ID(g.IntN(len(c.nodes)))
	switch g.IntN(24) {
	case 0:
		for _, s := range list[*resourcev1.ResourceSlice](c) {
			if s.Spec.Pool.Name == c.nodes[id].Name {
				c.put(s, false)
			}
		}
		for _, s := range g.NodeSlices(c.nodes[id].Name) {
			c.put(s, true)
		}
	case 1:
		c.put(g.SharedSlice(fmt.Sprint("shared", g.IntN(3)), "rack", "0", "1", "2"), g.IntN(4) > 0)
	case 2:
		c.put(g.Classes()[3], true)
	case 3:
		c.nodes[id] = &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: c.nodes[id].Name, Labels: map[string]string{"rack": fmt.Sprint(g.IntN(3))}}}
		c.NodeChanged(id)
	case 4:
		if g.DeviceTaintRules {
			c.put(&resourcev1.DeviceTaintRule{ObjectMeta: metav1.ObjectMeta{Name: "rule"}, Spec: resourcev1.DeviceTaintRuleSpec{
				DeviceSelector: &resourcev1.DeviceTaintSelector{Device: new(fmt.Sprint("gpu-", g.IntN(2)))},
				Taint:          resourcev1.DeviceTaint{Key: "example.com/hot", Effect: resourcev1.DeviceTaintEffectNoExecute},
			}}, g.IntN(2) == 0)
		}
	case 5, 6, 7, 8, 9, 10, 11, 12:
		if claims := list[*resourcev1.ResourceClaim](c); len(claims) > 0 {
			c.put(claims[g.IntN(len(claims))], false)
		}
	}
}

func TestIndexAgreesWithTheAllocatorOnEveryNode(t *testing.T) {
	results := map[devices.Result]int{}
	for seed := range uint64(24) {
		features := []devices.Features{early, late}[seed%2]
		g := devicetest.Generator{Rand: rand.New(rand.NewPCG(seed, 0)), Features: features, Faults: seed%3 == 0}
		c, programs := newCluster(features, 8), cel.NewCache(100, cel.Features{EnableConsumableCapacity: features.ConsumableCapacity})
		for _, class := range g.Classes() {
			c.put(class, true)
		}
		for _, node := range c.nodes {
			for _, s := range g.NodeSlices(node.Name) {
				c.put(s, true)
			}
		}
		c.put(g.SharedSlice("shared0", "rack", "0", "1"), true)
		// The same few demands come again and again, so that what they keep is put to the test.
		pods := make([][]resourcev1.ResourceClaimSpec, 8)
		for i := range pods {
			for range 1 + i%4/3 {
				pods[i] = append(pods[i], g.ClaimSpec())
			}
		}
		back := func() {}
		for step := range 80 {
			switch c.churn(g); step % 20 {
			case 10:
				undo, objects := c.journal.Checkpoint(), maps.Clone(c.objects)
				back = func() { undo(); c.objects = objects }
			case 15:
				back()
			}
			claims := c.claimsFor(t, fmt.Sprint("p", step), pods[g.IntN(len(pods))]...)
			fitting := c.compare(t, fmt.Sprintf("seed %d, step %d", seed, step), claims, c.twin(t, programs), results)
			if len(fitting) > 0 {
				c.Allocate(claims, fitting[g.IntN(len(fitting))])
			}
			for _, claim := range claims {
				c.put(devices.Reserved(claim.Object, claim.Allocation, "p", ""), len(fitting) > 0)
			}
		}
	}
	if results[devices.Fits] < 2000 || results[devices.DoesNotFit] < 2000 || results[devices.Fails] == 0 || results[devices.InvalidPool] == 0 {
		t.Errorf("some result is hardly tested: %v", results)
	}
}

func (c *cluster) compare(t *testing.T, where string, claims []devices.Claim, twin structured.Allocator, results map[devices.Result]int) (fitting []nodeset.ID) {
	verdicts := map[nodeset.ID][]devices.Verdict{}
	for v, nodes := range c.Demand(claims).Verdicts(c.all) {
		for id := range nodes.IDs() {
			verdicts[id] = append(verdicts[id], v)
		}
	}
	var objects []*resourcev1.ResourceClaim
	for _, claim := range claims {
		objects = append(objects, claim.Object)
	}
	failing := false
	for id := range c.all.IDs() {
		allocations, err := twin.Allocate(t.Context(), c.nodes[id], objects)
		var want devices.Verdict
		switch {
		case errors.Is(err, structured.ErrFailedAllocationOnNode):
			want.Result = devices.InvalidPool
		case err != nil:
			want.Result, failing = devices.Fails, true
			if got := c.Err(claims, id); got == nil || got.Error() != err.Error() {
				t.Fatalf("%s, node %d: the error is %v, want %v", where, id, got, err)
			}
		case allocations != nil:
			want.Result, fitting = devices.Fits, append(fitting, id)
		}
		for i := range allocations {
			want.Score += devices.Score(claims[i].Spec, &allocations[i])
		}
		if results[want.Result]++; !slices.Equal(verdicts[id], []devices.Verdict{want}) {
			t.Fatalf("%s, node %d: got %v, want %v (%v) for %v", where, id, verdicts[id], want, err, objects)
		}
		got := slices.Clone(claims)
		c.Allocate(got, id)
		for i := range allocations {
			if diff := cmp.Diff(&allocations[i], got[i].Allocation, cmpopts.IgnoreFields(resourcev1.DeviceRequestAllocationResult{}, "ShareID")); diff != "" {
				t.Fatalf("%s, node %d: allocation (-want +got):\n%s", where, id, diff)
			}
		}
	}
	if s := c.Explain(claims, c.all); (s == nil) != (len(fitting) > 0 && !failing) {
		t.Fatalf("%s: %d nodes fit, and the shortage is %+v", where, len(fitting), s)
	}
	return fitting
}
