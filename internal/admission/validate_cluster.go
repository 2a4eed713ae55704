package admission

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (v *validator) taints(taints []v1.Taint, path *field.Path) {
	seen := map[string]bool{}
	for i, taint := range taints {
		at := path.Index(i)
		v.form(taint.Key, at.Child("key"), content.IsLabelKey)
		v.form(taint.Value, at.Child("value"), content.IsLabelValue)
		v.effect(taint.Effect, at.Child("effect"))
		v.unique(seen, taint.Key+":"+string(taint.Effect), at)
	}
}

func (v *validator) effect(effect v1.TaintEffect, path *field.Path) {
	oneOf(v, effect, path, v1.TaintEffectNoSchedule, v1.TaintEffectPreferNoSchedule, v1.TaintEffectNoExecute)
}

func (v *validator) accessModes(modes []v1.PersistentVolumeAccessMode, path *field.Path) {
	v.require(len(modes) > 0, path, "at least 1 access mode is required")
	for _, mode := range modes {
		oneOf(v, mode, path, v1.ReadOnlyMany, v1.ReadWriteMany, v1.ReadWriteOnce, v1.ReadWriteOncePod)
	}
	shared := slices.ContainsFunc(modes, func(mode v1.PersistentVolumeAccessMode) bool { return mode != v1.ReadWriteOncePod })
	v.allow(!shared || !slices.Contains(modes, v1.ReadWriteOncePod), path, "may not use ReadWriteOncePod with other access modes")
}

func (v *validator) claimSpec(spec *v1.PersistentVolumeClaimSpec, path *field.Path) {
	v.accessModes(spec.AccessModes, path.Child("accessModes"))
	v.selector(spec.Selector, path.Child("selector"))
	at := path.Child("resources").Key(string(v1.ResourceStorage))
	if size, ok := spec.Resources.Requests[v1.ResourceStorage]; v.require(ok, at, "") {
		v.check(size.Sign() > 0, at, size.String(), "must be greater than zero")
	}
	if class := spec.StorageClassName; class != nil && *class != "" {
		v.form(*class, path.Child("storageClassName"), content.IsDNS1123Subdomain)
	}
	oneOfIfSet(v, spec.VolumeMode, path.Child("volumeMode"), v1.PersistentVolumeBlock, v1.PersistentVolumeFilesystem)
}

func (v *validator) persistentVolume(spec *v1.PersistentVolumeSpec, path *field.Path) {
	v.accessModes(spec.AccessModes, path.Child("accessModes"))
	v.require(len(spec.Capacity) > 0, path.Child("capacity"), "")
	at := path.Child("nodeAffinity")
	if spec.NodeAffinity == nil {
		v.require(spec.Local == nil, at, "Local volume requires node affinity")
	} else if v.require(spec.NodeAffinity.Required != nil, at.Child("required"), "must specify required node constraints") {
		v.nodeSelector(spec.NodeAffinity.Required, at.Child("required"))
	}
}

func (v *validator) limitRange(spec *v1.LimitRangeSpec, path *field.Path) {
	seen := map[string]bool{}
	for i, item := range spec.Limits {
		at := path.Child("limits").Index(i)
		v.unique(seen, string(item.Type), at.Child("type"))
		if item.Type == v1.LimitTypePod {
			const detail = "may not be specified when `type` is 'Pod'"
			v.allow(len(item.Default) == 0, at.Child("default"), detail)
			v.allow(len(item.DefaultRequest) == 0, at.Child("defaultRequest"), detail)
		}
		rising := []amounts{{"min", item.Min}, {"defaultRequest", item.DefaultRequest}, {"default", item.Default}, {"max", item.Max}}
		for j, lower := range rising {
			for _, upper := range rising[j+1:] {
				for name, low := range lower.list {
					high, ok := upper.list[name]
					v.check(!ok || low.Cmp(high) <= 0, at.Child(lower.word).Key(string(name)), low.String(),
						fmt.Sprintf("%s value %s is greater than %s value %s", lower.word, &low, upper.word, &high))
				}
			}
		}
	}
}

func (v *validator) budget(spec *policyv1.PodDisruptionBudgetSpec, path *field.Path) {
	v.check(spec.MinAvailable == nil || spec.MaxUnavailable == nil, path, field.OmitValueType{}, "minAvailable and maxUnavailable cannot be both set")
	v.share(spec.MinAvailable, path.Child("minAvailable"))
	v.share(spec.MaxUnavailable, path.Child("maxUnavailable"))
	v.selector(spec.Selector, path.Child("selector"))
	oneOfIfSet(v, spec.UnhealthyPodEvictionPolicy, path.Child("unhealthyPodEvictionPolicy"), policyv1.AlwaysAllow, policyv1.IfHealthyBudget)
}

func (v *validator) priorityClass(class *schedulingv1.PriorityClass) {
	if strings.HasPrefix(class.Name, "system-") {
		value, known := systemPriorities[class.Name]
		v.allow(known && value == class.Value, field.NewPath("metadata", "name"), "priority class names with 'system-' prefix are reserved for system use only")
	} else {
		v.allow(class.Value <= 1_000_000_000, field.NewPath("value"), "maximum allowed value of a user defined priority is 1000000000")
	}
	oneOfIfSet(v, class.PreemptionPolicy, field.NewPath("preemptionPolicy"), v1.PreemptLowerPriority, v1.PreemptNever)
}

func (v *validator) replicaRange(least *int32, most int32, path *field.Path) {
	v.nonNegative(least, path.Child("minReplicas"))
	v.check(most > 0, path.Child("maxReplicas"), most, "must be greater than 0")
	v.check(least == nil || most >= *least, path.Child("maxReplicas"), most, "must be greater than or equal to `minReplicas`")
}
