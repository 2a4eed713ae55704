package autoscale

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/autoscale/machine"
	"github.com/berth-scheduler/berth/internal/engine"
)

// A launcher chooses a pool's machines to suit the pods, as Karpenter and GKE's auto-provisioning do.
type launcher struct {
	*fleet
	requirements requirements
	minValues    map[string]int
	taints       []v1.Taint
	weight       int32
	limits       limits
	// selectedBy is a label that a pod must ask for, or "".
	selectedBy string
	// rank orders the models, and is negative for those that the pool does not use. It may be nil.
	rank func(*machine.Type) int

	places []labels.Set // each zone with each capacity type, the preferred type first
	// own returns the models that meet the pool's requirements, cheapest first.
	own func() []*model
	// roomiest has as much room of each kind as any of those.
	roomiest func() *model
}

// prepare works out where the pool can launch, and what.
func (l *launcher) prepare(cluster *seen, zones []labels.Set, capacityTypes ...string) {
	if len(zones) == 0 {
		zones = []labels.Set{{}}
	}
	for _, capacity := range capacityTypes {
		for _, zone := range zones {
			place := labels.Merge(zone, l.capacityLabels(capacity))
			if cluster.region != "" {
				place[v1.LabelTopologyRegion] = cluster.region
			}
			if l.unmetAt(place, l.requirements) == "" {
				l.places = append(l.places, place)
			}
		}
	}
	for key, values := range l.offers {
		if len(values) > 0 {
			l.requirements.narrow(key, oneOf(values...))
		}
	}
	l.own = sync.OnceValue(func() []*model {
		list := slices.Clip(l.models())
		for _, name := range slices.Concat(l.requirements.of(v1.LabelInstanceTypeStable).examples(), slices.Sorted(maps.Keys(l.evidence))) {
			if !slices.ContainsFunc(list, func(m *model) bool { return m.Name == name }) {
				if m := l.modelOf(name, cluster.byType[name]); m != nil {
					at, _ := slices.BinarySearchFunc(list, m, func(a, b *model) int { return machine.Compare(a.Type, b.Type) })
					list = slices.Insert(list, at, m)
				}
			}
		}
		list, _ = l.narrowModels(list, l.requirements)
		if l.rank != nil {
			list = keep(list, func(m *model) bool { return l.rank(m.Type) >= 0 })
			list = slices.SortedStableFunc(slices.Values(list), func(a, b *model) int { return cmp.Compare(l.rank(a.Type), l.rank(b.Type)) })
		}
		return list
	})
	l.roomiest = sync.OnceValue(func() *model {
		most := engine.Resources{}
		for _, m := range l.own() {
			for name, room := range m.room {
				most[name] = max(most[name], room)
			}
		}
		return &model{room: most}
	})
}

// open reports whether a label that follows from the place is one that the cluster shows nothing of.
func open(place labels.Set, key string) bool {
	return !place.Has(key) && (key == v1.LabelTopologyZone || key == v1.LabelTopologyRegion || key == zoneID)
}

// unmetAt returns the first label that rules out a place, or "".
func (l *launcher) unmetAt(place labels.Set, wanted requirements) (first string) {
	for key, m := range wanted {
		if (l.placeKey(key) || place.Has(key)) && !open(place, key) && !m.allows(place, key) && (first == "" || key < first) {
			first = key
		}
	}
	return first
}

// narrowModels returns the models that meet some requirements or, if none does, the label that ruled out the last.
func (l *launcher) narrowModels(models []*model, wanted requirements) (left []*model, key string) {
	for _, key := range wanted.keys() {
		if !l.typeKey(key) {
			continue
		}
		state := wanted[key]
		if models = keep(models, func(m *model) bool { return l.meets(m, key, state) }); len(models) == 0 {
			return nil, key
		}
	}
	return models, ""
}

// defines reports whether the pool's nodes may have a label. They never get another just because a pod asks.
func (l *launcher) defines(key string) bool {
	_, own := l.requirements[key]
	_, offered := l.offers[key]
	return own || offered || l.typeKey(key) || l.placeKey(key)
}

// join returns what a node must be to meet what is already settled and what a pod wants.
func (l *launcher) join(settled, wanted requirements, tolerations []v1.Toleration) (requirements, *Obstacle) {
	if l.selectedBy != "" && wanted.of(l.selectedBy).absent {
		return nil, &Obstacle{Kind: NotSelected, Key: l.selectedBy, Values: settled[l.selectedBy].values}
	}
	if len(wanted) == 0 {
		return settled, nil
	}
	joint := maps.Clone(settled)
	for _, key := range wanted.keys() {
		switch m := wanted[key]; {
		case l.defines(key) || l.separates(key, m, tolerations):
			if joint.narrow(key, m); joint[key].impossible() {
				return nil, &Obstacle{Kind: Requirement, Key: key, Values: keep(settled.of(key).values, settled.of(key).has)}
			}
		case !m.absent:
			return nil, &Obstacle{Kind: UnknownLabel, Key: key}
		}
	}
	return joint, nil
}

// separates reports whether GKE would make a pool with a label and taint of the pod's own choosing.
func (l *launcher) separates(key string, m match, tolerations []v1.Toleration) bool {
	return l.provider == gkeProvider && key != v1.LabelHostname && !m.invert && !m.absent && len(m.values) == 1 &&
		engine.Tolerates(tolerations, &v1.Taint{Key: key, Value: m.values[0], Effect: v1.TaintEffectNoSchedule})
}

// tooFewValues returns a label of which the models show fewer values than minValues asks, or "".
func (l *launcher) tooFewValues(models []*model) string {
	for _, key := range slices.Sorted(maps.Keys(l.minValues)) {
		values := map[string]bool{}
		for _, m := range models {
			if values[m.labels[key]] = true; len(values) >= l.minValues[key] {
				break
			}
		}
		if l.traits[key] != nil && len(values) < l.minValues[key] {
			return key
		}
	}
	return ""
}

// shape returns the node that a model is in a place. For every other label it takes a value that is allowed.
func (l *launcher) shape(m *model, place labels.Set, settled requirements) *v1.Node {
	set, taints := labels.Merge(m.labels, place), l.taints
	for _, key := range settled.keys() {
		if set.Has(key) || l.traits[key] != nil || l.placeKey(key) && !open(place, key) {
			continue
		}
		state := settled[key]
		values := slices.Concat(keep(l.offers[key], state.has), state.examples())
		if _, own := l.requirements[key]; len(values) == 0 || state.absent && (!own || l.typeKey(key) || l.placeKey(key) || !state.invert) {
			continue
		}
		if set[key] = values[0]; !l.defines(key) {
			taints = append(slices.Clip(taints), v1.Taint{Key: key, Value: values[0], Effect: v1.TaintEffectNoSchedule})
		}
	}
	if l.provider != gkeProvider {
		set[karpenterInitialized], set[karpenterRegistered] = "true", "true"
	}
	return newShape(withAliases(set), taints, m.capacity, m.allocatable)
}
