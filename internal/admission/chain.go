package admission

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/internal/platform"
	"github.com/berth-scheduler/berth/internal/undo"
)

// A Chain is the API server's admission plugins, with the objects that they
// consult. Use it from one goroutine.
type Chain struct {
	// ServerVersion, such as "v1.34.1-gke.1000", is one sign of the platform,
	// and the nodes give others. Set it before the first pod.
	ServerVersion string
	signs         platform.Signs

	priorityClasses map[string]*schedulingv1.PriorityClass
	runtimeClasses  map[string]*nodev1.RuntimeClass
	storageClasses  map[string]*storagev1.StorageClass
	webhooks        map[string]*registrationv1.MutatingWebhookConfiguration
	namespaces      map[string]*namespace

	journal undo.Log
}

// namespace holds what admission knows of one namespace.
type namespace struct {
	labels      map[string]string
	limitRanges map[string]*v1.LimitRange
	quotas      map[string]*quota
	ledger      []entry
}

// NewChain returns the chain of a new cluster, which has only the two system
// priority classes.
func NewChain() *Chain {
	c := &Chain{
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
	case *v1.Pod, *v1.PersistentVolumeClaim:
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
		put(c, c.namespace(o.Namespace).quotas, o.Name, newQuota(o), present)
	case *v1.Namespace:
		ns := c.namespace(o.Name)
		before := ns.labels
		c.journal.Add(func() { ns.labels = before })
		ns.labels = bareNamespaceLabels(o.Name)
		if present {
			ns.labels = o.Labels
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

func (c *Chain) namespace(name string) *namespace {
	ns := c.namespaces[name]
	if ns == nil {
		ns = &namespace{
			labels:      bareNamespaceLabels(name),
			limitRanges: map[string]*v1.LimitRange{},
			quotas:      map[string]*quota{},
		}
		c.namespaces[name] = ns
	}
	return ns
}

func bareNamespaceLabels(name string) map[string]string {
	return map[string]string{v1.LabelMetadataName: name}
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

// Admit returns a new pod as the server would store it, or the server's
// refusal. It leaves its argument alone, and quotas to [Chain.Charge].
func (c *Chain) Admit(sent *v1.Pod) (*v1.Pod, error) {
	pod := new(*sent)
	Default(pod)
	if err := c.mutate(pod); err != nil {
		return nil, forbidden(pod, err)
	}
	if errs := validateAdmitted(pod); len(errs) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, pod.Name, errs)
	}
	for _, limits := range inOrder(c.namespace(pod.Namespace).limitRanges) {
		if err := checkPodLimits(limits, pod); err != nil {
			return nil, forbidden(pod, err)
		}
	}
	if pod.Spec.Overhead != nil && c.overhead(&pod.Spec) == nil {
		return nil, forbidden(pod, errors.New("pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"))
	}
	return pod, nil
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
func (c *Chain) mutate(pod *v1.Pod) error {
	spec := &pod.Spec
	for _, limits := range inOrder(c.namespace(pod.Namespace).limitRanges) {
		applyLimitDefaults(limits, spec)
	}
	priorityErr := c.resolvePriority(spec)
	tolerateNodeFailure(spec)
	if added := c.resourceTolerations(spec); len(added) > 0 {
		spec.Tolerations = slices.Concat(spec.Tolerations, added)
	}
	runtimeErr := c.applyRuntimeClass(spec)
	mergeLabelKeys(pod)
	return cmp.Or(priorityErr, runtimeErr)
}

func forbidden(obj runtime.Object, cause error) error {
	id := identify(obj)
	return apierrors.NewForbidden(schema.GroupResource{Resource: string(id.resource)}, id.name, cause)
}

// noPriority stands in for the class of a pod in a cluster with no default.
var noPriority = &schedulingv1.PriorityClass{PreemptionPolicy: new(v1.PreemptLowerPriority)}

func (c *Chain) resolvePriority(spec *v1.PodSpec) error {
	class := c.priorityClasses[spec.PriorityClassName]
	if spec.PriorityClassName == "" {
		class = c.defaultPriorityClass()
		spec.PriorityClassName = class.Name
	}
	if class == nil {
		return fmt.Errorf("no PriorityClass with name %s was found", spec.PriorityClassName)
	}
	policy := cmp.Or(class.PreemptionPolicy, noPriority.PreemptionPolicy)
	or(&spec.Priority, &class.Value)
	or(&spec.PreemptionPolicy, policy)
	const conflict = "the %s (%v) must not be provided in pod spec; priority admission controller computed %v from the given PriorityClass name"
	if *spec.Priority != class.Value {
		return fmt.Errorf(conflict, "integer value of priority", *spec.Priority, class.Value)
	}
	if *spec.PreemptionPolicy != *policy {
		return fmt.Errorf(conflict, "string value of PreemptionPolicy", *spec.PreemptionPolicy, *policy)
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

func (c *Chain) applyRuntimeClass(spec *v1.PodSpec) error {
	if spec.RuntimeClassName == nil {
		return nil
	}
	class := c.runtimeClass(spec)
	if class == nil {
		return fmt.Errorf("pod rejected: RuntimeClass %q not found", *spec.RuntimeClassName)
	}
	if overhead := c.overhead(spec); overhead != nil {
		if len(spec.Overhead) > 0 && !equality.Semantic.DeepEqual(spec.Overhead, overhead) {
			return errors.New("pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead")
		}
		spec.Overhead = overhead
	}
	if class.Scheduling == nil {
		return nil
	}
	selector := class.Scheduling.NodeSelector
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		if own, ok := spec.NodeSelector[key]; ok && own != selector[key] {
			return fmt.Errorf("conflict: runtimeClass.scheduling.nodeSelector[%s] = %s; pod.spec.nodeSelector[%s] = %s", key, selector[key], key, own)
		}
	}
	spec.NodeSelector = union(spec.NodeSelector, selector)
	spec.Tolerations = withoutRedundant(slices.Concat(spec.Tolerations, class.Scheduling.Tolerations))
	return nil
}

// AdmitClaim returns a new claim as the server would store it, or the
// server's refusal. It leaves quotas to [Chain.Charge].
func (c *Chain) AdmitClaim(sent *v1.PersistentVolumeClaim) (*v1.PersistentVolumeClaim, error) {
	claim := new(*sent)
	c.CompleteClaim(claim)
	for _, limits := range inOrder(c.namespace(claim.Namespace).limitRanges) {
		if err := checkClaimLimits(limits, claim); err != nil {
			return nil, forbidden(claim, err)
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
