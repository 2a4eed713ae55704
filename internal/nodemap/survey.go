package nodemap

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A survey is the making of one view.
type survey struct {
	*Map
	world     *sim.World
	sets      map[string]int          // places in Sets, by the engine's key
	landmarks map[ruleKind][]landmark // by size
	key       []byte                  // scratch for sets
}

// Of returns a map whose one view, which has no name, is the World as it stands.
// A namespace narrows the workloads to its own and those of manifests.
func Of(w *sim.World, namespace string) *Map {
	m := &Map{Namespace: namespace}
	m.Add("", w)
	return m
}

// Add adds a view of the World as it stands, and leaves the World as it was.
// If any workloads are given, by [Key], the view has only those.
func (a *Map) Add(name string, w *sim.World, only ...string) {
	s := survey{Map: a, world: w, sets: map[string]int{}, landmarks: map[ruleKind][]landmark{}}
	view := View{Name: name, Partial: len(only) > 0}
	view.Nodes, view.Removed = s.nodes()
	for _, wl := range w.Workloads("") {
		if !a.shows(wl) || view.Partial && !slices.Contains(only, Key(wl.Namespace, wl.String())) {
			continue
		}
		// A Job that has finished, or a bare pod that has gone, has no place on a map.
		if pods := wl.Pods(); len(pods) > 0 || wl.Scalable() || wl.Manifest != nil || wl.Is(kinds.PerNode) {
			view.Workloads = append(view.Workloads, WorkloadView{
				a.Workloads.add(Key(wl.Namespace, wl.String())), a.Rosters.add(s.roster(wl, pods)), a.Reaches.add(s.reach(wl, pods)),
			})
		}
	}
	a.Views = append(a.Views, view)
}

// nodeFacts are all that a NodeView is made from. Nodes are replaced, never edited.
type nodeFacts struct {
	node      *v1.Node
	down      bool
	requested engine.Resources
}

// nodes lists how the nodes differ from those of the first view, which has them all.
func (s *survey) nodes() (changed []NodeView, removed []int) {
	cluster := s.world.Engine()
	for node := range cluster.Nodes().All() {
		requested, allocatable := s.world.Usage(node.Name)
		now, number := nodeFacts{node, s.world.Down(node.Name), requested}, s.Nodes.add(node.Name)
		if len(s.Views) == 0 {
			s.first = append(s.first, now)
		} else if number < len(s.first) && s.first[number].node == node && s.first[number].down == now.down && maps.Equal(s.first[number].requested, requested) {
			continue
		}
		machine := s.machine(node)
		machine.Allocatable = s.Amounts.add(allocatable)
		changed = append(changed, NodeView{number, s.Machines.add(machine), s.Amounts.add(requested)})
	}
	for number, was := range s.first {
		if cluster.Node(was.node.Name) == nil {
			removed = append(removed, number)
		}
	}
	return changed, removed
}

func (s *survey) machine(node *v1.Node) Machine {
	m := Machine{Zone: zoneOf(node), Pool: s.Pools.add(autoscale.NameOf(node)), Hostname: node.Labels[v1.LabelHostname] == node.Name}
	switch {
	case s.world.Down(node.Name):
		m.State = Down
	case node.Spec.Unschedulable:
		m.State = Cordoned
	case autoscale.IsNew(node):
		m.State = Added
	}
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		if key != v1.LabelHostname || !m.Hostname {
			m.Labels = append(m.Labels, s.Texts.add(key+"="+node.Labels[key]))
		}
	}
	for _, taint := range node.Spec.Taints {
		m.Taints = append(m.Taints, s.Texts.add(taint.ToString()))
	}
	return m
}

func (s *survey) roster(wl *sim.Workload, pods []*sim.Pod) Roster {
	if wl.Active() < wl.Replicas {
		pods = slices.Concat(pods, s.world.Uncreated(wl))
	}
	r := Roster{Stem: stemOf(pods), Remarks: map[int]string{}}
	for i, p := range pods {
		r.Names, r.Nodes = append(r.Names, p.Name[len(r.Stem):]), append(r.Nodes, s.Nodes.find(p.Node))
		switch {
		case p.Terminating:
			r.Remarks[i] = "terminating"
		case p.Status != sim.Placed:
			r.Remarks[i] = string(p.Status)
		case !p.Ready:
			r.Remarks[i] = "not ready"
		}
	}
	return r
}

func stemOf(pods []*sim.Pod) string {
	if len(pods) == 0 {
		return ""
	}
	stem := pods[0].Name
	for _, p := range pods[1:] {
		for !strings.HasPrefix(p.Name, stem) {
			_, size := utf8.DecodeLastRuneInString(stem)
			stem = stem[:len(stem)-size]
		}
	}
	return stem
}
