package engine

import (
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A namespace holds what is looked up by name or label within one.
type namespace struct {
	name     string
	object   *v1.Namespace // nil if only its contents are known
	pods     nameTable
	postings postings
	owners   map[ownerKey]*metav1.LabelSelector
	services map[string]*selecting[v1.Service]
	pdbs     map[string]*pdb
}

// selecting is an object together with its interned selector, which may be nil.
type selecting[T any] struct {
	object   *T
	selector *selector
}

type pdb = selecting[policyv1.PodDisruptionBudget]

type ownerKey struct {
	kind *ownerKind
	name string
}

// An ownerKind is a controller whose pods are spread by default.
type ownerKind struct{ apiVersion, kind string }

var (
	replicaSet            = &ownerKind{"apps/v1", "ReplicaSet"}
	statefulSet           = &ownerKind{"apps/v1", "StatefulSet"}
	replicationController = &ownerKind{"v1", "ReplicationController"}
)

// ownerKindOf returns nil for any other kind.
func ownerKindOf(owner *metav1.OwnerReference) *ownerKind {
	for _, kind := range [...]*ownerKind{replicaSet, statefulSet, replicationController} {
		if *kind == (ownerKind{owner.APIVersion, owner.Kind}) {
			return kind
		}
	}
	return nil
}

func (ns *namespace) labels() map[string]string {
	if ns.object == nil {
		return nil
	}
	return ns.object.Labels
}

func (c *Cluster) namespaceNamed(name string) *namespace {
	ns := c.namespaces[name]
	if ns == nil {
		ns = &namespace{name: name}
		c.namespaces[name] = ns
	}
	return ns
}

// namespaceOf returns an empty stand-in if the cluster has never heard of the pod's namespace.
func (c *Cluster) namespaceOf(pod *v1.Pod) *namespace {
	if ns := c.namespaces[pod.Namespace]; ns != nil {
		return ns
	}
	return &namespace{name: pod.Namespace}
}

func (c *Cluster) dropIfEmpty(ns *namespace) {
	if ns.object == nil && ns.postings.empty() && ns.pods.empty() && len(ns.owners)+len(ns.services)+len(ns.pdbs) == 0 {
		delete(c.namespaces, ns.name)
	}
}

func (c *Cluster) setNamespace(object *v1.Namespace, exists bool) *v1.Namespace {
	ns := c.namespaceNamed(object.Name)
	previous, now := ns.object, &namespace{}
	if exists {
		now.object = object
	}
	// Selectors that choose namespaces by label count its pods afresh.
	var shapes []*shape
	if !maps.Equal(ns.labels(), now.labels()) && c.selectors.readNamespaces {
		shapes = slices.Clone(ns.postings.every.shapes)
	}
	for _, s := range shapes {
		c.recountAll(s, -1)
		c.unpost(s)
	}
	ns.object, c.cycle.located = now.object, false
	for _, s := range shapes {
		c.post(s)
		c.recountAll(s, +1)
	}
	c.dropIfEmpty(ns)
	return previous
}

func (c *Cluster) recountAll(s *shape, sign int) {
	for _, p := range s.pods {
		c.recount(p, sign, p.ifLiving(sign))
	}
}

func (c *Cluster) setOwner(namespace string, key ownerKey, selector *metav1.LabelSelector, exists bool) {
	set := func(c *Cluster, selector *metav1.LabelSelector, exists bool) *metav1.LabelSelector {
		ns := c.namespaceNamed(namespace)
		defer c.dropIfEmpty(ns)
		c.selectors.outdate()
		return store(&ns.owners, key, selector, exists)
	}
	replace(c, selector, exists, set)
}

func selectorOf(labels map[string]string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: labels}
}

func (c *Cluster) setService(object *v1.Service, exists bool) (previous *v1.Service) {
	c.selectors.outdate()
	service := &selecting[v1.Service]{object: object}
	if exists && len(object.Spec.Selector) > 0 {
		service.selector = c.selectorIn(object.Namespace, selectorOf(object.Spec.Selector))
		service.selector.services++
	}
	ns := c.namespaceNamed(object.Namespace)
	defer c.dropIfEmpty(ns)
	old := store(&ns.services, object.Name, service, exists)
	if old == nil {
		return nil
	}
	if old.selector != nil {
		old.selector.services--
	}
	return old.object
}

func (c *Cluster) setPDB(object *policyv1.PodDisruptionBudget, exists bool) *policyv1.PodDisruptionBudget {
	b := &pdb{object: object}
	// Unlike the eviction API, preemption takes an empty selector to match nothing.
	if s := object.Spec.Selector; exists && s != nil && len(s.MatchLabels)+len(s.MatchExpressions) > 0 {
		b.selector = c.selectorIn(object.Namespace, s)
		b.selector.pdbs = append(b.selector.pdbs, b)
		c.noteCovered(b)
	}
	ns := c.namespaceNamed(object.Namespace)
	defer c.dropIfEmpty(ns)
	old := store(&ns.pdbs, object.Name, b, exists)
	if old == nil {
		return nil
	}
	if old.selector != nil {
		old.selector.pdbs = without(old.selector.pdbs, old)
		if old.selector != b.selector {
			c.noteCovered(old)
		}
	}
	return old.object
}

// noteCovered outdates what preemption has worked out for the nodes of a budget's pods.
func (c *Cluster) noteCovered(b *pdb) {
	if len(c.preemptions.entries) == 0 {
		return
	}
	for _, band := range c.count(b.selector).bands {
		for id := range band.nodes.IDs() {
			c.changes.note(id)
		}
	}
}
