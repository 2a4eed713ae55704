package devices

import (
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
)

// A hold is the claims that have one device, or a share of it.
type hold struct {
	device   *device // nil if no slice lists it
	users    []user
	whole    int    // users that have all of it
	consumed string // by the others, summed and encoded
}

type user struct {
	claim  *claim
	result *resourcev1.DeviceRequestAllocationResult
}

func (h *hold) unused() bool { return h.device == nil && len(h.users) == 0 }

func (p *pool) hold(name string) *hold {
	h := p.holds[name]
	if h == nil {
		h = new(hold)
		p.holds[name] = h
	}
	return h
}

func (x *Index) isShare(r *resourcev1.DeviceRequestAllocationResult) bool {
	return x.features.ConsumableCapacity && r.ShareID != nil
}

// account takes (+1) or gives back (-1) the devices of an allocation, which may be nil.
func (x *Index) account(c *claim, allocation *resourcev1.AllocationResult, sign int) {
	if allocation == nil {
		return
	}
	for i := range allocation.Devices.Results {
		r := &allocation.Devices.Results[i]
		if ptr.Deref(r.AdminAccess, false) {
			continue
		}
		p := x.pool(poolID{r.Driver, r.Pool})
		h := p.hold(r.Device)
		if sign > 0 {
			h.users = append(h.users, user{c, r})
		} else {
			h.users = without(h.users, user{c, r})
		}
		if x.isShare(r) {
			h.consumed = x.sumShares(h)
		} else {
			h.whole += sign
		}
		switch {
		case h.unused():
			delete(p.holds, r.Device)
			x.dropIfUnused(p)
		case h.device == nil || p.changed:
		case p.irregular || len(h.device.ConsumesCounters) > 0:
			for _, g := range p.groups {
				x.touch(g)
			}
		default:
			x.touch(h.device.group)
		}
	}
}

func (x *Index) sumShares(h *hold) string {
	var text []byte
	sums := map[resourcev1.QualifiedName]resource.Quantity{}
	for _, u := range h.users {
		if !x.isShare(u.result) {
			continue
		}
		text = append(text[:0], '+') // even a share of nothing puts the device's counters to use
		for name, amount := range u.result.ConsumedCapacity {
			sum := sums[name]
			sum.Add(amount)
			sums[name] = sum
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		text = encode(appendText(text, string(name)), new(sums[name]))
	}
	return string(text)
}

// touch tells every demand that a group has more or less to offer.
func (x *Index) touch(g *group) {
	if !g.reach.wide() {
		if len(x.demands) > 0 {
			x.doubt(x.nodes.ID(g.reach.node))
		}
		return
	}
	for _, d := range x.demands {
		d.touched[g] = struct{}{}
	}
}
