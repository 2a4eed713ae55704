// Package autoscale groups a cluster's nodes, and says what nodes each group could gain.
//
// Some pools copy a node: one that a pool file describes, or that cluster-autoscaler
// takes as its template (offer.go). Others have a launcher, which chooses machines to
// suit the pods, as Karpenter and GKE's auto-provisioning do (batch.go). The package
// only proposes nodes. Whether one takes a pod is always the engine's answer.
package autoscale

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/autoscale/machine"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/object"
)

// A Scaler is what adds nodes to a pool.
type Scaler string

// The scalers. A pool with none keeps its size.
const (
	Described         Scaler = "pool file"
	Karpenter         Scaler = "Karpenter"
	ClusterAutoscaler Scaler = "cluster-autoscaler"
	AutoProvisioning  Scaler = "node auto-provisioning"
	Autopilot         Scaler = "Autopilot"
)

// A Pool is a group of like nodes, which may be empty.
type Pool struct {
	Name   string
	Scaler Scaler
	Max    int        // the most nodes that it may have; 0 if that is not known
	Nodes  []*v1.Node // as loaded, by name

	shapes    []*v1.Node     // what a new node looks like, one for each zone
	launcher  *launcher      // instead of shapes
	zoneMax   map[string]int // where each zone is a group of its own
	stated    bool           // a pool file gives its maximum
	unbounded bool           // it has a limit that the cluster does not show
	doubt     string         // anything else that may keep it from growing as berth expects
	seen      *seen
	catalog   *machine.Catalog
	barred    []labels.Selector
	unmarked  []string // those of Nodes that lack Label, and so must be found by name
	namedBy   string   // the provider's label for those, if any
}

// A Set is the pools of one cluster. It does not change once loaded: what
// depends on the cluster's present state is asked of the engine.
type Set struct {
	Pools []*Pool // by name
	// Described are the nodes that pool files call for and the objects lacked.
	// The caller adds them to the cluster.
	Described []*v1.Node

	Facts

	byName map[string]*Pool
	index  *index
	// These are the pools that grow, with and without a launcher.
	launching, copying []*Pool
	unseen             []object.NodeGroup // at zero, and not described
	seen               *seen
	azure              bool
}

// Facts are what is known of a cluster's growth besides its objects.
type Facts struct {
	// Autoscaled says that cluster-autoscaler runs. Load also looks for it among the Deployments and pods.
	Autoscaled bool
	Groups     []object.NodeGroup // from its status; none if they are unknown
	Machines   *machine.Catalog
}

func compareNames(a, b *v1.Node) int { return cmp.Compare(a.Name, b.Name) }

func (s *Set) pool(name string) *Pool {
	if s.byName[name] == nil {
		s.byName[name] = &Pool{Name: name, seen: s.seen, catalog: s.Machines}
	}
	return s.byName[name]
}

// Named returns a pool, or nil. For a node's own, see [NameOf].
func (s *Set) Named(name string) *Pool { return s.byName[name] }

// Without returns the same pools, but unable to add a node that the selector
// matches: as when a zone is down, or spot capacity has run out.
func (s *Set) Without(barred labels.Selector) *Set {
	narrowed := new(*s)
	narrowed.Pools, narrowed.byName = nil, make(map[string]*Pool, len(s.Pools))
	for _, pool := range s.Pools {
		pool = new(*pool)
		pool.barred = append(slices.Clip(pool.barred), barred)
		narrowed.Pools, narrowed.byName[pool.Name] = append(narrowed.Pools, pool), pool
	}
	narrowed.listGrowing()
	return narrowed
}

// Grows reports whether any pool has a scaler.
func (s *Set) Grows() bool { return len(s.launching)+len(s.copying) > 0 }

// Grows reports whether something adds nodes to the pool when pods need them.
func (p *Pool) Grows() bool { return p.Scaler != "" }

// Members returns the pool's nodes in the cluster as it now stands.
func (p *Pool) Members(c *engine.Cluster) engine.NodeSet {
	return c.NodesNamed(p.unmarked...).Or(p.madeUp(c))
}

// atMaximum looks nodes up by name only once the pool may be that large, and some may have gone.
func (p *Pool) atMaximum(c *engine.Cluster) bool {
	return p.Max > 0 && len(p.unmarked)+c.CountLabelled(Label, p.Name) >= p.Max && (p.whole(c) || p.Members(c).Len() >= p.Max)
}

// whole reports whether the provider's label shows as many nodes in the pool as it was loaded with.
// An upgrade's surge nodes have that label, and so stand in for the members that they replace.
func (p *Pool) whole(c *engine.Cluster) bool {
	if len(p.unmarked) == 0 {
		return true
	}
	return p.namedBy != "" && c.Matching(map[string]string{p.namedBy: p.Name}, nil).AndNot(p.madeUp(c)).Len() >= len(p.unmarked)
}

func (p *Pool) madeUp(c *engine.Cluster) engine.NodeSet {
	return c.Matching(map[string]string{Label: p.Name}, nil)
}

// Assumption says what a new node of this pool takes for granted, or "".
func (p *Pool) Assumption() string {
	switch p.Scaler {
	case Karpenter:
		return fmt.Sprintf("Karpenter is assumed to get the machines that NodePool %s allows; their sizes are estimates", p.Name)
	case ClusterAutoscaler:
		return fmt.Sprintf("cluster-autoscaler is assumed to get nodes for pool %s in the zones where pods need them", p.Name)
	case AutoProvisioning:
		return "GKE is assumed to get the machines that auto-provisioning chooses; their sizes are estimates"
	case Autopilot:
		return "Autopilot is assumed to accept requests as they are, and to get machines for them; their sizes are estimates"
	}
	return ""
}

// Gap says what would have to be known before a new node of this pool could be promised, or "".
func (p *Pool) Gap() string {
	if !p.unbounded {
		return p.doubt
	}
	return fmt.Sprintf("how far pool %s may grow is unknown; state it in a pool file (apiVersion: %s/v1, kind: %s) with `pools:` and `- {name: %[1]s, max: N}`",
		p.Name, fileKind.Group, fileKind.Kind)
}

// shapesOf copies one node of each zone, as cluster-autoscaler does, without
// what is particular to that node. A node in good health is the better model.
func shapesOf(nodes []*v1.Node) []*v1.Node {
	models := map[string]*v1.Node{}
	for _, node := range nodes {
		zone := node.Labels[v1.LabelTopologyZone]
		if model := models[zone]; model == nil || troubled(model) && !troubled(node) {
			models[zone] = node
		}
	}
	var shapes []*v1.Node
	for _, zone := range slices.Sorted(maps.Keys(models)) {
		model := models[zone]
		taints := slices.DeleteFunc(slices.Clone(model.Spec.Taints), func(taint v1.Taint) bool { return IsTransient(&taint) })
		shapes = append(shapes, newShape(model.Labels, taints, model.Status.Capacity, model.Status.Allocatable))
	}
	return shapes
}

func troubled(node *v1.Node) bool {
	return node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, func(taint v1.Taint) bool { return IsTransient(&taint) })
}

// newShape returns a ready node that has no name yet.
func newShape(nodeLabels map[string]string, taints []v1.Taint, capacity, allocatable v1.ResourceList) *v1.Node {
	return &v1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Labels: nodeLabels},
		Spec:       v1.NodeSpec{Taints: taints},
		Status: v1.NodeStatus{
			Capacity:    capacity,
			Allocatable: allocatable,
			Conditions:  []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}},
		},
	}
}

// instantiate returns a node of the pool in the given shape.
func (p *Pool) instantiate(shape *v1.Node, name string) *v1.Node {
	node := new(*shape)
	node.Name = name
	node.Labels = make(map[string]string, len(shape.Labels)+2)
	maps.Copy(node.Labels, shape.Labels)
	node.Labels[v1.LabelHostname], node.Labels[Label] = name, p.Name
	p.seen.addDriverLabels(node)
	return node
}

// Like returns a healthy node with the labels, lasting taints and size of a model. The caller may change its labels.
func Like(model *v1.Node, name string) *v1.Node {
	node := shapesOf([]*v1.Node{model})[0]
	node.Name, node.Labels = name, map[string]string{}
	maps.Copy(node.Labels, model.Labels)
	node.Labels[v1.LabelHostname] = name
	return node
}
