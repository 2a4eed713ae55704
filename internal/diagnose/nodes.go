package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/words"
)

// MoreNodes is the remedy of adding nodes.
func MoreNodes() Remedy {
	return Remedy{Subject: aboutNodes, Rank: capacity, Text: "add nodes", AddsNodes: true}
}

func isZonal(key string) bool {
	return strings.HasSuffix(key, "zone") || strings.HasSuffix(key, "region")
}

// A Blueprint is a node to add: one like an existing node, and how it differs.
type Blueprint struct {
	model  *v1.Node
	labels map[string]string
	size   v1.ResourceList
	worker bool // without the model's taints and roles
}

// Node builds one.
func (b Blueprint) Node(name string) *v1.Node {
	node := autoscale.Like(b.model, name)
	for key, value := range b.labels {
		// A zone goes by several labels, which must agree.
		if was := b.model.Labels[key]; was != "" && isZonal(key) {
			for other, had := range b.model.Labels {
				if had == was && isZonal(other) {
					node.Labels[other] = value
				}
			}
		}
	}
	maps.Copy(node.Labels, b.labels)
	if b.worker {
		node.Spec.Taints = nil
		maps.DeleteFunc(node.Labels, func(key, _ string) bool { return autoscale.IsControlPlaneKey(key) })
	}
	if len(b.size) > 0 {
		node.Status.Allocatable, node.Status.Capacity = withAmounts(node.Status.Allocatable, b.size), withAmounts(node.Status.Capacity, b.size)
	}
	return node
}

func withAmounts(list, amounts v1.ResourceList) v1.ResourceList {
	changed := v1.ResourceList{}
	maps.Copy(changed, list)
	maps.Copy(changed, amounts)
	return changed
}

func (b Blueprint) with(key, value string) Blueprint {
	labels := map[string]string{key: value}
	maps.Copy(labels, b.labels)
	b.labels = labels
	return b
}

// Model names the node that it is like.
func (b Blueprint) Model() string { return b.model.Name }

// Over restates a blueprint whose model was itself built from another, in terms of that one's model.
func (b Blueprint) Over(base Blueprint) Blueprint {
	for key, value := range base.labels {
		if _, own := b.labels[key]; !own {
			b = b.with(key, value)
		}
	}
	b.model, b.size, b.worker = base.model, withAmounts(base.size, b.size), b.worker || base.worker
	return b
}

// Place says where one would order it. A type that is too small is left out.
func (b Blueprint) Place() answer.NodeCount {
	node := b.Node("")
	place := answer.NodeCount{Zone: node.Labels[v1.LabelTopologyZone]}
	if !b.worker {
		place.Pool = autoscale.LabelledPool(node)
	}
	if len(b.size) == 0 {
		place.Type = node.Labels[v1.LabelInstanceTypeStable]
	}
	return place
}

// String follows "2 nodes".
func (b Blueprint) String() string {
	text, place := "like "+b.model.Name, b.Place()
	switch {
	case b.worker:
		text = "the size of " + b.model.Name + ", for ordinary pods"
	case place.Pool != "" && place.Type == "":
		text = "of pool " + place.Pool + ", " + text
	case place.Pool != "":
		text = "of pool " + place.Pool
	}
	var details, differences []string
	if place.Type != "" {
		details = append(details, place.Type)
	}
	if _, moved := b.labels[v1.LabelTopologyZone]; place.Zone != "" && !moved {
		details = append(details, "in "+place.Zone)
	}
	if len(details) > 0 {
		text += " (" + strings.Join(details, " ") + ")"
	}
	for _, key := range slices.Sorted(maps.Keys(b.labels)) {
		differences = append(differences, key+"="+words.Value(b.labels[key]))
	}
	for _, name := range slices.Sorted(maps.Keys(b.size)) {
		differences = append(differences, fmt.Sprintf("at least %s %s for pods", new(b.size[name]), name))
	}
	if len(differences) > 0 {
		text += " but with " + words.Series(differences, "and", len(differences))
	}
	return text
}

// Blueprints are the nodes worth trying for the pod, the most ordinary first.
func (d *Diagnosis) Blueprints() []Blueprint {
	base, suitable, places := Blueprint{}, d.all, map[string][]string{}
	var reserved engine.NodeSet
	for _, r := range d.rules {
		switch r := r.(type) {
		case *labelRule:
			switch value, settable := r.settable(); {
			case settable && r.passing().Len() == 0:
				base = base.with(r.want.Key, value)
			case settable && isZonal(r.want.Key):
				places[r.want.Key] = append(places[r.want.Key], r.want.Values...)
			default:
				suitable = suitable.AndNot(r.Nodes)
			}
		case *alternativesRule, *fixedRule:
			suitable = suitable.AndNot(r.base().Nodes)
		case *taintRule:
			reserved = reserved.Or(r.Nodes)
		case *volumeRule:
			for _, place := range r.places() {
				if isZonal(place.Key) && place.Operator == v1.NodeSelectorOpIn {
					places[place.Key] = append(places[place.Key], place.Values...)
				}
			}
		default:
			if key := r.base().TopologyKey; key != "" && key != v1.LabelHostname {
				places[key] = append(places[key], d.valuesOf(key)...)
			}
		}
	}
	// If the pod would go anywhere and every node is reserved, what the cluster lacks is an ordinary one.
	if base.worker = reserved.Len() == d.all.Len() && suitable.Len() == d.all.Len(); !base.worker {
		suitable = suitable.AndNot(reserved)
	}

	var plain, moved, enlarged []Blueprint
	for _, model := range d.modelsAmong(suitable) {
		base.model = model
		plain = append(plain, base)
		for _, key := range slices.Sorted(maps.Keys(places)) {
			const most = 8
			for _, value := range places[key][:min(len(places[key]), most)] {
				if model.Labels[key] != value {
					moved = append(moved, base.with(key, value))
				}
			}
		}
	}
	for _, b := range slices.Concat(plain, moved) {
		if b.size = d.sizeFor(b.model); len(b.size) > 0 {
			enlarged = append(enlarged, b)
		}
	}
	return slices.Concat(plain, moved, enlarged)
}

// settable returns a value for a new node's label that passes the rule, unless the rule is a slip or names a node.
func (r *labelRule) settable() (string, bool) {
	if isPlace(r.want.Key) && !isZonal(r.want.Key) || autoscale.IsControlPlaneKey(r.want.Key) {
		return "", false
	}
	if r.passing().Len() == 0 && slices.ContainsFunc(r.slips(), isSlip) {
		return "", false
	}
	return *at(r.want.Values, 0), r.want.Operator == v1.NodeSelectorOpIn || r.want.Operator == v1.NodeSelectorOpExists
}

// A nodeSort is what sets some nodes apart as models for new ones.
type nodeSort struct {
	pool, zone  string
	cpu, memory int64
	resources   int
}

// nodeSorts numbers the sorts, and reads each node once.
type nodeSorts struct {
	ids map[nodeSort]int
	of  map[*v1.Node]sortOfNode
}

type sortOfNode struct {
	id           int
	controlPlane bool
}

func (s *nodeSorts) sort(node *v1.Node) sortOfNode {
	return memo.Get(s.of, node, func() sortOfNode {
		has := node.Status.Allocatable
		sort := nodeSort{autoscale.NameOf(node), node.Labels[v1.LabelTopologyZone], has.Cpu().Value(), has.Memory().Value() >> 30, len(has)}
		return sortOfNode{memo.Get(s.ids, sort, func() int { return len(s.ids) }), autoscale.IsControlPlane(node)}
	})
}

// modelsAmong returns one node of each pool, zone and size: those of the commonest kinds first, and the control plane last.
func (s *Survey) modelsAmong(nodes engine.NodeSet) []*v1.Node {
	const most = 12
	type model struct {
		node  *v1.Node
		count int
	}
	var found []*model
	bySort := map[int]*model{}
	for node := range nodes.All() {
		sort := s.sorts.sort(node)
		m := bySort[sort.id]
		if m == nil {
			m = &model{node: node}
			bySort[sort.id], found = m, append(found, m)
		}
		if !sort.controlPlane {
			m.count++
		}
	}
	slices.SortStableFunc(found, func(a, b *model) int { return cmp.Compare(b.count, a.count) })
	var models []*v1.Node
	for _, t := range found[:min(len(found), most)] {
		models = append(models, t.node)
	}
	return models
}

// sizeFor returns the amounts that a node like the model needs more of. It has none if no such machine is plausible.
func (d *Diagnosis) sizeFor(model *v1.Node) v1.ResourceList {
	const mostTimesLarger = 16
	need := engine.Requests(d.pod.Pod)
	for _, p := range d.world.PodsOn(model.Name) {
		if IsDaemon(p) {
			for name, amount := range engine.Requests(p.Pod) {
				need[name] += amount
			}
		}
	}
	size := v1.ResourceList{}
	for name, amount := range need {
		has := amountOf(name, model.Status.Allocatable[name])
		if has > 0 && amount/mostTimesLarger > has {
			return nil
		}
		if amount > has && name != v1.ResourcePods {
			size[name] = *words.Quantity(name, amount)
		}
	}
	return size
}
