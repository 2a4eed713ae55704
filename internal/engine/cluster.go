package engine

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/undo"
)

// A Cluster is what the scheduler knows, indexed for deciding.
type Cluster struct {
	config *profile.Config

	named  map[string]*node // includes nodes that pods name but that do not exist
	nodes  []*node          // by ID
	blocks blocks
	all    dense
	size   int
	order  tieOrder

	labels     map[string]*labelKey
	topologies [16]*labelKey // the last asked for, by the length of their names
	taints     taintIndex
	cordoned   sparse
	declared   declaredFeatures
	images     map[string]*image
	resources  resourceTable

	namespaces map[string]*namespace
	shapes     map[*v1.Pod]*shape // those that Bind was given, while they are posted
	idleShapes int                // of those, how many have no pod
	selectors  selectorIndex
	holds      holdIndex
	storage    storage
	groups     groupIndex
	devices    *devices.Index // nil until needed
	vacates    bool           // see SimulateClaimController
	nominated  sparse         // nodes with a pod nominated to them
	priorities priorityIndex

	unsettled   unsettled
	changes     changeLog
	rankings    cache[rankingKey, ranking]
	preemptions cache[string, preemptions]
	preferences preferenceIndex

	journal undo.Log

	logs     []float64 // see logOf
	warmed   int       // keeps the compiler from dropping what warm reads
	streak   streak    // see warmNeighbours
	cycle    cycle
	scratch  nodeset.Scratch
	domains  []*domain   // scratch for sumSmall
	sums     []int       // and for sumLarge
	bands    []band      // of the current question's counts
	ids      []nodeID    // scratch for take
	counting []*selector // and for recount
	ownTerms []ownTerm   // and for use
}

// New returns an empty cluster. A nil config means kube-scheduler's defaults.
func New(config *profile.Config) *Cluster {
	c := &Cluster{config: cmp.Or(config, profile.Default), named: map[string]*node{}, namespaces: map[string]*namespace{}}
	c.holds.sidecarPorts = c.has(release.SidecarHostPorts)
	c.selectors = selectorIndex{byKey: map[string]*selector{}, anywhere: postings{namespaces: c.namespaces}, sweepAt: minSweep, version: 1}
	c.cycle.reading = &c.cycle.ownReading
	return c
}

func (c *Cluster) has(f release.Feature) bool { return c.config.Release.Has(f) }

// Apply adds or updates an object. Kinds that scheduling does not read are ignored.
//
// A pod with spec.nodeName takes room there, and so confirms its reservation,
// until it has finished. A pod without one keeps its reservation if it has one,
// and otherwise counts only as nominated to status.nominatedNodeName.
func (c *Cluster) Apply(object runtime.Object) { c.change(object, true) }

// Delete removes the object of this kind, namespace and name.
func (c *Cluster) Delete(object runtime.Object) { c.change(object, false) }

func (c *Cluster) change(object runtime.Object, exists bool) {
	c.sweep()
	switch o := object.(type) {
	case *v1.Pod:
		c.changePod(o, exists)
	case *unstructured.Unstructured:
		c.changeGroup(o, exists)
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
		replace(c, o, exists, (*Cluster).setPDB)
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
		if c.has(release.VolumeAttachmentsCount) {
			replace(c, o, exists, (*Cluster).setAttachment)
		}
	case *resourcev1.DeviceClass, *resourcev1.ResourceSlice, *resourcev1.DeviceTaintRule, *resourcev1.ResourceClaim, *resourcev1.ResourceClaimTemplate:
		c.Devices().Apply(o, exists)
	}
	c.Settle()
}

// replace stores or removes an object with set, which returns the one that was there.
func replace[T any](c *Cluster, object *T, exists bool, set func(*Cluster, *T, bool) *T) {
	if previous := set(c, object, exists); c.journal.Open() > 0 {
		c.journal.Add(func() { set(c, cmp.Or(previous, object), previous != nil) })
	}
}

// Checkpoint starts a what-if. The function that it returns takes back every
// change made since, in time proportional to their number. Checkpoints nest;
// undo each once, the latest first.
func (c *Cluster) Checkpoint() (undo func()) { return c.journal.Checkpoint() }

// Unmodelled says why the engine cannot answer for a pod, or returns "".
func (c *Cluster) Unmodelled(pod *v1.Pod) string {
	return c.unmodelled(pod, c.config.For(pod.Spec.SchedulerName) == nil)
}

func (c *Cluster) unmodelled(pod *v1.Pod, foreign bool) string {
	switch {
	case len(pod.Spec.ResourceClaims) > 0 && !c.has(release.DynamicResourceAllocation):
		return "resource claims are not modelled for " + c.config.Release.String()
	case foreign:
		return fmt.Sprintf("its scheduler, %q, is not one that berth models", pod.Spec.SchedulerName)
	}
	return ""
}
