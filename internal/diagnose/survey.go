package diagnose

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A Survey remembers the answers that take a look at the whole cluster, so that
// many diagnoses pay for each once. It is good until the World changes.
type Survey struct {
	world   *sim.World
	cluster *engine.Cluster
	all     engine.NodeSet

	keys, resources func() []string // that nodes have
	taints          func() []engine.Step
	priorityClasses func() []*schedulingv1.PriorityClass
	storageClasses  func() []*storagev1.StorageClass
	freeVolumes     func() []*v1.PersistentVolume
	claims          func() claimNames
	unplaced        func() map[label][]*sim.Pod // by name; the blank label has all

	deviceClaims, deviceTemplates, deviceClasses func() map[string][]string // names, by namespace

	resizes func() []*sim.Pod // that are deferred

	offers      map[v1.ResourceName]engine.NodeSet
	wholeGroups map[*sim.Workload]int // by their leaders
	values      map[string][]string
	nearValues  map[string]*nearmiss.Index
	nearClaims  map[string]*nearmiss.Index
	rosters     map[string]roster
	stocks      map[stockKey]stock

	sorts *nodeSorts // which outlast a change
}

type label struct{ key, value string }

type claimNames struct{ byNamespace, namespacesOf map[string][]string }

// NewSurvey costs little until it is asked.
func NewSurvey(w *sim.World) *Survey {
	cluster := w.Engine()
	s := &Survey{
		world: w, cluster: cluster, all: cluster.Nodes(),
		values: map[string][]string{}, nearValues: map[string]*nearmiss.Index{}, nearClaims: map[string]*nearmiss.Index{},
		rosters: map[string]roster{}, stocks: map[stockKey]stock{}, sorts: &nodeSorts{ids: map[nodeSort]int{}, of: map[*v1.Node]sortOfNode{}},
	}
	s.offers, s.wholeGroups, s.resizes = map[v1.ResourceName]engine.NodeSet{}, map[*sim.Workload]int{}, sync.OnceValue(s.listResizes)
	s.keys, s.taints = sync.OnceValue(cluster.LabelKeys), sync.OnceValue(cluster.Taints)
	s.resources, s.claims, s.unplaced = sync.OnceValue(s.listResources), sync.OnceValue(s.fileClaims), sync.OnceValue(s.fileUnplaced)
	s.priorityClasses, s.storageClasses = listed[*schedulingv1.PriorityClass](w), listed[*storagev1.StorageClass](w)
	s.deviceClaims, s.deviceTemplates = namesByNamespace[*resourcev1.ResourceClaim](w), namesByNamespace[*resourcev1.ResourceClaimTemplate](w)
	s.deviceClasses = namesByNamespace[*resourcev1.DeviceClass](w)
	s.freeVolumes = sync.OnceValue(func() []*v1.PersistentVolume {
		return slices.DeleteFunc(sim.List[*v1.PersistentVolume](w), func(pv *v1.PersistentVolume) bool { return pv.Status.Phase == v1.VolumeBound })
	})
	return s
}

// Again surveys the World as it is now, and keeps what no change can make untrue.
func (s *Survey) Again() *Survey {
	again := NewSurvey(s.world)
	again.sorts = s.sorts
	return again
}

func listed[T runtime.Object](w *sim.World) func() []T {
	return sync.OnceValue(func() []T { return sim.List[T](w) })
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

func (s *Survey) fileClaims() claimNames {
	names := claimNames{map[string][]string{}, map[string][]string{}}
	for _, claim := range sim.List[*v1.PersistentVolumeClaim](s.world) {
		names.byNamespace[claim.Namespace] = append(names.byNamespace[claim.Namespace], claim.Name)
		names.namespacesOf[claim.Name] = append(names.namespacesOf[claim.Name], claim.Namespace)
	}
	return names
}

func (s *Survey) fileUnplaced() map[label][]*sim.Pod {
	pods := map[label][]*sim.Pod{{}: s.world.Unplaced()}
	for _, p := range pods[label{}] {
		for key, value := range p.Labels {
			pods[label{key, value}] = append(pods[label{key, value}], p)
		}
	}
	return pods
}

// unplacedAround returns by name the pods without a node that have the rarest label that a selector requires.
func (s *Survey) unplacedAround(selector *metav1.LabelSelector) []*sim.Pod {
	fewest := s.unplaced()[label{}]
	required, _ := metav1.LabelSelectorAsMap(selector) // what it gives before it fails is required all the same
	for key, value := range required {
		if pods := s.unplaced()[label{key, value}]; len(pods) < len(fewest) {
			fewest = pods
		}
	}
	return fewest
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

func (s *Survey) indexOfClaims(namespace string) *nearmiss.Index {
	return memo.Get(s.nearClaims, namespace, func() *nearmiss.Index { return nearmiss.NewIndex(s.claims().byNamespace[namespace]) })
}

// A roster files the running workloads of a namespace by the values of their pods' labels.
type roster struct {
	values  *nearmiss.Index
	byValue map[string][]*sim.Workload
}

// runningAround returns in order some running workloads, among them all whose labels have each of some values, or nearly.
func (s *Survey) runningAround(namespace string, labels map[string]string) (fewest []*sim.Workload) {
	r := memo.Get(s.rosters, namespace, func() roster {
		byValue := map[string][]*sim.Workload{}
		for _, wl := range s.world.Workloads(namespace) {
			if wl.Ready() > 0 {
				for _, value := range orBlank(wl.Template()).Labels {
					byValue[value] = append(byValue[value], wl)
				}
			}
		}
		return roster{nearmiss.NewIndex(slices.Collect(maps.Keys(byValue))), byValue}
	})
	for _, wanted := range labels {
		var found []*sim.Workload
		for _, value := range r.values.Near(wanted) {
			found = append(found, r.byValue[value]...)
		}
		if len(found) == 0 {
			return nil
		}
		if fewest == nil || len(found) < len(fewest) {
			fewest = found
		}
	}
	slices.SortFunc(fewest, func(a, b *sim.Workload) int { return a.Compare(b.Ref) })
	return slices.Compact(fewest)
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
