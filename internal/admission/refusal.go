package admission

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/object/api"
)

// A Reason says which of the server's checks an object failed.
type Reason uint8

// Each comment names the fields of a [Refusal] that the reason sets.
const (
	NoPriorityClass         Reason = iota + 1 // Class
	PriorityConflict                          // Own, Imposed
	PreemptionConflict                        // Own, Imposed
	NoRuntimeClass                            // Class
	OverheadConflict                          // with its RuntimeClass's
	OverheadWithoutClass                      // only a RuntimeClass may set one
	RuntimeSelectorConflict                   // Key, Own, Imposed
	Invalid                                   // Faults, OverDefault
	OutOfRange                                // Breaches
	OverQuota                                 // Quota, Requested, Used, Limited
	UnstatedResources                         // Quota, Unstated
	NoCoveringQuota                           // Class
	NamespaceTerminating                      // nothing may be created in it
	SelectorConflict                          // Annotation, Key, Own, Imposed
	TolerationForbidden                       // Annotation, Tolerations
	BadAnnotation                             // Annotation, Cause
)

// A Refusal is why the API server would not create a pod or claim.
type Refusal struct {
	Reason    Reason
	Namespace string
	// Assumption is what berth took for granted about the server, if anything.
	Assumption string

	Class        string
	Key          string // of a nodeSelector
	Own, Imposed string // the pod's value, and its class's or namespace's

	Faults      field.ErrorList
	OverDefault []v1.ResourceName // requested beyond the limit that a LimitRange filled in
	Breaches    []Breach

	Quota                    string
	Requested, Used, Limited v1.ResourceList              // only the resources that run out
	Unstated                 map[v1.ResourceName][]string // the containers, by the quota's name for a resource

	Annotation  string // of the namespace
	Tolerations []v1.Toleration
	Cause       error

	object objectID
}

// of completes a refusal with the object that is refused.
func (r *Refusal) of(obj runtime.Object) error {
	r.object, r.Namespace = identify(obj), namespaceOf(obj)
	return r
}

// Lacks returns a resource if the refusal is for want of one of its objects, or else nil.
func (r *Refusal) Lacks() *api.Resource {
	switch r.Reason {
	case NoPriorityClass:
		return api.PriorityClasses
	case NoRuntimeClass:
		return api.RuntimeClasses
	case NoCoveringQuota:
		return api.ResourceQuotas
	}
	return nil
}

// Error gives the server's words.
func (r *Refusal) Error() string {
	switch r.Reason {
	case Invalid:
		return apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, r.object.name, r.Faults).Error()
	case NoCoveringQuota, TolerationForbidden, BadAnnotation:
		return r.Detail()
	}
	return fmt.Sprintf("%s %q is forbidden: %s", r.object.resource, r.object.name, r.Detail())
}

// Detail is Error without the object's name.
func (r *Refusal) Detail() string {
	const computed = "the %s (%s) must not be provided in pod spec; priority admission controller computed %s from the given PriorityClass name"
	switch r.Reason {
	case NoPriorityClass:
		return fmt.Sprintf("no PriorityClass with name %s was found", r.Class)
	case PriorityConflict:
		return fmt.Sprintf(computed, "integer value of priority", r.Own, r.Imposed)
	case PreemptionConflict:
		return fmt.Sprintf(computed, "string value of PreemptionPolicy", r.Own, r.Imposed)
	case NoRuntimeClass:
		return fmt.Sprintf("pod rejected: RuntimeClass %q not found", r.Class)
	case OverheadConflict:
		return "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead"
	case OverheadWithoutClass:
		return "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
	case RuntimeSelectorConflict:
		return fmt.Sprintf("conflict: runtimeClass.scheduling.nodeSelector[%s] = %s; pod.spec.nodeSelector[%[1]s] = %[3]s", r.Key, r.Imposed, r.Own)
	case Invalid:
		return r.Faults.ToAggregate().Error()
	case OutOfRange:
		errs := make([]error, len(r.Breaches))
		for i := range errs {
			errs[i] = &r.Breaches[i]
		}
		return utilerrors.NewAggregate(errs).Error()
	case OverQuota:
		return fmt.Sprintf("exceeded quota: %s, requested: %s, used: %s, limited: %s", r.Quota, pairs(r.Requested), pairs(r.Used), pairs(r.Limited))
	case UnstatedResources:
		var missing []string
		for _, name := range slices.Sorted(maps.Keys(r.Unstated)) {
			missing = append(missing, fmt.Sprintf("%s for: %s", name, strings.Join(r.Unstated[name], ",")))
		}
		return fmt.Sprintf("failed quota: %s: must specify %s", r.Quota, strings.Join(missing, "; "))
	case NoCoveringQuota:
		return "insufficient quota to match these scopes: [{PriorityClass In [system-node-critical system-cluster-critical]}]"
	case NamespaceTerminating:
		return fmt.Sprintf("unable to create new content in namespace %s because it is being terminated", r.Namespace)
	case SelectorConflict:
		if r.Annotation == projectSelectorAnnotation {
			return "pod node label selector conflicts with its project node label selector"
		}
		return "pod node label selector conflicts with its namespace node label selector"
	case TolerationForbidden:
		return "pod tolerations (possibly merged with namespace default tolerations) conflict with its namespace whitelist"
	}
	return fmt.Sprintf("annotation %s of namespace %s: %v", r.Annotation, r.Namespace, r.Cause)
}

// pairs writes "cpu=1,memory=2Gi".
func pairs(list v1.ResourceList) string {
	var parts []string
	for name, amount := range byName(list) {
		parts = append(parts, fmt.Sprintf("%s=%s", name, &amount))
	}
	return strings.Join(parts, ",")
}
