package devices

import (
	"cmp"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
)

// A fact is one attribute or capacity of a device, as two symbols. The objects' own maps
// are slow to read, and a new demand reads something of every device in the cluster.
type fact struct{ name, value int32 }

const noValue = -1

// symbol returns a positive number that stands for some bytes.
func (x *Index) symbol(text []byte) int32 {
	s := x.symbols[string(text)]
	if s == 0 {
		s = int32(len(x.symbols) + 1)
		x.symbols[string(text)] = s
	}
	return s
}

// factName returns the symbol for a name among "attributes" or "capacity". Those in the driver's own domain may leave it out.
func (x *Index) factName(among, driver, name string) int32 {
	text := appendText(make([]byte, 0, 128), among)
	if !strings.Contains(name, "/") {
		text = append(append(text, driver...), '/')
	}
	return x.symbol(append(text, name...))
}

// number gives a group's devices their numbers and symbols.
func (x *Index) number(g *group) {
	var text []byte
	symbolOf := func(m message) int32 {
		text = encode(text[:0], m)
		return x.symbol(text)
	}
	count := 0
	for _, d := range g.devices {
		count += len(d.Attributes) + len(d.Capacity)
	}
	facts := make([]fact, 0, count)
	var attribute resourcev1.DeviceAttribute
	var capacity resourcev1.DeviceCapacity
	var name resourcev1.QualifiedName
	var rest resourcev1.Device
	for i := range g.devices {
		d, driver := &g.devices[i], g.pool.driver
		for name, attribute = range d.Attributes {
			facts = append(facts, fact{x.factName("attributes", driver, string(name)), symbolOf(&attribute)})
		}
		for name, capacity = range d.Capacity {
			facts = append(facts, fact{x.factName("capacity", driver, string(name)), symbolOf(&capacity.Value)})
		}
		slices.SortFunc(facts, func(a, b fact) int { return cmp.Compare(a.name, b.name) })
		d.facts, facts = slices.Clip(facts), facts[len(facts):]

		rest = *d.Device
		rest.Name, rest.Attributes, rest.NodeName, rest.NodeSelector, rest.AllNodes = "", nil, nil, g.reach.selector, &g.reach.all
		if !x.features.ConsumableCapacity {
			rest.Capacity = nil
		}
		d.traits, d.number = symbolOf(&rest), x.numbered
		x.numbered++
	}
}

// valueOf returns the symbol that a device has under a name, or noValue.
func (d *device) valueOf(name int32) int32 {
	for _, f := range d.facts {
		if f.name == name {
			return f.value
		}
	}
	return noValue
}
