package devices

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// A Supply is what a cluster has for one option of a claim. Each count is of the devices left by the one before.
type Supply struct {
	Claim   Claim
	Path    OptionPath
	Name    string // of the request, or "request/subrequest"
	Request *resourcev1.ExactDeviceRequest

	InClass   int
	Selected  []int // after each of the request's own selectors
	Tolerated int
	Reachable int // from the nodes asked about
	Free      int

	Most, MostFree NodeCount               // the node that reaches most of them, and most that are free
	Taint          *resourcev1.DeviceTaint // one that is not tolerated
	Holders        []Holder                // of the reachable devices, in order
	// Offered is what the devices have, of the names in the first selector that leaves none.
	Offered map[string][]string
	Broken  *BrokenSelector
}

// A NodeCount is a number of devices on a node.
type NodeCount struct {
	Node    string
	Devices int
}

// A Holder is a claim that has a device, or a share of it.
type Holder struct {
	Device           DeviceName
	Node             string // empty if several reach the device
	Namespace, Claim string
	Pods             []string
}

// A DeviceName is unique in a cluster.
type DeviceName struct{ Driver, Pool, Name string }

func (d *device) name() DeviceName { return DeviceName{d.group.pool.driver, d.group.pool.name, d.Name} }

// A BrokenSelector does not compile, or fails on a device.
type BrokenSelector struct {
	OfClass bool
	Index   int
	Device  DeviceName // zero if it does not compile
	Err     error
}

// Need is the fewest devices that the option takes.
func (s *Supply) Need() int { return (&option{ExactDeviceRequest: s.Request}).need() }

// A Lack is the first thing that stands in the way of a claim.
type Lack uint8

// The first six are of one option taken alone.
const (
	NoLack       Lack = iota
	EmptyClass        // no device is of the class
	Unmatched         // a selector leaves none
	Tainted           // none of the rest is tolerated
	OutOfReach        // none is reached from these nodes
	TooFew            // no node has enough, even with all free
	Held              // it would fit if other claims gave their devices back
	Unaligned         // there are enough, but not such as a constraint wants
	Incompatible      // the requests can be met one at a time, but not together or not with the capacity asked for
	Broken            // a selector fails, or the allocator refuses the claim
)

// Lack judges the option by counts alone.
func (s *Supply) Lack() Lack {
	switch {
	case s.InClass == 0:
		return EmptyClass
	case slices.Contains(s.Selected, 0):
		return Unmatched
	case s.Tolerated == 0:
		return Tainted
	case s.Reachable == 0:
		return OutOfReach
	case s.Most.Devices < s.Need():
		return TooFew
	case s.MostFree.Devices < s.Need():
		return Held
	}
	return NoLack
}

// A Shortage says why claims can be allocated on none of some nodes.
type Shortage struct {
	Lack Lack
	// Supplies are for the options of the request at fault, or else of all requests.
	Supplies []Supply
	// Constraint is one without which the claims would fit, if there is one.
	Constraint *ConstraintPath
	Err        error // Broken
}

// A ConstraintPath locates a constraint.
type ConstraintPath struct {
	Claim Claim
	Index int
}

// Explain returns nil if the claims can be allocated on one of the nodes. It looks at every device.
func (x *Index) Explain(claims []Claim, among nodeset.Dense) *Shortage {
	d := x.Demand(claims)
	if d == nil {
		return nil
	}
	failing := x.FirstFailing(d, among)
	if failing == nodeset.None && d.fitsAny(among) {
		return nil
	}
	s := &Shortage{Lack: Incompatible}
	var worst []Supply
	for c := range unallocated(claims) {
		for i := range c.Spec.Devices.Requests {
			options, best := x.Supplies(*c, i, among), EmptyClass
			for j := range options {
				best = max(best, cmp.Or(options[j].Lack(), Incompatible))
			}
			if s.Supplies = append(s.Supplies, options...); best < s.Lack {
				s.Lack, worst = best, options
			}
		}
	}
	switch {
	case failing != nodeset.None:
		s.Lack, s.Err = Broken, x.Err(claims, failing)
	case s.Lack < Held:
		s.Supplies = worst
	case x.demand(claims, true).fitsAny(among):
		if s.Lack == Held {
			s.Supplies = worst
		}
		s.Lack, s.Constraint = Held, x.blockingConstraint(claims, among, false)
	default:
		if s.Lack, s.Constraint = Incompatible, x.blockingConstraint(claims, among, true); s.Constraint != nil {
			s.Lack = Unaligned
		}
	}
	return s
}

// FirstFailing returns the first by name of the nodes where the verdict is Fails, or nodeset.None.
func (x *Index) FirstFailing(d *Demand, among nodeset.Dense) nodeset.ID {
	first := nodeset.None
	for v, nodes := range d.Verdicts(among) {
		if v.Result != Fails {
			continue
		}
		for id := range nodes.IDs() {
			if among.Has(id) && (first == nodeset.None || x.nodes.Node(id).Name < x.nodes.Node(first).Name) {
				first = id
			}
		}
	}
	return first
}

func (x *Index) blockingConstraint(claims []Claim, among nodeset.Dense, vacant bool) *ConstraintPath {
	for i, c := range claims {
		for j := 0; c.Allocation == nil && j < len(c.Spec.Devices.Constraints); j++ {
			relaxed, spec := slices.Clone(claims), c.Spec.DeepCopy()
			spec.Devices.Constraints = slices.Delete(spec.Devices.Constraints, j, j+1)
			relaxed[i].Spec, relaxed[i].key = spec, keyOf(spec)
			if x.demand(relaxed, vacant).fitsAny(among) {
				return &ConstraintPath{c, j}
			}
		}
	}
	return nil
}

// Supplies counts the devices for each option of one request. Only the claim's Spec is read.
func (x *Index) Supplies(c Claim, request int, among nodeset.Dense) (supplies []Supply) {
	x.settle()
	for _, o := range x.optionsOf(c.Spec, request) {
		s := Supply{Claim: c, Path: o.path, Name: o.name, Request: o.ExactDeviceRequest, Selected: make([]int, len(o.Selectors))}
		x.locate(&s, x.sift(&s, &o), among)
		supplies = append(supplies, s)
	}
	return supplies
}

// sift returns the devices that suit an option, wherever they are.
func (x *Index) sift(s *Supply, o *option) (suitable []*device) {
	broke := func(i int, name DeviceName, err error) {
		if s.Broken = (&BrokenSelector{i < o.ofClass, i, name, err}); i >= o.ofClass {
			s.Broken.Index -= o.ofClass
		}
	}
	if i := slices.IndexFunc(o.selectors, func(s *selector) bool { return s.program.Error != nil }); i >= 0 {
		broke(i, DeviceName{}, o.selectors[i].program.Error)
	}
	if x.classes[o.DeviceClassName] == nil {
		return nil
	}
	missed := make([][]*device, len(o.Selectors))
	for _, id := range slices.SortedFunc(maps.Keys(x.pools), poolID.compare) {
		for _, g := range x.pools[id].groups {
			for i := 0; g.current && i < len(g.devices); i++ {
				d := &g.devices[i]
				passed, m := firstMiss(o.selectors, d)
				if m == broken && s.Broken == nil {
					_, err := o.selectors[passed].evaluate(d)
					broke(passed, d.name(), err)
				}
				if passed >= o.ofClass {
					s.InClass++
				}
				if passed >= o.ofClass && m != matched {
					missed[passed-o.ofClass] = append(missed[passed-o.ofClass], d)
				}
				for j := range passed - o.ofClass {
					s.Selected[j]++
				}
				if taint := x.untolerated(o, d); m == matched && taint != nil {
					s.Taint = cmp.Or(s.Taint, taint)
				} else if m == matched {
					suitable = append(suitable, d)
				}
			}
		}
	}
	if i := slices.Index(s.Selected, 0); i >= 0 {
		s.Offered = offered(missed[i], o.selectors[o.ofClass+i].program.Expression)
	}
	s.Tolerated = len(suitable)
	return suitable
}

// offered lists the values that some devices have of each attribute or capacity that an expression mentions.
func offered(list []*device, expression string) map[string][]string {
	values := map[string][]string{}
	note := func(name resourcev1.QualifiedName, value func() string) {
		if id := string(name[strings.IndexByte(string(name), '/')+1:]); strings.Contains(expression, id) {
			values[id] = append(values[id], value())
		}
	}
	for _, d := range list {
		for name, a := range d.Attributes {
			note(name, func() string {
				switch {
				case a.IntValue != nil:
					return strconv.FormatInt(*a.IntValue, 10)
				case a.BoolValue != nil:
					return strconv.FormatBool(*a.BoolValue)
				}
				return ptr.Deref(cmp.Or(a.StringValue, a.VersionValue), "")
			})
		}
		for name, c := range d.Capacity {
			note(name, c.Value.String)
		}
	}
	for id, list := range values {
		slices.Sort(list)
		values[id] = slices.Compact(list)
	}
	return values
}

func (x *Index) locate(s *Supply, suitable []*device, among nodeset.Dense) {
	type tally struct {
		all, free int
		reached   bool
	}
	tallies := map[*group]*tally{}
	for _, d := range suitable {
		t := cmp.Or(tallies[d.group], &tally{})
		if tallies[d.group], t.all = t, t.all+1; d.hold.whole == 0 {
			t.free++
		}
	}
	for id := range among.IDs() {
		var all, free int
		for _, g := range x.view(id).groups {
			if t := tallies[g]; t != nil {
				all, free, t.reached = all+t.all, free+t.free, true
			}
		}
		s.Most.raise(x.nodes.Node(id).Name, all)
		s.MostFree.raise(x.nodes.Node(id).Name, free)
	}
	for _, d := range suitable {
		if !tallies[d.group].reached {
			continue
		}
		if s.Reachable++; d.hold.whole == 0 {
			s.Free++
		}
		first := len(s.Holders)
		for _, u := range d.hold.users {
			s.Holders = append(s.Holders, Holder{d.name(), d.group.reach.node, u.claim.namespace, u.claim.name, u.claim.users()})
		}
		slices.SortFunc(s.Holders[first:], func(a, b Holder) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Claim, b.Claim))
		})
	}
}

func (c *NodeCount) raise(node string, devices int) {
	if devices > c.Devices || devices == c.Devices && node < c.Node {
		*c = NodeCount{node, devices}
	}
}

// Size counts the devices.
func (x *Index) Size() int {
	x.settle()
	return x.devices
}

// SlicesOn lists, by name, the latest slices of the pools that lie on one node alone.
func (x *Index) SlicesOn(node string) (list []*resourcev1.ResourceSlice) {
	x.settle()
	for _, g := range x.local[node] {
		if g.order > 0 || slices.ContainsFunc(g.pool.groups, func(other *group) bool { return other.reach != g.reach }) {
			continue
		}
		for _, s := range g.pool.stored {
			if s.Spec.Pool.Generation == g.pool.generation {
				list = append(list, s)
			}
		}
	}
	slices.SortFunc(list, func(a, b *resourcev1.ResourceSlice) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// A Stock is how many devices of one driver there are, and how many of them a claim has, whole or in part.
type Stock struct {
	Driver      string
	Total, Held int
}

// Stocks counts by driver the devices that one node alone reaches.
func (x *Index) Stocks(node string) (stocks []Stock) {
	x.settle()
	for _, g := range x.local[node] {
		if !g.current || len(g.devices) == 0 {
			continue
		}
		i, found := slices.BinarySearchFunc(stocks, g.pool.driver, func(s Stock, driver string) int { return cmp.Compare(s.Driver, driver) })
		if !found {
			stocks = slices.Insert(stocks, i, Stock{Driver: g.pool.driver})
		}
		for j := range g.devices {
			stocks[i].Total++
			stocks[i].Held += min(1, len(g.devices[j].hold.users))
		}
	}
	return stocks
}
