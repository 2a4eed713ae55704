package devices

import (
	"encoding/binary"
	"math/bits"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/utils/ptr"
)

// A candidate is a device, and the options of a demand that it might serve.
type candidate struct {
	*device
	options mask
}

// gather lists the candidates in some groups, or reports false if a selector fails on a device.
// Whether the allocator gets that far is then for it to say. The list lasts until the next call.
func (d *Demand) gather(groups ...*group) (_ []candidate, ok bool) {
	found := d.index.found[:0]
	for _, g := range groups {
		for i := range g.devices {
			c := candidate{device: &g.devices[i]}
			held := c.hold.whole > 0 && !d.vacant
			for j := range d.options {
				o := &d.options[j]
				if held && !o.takesAll() && !ptr.Deref(o.AdminAccess, false) {
					continue
				}
				switch _, m := firstMiss(o.selectors, c.device); {
				case m == broken:
					return nil, false
				case m == matched && (!c.tainted || o.takesAll() || d.index.untolerated(o, c.device) == nil):
					c.options |= 1 << j
				}
			}
			if c.options != 0 {
				found = append(found, c)
			}
		}
	}
	d.index.found = found
	return d.trim(found), true
}

func (x *Index) untolerated(o *option, d *device) *resourcev1.DeviceTaint {
	for i := range d.Taints {
		taint := &d.Taints[i]
		bars := taint.Effect == resourcev1.DeviceTaintEffectNoSchedule || taint.Effect == resourcev1.DeviceTaintEffectNoExecute
		if bars && x.features.DeviceTaints && !slices.ContainsFunc(o.Tolerations, func(t resourcev1.DeviceToleration) bool { return resourceclaim.ToleratesTaint(t, *taint) }) {
			return taint
		}
	}
	return nil
}

// trim drops the candidates that serve nothing, and cuts each run of alike ones to as many
// as the demand can take. The allocator takes the first that will do, so it never needs the rest.
func (d *Demand) trim(found []candidate) []candidate {
	kept, run := found[:0], 0
	for _, c := range found {
		if c.options == 0 {
			continue
		}
		if run++; len(kept) == 0 || !d.alike(kept[len(kept)-1], c) {
			run = 1
		}
		if run <= d.most || d.takesAll {
			kept = append(kept, c)
		}
	}
	return kept
}

func (d *Demand) alike(a, b candidate) bool {
	if a.options != b.options || a.group != b.group || a.traits != b.traits || a.hold.whole != b.hold.whole || a.hold.consumed != b.hold.consumed {
		return false
	}
	for _, c := range d.constraints {
		if a.options&c.options != 0 && a.valueOf(c.attribute) != b.valueOf(c.attribute) {
			return false
		}
	}
	return true
}

// narrow drops what counting shows to be no part of any allocation, and reports false if there is none.
func (d *Demand) narrow(found []candidate) (_ []candidate, possible bool) {
	if d.takesAll { // a device too many can then be an error, which the allocator must find
		return found, true
	}
	for _, c := range d.constraints {
		values := d.valuesOf(found, c)
		for i, value := range values {
			if value == 0 || slices.Index(values, value) < i {
				continue
			}
			if value != noValue && (c.distinct || d.enough(found, c.options, func(j int) bool { return values[j] == value })) {
				continue
			}
			for j := range found {
				if values[j] == value {
					found[j].options &^= c.options
				}
			}
		}
	}
	if len(d.constraints) > 0 {
		found = d.trim(found)
	}
	oneEach := !d.admin && !slices.ContainsFunc(found, func(c candidate) bool { return c.shareable })
	return found, (!oneEach || len(found) >= d.least) && d.enough(found, ^mask(0), func(int) bool { return true })
}

// valuesOf lends each candidate's value of a constraint's attribute, or 0 where the constraint does not apply.
func (d *Demand) valuesOf(found []candidate, c constraint) []int32 {
	x := d.index
	x.values = x.values[:0]
	for _, f := range found {
		value := int32(0)
		if f.options&c.options != 0 {
			value = f.valueOf(c.attribute)
		}
		x.values = append(x.values, value)
	}
	return x.values
}

// enough reports whether the chosen candidates could meet, one at a time, each request that has no option beyond a mask.
func (d *Demand) enough(found []candidate, within mask, chosen func(int) bool) bool {
	for _, r := range d.requests {
		met := r&^within != 0
		for rest := r; rest != 0 && !met; rest &= rest - 1 {
			option, count := bits.TrailingZeros64(uint64(rest)), 0
			for i, c := range found {
				if c.options&(1<<option) != 0 && chosen(i) {
					count++
				}
			}
			met = count >= d.options[option].need()
		}
		if !met {
			return false
		}
	}
	return true
}

// signature lends all that the allocator can tell of a list of candidates. Where two lists have the same, it picks the same places in each.
func (d *Demand) signature(found []candidate) []byte {
	key := d.describe(found)
	for _, c := range d.constraints {
		values := d.valuesOf(found, c)
		for _, value := range values { // it matters only which are equal
			key = appendFlag(appendNumber(key, slices.Index(values, value)), value == noValue)
		}
	}
	d.index.key = key
	return key
}

// offerOf is like signature for one wide group, whose values must also be told from those of other groups.
// It reports false if the group's part in a verdict rests on more than that.
func (d *Demand) offerOf(g *group) (_ string, telling bool) {
	if d.opaque || g.pool.irregular {
		return "", false
	}
	found, ok := d.gather(g)
	key := d.describe(found)
	for _, c := range d.constraints {
		for _, value := range d.valuesOf(found, c) {
			key = appendNumber(key, int(value))
		}
	}
	return string(key), ok
}

func (d *Demand) describe(found []candidate) []byte {
	x := d.index
	key := appendNumber(x.key[:0], len(found))
	var previous *pool
	for _, c := range found {
		key = appendNumber(binary.AppendUvarint(key, uint64(c.options)), int(c.traits))
		if !d.vacant {
			key = appendText(appendFlag(key, c.hold.whole > 0), c.hold.consumed)
		}
		p := c.group.pool
		opens := p != previous && p.counters != nil
		if key, previous = appendFlag(key, opens), p; opens {
			key = d.describeCounters(key, p)
		}
	}
	return key
}

// describeCounters appends what a pool's counters start with, and the devices that draw on them, wherever those are.
func (d *Demand) describeCounters(key []byte, p *pool) []byte {
	key = appendNumber(key, int(d.index.symbol(p.counters)))
	for _, g := range p.groups {
		for i := range g.devices {
			if held := &g.devices[i]; len(held.ConsumesCounters) > 0 && len(held.hold.users) > 0 && !d.vacant {
				key = appendNumber(key, int(held.traits))
			}
		}
	}
	return append(key, 0)
}

func appendNumber(key []byte, n int) []byte { return binary.AppendVarint(key, int64(n)) }

func appendText(key []byte, text string) []byte { return append(appendNumber(key, len(text)), text...) }

func appendFlag(key []byte, set bool) []byte {
	if set {
		return append(key, 1)
	}
	return append(key, 0)
}
