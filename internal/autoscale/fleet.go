package autoscale

import (
	"cmp"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/autoscale/machine"
	"github.com/berth-scheduler/berth/internal/engine"
)

// A model is a machine type as one node class sets it up.
type model struct {
	*machine.Type
	labels                labels.Set
	capacity, allocatable v1.ResourceList
	whole, room           engine.Resources // the same in numbers
}

// A fleet is the models of one node class, which its pools share.
type fleet struct {
	*provider
	kubelet  machine.Kubelet
	catalog  *machine.Catalog
	evidence map[string]*v1.Node // by type
	models   func() []*model     // cheapest first
}

func newFleet(p *provider, kubelet machine.Kubelet, catalog *machine.Catalog) *fleet {
	f := &fleet{provider: p, kubelet: kubelet, catalog: catalog, evidence: map[string]*v1.Node{}}
	f.models = sync.OnceValue(func() (list []*model) {
		for _, t := range catalog.Types(p.cloud) {
			if p.uses == nil || p.uses(t) {
				list = append(list, f.newModel(t, f.evidence[t.Name]))
			}
		}
		return list
	})
	return f
}

// learn takes the sizes of a pool's nodes, and failing those of its NodeClaims, over any estimate.
func (f *fleet) learn(nodes, claims []*v1.Node) {
	for _, node := range slices.Concat(nodes, claims) {
		name := node.Labels[v1.LabelInstanceTypeStable]
		if old := f.evidence[name]; name != "" && !node.Status.Allocatable.Cpu().IsZero() && (old == nil || troubled(old) && !troubled(node)) {
			f.evidence[name] = node
		}
	}
}

// modelOf returns a type that the fleet does not list, if a rule, a file or a node covers it.
func (f *fleet) modelOf(name string, elsewhere *v1.Node) *model {
	node := f.evidence[name]
	t := f.catalog.Lookup(name)
	if t == nil {
		if node = cmp.Or(node, elsewhere); node == nil {
			return nil
		}
		t = typeOfNode(node)
	}
	return f.newModel(t, node)
}

func typeOfNode(node *v1.Node) *machine.Type {
	t := machine.Named(node.Labels[v1.LabelInstanceTypeStable])
	t.Arch = cmp.Or(node.Labels[v1.LabelArchStable], t.Arch)
	t.CPUs, t.MemoryMiB = (capacity(node, v1.ResourceCPU)+999)/1000, capacity(node, v1.ResourceMemory)>>20
	t.Devices = map[v1.ResourceName]int64{}
	if gpus := capacity(node, machine.NvidiaGPU); gpus > 0 {
		t.Devices[machine.NvidiaGPU] = gpus
	}
	return t
}

func (f *fleet) newModel(t *machine.Type, node *v1.Node) *model {
	m := &model{Type: t, labels: f.labelsOf(t)}
	m.capacity, m.allocatable = t.Resources(&f.kubelet)
	if node != nil {
		for name, quantity := range node.Status.Allocatable {
			// A device counts only if the provider expects it: it launches nothing for any other.
			if _, expected := m.allocatable[name]; !quantity.IsZero() && (expected || f.catalog.Lookup(t.Name) == nil || name == windowsAddresses) {
				m.allocatable[name], m.capacity[name] = quantity, cmp.Or(node.Status.Capacity[name], quantity)
			}
		}
		for key, value := range node.Labels {
			if f.typeKey(key) {
				m.labels[key] = value
			}
		}
	}
	m.whole, m.room, m.labels = amounts(m.capacity), amounts(m.allocatable), withAliases(m.labels)
	if m.room[machine.NvidiaGPU] > 0 {
		m.labels[gpuPresent] = "true"
	}
	return m
}

const windowsAddresses v1.ResourceName = "vpc.amazonaws.com/PrivateIPv4Address"

// meets reports whether a model's label is in an allowed state. One for which berth has no figure is taken to be.
func (f *fleet) meets(m *model, key string, wanted match) bool {
	return wanted.allows(m.labels, key) || f.traits[key] == nil && !m.labels.Has(key)
}

// holds reports whether the model has room for a need, with more of the same resources.
func (m *model) holds(need, more engine.Resources) bool {
	for name, amount := range need {
		if amount+more[name] > m.room[name] {
			return false
		}
	}
	return true
}

func amounts(list v1.ResourceList) engine.Resources {
	numbers := make(engine.Resources, len(list))
	for name := range list {
		numbers[name] = amount(list, name)
	}
	return numbers
}

// amount reads a list in the units of [engine.Resources].
func amount(list v1.ResourceList, name v1.ResourceName) int64 {
	quantity := list[name]
	if name == v1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func capacity(node *v1.Node, name v1.ResourceName) int64 {
	if name == resourceNodes {
		return 1
	}
	return max(amount(node.Status.Capacity, name), amount(node.Status.Allocatable, name))
}
