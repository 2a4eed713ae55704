package admission

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// An Injection is what a running pod has beyond its template that neither its
// controller nor the built-in plugins explain: the work of mutating webhooks,
// which the workload's next pod will most likely meet too. The zero value adds
// nothing.
type Injection struct {
	labels        map[string]string
	nodeSelector  map[string]string
	leadingInit   []v1.Container // before the template's own, which matters for a sidecar's share
	trailingInit  []v1.Container
	containers    []v1.Container
	resources     map[string]resize // by container name
	tolerations   []v1.Toleration
	spread        []v1.TopologySpreadConstraint
	affinity      v1.Affinity // the parts that the template lacks, or has otherwise
	oldAffinity   v1.Affinity // the template's
	claims        []v1.PodResourceClaim
	priorityClass string
	runtimeClass  *string
	scheduler     string
}

// A resize is a container's amounts where they differ from the template's.
type resize struct{ from, to v1.ResourceRequirements }

// controllerLabels are put on pods by controllers and the API server.
var controllerLabels = []string{
	appsv1.DefaultDeploymentUniqueLabelKey, appsv1.ControllerRevisionHashLabelKey, "pod-template-generation",
	appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel,
	batchv1.JobNameLabel, batchv1.ControllerUidLabel, batchv1.JobCompletionIndexAnnotation, "job-name", "controller-uid",
	v1.LabelTopologyZone, v1.LabelTopologyRegion, // copied from the node on binding, in later releases
}

// Injected compares a running pod with the template that it was made from.
// That must be its own revision: whatever an older template had besides would
// pass for a webhook's work.
func (c *Chain) Injected(template *v1.PodTemplateSpec, running *v1.Pod) Injection {
	if len(absent(template.Spec.Containers, running.Spec.Containers, sameName)) > 0 {
		return Injection{} // not made from this template after all
	}
	expected := &v1.Pod{Spec: template.Spec}
	expected.Namespace, expected.Labels = running.Namespace, running.Labels
	c.Complete(expected)
	want, got := &expected.Spec, &running.Spec
	owner := metav1.GetControllerOfNoCopy(running)
	daemon := owner != nil && owner.Kind == "DaemonSet"

	in := Injection{
		nodeSelector: beyond(got.NodeSelector, want.NodeSelector),
		containers:   absent(got.Containers, want.Containers, sameName),
		spread:       absent(got.TopologySpreadConstraints, want.TopologySpreadConstraints, sameDomain),
		claims:       absent(got.ResourceClaims, want.ResourceClaims, func(a, b v1.PodResourceClaim) bool { return a.Name == b.Name }),
	}
	// These also differ with no webhook at work: by a resize in place, a
	// LimitRange or default class since edited, or an operator that marks its leader.
	if len(c.Webhooks(running)) > 0 {
		in.resources = resizes(&template.Spec, want, got)
		if template.Spec.PriorityClassName == "" && got.PriorityClassName != want.PriorityClassName && c.priorityClasses[got.PriorityClassName] != nil {
			in.priorityClass = got.PriorityClassName
		}
		in.labels = beyond(running.Labels, template.Labels)
		maps.DeleteFunc(in.labels, func(key, _ string) bool { return slices.Contains(controllerLabels, key) })
	}

	firstOwn := max(0, slices.IndexFunc(got.InitContainers, func(init v1.Container) bool { return has(want.InitContainers, init, sameName) }))
	in.leadingInit = got.InitContainers[:firstOwn]
	in.trailingInit = absent(got.InitContainers[firstOwn:], want.InitContainers, sameName)

	in.tolerations = slices.DeleteFunc(absent(got.Tolerations, want.Tolerations, sameTaints), func(t v1.Toleration) bool {
		return has(nodeFailureTolerations, t, sameTaints) || daemon && strings.HasPrefix(t.Key, "node.kubernetes.io/")
	})
	in.diffAffinity(template.Spec.Affinity, want.Affinity, got.Affinity, daemon)

	if want.RuntimeClassName == nil {
		in.runtimeClass = got.RuntimeClassName
	}
	if want.SchedulerName == v1.DefaultSchedulerName && got.SchedulerName != want.SchedulerName {
		in.scheduler = got.SchedulerName
	}
	return in
}

// resizes finds the amounts that differ from what admission would give today.
func resizes(template, want, got *v1.PodSpec) map[string]resize {
	changed := map[string]resize{}
	for c := range containers(template) {
		expected, actual := containerNamed(want, c.Name), containerNamed(got, c.Name)
		if actual == nil {
			continue
		}
		to := v1.ResourceRequirements{
			Requests: differing(actual.Resources.Requests, expected.Resources.Requests),
			Limits:   differing(actual.Resources.Limits, expected.Resources.Limits),
		}
		if len(to.Requests)+len(to.Limits) > 0 {
			changed[c.Name] = resize{from: c.Resources, to: to}
		}
	}
	return changed
}

func (in *Injection) diffAffinity(template, want, got *v1.Affinity, daemon bool) {
	var none v1.Affinity
	template, want, got = cmp.Or(template, &none), cmp.Or(want, &none), cmp.Or(got, &none)
	in.oldAffinity = *template
	// A DaemonSet rewrites node affinity, to pin each pod to its node.
	if !daemon && got.NodeAffinity != want.NodeAffinity && !equality.Semantic.DeepEqual(got.NodeAffinity, want.NodeAffinity) {
		in.affinity.NodeAffinity = got.NodeAffinity
	}
	// Terms that the template has may differ by their merged label keys alone.
	if want.PodAffinity == nil {
		in.affinity.PodAffinity = got.PodAffinity
	}
	if want.PodAntiAffinity == nil {
		in.affinity.PodAntiAffinity = got.PodAntiAffinity
	}
}

// Onto returns a copy of a new pod, not yet admitted, with the additions. Where
// the new template itself changes a field, the template wins.
func (in Injection) Onto(sent *v1.Pod) *v1.Pod {
	pod := new(*sent)
	spec := &pod.Spec
	pod.Labels = union(pod.Labels, in.labels)
	spec.NodeSelector = union(spec.NodeSelector, in.nodeSelector)
	editContainers(spec, func(c *v1.Container) bool {
		change, ok := in.resources[c.Name]
		return ok && equality.Semantic.DeepEqual(c.Resources, change.from)
	}, func(c *v1.Container) {
		to := in.resources[c.Name].to
		c.Resources.Requests = union(to.Requests, c.Resources.Requests)
		c.Resources.Limits = union(to.Limits, c.Resources.Limits)
	})
	own := slices.Concat(spec.InitContainers, spec.Containers)
	spec.InitContainers = slices.Concat(absent(in.leadingInit, own, sameName), spec.InitContainers, absent(in.trailingInit, own, sameName))
	spec.Containers = slices.Concat(spec.Containers, absent(in.containers, own, sameName))
	spec.Tolerations = slices.Concat(spec.Tolerations, absent(in.tolerations, spec.Tolerations, sameTaints))
	spec.TopologySpreadConstraints = slices.Concat(spec.TopologySpreadConstraints, absent(in.spread, spec.TopologySpreadConstraints, sameDomain))
	spec.ResourceClaims = slices.Concat(spec.ResourceClaims, in.claims)
	or(&spec.PriorityClassName, in.priorityClass)
	or(&spec.RuntimeClassName, in.runtimeClass)
	if in.scheduler != "" && (spec.SchedulerName == "" || spec.SchedulerName == v1.DefaultSchedulerName) {
		spec.SchedulerName = in.scheduler
	}
	if in.affinity != (v1.Affinity{}) {
		orPointer(&spec.Affinity, v1.Affinity{})
		affinity := *spec.Affinity
		if in.affinity.NodeAffinity != nil && equality.Semantic.DeepEqual(affinity.NodeAffinity, in.oldAffinity.NodeAffinity) {
			affinity.NodeAffinity = in.affinity.NodeAffinity
		}
		or(&affinity.PodAffinity, in.affinity.PodAffinity)
		or(&affinity.PodAntiAffinity, in.affinity.PodAntiAffinity)
		spec.Affinity = &affinity
	}
	return pod
}

// Describe lists the additions in a few words each, such as "container istio-proxy".
func (in Injection) Describe() []string {
	var parts []string
	note := func(what string, names ...string) {
		for _, name := range names {
			if name != "" {
				parts = append(parts, what+" "+name)
			}
		}
	}
	for _, c := range slices.Concat(in.leadingInit, in.trailingInit, in.containers) {
		note("container", c.Name)
	}
	note("resources of container", slices.Sorted(maps.Keys(in.resources))...)
	for _, t := range in.tolerations {
		note("toleration of", cmp.Or(t.Key, "all taints"))
	}
	note("node selector", slices.Sorted(maps.Keys(in.nodeSelector))...)
	if in.affinity != (v1.Affinity{}) {
		note("affinity", "rules")
	}
	for _, constraint := range in.spread {
		note("spread over", constraint.TopologyKey)
	}
	for _, claim := range in.claims {
		note("resource claim", claim.Name)
	}
	note("priority class", in.priorityClass)
	if in.runtimeClass != nil {
		note("runtime class", *in.runtimeClass)
	}
	note("scheduler", in.scheduler)
	note("label", slices.Sorted(maps.Keys(in.labels))...)
	return parts
}

// Empty reports whether there is nothing to add.
func (in Injection) Empty() bool {
	lists := len(in.leadingInit) + len(in.trailingInit) + len(in.containers) + len(in.tolerations) + len(in.spread) + len(in.claims)
	return lists+len(in.resources)+len(in.nodeSelector)+len(in.labels) == 0 && in.affinity == (v1.Affinity{}) &&
		in.priorityClass+ptr.Deref(in.runtimeClass, "")+in.scheduler == ""
}

func containerNamed(spec *v1.PodSpec, name string) *v1.Container {
	for c := range containers(spec) {
		if c.Name == name {
			return c
		}
	}
	return nil
}

func sameName(a, b v1.Container) bool    { return a.Name == b.Name }
func sameTaints(a, b v1.Toleration) bool { return a.MatchToleration(&b) }
func sameDomain(a, b v1.TopologySpreadConstraint) bool {
	return a.TopologyKey == b.TopologyKey && a.WhenUnsatisfiable == b.WhenUnsatisfiable
}

func has[T any](list []T, item T, same func(a, b T) bool) bool {
	return slices.ContainsFunc(list, func(other T) bool { return same(item, other) })
}

// absent returns, in a new slice, the items that known lacks.
func absent[T any](items, known []T, same func(a, b T) bool) (extra []T) {
	for _, item := range items {
		if !has(known, item, same) {
			extra = append(extra, item)
		}
	}
	return extra
}

// beyond returns, in a new map, the entries whose keys known lacks.
func beyond(entries, known map[string]string) map[string]string {
	if hasKeysOf(known, entries) {
		return nil
	}
	extra := maps.Clone(entries)
	for key := range known {
		delete(extra, key)
	}
	return extra
}

func differing(list, known v1.ResourceList) v1.ResourceList {
	changed := v1.ResourceList{}
	for name, amount := range list {
		if other, ok := known[name]; !ok || !amount.Equal(other) {
			changed[name] = amount
		}
	}
	return changed
}
