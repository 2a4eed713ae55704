package admission

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/platform"
)

// nodeFailureTolerations keep a pod on a failed node for five minutes.
var nodeFailureTolerations = []v1.Toleration{
	{Key: v1.TaintNodeNotReady, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))},
	{Key: v1.TaintNodeUnreachable, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))},
}

// tolerateNodeFailure is the DefaultTolerationSeconds plugin. Like it, it
// looks at neither the operator nor the value of the pod's own tolerations.
func tolerateNodeFailure(spec *v1.PodSpec) {
	if len(spec.Tolerations) == 0 {
		spec.Tolerations = nodeFailureTolerations
		return
	}
	for _, standard := range nodeFailureTolerations {
		if !slices.ContainsFunc(spec.Tolerations, func(own v1.Toleration) bool {
			return (own.Key == standard.Key || own.Key == "") && (own.Effect == standard.Effect || own.Effect == "")
		}) {
			spec.Tolerations = append(slices.Clip(spec.Tolerations), standard)
		}
	}
}

// resourceTolerations is the ExtendedResourceToleration plugin, which most
// services enable: a pod that asks for a device tolerates the taint named after it.
func (c *Chain) resourceTolerations(spec *v1.PodSpec) []v1.Toleration {
	if c.devices.plugin == platform.Off || c.devices.plugin == platform.Unknown && !c.Platform().DeviceTolerations {
		return nil
	}
	return absent(deviceTolerations(spec), spec.Tolerations, sameTaints)
}

// deviceTolerations returns, in order, one for each extended resource that a pod asks for.
func deviceTolerations(spec *v1.PodSpec) (list []v1.Toleration) {
	for container := range containers(spec) {
		for name := range union(container.Resources.Requests, container.Resources.Limits) {
			if isExtended(name) {
				list = append(list, v1.Toleration{Key: string(name), Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule})
			}
		}
	}
	slices.SortFunc(list, func(a, b v1.Toleration) int { return strings.Compare(a.Key, b.Key) })
	return slices.Compact(list)
}

// withoutRedundant drops each toleration that another one covers.
func withoutRedundant(all []v1.Toleration) []v1.Toleration {
	var kept []v1.Toleration
	for i, t := range all {
		covered := slices.ContainsFunc(kept, func(earlier v1.Toleration) bool { return covers(earlier, t) }) ||
			slices.ContainsFunc(all[i+1:], func(later v1.Toleration) bool { return !sameToleration(later, t) && covers(later, t) })
		if !covered {
			kept = append(kept, t)
		}
	}
	return kept
}

// covers reports whether wide tolerates all that narrow does, for as long.
func covers(wide, narrow v1.Toleration) bool {
	exists := wide.Operator == v1.TolerationOpExists
	key := wide.Key == narrow.Key || wide.Key == "" && exists
	value := exists || narrow.Operator == v1.TolerationOpEqual && wide.Value == narrow.Value
	effect := wide.Effect == narrow.Effect || wide.Effect == ""
	lasts := wide.TolerationSeconds == nil || narrow.TolerationSeconds != nil && *narrow.TolerationSeconds <= *wide.TolerationSeconds
	return key && value && effect && lasts || sameToleration(wide, narrow)
}

func coveredBy(narrow, wide v1.Toleration) bool { return covers(wide, narrow) }

func sameToleration(a, b v1.Toleration) bool {
	as, bs := a.TolerationSeconds, b.TolerationSeconds
	return a.MatchToleration(&b) && (as == bs || as != nil && bs != nil && *as == *bs)
}
