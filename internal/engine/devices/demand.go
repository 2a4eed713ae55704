package devices

import (
	"cmp"
	"iter"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// A Demand is the claims that a pod needs allocated together. Pods whose claims are alike share one.
// It must be asked for again after any change to the index.
type Demand struct {
	index       *Index
	specs       []resourcev1.ResourceClaimSpec
	requests    []mask // a request is met by the first of its options that works
	options     []option
	constraints []constraint
	least, most int  // devices that it takes in all
	takesAll    bool // some option is for all the devices that match
	admin       bool // some option may have devices that others hold
	vacant      bool // it is judged as if no device were held
	opaque      bool // the allocator refuses it outright, or it has too many options for a mask

	known    nodeset.Dense // nodes whose place in grades is up to date
	grades   []grade
	touched  map[*group]struct{} // wide groups that have changed since it last looked
	offers   map[*group]string   // what they offered it then
	outcomes map[string]*outcome // by signature
}

// A mask is a set of a demand's options.
type mask uint64

type option struct {
	name string // as allocations and constraints give it
	*resourcev1.ExactDeviceRequest
	selectors []*selector // the class's, then its own
	ofClass   int
	path      OptionPath
}

func (o *option) takesAll() bool { return o.AllocationMode == resourcev1.DeviceAllocationModeAll }

// need is the fewest devices that it takes.
func (o *option) need() int { return max(1, int(min(o.Count, math.MaxInt16))) }

type constraint struct {
	attribute int32 // the name of a fact
	distinct  bool
	options   mask
}

// A Verdict is how a demand fares on a node.
type Verdict struct {
	Result Result
	Score  int // for the options of firstAvailable requests that it gets
}

// A Result says whether the claims can be allocated.
type Result uint8

// All but Fits turn the node down, and Fails ends the scheduling cycle with an error.
const (
	DoesNotFit Result = iota
	Fits
	InvalidPool // it does not fit, and the node has a pool that the allocator cannot use
	TooHard     // the search was given up
	Fails
)

type grade struct {
	Verdict
	nodes nodeset.Dense
}

// Demand returns that of the claims that have no allocation, or nil if there are none. Their classes must exist.
func (x *Index) Demand(claims []Claim) *Demand { return x.demand(claims, false) }

func (x *Index) demand(claims []Claim, vacant bool) *Demand {
	x.settle()
	x.key = appendFlag(x.key[:0], vacant)
	for c := range unallocated(claims) {
		x.key = append(x.key, c.key...)
	}
	if len(x.key) == 1 {
		return nil
	}
	d := x.demandsByKey[string(x.key)]
	if d == nil {
		if len(x.demands) == maxDemands {
			x.forgetDemands()
		}
		d = &Demand{index: x, vacant: vacant, touched: map[*group]struct{}{}, offers: map[*group]string{}, outcomes: map[string]*outcome{}}
		x.demands, x.demandsByKey[string(x.key)] = append(x.demands, d), d
		for c := range unallocated(claims) {
			d.add(c.Spec)
		}
		_, err := d.run(&v1.Node{}, nil, nil, nil)
		d.opaque = err != nil || len(d.options) > 64
	}
	return d
}

func unallocated(claims []Claim) iter.Seq[*Claim] {
	return func(yield func(*Claim) bool) {
		for i := range claims {
			if claims[i].Allocation == nil && !yield(&claims[i]) {
				return
			}
		}
	}
}

func (d *Demand) add(spec *resourcev1.ResourceClaimSpec) {
	first := len(d.options)
	d.specs = append(d.specs, *spec)
	for i := range spec.Devices.Requests {
		r, least, most := mask(0), math.MaxInt16, 0
		for _, o := range d.index.optionsOf(spec, i) {
			r |= 1 << len(d.options)
			d.options = append(d.options, o)
			least, most = min(least, o.need()), max(most, o.need())
			d.takesAll, d.admin = d.takesAll || o.takesAll(), d.admin || ptr.Deref(o.AdminAccess, false)
		}
		d.requests, d.least, d.most = append(d.requests, r), d.least+least, d.most+most
	}
	for _, c := range spec.Devices.Constraints {
		attribute := ptr.Deref(cmp.Or(c.MatchAttribute, c.DistinctAttribute), "")
		compiled := constraint{attribute: d.index.factName("attributes", "", string(attribute)), distinct: c.MatchAttribute == nil}
		for j := first; j < len(d.options); j++ {
			o := &d.options[j]
			if len(c.Requests) == 0 || slices.Contains(c.Requests, o.name) || slices.Contains(c.Requests, spec.Devices.Requests[o.path.Request].Name) {
				compiled.options |= 1 << j
			}
		}
		d.constraints = append(d.constraints, compiled)
	}
}

// An OptionPath locates what a claim asks of one class.
type OptionPath struct {
	Request    int
	Subrequest int // in firstAvailable, or -1 for exactly
}

func (x *Index) optionsOf(spec *resourcev1.ResourceClaimSpec, index int) (options []option) {
	add := func(name string, subrequest int, r *resourcev1.ExactDeviceRequest) {
		o := option{name: name, ExactDeviceRequest: r, path: OptionPath{index, subrequest}}
		if class := x.classes[r.DeviceClassName]; class != nil {
			o.selectors, o.ofClass = x.compile(class.Spec.Selectors), len(class.Spec.Selectors)
		}
		o.selectors = append(o.selectors, x.compile(r.Selectors)...)
		options = append(options, o)
	}
	r := &spec.Devices.Requests[index]
	if len(r.FirstAvailable) == 0 && r.Exactly != nil {
		add(r.Name, -1, r.Exactly)
	}
	for i, s := range r.FirstAvailable {
		add(r.Name+"/"+s.Name, i, &resourcev1.ExactDeviceRequest{
			DeviceClassName: s.DeviceClassName, Selectors: s.Selectors, AllocationMode: s.AllocationMode,
			Count: s.Count, Tolerations: s.Tolerations, Capacity: s.Capacity,
		})
	}
	return options
}

// Verdicts yields each verdict with a set that holds just those of the given nodes that get it, and
// any others. The sets are only lent. Among must have a word for every block of nodes.
// It looks at no node but those that have changed since it last did.
func (d *Demand) Verdicts(among nodeset.Dense) iter.Seq2[Verdict, nodeset.Dense] {
	d.update(among)
	return func(yield func(Verdict, nodeset.Dense) bool) {
		for _, g := range d.grades {
			if !yield(g.Verdict, g.nodes) {
				return
			}
		}
	}
}

func (d *Demand) update(among nodeset.Dense) {
	if len(d.known) < len(among) {
		d.known = nodeset.Extend(d.known, len(among))
		for i := range d.grades {
			d.grades[i].nodes = nodeset.Extend(d.grades[i].nodes, len(among))
		}
	}
	for g := range d.touched {
		// One device more or less in a pool that all nodes share seldom changes what any can have.
		offer, telling := d.offerOf(g)
		if before, seen := d.offers[g]; !telling || !seen || offer != before {
			d.known.Exclude(g.nodes)
		}
		store(d.offers, g, offer, telling)
		delete(d.touched, g)
	}
	for w, word := range among {
		for word &^= d.known[w]; word != 0; word &= word - 1 {
			id := nodeset.Lowest(w, word)
			d.grade(id, d.outcomeOn(id).Verdict)
		}
	}
}

func (d *Demand) grade(id nodeset.ID, v Verdict) {
	for _, g := range d.grades {
		g.nodes.Remove(id)
	}
	i, found := slices.BinarySearchFunc(d.grades, v, func(g grade, v Verdict) int {
		return cmp.Or(cmp.Compare(g.Result, v.Result), g.Score-v.Score)
	})
	if !found {
		d.grades = slices.Insert(d.grades, i, grade{v, make(nodeset.Dense, len(d.known))})
	}
	d.grades[i].nodes.Add(id)
	d.known.Add(id)
}

func (d *Demand) doubtAll() {
	clear(d.known)
	clear(d.touched)
	clear(d.offers)
}

func (d *Demand) fitsAny(among nodeset.Dense) bool {
	for v, nodes := range d.Verdicts(among) {
		if v.Result == Fits && among.MeetsDense(nodes) {
			return true
		}
	}
	return false
}
