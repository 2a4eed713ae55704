package autoscale

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// An index finds the pools whose new nodes might have a label, so that a pod is not tried on every pool.
type index struct {
	all    []*Pool // in the order in which to ask them
	place  map[*Pool]int
	having map[[2]string][]*Pool // by key and value
	open   map[string][]*Pool    // those that do not list the values of a key
}

func newIndex(pools []*Pool) *index {
	x := &index{all: pools, place: map[*Pool]int{}, having: map[[2]string][]*Pool{}, open: map[string][]*Pool{}}
	for i, p := range pools {
		x.place[p] = i
		for key, m := range p.labelStates() {
			if m.invert {
				x.open[key] = append(x.open[key], p)
				continue
			}
			for _, value := range m.values {
				x.having[[2]string{key, value}] = append(x.having[[2]string{key, value}], p)
			}
		}
	}
	return x
}

// labelStates returns every label that a new node may have. The key "" stands for any at all.
func (p *Pool) labelStates() requirements {
	states := requirements{Label: oneOf(p.Name), v1.LabelHostname: anything}
	if l := p.launcher; l != nil {
		for _, key := range slices.Concat(slices.Collect(maps.Keys(l.traits)), slices.Collect(maps.Keys(l.offers)), slices.Collect(maps.Keys(l.spotLabels)),
			[]string{v1.LabelTopologyZone, v1.LabelTopologyRegion, zoneID, capacityType}) {
			states[key] = anything
		}
		maps.Copy(states, l.requirements)
		if l.provider == gkeProvider {
			states[""] = anything
		}
		return states
	}
	for _, shape := range p.shapes {
		for key, value := range p.instantiate(shape, "").Labels {
			if key = canonical(key); !states[key].invert {
				states[key] = oneOf(append(slices.Clip(states[key].values), value)...)
			}
		}
	}
	return states
}

// suiting returns, in order, some pools among which are all that could meet the requirements.
func (x *index) suiting(wanted requirements) []*Pool {
	fewest := len(x.all)
	var lists [][]*Pool
	for key, m := range wanted {
		if m.absent || m.invert {
			continue
		}
		own := [][]*Pool{x.open[""], x.open[key]}
		count := len(own[0]) + len(own[1])
		for _, value := range m.values {
			own = append(own, x.having[[2]string{key, value}])
			count += len(own[len(own)-1])
		}
		if count < fewest {
			fewest, lists = count, own
		}
	}
	if lists == nil {
		return x.all
	}
	return x.inOrder(slices.Concat(lists...))
}

func (x *index) inOrder(pools []*Pool) []*Pool {
	slices.SortFunc(pools, func(a, b *Pool) int { return cmp.Compare(x.place[a], x.place[b]) })
	return slices.Compact(pools)
}

// Suiting returns the pools whose new nodes might pass a pod's node rules, in the order in which autoscalers ask them.
// It may return others too, but takes no time for most of those.
func (s *Set) Suiting(spec *v1.PodSpec) []*Pool {
	var pools []*Pool
	for _, wanted := range alternatives(spec) {
		pools = append(pools, s.index.suiting(wanted)...)
	}
	pools = s.index.inOrder(pools)
	for i, p := range pools {
		pools[i] = s.byName[p.Name] // which Without may have replaced
	}
	return pools
}
