package admission

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/platform"

	"github.com/berth-scheduler/berth/internal/object"
)

// evidence is what the newest pod with anything to show says of a plugin. It outranks the table of platforms.
type evidence struct {
	plugin  platform.Plugin
	created object.Time
}

func (e *evidence) see(pod *object.Pod, plugin platform.Plugin) {
	if created := pod.CreationTimestamp; cmp.Or(cmp.Compare(created, e.created), cmp.Compare(plugin, e.plugin)) > 0 {
		*e = evidence{plugin, created}
	}
}

// Witness learns from a pod of a snapshot which plugins the server runs. The template is the one that the
// pod was made from, or nil. Pods may come in any order, after all other objects; undo does not take this back.
func (c *Chain) Witness(template *v1.PodTemplateSpec, witness *object.Pod) {
	pod := witness.Shape
	ns := c.namespace(pod.Namespace)
	ns.runsCritical = ns.runsCritical || ns.lacksCriticalQuota(pod)
	if _, mirror := pod.Annotations[v1.MirrorPodAnnotationKey]; mirror || !stored(pod) {
		return
	}
	for _, t := range deviceTolerations(&pod.Spec) {
		switch {
		case !has(pod.Spec.Tolerations, t, coveredBy):
			c.devices.see(witness, platform.Off)
		case template != nil && !has(template.Spec.Tolerations, t, coveredBy):
			c.devices.see(witness, platform.On)
		}
	}
	if !bestEffort(pod) && !has(pod.Spec.Tolerations, memoryPressureToleration, coveredBy) {
		c.restriction.see(witness, platform.Off)
	}
	switch wanted := c.writtenSelector(ns).Labels; {
	case len(wanted) == 0:
	case !hasKeysOf(pod.Spec.NodeSelector, wanted):
		ns.selectors.see(witness, platform.Off)
	case template != nil && !hasKeysOf(template.Spec.NodeSelector, wanted):
		ns.selectors.see(witness, platform.On)
	default:
		ns.selectors.see(witness, platform.Unknown) // but older pods that lack it no longer count
	}
}

// Assumptions lists what Admit takes for granted about the server for this pod.
func (c *Chain) Assumptions(sent *v1.Pod) []string {
	assumed := []string{
		c.selectorAssumption(sent.Namespace),
		c.tolerationAssumption(sent.Namespace, tolerationsAnnotation),
		c.tolerationAssumption(sent.Namespace, whitelistAnnotation),
	}
	for _, t := range c.resourceTolerations(&sent.Spec) {
		assumed = append(assumed, fmt.Sprintf("the provider is assumed to let pods that request %s tolerate the taint of that name", t.Key))
	}
	return slices.DeleteFunc(assumed, func(text string) bool { return text == "" })
}
