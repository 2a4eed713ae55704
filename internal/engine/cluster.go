package engine

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/undo"
)

// A Cluster is what the scheduler knows, indexed for deciding.
type Cluster struct {
	config *Config

	named  map[string]*node // includes nodes that pods name but that do not exist
	nodes  []*node          // by ID
	blocks blocks
	all    dense
	size   int
	order  tieOrder

	labels    map[string]*labelKey
	taints    taintIndex
	cordoned  sparse
	images    map[string]*image
	resources resourceTable

	namespaces map[string]*namespace
	selectors  selectorIndex
	holds      holdIndex
	storage    storage
	nominated  sparse            // nodes with a pod nominated to them
	byLowest   map[int32]*sparse // nodes by the lowest priority among their pods

	changes   changeLog
	rankings  cache[rankingKey, ranking]
	rehearsed cache[rehearsalKey, rehearsals]

	journal undo.Log

	warmed  int // keeps the compiler from dropping what warm reads
	cycle   cycle
	scratch scratch
	domains []*domain // scratch for sumByDomain
	sums    []int     // and for sumLarge
}

// New returns an empty cluster. A nil config means kube-scheduler's defaults.
func New(config *Config) *Cluster {
	if config == nil {
		config = &Config{}
	}
	namespaces := map[string]*namespace{}
	return &Cluster{
		config:     config,
		named:      map[string]*node{},
		blocks:     blocks{free: map[nodeKind][]nodeID{}},
		labels:     map[string]*labelKey{},
		images:     map[string]*image{},
		resources:  newResourceTable(),
		namespaces: namespaces,
		selectors:  newSelectorIndex(namespaces),
		holds:      holdIndex{},
		storage:    newStorage(),
		byLowest:   map[int32]*sparse{},
	}
}

// Apply adds or updates an object. Kinds that scheduling does not read are ignored.
//
// A pod with spec.nodeName takes room there, and so confirms its reservation,
// until it has finished. A pod without one keeps its reservation if it has one,
// and otherwise counts only as nominated to status.nominatedNodeName.
func (c *Cluster) Apply(object runtime.Object) { c.change(object, true) }

// Delete removes the object of this kind, namespace and name.
func (c *Cluster) Delete(object runtime.Object) { c.change(object, false) }

func (c *Cluster) change(object runtime.Object, exists bool) {
	c.selectors.sweep(c)
	switch o := object.(type) {
	case *v1.Pod:
		c.changePod(o, exists)
	case *v1.Node:
		replace(c, o, exists, (*Cluster).setNode)
	case *v1.Namespace:
		replace(c, o, exists, (*Cluster).setNamespace)
	case *v1.Service:
		replace(c, o, exists, (*Cluster).setService)
	case *appsv1.ReplicaSet:
		c.setOwner(o.Namespace, ownerKey{replicaSet, o.Name}, o.Spec.Selector, exists)
	case *appsv1.StatefulSet:
		c.setOwner(o.Namespace, ownerKey{statefulSet, o.Name}, o.Spec.Selector, exists)
	case *v1.ReplicationController:
		c.setOwner(o.Namespace, ownerKey{replicationController, o.Name}, selectorOf(o.Spec.Selector), exists)
	case *policyv1.PodDisruptionBudget:
		replace(c, o, exists, (*Cluster).setBudget)
	case *v1.PersistentVolume:
		replace(c, o, exists, (*Cluster).setVolume)
	case *v1.PersistentVolumeClaim:
		replace(c, o, exists, (*Cluster).setClaim)
	case *storagev1.StorageClass:
		replace(c, o, exists, (*Cluster).setClass)
	case *storagev1.CSINode:
		replace(c, o, exists, (*Cluster).setCSINode)
	case *storagev1.CSIDriver:
		replace(c, o, exists, (*Cluster).setDriver)
	case *storagev1.CSIStorageCapacity:
		replace(c, o, exists, (*Cluster).setCapacity)
	case *storagev1.VolumeAttachment:
		replace(c, o, exists, (*Cluster).setAttachment)
	}
}

// replace stores or removes an object with set, which returns the one that was there.
func replace[T any](c *Cluster, object *T, exists bool, set func(*Cluster, *T, bool) *T) {
	previous := set(c, object, exists)
	switch {
	case c.journal.Open() == 0:
	case previous != nil:
		c.journal.Add(func() { set(c, previous, true) })
	default:
		c.journal.Add(func() { set(c, object, false) })
	}
}

// store puts a value in a map or takes it out, and returns the one that was there.
func store[K comparable, V any](m map[K]V, key K, value V, exists bool) V {
	previous := m[key]
	if exists {
		m[key] = value
	} else {
		delete(m, key)
	}
	return previous
}

// Checkpoint starts a what-if. The function that it returns takes back every
// change made since, in time proportional to their number. Checkpoints nest;
// undo each once, the latest first.
func (c *Cluster) Checkpoint() (undo func()) { return c.journal.Checkpoint() }

// Unmodelled says why the engine cannot answer for a pod, or returns "".
func (c *Cluster) Unmodelled(pod *v1.Pod) string {
	switch {
	case c.config.profile(pod.Spec.SchedulerName) == nil:
		return fmt.Sprintf("its scheduler, %q, is not one that berth models", pod.Spec.SchedulerName)
	case len(pod.Spec.ResourceClaims) > 0:
		return "resource claims are not modelled"
	}
	return ""
}
