package nodemap

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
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
func (a *Map) Add(name string, w *sim.World) {
	s := survey{Map: a, world: w, sets: map[string]int{}, landmarks: map[ruleKind][]landmark{}}
	view := View{Name: name}
	for node := range w.Engine().Nodes().All() {
		requested, allocatable := w.Engine().Usage(node.Name)
		machine := s.machine(node)
		machine.Allocatable = a.Amounts.add(allocatable)
		view.Nodes = append(view.Nodes, NodeView{a.Nodes.add(node.Name), a.Machines.add(machine), a.Amounts.add(requested)})
	}
	for _, wl := range w.Workloads("") {
		if !a.shows(wl) {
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

func (s *survey) machine(node *v1.Node) Machine {
	m := Machine{Zone: zoneOf(node), Pool: autoscale.NameOf(node)}
	switch {
	case s.world.Down(node.Name):
		m.State = Down
	case node.Spec.Unschedulable:
		m.State = Cordoned
	case autoscale.IsNew(node):
		m.State = Added
	}
	for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
		if value := node.Labels[key]; key != v1.LabelHostname || value != node.Name {
			m.Labels = append(m.Labels, s.Texts.add(key+"="+value))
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
		case p.New:
			r.Remarks[i] = "new"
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
