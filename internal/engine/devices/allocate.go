package devices

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// An outcome is what the allocator made of one node.
type outcome struct {
	Verdict
	allocations []resourcev1.AllocationResult
	picks       []int // if alike nodes share it: each device's place among the candidates
}

var tooFew = &outcome{}

// outcomeOn leaves the node's candidates in Index.found.
func (d *Demand) outcomeOn(id nodeset.ID) *outcome {
	x := d.index
	v := x.view(id)
	if d.opaque || v.irregular {
		return d.try(id, nil)
	}
	found, ok := d.gather(v.groups...)
	if !ok {
		return d.try(id, nil)
	}
	if x.found, ok = d.narrow(found); !ok {
		return tooFew
	}
	signature := d.signature(x.found)
	o := d.outcomes[string(signature)]
	if o == nil {
		if len(d.outcomes) == maxOutcomes {
			clear(d.outcomes)
		}
		o = d.try(id, x.found)
		d.outcomes[string(signature)] = o
	}
	return o
}

// try runs the allocator on a node. Given candidates, it offers no other device.
func (d *Demand) try(id nodeset.ID, found []candidate) *outcome {
	x := d.index
	var offered map[*hold]int
	if len(found) > 0 {
		offered = make(map[*hold]int, len(found))
		for i, c := range found {
			offered[c.hold] = i
		}
	}
	allocations, err := d.run(x.nodes.Node(id), x.view(id).groups, nil, offered)
	o := &outcome{allocations: allocations}
	switch {
	case errors.Is(err, errTooHard):
		o.Result = TooHard
	case errors.Is(err, structured.ErrFailedAllocationOnNode):
		o.Result = InvalidPool
	case err != nil:
		o.Result = Fails
	case len(allocations) > 0:
		o.Result = Fits
	}
	for i := range allocations {
		o.Score += Score(&d.specs[i], &allocations[i])
		for _, r := range allocations[i].Devices.Results {
			if offered != nil {
				o.picks = append(o.picks, offered[x.pools[poolID{r.Driver, r.Pool}].holds[r.Device]])
			}
		}
	}
	return o
}

// Score is higher the earlier in their lists the options are that a claim's firstAvailable requests got.
func Score(spec *resourcev1.ResourceClaimSpec, allocation *resourcev1.AllocationResult) (score int) {
	for _, r := range spec.Devices.Requests {
		for i, s := range r.FirstAvailable {
			if slices.ContainsFunc(allocation.Devices.Results, func(got resourcev1.DeviceRequestAllocationResult) bool { return got.Request == r.Name+"/"+s.Name }) {
				score += resourcev1.FirstAvailableDeviceRequestMaxSize - i
			}
		}
	}
	return score
}

// run calls upstream's allocator with the pools of some groups. Names are for its errors, and may be nil.
func (d *Demand) run(node *v1.Node, groups []*group, names []metav1.ObjectMeta, offered map[*hold]int) ([]resourcev1.AllocationResult, error) {
	x := d.index
	x.runs++
	state := structured.AllocatedState{
		AllocatedDevices:         sets.New[structured.DeviceID](),
		AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity:       structured.NewConsumedCapacityCollection(),
	}
	var published []*resourcev1.ResourceSlice
	for i, g := range groups {
		if p := g.pool; i == 0 || p != groups[i-1].pool {
			published = append(published, d.slicesOf(p)...)
			d.noteHolds(&state, p, offered)
		}
	}
	claims := make([]*resourcev1.ResourceClaim, len(d.specs))
	for i, spec := range d.specs {
		if claims[i] = (&resourcev1.ResourceClaim{Spec: spec}); names != nil {
			claims[i].ObjectMeta = names[i]
		}
	}
	ctx := &patience{Context: context.Background(), steps: maxSteps}
	allocator, err := structured.NewAllocator(ctx, x.features.upstream(), state, classLister(x.classes), published, x.programs())
	if err != nil {
		return nil, err
	}
	return allocator.Allocate(ctx, node, claims)
}

// slicesOf passes an incomplete pool off as whole where the release allocates from one, as the library no longer does.
func (d *Demand) slicesOf(p *pool) []*resourcev1.ResourceSlice {
	if !p.irregular || d.index.features.WholePools || d.takesAll {
		return p.slices
	}
	present := map[int64]int64{}
	for _, s := range p.slices {
		present[s.Spec.Pool.Generation]++
	}
	whole := make([]*resourcev1.ResourceSlice, len(p.slices))
	for i, s := range p.slices {
		whole[i] = new(*s)
		whole[i].Spec.Pool.ResourceSliceCount = present[s.Spec.Pool.Generation]
	}
	return whole
}

func (d *Demand) noteHolds(state *structured.AllocatedState, p *pool, offered map[*hold]int) {
	for name, h := range p.holds {
		id := structured.MakeDeviceID(p.driver, p.name, name)
		// Hiding what is no candidate spares the search, but to call a device held would draw on its counters.
		if _, shown := offered[h]; offered != nil && !shown && h.device != nil && len(h.device.ConsumesCounters) == 0 {
			state.AllocatedDevices.Insert(id)
		}
		for _, u := range h.users {
			switch {
			case d.vacant:
			case d.index.isShare(u.result):
				state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, u.result.ShareID))
				state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, u.result.ConsumedCapacity))
			default:
				state.AllocatedDevices.Insert(id)
			}
		}
	}
}

// The allocator's search can take exponential time. kube-scheduler stops it by the clock;
// patience counts its steps, each of which asks for Err, so that the answer is repeatable.
type patience struct {
	context.Context
	steps int
}

const maxSteps = 500_000

var errTooHard = errors.New("timed out trying to allocate devices")

func (p *patience) Err() error {
	if p.steps--; p.steps < 0 {
		return errTooHard
	}
	return nil
}

type classLister map[string]*resourcev1.DeviceClass

func (l classLister) List() ([]*resourcev1.DeviceClass, error) {
	return slices.Collect(maps.Values(l)), nil
}

func (l classLister) Get(name string) (*resourcev1.DeviceClass, error) {
	if class := l[name]; class != nil {
		return class, nil
	}
	return nil, errors.New("it does not exist")
}

// Err returns the allocator's error on a node where the claims' verdict is Fails.
func (x *Index) Err(claims []Claim, id nodeset.ID) error {
	var names []metav1.ObjectMeta
	for c := range unallocated(claims) {
		names = append(names, metav1.ObjectMeta{Namespace: c.Namespace, Name: c.Name})
	}
	d := x.Demand(claims)
	_, err := d.run(x.nodes.Node(id), x.view(id).groups, names, nil)
	return err
}

// Allocate gives each claim that lacks one its allocation on a node, or reports false. It takes no device: see Assume.
func (x *Index) Allocate(claims []Claim, id nodeset.ID) bool {
	d := x.Demand(claims)
	if d == nil {
		return true
	}
	o := d.outcomeOn(id)
	if o.Result != Fits {
		return false
	}
	allocations, picks := slices.Clone(o.allocations), o.picks
	for c := range unallocated(claims) {
		a, pinned := &allocations[0], false
		a.Devices.Results = slices.Clone(a.Devices.Results)
		for i := range a.Devices.Results {
			r := &a.Devices.Results[i]
			if len(picks) > 0 {
				picked := x.found[picks[0]]
				r.Driver, r.Pool, r.Device, picks = picked.group.pool.driver, picked.group.pool.name, picked.Name, picks[1:]
				pinned = pinned || !picked.group.reach.wide() || ptr.Deref(picked.BindsToNode, false)
			}
			if r.ShareID != nil {
				r.ShareID = c.shareID(i)
			}
		}
		if pinned {
			a.NodeSelector = &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{x.nodes.Node(id).Name}},
			}}}}
		}
		c.Allocation, allocations = a, allocations[1:]
	}
	return true
}

// shareID stands in for the allocator's random UUID.
func (c *Claim) shareID(result int) *types.UID {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%s/%s/%d", c.Namespace, c.Name, c.uid(), result))
	return new(types.UID(fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])))
}
