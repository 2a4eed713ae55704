package admission

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/platform"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/undo"
)

// A Chain is the API server's admission plugins, with the objects that they
// consult. Use it from one goroutine, but see [Chain.Expect].
type Chain struct {
	// Release is the default one unless it is set, before the first object.
	Release release.Release
	// ServerVersion, such as "v1.34.1-gke.1000", is one sign of the platform,
	// and the nodes give others. Set it before the first pod.
	ServerVersion string
	signs         platform.Signs
	// What pods show of the ExtendedResourceToleration and PodTolerationRestriction plugins.
	devices, restriction evidence

	priorityClasses map[string]*schedulingv1.PriorityClass
	runtimeClasses  map[string]*nodev1.RuntimeClass
	storageClasses  map[string]*storagev1.StorageClass
	webhooks        map[string]*registrationv1.MutatingWebhookConfiguration
	namespaces      map[string]*namespace

	journal undo.Log
	usages  map[*v1.Pod]v1.ResourceList // see wanted
}

// NewChain returns the chain of a new cluster, which has only the two system
// priority classes.
func NewChain() *Chain {
	c := &Chain{
		Release:         release.Default,
		priorityClasses: map[string]*schedulingv1.PriorityClass{},
		runtimeClasses:  map[string]*nodev1.RuntimeClass{},
		storageClasses:  map[string]*storagev1.StorageClass{},
		webhooks:        map[string]*registrationv1.MutatingWebhookConfiguration{},
		namespaces:      map[string]*namespace{},
	}
	for name, value := range systemPriorities {
		c.priorityClasses[name] = &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value}
	}
	return c
}

var systemPriorities = map[string]int32{
	"system-cluster-critical": 2_000_000_000,
	"system-node-critical":    2_000_001_000,
}

// Expect readies a namespace. While nothing changes the chain, any number of goroutines may then ask what becomes of pods there.
func (c *Chain) Expect(namespace string) { c.namespace(namespace) }

// Platform returns the one whose plugins the chain applies.
func (c *Chain) Platform() platform.Platform { return c.signs.Platform(c.ServerVersion) }

// Apply adds or updates a defaulted object, and ignores kinds that admission
// does not read. A pod or claim counts against quotas as one that the cluster
// had already; for a new one, call [Chain.Charge] first.
func (c *Chain) Apply(obj runtime.Object) { c.set(obj, true) }

// Delete removes an object.
func (c *Chain) Delete(obj runtime.Object) { c.set(obj, false) }

func (c *Chain) set(obj runtime.Object, present bool) {
	switch o := obj.(type) {
	case *v1.Pod, *v1.PersistentVolumeClaim, *resourcev1.ResourceClaim:
		if present {
			c.record(obj, found)
		} else {
			c.record(obj, deleted)
		}
	case *v1.Node:
		if before, after := c.signs, c.signs.With(o); after != before {
			c.signs = after
			c.journal.Add(func() { c.signs = before })
		}
	case *schedulingv1.PriorityClass:
		put(c, c.priorityClasses, o.Name, o, present)
	case *nodev1.RuntimeClass:
		put(c, c.runtimeClasses, o.Name, o, present)
	case *storagev1.StorageClass:
		put(c, c.storageClasses, o.Name, o, present)
	case *registrationv1.MutatingWebhookConfiguration:
		put(c, c.webhooks, o.Name, o, present)
	case *v1.LimitRange:
		put(c, c.namespace(o.Namespace).limitRanges, o.Name, o, present)
	case *v1.ResourceQuota:
		put(c, c.namespace(o.Namespace).quotas, o.Name, c.newQuota(o), present)
	case *v1.Namespace:
		ns := c.namespace(o.Name)
		before := ns.settings
		c.journal.Add(func() { ns.settings = before })
		ns.settings = bareSettings(o.Name)
		if present {
			ns.settings = settingsOf(o)
		}
	}
}

func put[T any](c *Chain, objects map[string]*T, name string, obj *T, present bool) {
	before, existed := objects[name]
	store := func(obj *T, present bool) {
		if present {
			objects[name] = obj
		} else {
			delete(objects, name)
		}
	}
	c.journal.Add(func() { store(before, existed) })
	store(obj, present)
}

// inOrder lists objects by name. The server's own order is not fixed.
func inOrder[T any](objects map[string]*T) []*T {
	if len(objects) == 0 {
		return nil
	}
	list := make([]*T, 0, len(objects))
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		list = append(list, objects[name])
	}
	return list
}

// Checkpoint starts a what-if. Calling undo, once, takes back every Apply,
// Delete, Charge and Refund since. Checkpoints nest.
func (c *Chain) Checkpoint() (undo func()) { return c.journal.Checkpoint() }

// Admit returns a new pod as the server would store it, or a [*Refusal].
// It leaves its argument alone, and the room in quotas to [Chain.Charge].
func (c *Chain) Admit(sent *v1.Pod) (*v1.Pod, error) {
	pod := new(*sent)
	Default(pod)
	if refusal := c.admit(pod); refusal != nil {
		return nil, refusal.of(pod)
	}
	return pod, nil
}

func (c *Chain) admit(pod *v1.Pod) *Refusal {
	ns, written := c.namespace(pod.Namespace), pod.Spec
	if ns.terminating {
		return &Refusal{Reason: NamespaceTerminating}
	}
	if refusal := c.mutate(pod); refusal != nil {
		return refusal
	}
	if faults := validateAdmitted(pod); len(faults) > 0 {
		return &Refusal{Reason: Invalid, Faults: faults, OverDefault: overDefault(&written, &pod.Spec)}
	}
	for _, limits := range inOrder(ns.limitRanges) {
		if breaches := checkPodLimits(limits, pod); len(breaches) > 0 {
			return &Refusal{Reason: OutOfRange, Breaches: breaches}
		}
	}
	if refusal := c.checkWhitelist(pod); refusal != nil {
		return refusal
	}
	if pod.Spec.Overhead != nil && c.overhead(&pod.Spec) == nil {
		return &Refusal{Reason: OverheadWithoutClass}
	}
	return c.checkCritical(pod)
}

// Complete readies a pod of a snapshot for the engine. One that a server has
// stored keeps what it was given then, whatever the classes and limit ranges
// say today. One written by hand gets what admission would add, but is never
// refused: it is said to exist, so it takes room.
func (c *Chain) Complete(pod *v1.Pod) {
	defaultForScheduling(pod)
	if !stored(pod) {
		_ = c.mutate(pod)
	}
}

// mutate runs every mutating plugin, and returns the first one's objection.
// A plugin that objects keeps what the pod says.
func (c *Chain) mutate(pod *v1.Pod) *Refusal {
	spec, late := &pod.Spec, c.Release.Has(release.PodLevelResourcesFixDefaulting)
	if !c.Release.Has(release.PodLevelResources) {
		spec.Resources = nil
	}
	if !late {
		defaultPodResources(pod, false)
	}
	for _, limits := range inOrder(c.namespace(pod.Namespace).limitRanges) {
		applyLimitDefaults(limits, spec)
	}
	if late {
		defaultPodResources(pod, true)
	}
	bySelector := c.selectNodes(pod)
	byPriority := c.resolvePriority(spec)
	tolerateNodeFailure(spec)
	byTolerations := c.addTolerations(pod)
	if added := c.resourceTolerations(spec); len(added) > 0 {
		spec.Tolerations = slices.Concat(spec.Tolerations, added)
	}
	byRuntime := c.applyRuntimeClass(spec)
	mergeAffinityKeys(pod)
	if c.Release.Has(release.MatchLabelKeysInPodTopologySpreadSelectorMerge) {
		mergeSpreadKeys(pod)
	}
	return cmp.Or(bySelector, byPriority, byTolerations, byRuntime)
}

// noPriority stands in for the class of a pod in a cluster with no default.
var noPriority = &schedulingv1.PriorityClass{PreemptionPolicy: new(v1.PreemptLowerPriority)}

func (c *Chain) resolvePriority(spec *v1.PodSpec) *Refusal {
	class := c.priorityClasses[spec.PriorityClassName]
	if spec.PriorityClassName == "" {
		class = c.defaultPriorityClass()
		spec.PriorityClassName = class.Name
	}
	if class == nil {
		return &Refusal{Reason: NoPriorityClass, Class: spec.PriorityClassName}
	}
	policy := cmp.Or(class.PreemptionPolicy, noPriority.PreemptionPolicy)
	or(&spec.Priority, &class.Value)
	or(&spec.PreemptionPolicy, policy)
	if *spec.Priority != class.Value {
		return &Refusal{Reason: PriorityConflict, Own: fmt.Sprint(*spec.Priority), Imposed: fmt.Sprint(class.Value)}
	}
	if *spec.PreemptionPolicy != *policy {
		return &Refusal{Reason: PreemptionConflict, Own: string(*spec.PreemptionPolicy), Imposed: string(*policy)}
	}
	return nil
}

// defaultPriorityClass takes the lowest if a race has left several.
func (c *Chain) defaultPriorityClass() *schedulingv1.PriorityClass {
	best := noPriority
	for _, class := range c.priorityClasses {
		if class.GlobalDefault && (best == noPriority || cmp.Or(cmp.Compare(class.Value, best.Value), cmp.Compare(class.Name, best.Name)) < 0) {
			best = class
		}
	}
	return best
}

func (c *Chain) runtimeClass(spec *v1.PodSpec) *nodev1.RuntimeClass {
	if spec.RuntimeClassName == nil {
		return nil
	}
	return c.runtimeClasses[*spec.RuntimeClassName]
}

func (c *Chain) overhead(spec *v1.PodSpec) v1.ResourceList {
	if class := c.runtimeClass(spec); class != nil && class.Overhead != nil {
		return class.Overhead.PodFixed
	}
	return nil
}

func (c *Chain) applyRuntimeClass(spec *v1.PodSpec) *Refusal {
	if spec.RuntimeClassName == nil {
		return nil
	}
	class := c.runtimeClass(spec)
	if class == nil {
		return &Refusal{Reason: NoRuntimeClass, Class: *spec.RuntimeClassName}
	}
	if overhead := c.overhead(spec); overhead != nil {
		if len(spec.Overhead) > 0 && !equality.Semantic.DeepEqual(spec.Overhead, overhead) {
			return &Refusal{Reason: OverheadConflict}
		}
		spec.Overhead = overhead
	}
	if class.Scheduling == nil {
		return nil
	}
	selector := class.Scheduling.NodeSelector
	if key, ok := conflict(spec.NodeSelector, selector); ok {
		return &Refusal{Reason: RuntimeSelectorConflict, Key: key, Own: spec.NodeSelector[key], Imposed: selector[key]}
	}
	spec.NodeSelector = union(spec.NodeSelector, selector)
	spec.Tolerations = withoutRedundant(slices.Concat(spec.Tolerations, class.Scheduling.Tolerations))
	return nil
}

// AdmitClaim returns a new claim as the server would store it, or a
// [*Refusal]. It leaves quotas to [Chain.Charge].
func (c *Chain) AdmitClaim(sent *v1.PersistentVolumeClaim) (*v1.PersistentVolumeClaim, error) {
	claim := new(*sent)
	c.CompleteClaim(claim)
	ns := c.namespace(claim.Namespace)
	if ns.terminating {
		return nil, (&Refusal{Reason: NamespaceTerminating}).of(claim)
	}
	for _, limits := range inOrder(ns.limitRanges) {
		if breaches := checkClaimLimits(limits, claim); len(breaches) > 0 {
			return nil, (&Refusal{Reason: OutOfRange, Breaches: breaches}).of(claim)
		}
	}
	return claim, nil
}

// CompleteClaim gives the default StorageClass to an unbound claim that names
// none. Admission does so for a new claim, and a controller for an old one.
func (c *Chain) CompleteClaim(claim *v1.PersistentVolumeClaim) {
	Default(claim)
	_, annotated := claim.Annotations[v1.BetaStorageClassAnnotation]
	if annotated || claim.Spec.StorageClassName != nil || claim.Status.Phase == v1.ClaimBound {
		return
	}
	var newest *storagev1.StorageClass
	for _, class := range inOrder(c.storageClasses) {
		isDefault := class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
			class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
		if isDefault && (newest == nil || createdAfter(class, newest)) {
			newest = class
		}
	}
	if newest != nil {
		claim.Spec.StorageClassName = &newest.Name
	}
}

// createdAfter takes an object with no creation time to be the newer: it comes
// from the manifests, so it is created now.
func createdAfter(a, b metav1.Object) bool {
	at, bt := a.GetCreationTimestamp(), b.GetCreationTimestamp()
	return !bt.IsZero() && (at.IsZero() || at.After(bt.Time))
}
