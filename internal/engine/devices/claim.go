package devices

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
)

// A Claim is one that a pod needs.
type Claim struct {
	Namespace, Name string
	Spec            *resourcev1.ResourceClaimSpec
	// Object is nil for a claim that has yet to be made, from Template or else for the pod's extended resources.
	Object   *resourcev1.ResourceClaim
	Template *resourcev1.ResourceClaimTemplate
	// Entry is its place in the pod's spec.resourceClaims, or -1 if it is for extended resources.
	Entry int
	// Allocation is the object's own, or one that is assumed, or nil.
	Allocation *resourcev1.AllocationResult
	// Mappings say which container gets which request of a claim for extended resources, unless the pod's status says so already.
	Mappings []v1.ContainerExtendedResourceRequest

	key string // Spec, encoded
}

func (c *Claim) uid() types.UID {
	if c.Object == nil {
		return ""
	}
	return c.Object.UID
}

// A claim lasts while its object exists or a pod is assumed to have it.
type claim struct {
	objectKey
	object  *resourcev1.ResourceClaim
	key     string // empty until needed
	assumed []assumption
	holding *resourcev1.AllocationResult
}

type assumption struct {
	pod string
	*Claim
}

type template struct {
	object *resourcev1.ResourceClaimTemplate
	key    string
}

func keyOf(spec *resourcev1.ResourceClaimSpec) string { return string(encode(nil, spec)) }

func (x *Index) setTemplate(object *resourcev1.ResourceClaimTemplate, exists bool) *resourcev1.ResourceClaimTemplate {
	if previous := store(x.templates, objectKey{object.Namespace, object.Name}, &template{object, keyOf(&object.Spec.Spec)}, exists); previous != nil {
		return previous.object
	}
	return nil
}

func (x *Index) claim(key objectKey) *claim {
	c := x.claims[key]
	if c == nil {
		c = &claim{objectKey: key}
		x.claims[key] = c
	}
	return c
}

// Claim returns the named object, or nil.
func (x *Index) Claim(namespace, name string) *resourcev1.ResourceClaim {
	if c := x.claims[objectKey{namespace, name}]; c != nil {
		return c.object
	}
	return nil
}

func (x *Index) setClaim(object *resourcev1.ResourceClaim, exists bool) *resourcev1.ResourceClaim {
	c := x.claim(objectKey{object.Namespace, object.Name})
	previous := c.object
	for _, name := range c.pods() {
		key := objectKey{c.namespace, name}
		rest := without(x.usedBy[key], c)
		store(x.usedBy, key, rest, len(rest) > 0)
	}
	if c.object, c.key = nil, ""; exists {
		c.object = object
	}
	for _, name := range c.pods() {
		key := objectKey{c.namespace, name}
		x.usedBy[key] = append(x.usedBy[key], c)
	}
	x.rehold(c)
	return previous
}

// pods names those for which the object is reserved.
func (c *claim) pods() (names []string) {
	if c.object != nil {
		for _, r := range c.object.Status.ReservedFor {
			if isPod(r) {
				names = append(names, r.Name)
			}
		}
	}
	return names
}

func isPod(r resourcev1.ResourceClaimConsumerReference) bool {
	return r.APIGroup == "" && r.Resource == "pods"
}

// rehold makes a claim hold the devices of its object's allocation, or else of the one assumed.
func (x *Index) rehold(c *claim) {
	var now *resourcev1.AllocationResult
	if c.object != nil {
		now = c.object.Status.Allocation
	}
	for _, a := range c.assumed {
		if now == nil && (c.object == nil || a.Object == nil || a.Object.UID == c.object.UID) {
			now = a.Allocation
		}
	}
	if now != c.holding {
		x.account(c, c.holding, -1)
		x.account(c, now, +1)
		c.holding = now
	}
	if c.object == nil && len(c.assumed) == 0 {
		delete(x.claims, c.objectKey)
	}
}

// Assume starts (+1) or ends (-1) a pod's hold on the allocations of its claims, whatever their objects
// say meanwhile. Both calls must be given the same slice. They undo each other, so the journal is not told.
func (x *Index) Assume(pod string, claims []Claim, sign int) {
	for i := range claims {
		c, a := x.claim(objectKey{claims[i].Namespace, claims[i].Name}), assumption{pod, &claims[i]}
		if sign > 0 {
			c.assumed = append(c.assumed, a)
		} else {
			c.assumed = without(c.assumed, a)
		}
		x.rehold(c)
	}
}

// A Rejection is why a pod's claims rule out every node.
type Rejection struct {
	Kind    RejectionKind
	Entry   int        // in the pod's spec.resourceClaims
	Claim   string     // or the template, for TemplateMissing
	Request string     // ClassMissing, RequestUnknown
	Class   string     // ClassMissing
	Path    OptionPath // ClassMissing
}

// A RejectionKind is a way in which a claim is of no use.
type RejectionKind uint8

// Up to NotOwner, kube-scheduler keeps the pod out of its queue and says nothing.
const (
	ClaimMissing    RejectionKind = iota
	TemplateMissing               // and no claim has been made from it
	ClaimDeleted
	NotOwner
	ClassMissing
	RequestUnknown // it has neither exactly nor firstAvailable
	ClaimFull      // reserved for as many pods as a claim can be
)

// Silent reports whether kube-scheduler would not even try the pod.
func (r *Rejection) Silent() bool { return r.Kind <= NotOwner }

// Text is in kube-scheduler's words, where it has any.
func (r *Rejection) Text() string {
	switch r.Kind {
	case ClaimMissing:
		return fmt.Sprintf("resourceclaim %q not found", r.Claim)
	case TemplateMissing:
		return fmt.Sprintf("resourceclaimtemplate %q not found", r.Claim)
	case ClaimDeleted:
		return fmt.Sprintf("resourceclaim %q is being deleted", r.Claim)
	case NotOwner:
		return fmt.Sprintf("resourceclaim %q was not created for this pod", r.Claim)
	case ClassMissing:
		return fmt.Sprintf("request %s: device class %s does not exist", r.Request, r.Class)
	case RequestUnknown:
		return fmt.Sprintf("resource claim %s, request %s: unknown request type", r.Claim, r.Request)
	}
	return "resourceclaim in use"
}

// unmade ends the name of a claim that has yet to be made, where the real one has five random characters.
const unmade = "-xxxxx"

// Unmade reports whether a name is of a claim for which a template stands in.
func Unmade(claim string) bool { return strings.HasSuffix(claim, unmade) }

// Claims appends those in a pod's spec.resourceClaims. Where none has been made from a
// template that the index holds, the template stands in for it.
func (x *Index) Claims(claims []Claim, pod *v1.Pod) ([]Claim, *Rejection) {
	var late *Rejection
	for i := range pod.Spec.ResourceClaims {
		c, rejection := x.resolve(pod, i)
		switch {
		case rejection != nil:
			return claims, rejection
		case c.Spec == nil || slices.ContainsFunc(claims, func(other Claim) bool { return other.Name == c.Name }):
			continue
		case late == nil:
			late = x.check(pod, &c)
		}
		claims = append(claims, c)
	}
	return claims, late
}

func (x *Index) resolve(pod *v1.Pod, index int) (Claim, *Rejection) {
	entry := &pod.Spec.ResourceClaims[index]
	name, owned := entry.ResourceClaimName, entry.ResourceClaimName == nil
	if i := slices.IndexFunc(pod.Status.ResourceClaimStatuses, func(s v1.PodResourceClaimStatus) bool { return s.Name == entry.Name }); owned && i >= 0 {
		if name = pod.Status.ResourceClaimStatuses[i].ResourceClaimName; name == nil {
			return Claim{}, nil // the controller found that none is needed
		}
	}
	kind, missing := TemplateMissing, entry.ResourceClaimTemplateName
	if name != nil {
		switch c := x.claims[objectKey{pod.Namespace, *name}]; {
		case c == nil || c.object == nil:
			kind, missing = ClaimMissing, name
		case c.object.DeletionTimestamp != nil:
			kind, missing = ClaimDeleted, name
		case owned && !metav1.IsControlledBy(c.object, pod):
			kind, missing = NotOwner, name
		default:
			return c.export(index), nil
		}
	}
	if from := entry.ResourceClaimTemplateName; from != nil {
		if t := x.templates[objectKey{pod.Namespace, *from}]; t != nil {
			return Claim{Namespace: pod.Namespace, Name: pod.Name + "-" + entry.Name + unmade, Spec: &t.object.Spec.Spec, Template: t.object, Entry: index, key: t.key}, nil
		}
	}
	if missing == nil {
		missing = &entry.Name
	}
	return Claim{}, &Rejection{Kind: kind, Entry: index, Claim: *missing}
}

func (c *claim) export(entry int) Claim {
	if c.key == "" && c.holding == nil {
		c.key = keyOf(&c.object.Spec)
	}
	return Claim{Namespace: c.namespace, Name: c.name, Spec: &c.object.Spec, Object: c.object, Entry: entry, Allocation: c.holding, key: c.key}
}

func (x *Index) check(pod *v1.Pod, c *Claim) *Rejection {
	if c.Allocation != nil {
		record := x.claims[objectKey{c.Namespace, c.Name}]
		if len(c.Object.Status.ReservedFor)+len(record.assumed) >= resourcev1.ResourceClaimReservedForMaxSize &&
			len(record.users()) >= resourcev1.ResourceClaimReservedForMaxSize && !resourceclaim.IsReservedForPod(pod, c.Object, false) {
			return &Rejection{Kind: ClaimFull, Entry: c.Entry, Claim: c.Name}
		}
		return nil
	}
	for i, r := range c.Spec.Devices.Requests {
		switch {
		case r.Exactly == nil && len(r.FirstAvailable) == 0:
			return &Rejection{Kind: RequestUnknown, Entry: c.Entry, Claim: c.Name, Request: r.Name}
		case r.Exactly != nil && x.classes[r.Exactly.DeviceClassName] == nil:
			return &Rejection{ClassMissing, c.Entry, c.Name, r.Name, r.Exactly.DeviceClassName, OptionPath{i, -1}}
		}
		for j, s := range r.FirstAvailable {
			if x.classes[s.DeviceClassName] == nil {
				return &Rejection{ClassMissing, c.Entry, c.Name, r.Name + "/" + s.Name, s.DeviceClassName, OptionPath{i, j}}
			}
		}
	}
	return nil
}

// users names in order the pods that have the claim, or are assumed to.
func (c *claim) users() []string {
	names := c.pods()
	for _, a := range c.assumed {
		names = append(names, a.pod)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Idle reports whether a claim is allocated for no pod but this one, so that a scheduler may take the devices back.
func (x *Index) Idle(c *Claim, pod *v1.Pod) bool {
	if c.Object == nil || c.Object.Status.Allocation == nil || len(x.claims[objectKey{c.Namespace, c.Name}].assumed) > 0 {
		return false
	}
	users := c.Object.Status.ReservedFor
	return len(users) == 0 || len(users) == 1 && users[0].UID == pod.UID
}

// Readiness is how far the drivers have got with devices that must be made ready before their pod is bound.
type Readiness uint8

// A claim is as ready as the least ready of its devices.
const (
	Ready Readiness = iota
	Preparing
	NeverReady
)

// Readiness reads the binding conditions of a claim that has an allocation.
func (c *Claim) Readiness() (least Readiness) {
	for _, r := range c.Allocation.Devices.Results {
		holds := func(condition string) bool {
			return c.Object != nil && slices.ContainsFunc(c.Object.Status.Devices, func(s resourcev1.AllocatedDeviceStatus) bool {
				return s.Driver == r.Driver && s.Pool == r.Pool && s.Device == r.Device && meta.IsStatusConditionTrue(s.Conditions, condition)
			})
		}
		if slices.ContainsFunc(r.BindingFailureConditions, holds) {
			return NeverReady
		}
		for _, condition := range r.BindingConditions {
			if !holds(condition) {
				least = Preparing
			}
		}
	}
	return least
}

// Reserved returns a claim's object, which is only read, as it is once allocated and reserved for a pod.
func Reserved(object *resourcev1.ResourceClaim, allocation *resourcev1.AllocationResult, pod string, uid types.UID) *resourcev1.ResourceClaim {
	reserved, user := *object, resourcev1.ResourceClaimConsumerReference{Resource: "pods", Name: pod, UID: uid}
	if reserved.Status.Allocation == nil {
		reserved.Status.Allocation = allocation
	}
	if !slices.Contains(reserved.Status.ReservedFor, user) {
		reserved.Status.ReservedFor = append(slices.Clip(reserved.Status.ReservedFor), user)
	}
	return &reserved
}

// Commit does for a simulation what a scheduler's writes do: it stores the allocations, reserved for a pod.
func (x *Index) Commit(claims []Claim, pod string, uid types.UID) {
	for _, c := range claims {
		object := c.Object
		if object == nil {
			object = &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: c.Name}, Spec: *c.Spec}
		}
		x.Apply(Reserved(object, c.Allocation, pod, uid), true)
	}
}

// Vacate does for a simulation what the claim controller does when a pod has gone:
// it ends the pod's reservations, and frees the devices of claims that have no other.
func (x *Index) Vacate(namespace, pod string) {
	for _, c := range slices.Clone(x.usedBy[objectKey{namespace, pod}]) {
		left := *c.object
		left.Status.ReservedFor = slices.DeleteFunc(slices.Clone(left.Status.ReservedFor), func(r resourcev1.ResourceClaimConsumerReference) bool { return isPod(r) && r.Name == pod })
		if len(left.Status.ReservedFor) == 0 {
			left.Status = resourcev1.ResourceClaimStatus{}
		}
		x.Apply(&left, true)
	}
}
