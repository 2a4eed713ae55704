package devices

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

type poolID struct{ driver, name string }

func (id poolID) compare(other poolID) int {
	return cmp.Or(cmp.Compare(id.driver, other.driver), cmp.Compare(id.name, other.name))
}

// A pool lasts while it has slices, or a claim holds one of its devices.
type pool struct {
	poolID
	stored map[string]*resourcev1.ResourceSlice
	holds  map[string]*hold // by device name

	changed    bool                        // since the rest was worked out
	slices     []*resourcev1.ResourceSlice // by name, with the taints of rules
	groups     []*group
	generation int64  // the latest
	counters   []byte // its counter sets, encoded
	// An irregular pool is incomplete or invalid, or in the midst of moving between nodes.
	// What it then offers a node is left to the allocator.
	irregular bool
}

// A group is the devices that follow one another in a slice and are reached from the same nodes.
type group struct {
	pool    *pool
	order   int // in the pool
	devices []device
	reach   reach
	current bool           // of the pool's latest generation
	waits   bool           // its slice has binding conditions, for which the allocator tries the pool last
	nodes   nodeset.Sparse // if it is wide, at least those whose view holds it
}

type device struct {
	*resourcev1.Device
	group  *group
	hold   *hold
	number int // its place in what is kept by device
	facts  []fact
	traits int32 // a symbol for all but its name, its attributes and the name of its node

	shareable, tainted bool
}

// A reach is one node, the nodes of a selector, or all nodes. The zero value is none.
type reach struct {
	node     string
	selector *v1.NodeSelector
	all      bool
}

func reachOf(slice *resourcev1.ResourceSlice, d *resourcev1.Device) reach {
	if s := &slice.Spec; !ptr.Deref(s.PerDeviceNodeSelection, false) {
		return reach{ptr.Deref(s.NodeName, ""), s.NodeSelector, ptr.Deref(s.AllNodes, false)}
	}
	return reach{ptr.Deref(d.NodeName, ""), d.NodeSelector, ptr.Deref(d.AllNodes, false)}
}

func (r reach) wide() bool { return r.node == "" }

func (r reach) covers(node *v1.Node) bool {
	if r.all || r.selector == nil {
		return r.all
	}
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(r.selector).Match(node) // the API server refuses one that does not parse
	return matches
}

func (x *Index) pool(id poolID) *pool {
	p := x.pools[id]
	if p == nil {
		p = &pool{poolID: id, stored: map[string]*resourcev1.ResourceSlice{}, holds: map[string]*hold{}}
		x.pools[id] = p
	}
	return p
}

func (x *Index) dropIfUnused(p *pool) {
	if len(p.stored)+len(p.holds) == 0 && !p.changed {
		delete(x.pools, p.poolID)
	}
}

func (x *Index) setSlice(slice *resourcev1.ResourceSlice, exists bool) *resourcev1.ResourceSlice {
	file := func(s *resourcev1.ResourceSlice, member bool) {
		p := x.pool(poolID{s.Spec.Driver, s.Spec.Pool.Name})
		store(p.stored, s.Name, s, member)
		x.markChanged(p)
	}
	previous := store(x.slices, slice.Name, slice, exists)
	if previous != nil {
		file(previous, false)
	}
	if exists {
		file(slice, true)
	}
	// A pool of thousands of slices waits for a question, or to load it would take quadratic time.
	if n := len(x.changed); n > 0 && len(x.changed[n-1].stored) <= 16 {
		x.settle()
	}
	return previous
}

func (x *Index) setRule(rule *resourcev1.DeviceTaintRule, exists bool) *resourcev1.DeviceTaintRule {
	for _, p := range x.pools {
		x.markChanged(p)
	}
	return store(x.rules, rule.Name, rule, exists)
}

func (x *Index) markChanged(p *pool) {
	if !p.changed {
		p.changed, x.changed = true, append(x.changed, p)
	}
}

// settle brings the changed pools up to date.
func (x *Index) settle() {
	wide := false
	for _, p := range x.changed {
		wide = x.publish(p, false) || wide
		x.regroup(p)
		wide = x.publish(p, true) || wide
		p.changed = false
		maps.DeleteFunc(p.holds, func(_ string, h *hold) bool { return h.unused() })
		x.dropIfUnused(p)
	}
	x.changed = nil
	if wide {
		clear(x.views)
		for _, d := range x.demands {
			d.doubtAll()
		}
	}
	if x.numbered > 2*x.devices+1024 || len(x.selectors) > 2*maxDemands {
		x.forget()
	}
}

// publish shows a pool's groups to their nodes, or hides them, and reports whether any is wide.
func (x *Index) publish(p *pool, shown bool) (wide bool) {
	for _, g := range p.groups {
		if shown {
			x.devices += len(g.devices)
		} else {
			x.devices -= len(g.devices)
		}
		if g.reach.wide() {
			store(x.wide, g, struct{}{}, shown)
			wide = true
			continue
		}
		groups := without(x.local[g.reach.node], g)
		if shown {
			groups = append(groups, g)
		}
		store(x.local, g.reach.node, groups, len(groups) > 0)
		if id := x.nodes.ID(g.reach.node); id != nodeset.None {
			x.NodeChanged(id)
		}
	}
	return wide
}

func without[E comparable](list []E, e E) []E {
	if i := slices.Index(list, e); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

func (x *Index) regroup(p *pool) {
	p.slices, p.groups, p.counters, p.irregular = nil, nil, nil, false
	for _, h := range p.holds {
		h.device = nil
	}
	var latest, present int64
	for i, name := range slices.Sorted(maps.Keys(p.stored)) {
		s := x.withRules(p.stored[name])
		if p.slices = append(p.slices, s); i == 0 || s.Spec.Pool.Generation > latest {
			latest, present = s.Spec.Pool.Generation, 0
		}
		if s.Spec.Pool.Generation == latest {
			present++
		}
	}
	p.generation = latest
	for _, s := range p.slices {
		spec := &s.Spec
		partitioned := spec.PerDeviceNodeSelection != nil || len(spec.SharedCounters) > 0
		if spec.Pool.Generation != latest || spec.Pool.ResourceSliceCount != present || partitioned && !x.features.PartitionableDevices ||
			len(spec.SharedCounters) > 0 && len(spec.Devices) > 0 {
			p.irregular = true
		}
		for i := range spec.SharedCounters {
			p.counters = encode(p.counters, &spec.SharedCounters[i])
		}
		x.addGroups(p, s, spec.Pool.Generation == latest)
	}
}

func (x *Index) addGroups(p *pool, s *resourcev1.ResourceSlice, current bool) {
	waits := slices.ContainsFunc(s.Spec.Devices, func(d resourcev1.Device) bool { return d.BindingConditions != nil })
	first := len(p.groups)
	open := func(r reach) {
		p.groups = append(p.groups, &group{pool: p, order: len(p.groups), reach: r, current: current, waits: waits})
	}
	open(reachOf(s, &resourcev1.Device{})) // even an empty slice shows its pool to a node
	for i := range s.Spec.Devices {
		d := &s.Spec.Devices[i]
		if r := reachOf(s, d); r != p.groups[len(p.groups)-1].reach {
			open(r)
		}
		g := p.groups[len(p.groups)-1]
		g.devices = append(g.devices, device{Device: d, group: g, hold: p.hold(d.Name), shareable: ptr.Deref(d.AllowMultipleAllocations, false), tainted: len(d.Taints) > 0})
	}
	for _, g := range p.groups[first:] {
		x.number(g)
		for i := range g.devices {
			d := &g.devices[i]
			p.irregular = p.irregular || d.hold.device != nil || len(d.ConsumesCounters) > 0 && !p.defines(d.ConsumesCounters)
			d.hold.device = d
		}
	}
}

// defines reports whether the pool has each of these counters, once.
func (p *pool) defines(consumed []resourcev1.DeviceCounterConsumption) bool {
	for _, c := range consumed {
		var sets []resourcev1.CounterSet
		for _, s := range p.slices {
			for _, set := range s.Spec.SharedCounters {
				if set.Name == c.CounterSet {
					sets = append(sets, set)
				}
			}
		}
		if len(sets) != 1 {
			return false
		}
		for name := range c.Counters {
			if _, found := sets[0].Counters[name]; !found {
				return false
			}
		}
	}
	return true
}

// withRules returns a slice whose devices have the taints that rules give them.
func (x *Index) withRules(slice *resourcev1.ResourceSlice) *resourcev1.ResourceSlice {
	if !x.features.DeviceTaintRules {
		return slice
	}
	is := func(wanted *string, name string) bool { return wanted == nil || *wanted == name }
	tainted := slice
	for _, name := range slices.Sorted(maps.Keys(x.rules)) {
		rule := &x.rules[name].Spec
		s := ptr.Deref(rule.DeviceSelector, resourcev1.DeviceTaintSelector{}) // in 1.37, none selects all
		if !is(s.Driver, slice.Spec.Driver) || !is(s.Pool, slice.Spec.Pool.Name) {
			continue
		}
		if tainted == slice {
			tainted = slice.DeepCopy()
		}
		for i := range tainted.Spec.Devices {
			if d := &tainted.Spec.Devices[i]; is(s.Device, d.Name) {
				d.Taints = append(d.Taints, rule.Taint)
			}
		}
	}
	return tainted
}

// A view is the groups that one node reaches, in the order in which the allocator tries them.
type view struct {
	groups    []*group
	irregular bool
	built     bool
}

func (x *Index) view(id nodeset.ID) *view {
	x.views = nodeset.Extend(x.views, int(id)+1)
	v := &x.views[id]
	if v.built {
		return v
	}
	node := x.nodes.Node(id)
	v.built, v.groups = true, slices.Clone(x.local[node.Name])
	for g := range x.wide {
		if g.reach.covers(node) {
			g.nodes.Add(id)
			v.groups = append(v.groups, g)
		}
	}
	last := map[*pool]int{}
	for _, g := range v.groups {
		if v.irregular = v.irregular || g.pool.irregular; g.waits {
			last[g.pool] = 1
		}
	}
	slices.SortFunc(v.groups, func(a, b *group) int {
		return cmp.Or(last[a.pool]-last[b.pool], a.pool.compare(b.pool.poolID), a.order-b.order)
	})
	return v
}
