package admission

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-scheduler/berth/internal/release"
)

// ValidateFor returns what one release refuses in an object that passes [Validate].
func ValidateFor(r release.Release, obj runtime.Object) field.ErrorList {
	var v validator
	if pod, ok := obj.(*v1.Pod); ok {
		v.podSpecIn(r, &pod.Spec, field.NewPath("spec"))
	} else if template, path := Template(obj); template != nil {
		v.podSpecIn(r, &template.Spec, path.Child("spec"))
	}
	return v.sorted()
}

func (v *validator) podSpecIn(r release.Release, spec *v1.PodSpec, path *field.Path) {
	v.allow(spec.Resources == nil || r.Has(release.PodResourcesField), path.Child("resources"), "Kubernetes "+r.String()+" has no such field")
	for i, t := range spec.Tolerations {
		if t.Operator != "" && !r.Has(release.TaintTolerationComparisonOperators) {
			oneOf(v, t.Operator, path.Child("tolerations").Index(i).Child("operator"), v1.TolerationOpEqual, v1.TolerationOpExists)
		}
	}
	if r.Has(release.MatchLabelKeysInPodTopologySpreadSelectorMerge) {
		return
	}
	for i, c := range spec.TopologySpreadConstraints {
		for j, key := range c.MatchLabelKeys {
			at := path.Child("topologySpreadConstraints").Index(i).Child("matchLabelKeys").Index(j)
			v.check(usesOf(key, c.LabelSelector) == 0, at, key, inSelectorToo)
		}
	}
}

// Default is [Default], and also clears the fields of a workload that the chain's release drops or ignores.
func (c *Chain) Default(obj runtime.Object) {
	Default(obj)
	if set, ok := obj.(*appsv1.StatefulSet); ok && set.Spec.UpdateStrategy.RollingUpdate != nil && !c.Release.Has(release.MaxUnavailableStatefulSet) {
		set.Spec.UpdateStrategy.RollingUpdate.MaxUnavailable = nil
	}
}

// defaultPodLimits gives a pod a limit for each resource that it requests, and that every container limits.
func defaultPodLimits(pod *v1.Pod) {
	own, limits := pod.Spec.Resources, v1.ResourceList{}
	for name, sum := range resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{}) {
		request, wanted := own.Requests[name]
		for c := range containers(&pod.Spec) {
			_, limited := c.Resources.Limits[name]
			wanted = wanted && limited
		}
		if wanted {
			limits[name] = slices.MaxFunc([]resource.Quantity{request, sum}, func(a, b resource.Quantity) int { return a.Cmp(b) })
		}
	}
	own.Limits = union(own.Limits, limits)
}

// TopologyLabels returns those of a node's labels that the server copies to a pod as it is bound there.
func (c *Chain) TopologyLabels(node *v1.Node) (copied map[string]string) {
	for _, key := range [...]string{v1.LabelTopologyZone, v1.LabelTopologyRegion} {
		if value, ok := node.Labels[key]; ok && c.Release.Has(release.PodTopologyLabelsAdmission) {
			copied = union(copied, map[string]string{key: value})
		}
	}
	return copied
}
