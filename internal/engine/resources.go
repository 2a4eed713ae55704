package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// A resourceColumn is one resource on every node.
type resourceColumn struct {
	allocatable gauge
	requested   []int64
	free        gauge
	users       int // nodes and pods that name a scalar; at zero its column goes
}

// A scoredColumn is CPU or memory, which the default scores read.
type scoredColumn struct {
	resourceColumn
	scored     []int64   // requested, with stand-ins for missing requests
	percent    ladder    // requested as a whole percentage of allocatable
	share      []float64 // the percentage that one unit is of allocatable
	leastShare []float64 // by block: the share on its largest node
}

type resourceTable struct {
	cpu, memory   scoredColumn
	storage, pods resourceColumn
	scalars       map[v1.ResourceName]*resourceColumn
	words         int
}

func newResourceTable() resourceTable {
	return resourceTable{scalars: map[v1.ResourceName]*resourceColumn{}}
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
		col.scored = extend(col.scored, words*blockSize)
		col.percent.grow(words)
		col.share = extend(col.share, words*blockSize)
		col.leastShare = extend(col.leastShare, words)
	}
	t.storage.grow(words)
	t.pods.grow(words)
	for _, col := range t.scalars {
		col.grow(words)
	}
}

func (col *resourceColumn) grow(words int) {
	col.allocatable.grow(words)
	col.free.grow(words)
	col.requested = extend(col.requested, words*blockSize)
}

// useScalar adds or removes one user of a scalar's column.
func (t *resourceTable) useScalar(name v1.ResourceName, sign int) *resourceColumn {
	col := t.scalars[name]
	if col == nil {
		col = new(resourceColumn)
		col.grow(t.words)
		t.scalars[name] = col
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
				col.allocatable.set(id, allocatableAmount(name, now[name]))
				col.charge(id, 0)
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

func (t *resourceTable) charge(id nodeID, r *request, sign int64) {
	t.pods.charge(id, sign)
	t.cpu.charge(id, sign*r.cpu, sign*r.scoredCPU)
	t.memory.charge(id, sign*r.memory, sign*r.scoredMemory)
	if r.storage != 0 {
		t.storage.charge(id, sign*r.storage)
	}
	for _, s := range r.scalars {
		t.useScalar(s.name, int(sign)).charge(id, sign*s.amount)
	}
}

func (col *resourceColumn) charge(id nodeID, amount int64) {
	col.requested[id] += amount
	col.free.set(id, col.allocatable.amount[id]-col.requested[id])
}

func (col *scoredColumn) charge(id nodeID, amount, scored int64) {
	col.resourceColumn.charge(id, amount)
	col.scored[id] += scored
	percent := int64(0)
	if allocatable := col.allocatable.amount[id]; allocatable > 0 {
		percent = min(col.requested[id], allocatable) * 100 / allocatable
	}
	col.percent.move(id, int(percent))
}

func (col *scoredColumn) resized(id nodeID) {
	col.charge(id, 0, 0)
	if col.share[id] = 0; col.allocatable.amount[id] > 0 {
		col.share[id] = 100 / float64(col.allocatable.amount[id])
	}
	if largest := slices.Max(block(col.allocatable.amount, id.word())[:]); largest > 0 {
		col.leastShare[id.word()] = 100 / float64(largest)
	}
}

// lighter returns the nodes of a block that might be no fuller than percent once they take the amount.
func (col *scoredColumn) lighter(word int, amount int64, percent float64) uint64 {
	before := percent - float64(amount)*col.leastShare[word]
	if before < 0 {
		return ^col.allocatable.ladder.above(0)[word] // scores leave out a resource that a node has none of
	}
	return ^col.percent.above(int(before))[word]
}

// A demand is one resource that a newcomer needs some of.
type demand struct {
	name   v1.ResourceName
	amount int64
	column *resourceColumn // nil if no node has any
}

func (cy *cycle) prepareResources() {
	t, r := &cy.resources, &cy.request
	cy.demands = append(cy.demands[:0], demand{v1.ResourcePods, 1, &t.pods})
	need := func(name v1.ResourceName, amount int64, col *resourceColumn) {
		if amount > 0 {
			cy.demands = append(cy.demands, demand{name, amount, col})
		}
	}
	need(v1.ResourceCPU, r.cpu, &t.cpu.resourceColumn)
	need(v1.ResourceMemory, r.memory, &t.memory.resourceColumn)
	need(v1.ResourceEphemeralStorage, r.storage, &t.storage)
	for _, s := range r.scalars {
		if !cy.profile.ignores(s.name) {
			need(s.name, s.amount, t.scalars[s.name])
		}
	}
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
		case d.column == nil:
			cy.drop(d.cause(), cy.all)
		case d.column.free.ample(d.amount, cy.size):
		case cy.mode == nothing:
			d.column.free.keepEnough(cy.alive, d.amount)
		default:
			short := cy.scratch.clone(cy.entering)
			d.column.free.keepShort(short, d.amount, &cy.scratch)
			cy.drop(d.cause(), short)
			cy.scratch.release(short)
		}
	}
}

// keepTooSmall keeps the nodes that could not hold the resource even if they were empty.
func (cy *cycle) keepTooSmall(set dense, name v1.ResourceName) {
	if col := cy.resources.column(name); col != nil {
		col.allocatable.keepShort(set, cy.request.amount(name), &cy.scratch)
	}
}
