package admission

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	resourcehelper "k8s.io/component-helpers/resource"
	volumehelper "k8s.io/component-helpers/storage/volume"
)

const limitsPrefix = "limits."

// usage is what a pod or claim takes, under every name that a quota may use.
func usage(obj runtime.Object) v1.ResourceList {
	one := *resource.NewQuantity(1, resource.DecimalSI)
	used := v1.ResourceList{"count/" + identify(obj).resource: one}
	switch o := obj.(type) {
	case *v1.Pod:
		if o.Status.Phase == v1.PodSucceeded || o.Status.Phase == v1.PodFailed {
			break
		}
		used[v1.ResourcePods] = one
		options := resourcehelper.PodResourcesOptions{UseStatusResources: true}
		for name, amount := range resourcehelper.PodRequests(o, options) {
			used[v1.DefaultResourceRequestsPrefix+name] = amount
			if !isExtended(name) {
				used[name] = amount
			}
		}
		for name, amount := range resourcehelper.PodLimits(o, options) {
			if isCompute(name) {
				used[limitsPrefix+name] = amount
			}
		}
	case *resourcev1.ResourceClaim:
		addDevices(used, o)
	case *v1.PersistentVolumeClaim:
		size := o.Spec.Resources.Requests[v1.ResourceStorage]
		used[v1.ResourcePersistentVolumeClaims], used[v1.ResourceRequestsStorage] = one, size
		if class := volumehelper.GetPersistentVolumeClaimClass(o); class != "" {
			prefix := v1.ResourceName(class + ".storageclass.storage.k8s.io/")
			used[prefix+v1.ResourcePersistentVolumeClaims], used[prefix+v1.ResourceRequestsStorage] = one, size
		}
	}
	return used
}

// covers reports whether obj lies in all of the quota's scopes.
func (q *quota) covers(obj runtime.Object) bool {
	for _, scope := range q.Spec.Scopes {
		if !inScope(obj, v1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: v1.ScopeSelectorOpExists}) {
			return false
		}
	}
	return q.Spec.ScopeSelector == nil || !slices.ContainsFunc(q.Spec.ScopeSelector.MatchExpressions,
		func(scope v1.ScopedResourceSelectorRequirement) bool { return !inScope(obj, scope) })
}

func inScope(obj runtime.Object, scope v1.ScopedResourceSelectorRequirement) bool {
	switch o := obj.(type) {
	case *v1.Pod:
		switch scope.ScopeName {
		case v1.ResourceQuotaScopeTerminating:
			return o.Spec.ActiveDeadlineSeconds != nil
		case v1.ResourceQuotaScopeNotTerminating:
			return o.Spec.ActiveDeadlineSeconds == nil
		case v1.ResourceQuotaScopeBestEffort:
			return bestEffort(o)
		case v1.ResourceQuotaScopeNotBestEffort:
			return !bestEffort(o)
		case v1.ResourceQuotaScopePriorityClass:
			return classInScope(o.Spec.PriorityClassName, scope)
		case v1.ResourceQuotaScopeCrossNamespacePodAffinity:
			for term := range affinityTerms(o.Spec.Affinity) {
				if len(term.Namespaces) > 0 || term.NamespaceSelector != nil {
					return true
				}
			}
		}
	case *v1.PersistentVolumeClaim:
		if scope.ScopeName == v1.ResourceQuotaScopeVolumeAttributesClass {
			class := o.Spec.VolumeAttributesClassName
			orPointer(&class, "")
			return classInScope(*class, scope)
		}
	}
	return false
}

func classInScope(class string, scope v1.ScopedResourceSelectorRequirement) bool {
	switch scope.Operator {
	case v1.ScopeSelectorOpExists:
		return class != ""
	case v1.ScopeSelectorOpDoesNotExist:
		return class == ""
	case v1.ScopeSelectorOpIn:
		return slices.Contains(scope.Values, class)
	default:
		return !slices.Contains(scope.Values, class)
	}
}

// bestEffort reports whether the pod asks for no cpu or memory at all.
func bestEffort(pod *v1.Pod) bool {
	asks := func(r *v1.ResourceRequirements) bool {
		return r.Requests.Cpu().Sign() > 0 || r.Requests.Memory().Sign() > 0 || r.Limits.Cpu().Sign() > 0 || r.Limits.Memory().Sign() > 0
	}
	if resourcehelper.IsPodLevelResourcesSet(pod) {
		return !asks(pod.Spec.Resources)
	}
	for c := range containers(&pod.Spec) {
		if asks(&c.Resources) {
			return false
		}
	}
	return true
}
