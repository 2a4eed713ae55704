// Package devices answers where a pod's resource claims can be allocated, and with which devices.
//
// Upstream's allocator has the last word, but costs more on one node than a whole decision may.
// So each distinct list of claims is a Demand, which keeps its verdict on every node until the node
// changes. To reach a verdict it lists the node's devices that could serve it (candidates.go). If
// they are too few, that settles it. If not, the list is boiled down to all that the allocator can
// tell of it, and the allocator runs once for all the nodes that have that in common.
//
// Like the engine, it does no I/O, and gives the same answers for the same objects in any order.
package devices

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/undo"
)

// Features are what differs from one release to the next.
type Features struct {
	AdminAccess          bool
	PrioritizedList      bool // firstAvailable
	WholePools           bool // a pool that lacks one of its slices offers nothing
	PartitionableDevices bool
	DeviceTaints         bool
	DeviceTaintRules     bool
	ConsumableCapacity   bool
	BindingConditions    bool
	ExtendedResources    bool
}

// FeaturesOf returns those of a release.
func FeaturesOf(r release.Release) Features {
	return Features{
		AdminAccess:          r.Has(release.DRAAdminAccess),
		PrioritizedList:      r.Has(release.DRAPrioritizedList),
		WholePools:           r.Has(release.WholeDevicePools),
		PartitionableDevices: r.Has(release.DRAPartitionableDevices),
		DeviceTaints:         r.Has(release.DRADeviceTaints),
		DeviceTaintRules:     r.Has(release.DRADeviceTaintRules),
		ConsumableCapacity:   r.Has(release.DRAConsumableCapacity),
		BindingConditions:    r.Has(release.DRADeviceBindingConditions),
		ExtendedResources:    r.Has(release.DRAExtendedResource),
	}
}

func (f Features) upstream() structured.Features {
	return structured.Features{
		AdminAccess:            f.AdminAccess,
		PrioritizedList:        f.PrioritizedList,
		PartitionableDevices:   f.PartitionableDevices,
		DeviceTaints:           f.DeviceTaints,
		ConsumableCapacity:     f.ConsumableCapacity,
		DeviceBindingAndStatus: f.BindingConditions,
		// Without consumable capacity this has no effect but to choose the allocator
		// that tries pools in order of name. The other goes by chance.
		FractionalCapacityRange: !f.ConsumableCapacity,
	}
}

// Nodes is how an Index sees the cluster's nodes.
type Nodes interface {
	Node(nodeset.ID) *v1.Node
	ID(name string) nodeset.ID // or nodeset.None
}

// An Index holds device classes, slices, taint rules, claims and their templates.
type Index struct {
	features Features
	nodes    Nodes
	journal  *undo.Log

	classes   map[string]*resourcev1.DeviceClass
	slices    map[string]*resourcev1.ResourceSlice
	rules     map[string]*resourcev1.DeviceTaintRule
	templates map[objectKey]*template
	claims    map[objectKey]*claim
	usedBy    map[objectKey][]*claim // by each pod in status.reservedFor
	backing   map[v1.ResourceName]string

	pools   map[poolID]*pool
	changed []*pool             // whose groups are out of date
	local   map[string][]*group // by node name
	wide    map[*group]struct{} // reached by selector, or from all nodes
	views   []view              // by node

	// What is worked out once and kept. See forget.
	devices, numbered int
	compiler          *cel.Cache
	selectors         map[string]*selector
	symbols           map[string]int32
	demands           []*Demand
	demandsByKey      map[string]*Demand

	found  []candidate // scratch
	values []int32     // scratch
	key    []byte      // scratch
	runs   int         // of the allocator
}

type objectKey struct{ namespace, name string }

// New returns an empty index. While the journal has a checkpoint open, it is told how to take back each Apply.
func New(features Features, nodes Nodes, journal *undo.Log) *Index {
	x := &Index{
		features: features, nodes: nodes, journal: journal,
		classes:   map[string]*resourcev1.DeviceClass{},
		slices:    map[string]*resourcev1.ResourceSlice{},
		rules:     map[string]*resourcev1.DeviceTaintRule{},
		templates: map[objectKey]*template{},
		claims:    map[objectKey]*claim{},
		usedBy:    map[objectKey][]*claim{},
		pools:     map[poolID]*pool{},
		local:     map[string][]*group{},
		wide:      map[*group]struct{}{},
	}
	x.forget()
	return x
}

// Apply stores an object or, unless it exists, removes the one of its name. It must
// have its defaults, and not be modified afterwards.
func (x *Index) Apply(object runtime.Object, exists bool) {
	switch o := object.(type) {
	case *resourcev1.DeviceClass:
		replace(x, o, exists, (*Index).setClass)
	case *resourcev1.ResourceSlice:
		replace(x, o, exists, (*Index).setSlice)
	case *resourcev1.DeviceTaintRule:
		replace(x, o, exists, (*Index).setRule)
	case *resourcev1.ResourceClaim:
		replace(x, o, exists, (*Index).setClaim)
	case *resourcev1.ResourceClaimTemplate:
		replace(x, o, exists, (*Index).setTemplate)
	}
}

func replace[T any](x *Index, object *T, exists bool, set func(*Index, *T, bool) *T) {
	if previous := set(x, object, exists); x.journal.Open() > 0 {
		x.journal.Add(func() { set(x, cmp.Or(previous, object), previous != nil) })
	}
}

func store[K comparable, V any](m map[K]V, key K, value V, exists bool) (previous V) {
	if previous = m[key]; exists {
		m[key] = value
	} else {
		delete(m, key)
	}
	return previous
}

func (x *Index) setClass(class *resourcev1.DeviceClass, exists bool) *resourcev1.DeviceClass {
	x.forgetDemands()
	x.backing = nil
	return store(x.classes, class.Name, class, exists)
}

// NodeChanged must be called when a node comes, goes or is relabelled.
func (x *Index) NodeChanged(id nodeset.ID) {
	if int(id) < len(x.views) {
		x.views[id] = view{}
	}
	x.doubt(id)
}

// doubt makes every demand look at a node again.
func (x *Index) doubt(id nodeset.ID) {
	for _, d := range x.demands {
		if id != nodeset.None && id.Word() < len(d.known) {
			d.known.Remove(id)
		}
	}
}

// What is kept is dropped whole when it passes these bounds, since most of it is then of things long gone.
const (
	maxDemands  = 1024
	maxOutcomes = 4096 // for each demand
)

func (x *Index) forgetDemands() { x.demands, x.demandsByKey = nil, map[string]*Demand{} }

// forget drops all that goes by a device's number or a symbol.
func (x *Index) forget() {
	x.forgetDemands()
	x.selectors, x.symbols = map[string]*selector{}, map[string]int32{}
	x.numbered = 0
	for _, p := range x.pools {
		for _, g := range p.groups {
			x.number(g)
		}
	}
}

// A message is an API type. Equal ones encode alike, as maps are written in order.
type message interface {
	Size() int
	MarshalToSizedBuffer([]byte) (int, error)
}

// encode appends a message so that it can be told from what follows.
func encode(to []byte, m message) []byte {
	size := m.Size()
	to = append(appendNumber(to, size), make([]byte, size)...)
	_, _ = m.MarshalToSizedBuffer(to[len(to)-size:]) // generated code, which cannot fail
	return to
}
