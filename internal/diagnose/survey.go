package diagnose

import (
	"cmp"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A Survey remembers the answers that take a look at the whole cluster, so that
// many diagnoses pay for each once. It is good until the World changes.
type Survey struct {
	*Directory
	cluster *engine.Cluster
	all     engine.NodeSet

	keys, resources func() []string // that nodes have
	taints          func() []engine.Step
	resizes         func() []*sim.Pod // that are deferred

	offers      map[v1.ResourceName]engine.NodeSet
	wholeGroups map[*sim.Workload]int // by their leaders
	unplaced    map[label][]*sim.Pod
	values      map[string][]string
	nearValues  map[string]*nearmiss.Index
	stocks      map[stockKey]stock
}

// NewSurvey costs little until it is asked.
func NewSurvey(w *sim.World) *Survey { return lazyDirectory(w).Survey() }

// Survey is [NewSurvey] for the World as it is now, with the directory as it was.
func (d *Directory) Survey() *Survey {
	cluster := d.world.Engine()
	s := &Survey{
		Directory: d, cluster: cluster, all: cluster.Nodes(), keys: sync.OnceValue(cluster.LabelKeys), taints: sync.OnceValue(cluster.Taints),
		offers: map[v1.ResourceName]engine.NodeSet{}, wholeGroups: map[*sim.Workload]int{}, unplaced: map[label][]*sim.Pod{},
		values: map[string][]string{}, nearValues: map[string]*nearmiss.Index{}, stocks: map[stockKey]stock{},
	}
	s.resources, s.resizes = sync.OnceValue(s.listResources), sync.OnceValue(s.listResizes)
	return s
}

func (s *Survey) listResources() []string {
	offered := sets.New[string]()
	for node := range s.all.All() {
		for name := range node.Status.Allocatable {
			offered.Insert(string(name))
		}
	}
	return sets.List(offered)
}

// unplacedAround returns by name the pods without a node, of the workloads that have the rarest label that a selector requires.
func (s *Survey) unplacedAround(selector *metav1.LabelSelector) []*sim.Pod {
	var rarest label
	required, _ := metav1.LabelSelectorAsMap(selector) // what it gives before it fails is required all the same
	for key, value := range required {
		if l := (label{key, value}); len(s.waiting()[l]) < len(s.waiting()[rarest]) {
			rarest = l
		}
	}
	return memo.Get(s.unplaced, rarest, func() (pods []*sim.Pod) {
		for _, ref := range s.waiting()[rarest] {
			if wl := s.world.Workload(ref); wl != nil {
				pods = slices.AppendSeq(pods, wl.EachPod())
			}
		}
		pods = slices.DeleteFunc(pods, func(p *sim.Pod) bool { return p.Node != "" })
		slices.SortFunc(pods, sim.ComparePods)
		return pods
	})
}

// valuesOf lists in order the values that a label has on nodes, or the nodes' names.
func (s *Survey) valuesOf(key string) []string {
	return memo.Get(s.values, key, func() []string {
		if key == metav1.ObjectNameField {
			return s.all.Names()
		}
		return s.cluster.Domains(key, s.all)
	})
}

func (s *Survey) indexOfValues(key string) *nearmiss.Index {
	return memo.Get(s.nearValues, key, func() *nearmiss.Index { return nearmiss.NewIndex(s.valuesOf(key)) })
}

// A stock sums up one resource on some nodes. Of nodes that are level, it has the first by name.
type stock struct {
	largest, freest engine.Room
	free            int64
}

type stockKey struct {
	resource v1.ResourceName
	nodes    string
}

func (s *Survey) stockOf(name v1.ResourceName, nodes engine.NodeSet) stock {
	return memo.Get(s.stocks, stockKey{name, nodes.Key()}, func() (sum stock) {
		rooms := s.cluster.Rooms(name, nodes)
		if len(rooms) == 0 {
			return sum
		}
		sum.largest = slices.MaxFunc(rooms, func(a, b engine.Room) int { return cmp.Compare(a.Allocatable, b.Allocatable) })
		sum.freest = slices.MaxFunc(rooms, func(a, b engine.Room) int { return cmp.Compare(a.Free, b.Free) })
		for _, room := range rooms {
			sum.free += max(0, room.Free)
		}
		return sum
	})
}
