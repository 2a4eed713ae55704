package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/release"
)

// A resourceColumn is one resource on every node.
type resourceColumn struct {
	allocatable nodeset.Amounts
	requested   []int64
	free        nodeset.Amounts
	users       int // nodes and pods that name a scalar; at zero its column goes
}

// A scoredColumn is CPU or memory, which the default scores read.
type scoredColumn struct {
	resourceColumn
	scored     []int64       // requested, with stand-ins for missing requests
	fullness   nodeset.Gauge // requested over allocatable
	offered    dense         // the nodes that have any
	share      []float64     // the percentage that one unit is of allocatable
	leastShare []float64     // by block: the share on its largest node
	largest    int64         // that any node has ever had
}

type resourceTable struct {
	cpu, memory   scoredColumn
	storage, pods resourceColumn
	scalars       map[v1.ResourceName]*resourceColumn
	words         int
	underscored   int64 // pods that count for less in scores than they request
}

// column returns nil for a resource that no node has and no placed pod requests.
func (t *resourceTable) column(name v1.ResourceName) *resourceColumn {
	switch name {
	case v1.ResourceCPU:
		return &t.cpu.resourceColumn
	case v1.ResourceMemory:
		return &t.memory.resourceColumn
	case v1.ResourceEphemeralStorage:
		return &t.storage
	case v1.ResourcePods:
		return &t.pods
	}
	return t.scalars[name]
}

func (t *resourceTable) grow(words int) {
	t.words = words
	for _, col := range []*scoredColumn{&t.cpu, &t.memory} {
		col.grow(words)
		col.scored = nodeset.Extend(col.scored, words*blockSize)
		col.fullness.Grow(words)
		col.offered = nodeset.Extend(col.offered, words)
		col.share = nodeset.Extend(col.share, words*blockSize)
		col.leastShare = nodeset.Extend(col.leastShare, words)
	}
	t.storage.grow(words)
	t.pods.grow(words)
	for _, col := range t.scalars {
		col.grow(words)
	}
}

func (col *resourceColumn) grow(words int) {
	col.allocatable.Grow(words)
	col.free.Grow(words)
	col.requested = nodeset.Extend(col.requested, words*blockSize)
}

// useScalar adds or removes one user of a scalar's column.
func (t *resourceTable) useScalar(name v1.ResourceName, sign int) *resourceColumn {
	col := t.scalars[name]
	if col == nil {
		col = new(resourceColumn)
		col.grow(t.words)
		store(&t.scalars, name, col, true)
	}
	if col.users += sign; col.users == 0 {
		delete(t.scalars, name)
	}
	return col
}

func (t *resourceTable) setAllocatable(id nodeID, old, now v1.ResourceList) {
	for name := range now {
		if isScalar(name) {
			t.useScalar(name, +1)
		}
	}
	for _, list := range []v1.ResourceList{old, now} {
		for name := range list {
			if col := t.column(name); col != nil {
				col.allocatable.Set(id, allocatableAmount(name, now[name]))
				col.settle(id)
			}
		}
	}
	for name := range old {
		if isScalar(name) {
			t.useScalar(name, -1)
		}
	}
	t.cpu.resized(id)
	t.memory.resized(id)
}

func allocatableAmount(name v1.ResourceName, q resource.Quantity) int64 {
	if name == v1.ResourceCPU {
		return min(thousandths(&q), maxAmount)
	}
	if q.AsApproximateFloat64() >= maxAmount {
		return maxAmount
	}
	return max(q.Value(), 0)
}

// charge leaves the usual resources for Settle to index.
func (t *resourceTable) charge(id nodeID, r *request, sign int64) {
	t.pods.requested[id] += sign
	t.cpu.charge(id, sign*r.cpu, sign*r.scoredCPU)
	t.memory.charge(id, sign*r.memory, sign*r.scoredMemory)
	if r.scoredCPU < r.cpu || r.scoredMemory < r.memory {
		t.underscored += sign
	}
	if r.storage != 0 {
		t.storage.charge(id, sign*r.storage)
	}
	for _, s := range r.scalars {
		t.useScalar(s.name, int(sign)).charge(id, sign*s.amount)
	}
}

func (col *resourceColumn) charge(id nodeID, amount int64) {
	col.requested[id] += amount
	col.settle(id)
}

func (col *scoredColumn) charge(id nodeID, amount, scored int64) {
	col.requested[id] += amount
	col.scored[id] += scored
}

// unsettled lists the nodes whose pods have changed since the last question.
type unsettled struct {
	list []nodeID
	has  dense
}

func (u *unsettled) add(id nodeID) {
	if !u.has.Has(id) {
		u.has.Add(id)
		u.list = append(u.list, id)
	}
}

// Settle indexes the nodes whose pods have changed: once each, however many have moved. The next
// question would do so, and this is for a caller that would rather wait while it loads.
func (c *Cluster) Settle() {
	t, u := &c.resources, &c.unsettled
	for _, id := range u.list {
		u.has.Remove(id)
		t.pods.settle(id)
		t.cpu.settle(id)
		t.memory.settle(id)
		c.order.setPods(id, int(t.pods.requested[id]))
		c.changes.note(id)
	}
	u.list = u.list[:0]
}

func (col *resourceColumn) settle(id nodeID) {
	col.free.Set(id, col.allocatable.Of[id]-col.requested[id])
}

func (col *scoredColumn) settle(id nodeID) {
	allocatable, requested := col.allocatable.Of[id], col.requested[id]
	col.free.Set(id, allocatable-requested)
	col.fullness.Move(id, uint8(min(requested, allocatable)*nodeset.Full/max(allocatable, 1)))
}

func (col *scoredColumn) resized(id nodeID) {
	col.settle(id)
	col.offered.Remove(id)
	if col.share[id] = 0; col.allocatable.Of[id] > 0 {
		col.offered.Add(id)
		col.share[id] = 100 / float64(col.allocatable.Of[id])
	}
	if largest := slices.Max(nodeset.Block(col.allocatable.Of, id.Word())[:]); largest > 0 {
		col.leastShare[id.Word()], col.largest = 100/float64(largest), max(col.largest, largest)
	}
}

// A demand is one resource that a newcomer needs some of.
type demand struct {
	name   v1.ResourceName
	amount int64
	column *resourceColumn // nil if no node has any
	backed bool            // devices stand for it on nodes that have none
}

func (cy *cycle) prepareResources() bool {
	t, r := &cy.resources, &cy.request
	need := func(name v1.ResourceName, amount int64, col *resourceColumn) {
		if amount > 0 {
			d := nodeset.Push(&cy.demands)
			d.name, d.amount, d.column, d.backed = name, amount, col, name != v1.ResourcePods && cy.backedByDevices(name)
		}
	}
	cy.demands = cy.demands[:0]
	need(v1.ResourcePods, 1, &t.pods)
	need(v1.ResourceCPU, r.cpu, &t.cpu.resourceColumn)
	need(v1.ResourceMemory, r.memory, &t.memory.resourceColumn)
	need(v1.ResourceEphemeralStorage, r.storage, &t.storage)
	for _, s := range r.scalars {
		if !cy.profile.Ignores(s.name) {
			need(s.name, s.amount, t.scalars[s.name])
		}
	}
	return true
}

func (d *demand) cause() Cause {
	if d.name == v1.ResourcePods {
		return Cause{Reason: TooManyPods, Resource: d.name}
	}
	return Cause{Reason: Insufficient, Resource: d.name}
}

func (cy *cycle) filterResources() {
	for i := range cy.demands {
		switch d := &cy.demands[i]; {
		case d.backed:
			cy.filterBacked(d)
		case d.column == nil:
			cy.drop(d.cause(), cy.all)
		case d.column.free.Ample(d.amount, cy.size):
		case cy.mode == nothing:
			d.column.free.KeepEnough(cy.alive, d.amount)
		default:
			short := cy.scratch.Clone(cy.entering)
			d.column.free.KeepShort(short, d.amount, &cy.scratch)
			cy.drop(d.cause(), short)
			cy.scratch.Release(short)
		}
	}
}

// filterBacked leaves the nodes that have none of the resource to the filter of devices.
func (cy *cycle) filterBacked(d *demand) {
	if d.column != nil {
		short := cy.scratch.Clone(d.column.allocatable.Levels.Above(0))
		d.column.free.KeepShort(short, d.amount, &cy.scratch)
		cy.drop(d.cause(), short)
	}
}

// keepTooSmall keeps the nodes that preemption passes over, as they could not hold the resource even if they were empty.
// Where it is plain that there are none, it reports false instead.
func (cy *cycle) keepTooSmall(set dense, name v1.ResourceName) bool {
	col, amount := cy.resources.column(name), cy.request.amount(name)
	if !cy.has(release.OversizeIsUnresolvable) || col != nil && col.allocatable.Ample(amount, cy.size) {
		return false
	}
	if col != nil {
		col.allocatable.KeepShort(set, amount, &cy.scratch)
	}
	return true
}

var resourceHooks = dryRunHooks{reset: (*dryRun).resetResources, move: (*dryRun).moveResources, check: (*dryRun).checkResources}

func (t *dryRun) resetResources() { t.freed = nodeset.Zeroed(t.freed, len(t.demands)) }

func (t *dryRun) moveResources(p *Pod, sign int) {
	for i := range t.demands {
		t.freed[i] -= int64(sign) * p.request.amount(t.demands[i].name)
	}
}

func (t *dryRun) checkResources() {
	for i := range t.demands {
		d, free := &t.demands[i], t.freed[i]
		if d.column != nil {
			free += d.column.free.Of[t.node.id]
		}
		if d.amount > free && (!d.backed || d.column != nil && d.column.allocatable.Of[t.node.id] > 0) {
			t.object(d.cause())
		}
	}
}
