package engine_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelpers "k8s.io/component-helpers/resource"

	"github.com/berth-scheduler/berth/internal/release"
)

// A trial is a node with some pods taken off and some put on.
type trial struct {
	*host
	removed, added []*v1.Pod
}

func (t trial) occupants() []*v1.Pod {
	return slices.DeleteFunc(slices.Concat(t.pods, t.added), func(pod *v1.Pod) bool { return slices.Contains(t.removed, pod) })
}

// change returns what the trial adds to a sum over the node's pods.
func (t trial) change(count func(*v1.Pod) int) int {
	return sumOver(t.added, count) - sumOver(t.removed, count)
}

func sumOver[T any](items []T, count func(T) int) (sum int) {
	for _, item := range items {
		sum += count(item)
	}
	return sum
}

func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// filter requires the pod to fit both with and without the nominated pods that outrank or equal it.
func (c *cycle) filter(h *host, removed []*v1.Pod) status {
	rivals := slices.DeleteFunc(slices.Clone(h.nominated), func(pod *v1.Pod) bool {
		return priorityOf(pod) < priorityOf(c.pod) || pod.UID == c.pod.UID
	})
	if s := c.firstRefusal(trial{h, removed, rivals}); !s.ok() || len(rivals) == 0 {
		return s
	}
	return c.firstRefusal(trial{h, removed, nil})
}

var twinFilters = []struct {
	plugin string
	check  func(*cycle, trial) status
}{
	{"NodeUnschedulable", (*cycle).checkCordon},
	{"TaintToleration", (*cycle).checkTaints},
	{"NodeAffinity", (*cycle).checkNodeAffinity},
	{"NodePorts", (*cycle).checkPorts},
	{"NodeResourcesFit", (*cycle).checkResources},
	{"VolumeRestrictions", (*cycle).checkVolumeRestrictions},
	{"NodeVolumeLimits", (*cycle).checkVolumeLimits},
	{"VolumeBinding", (*cycle).checkVolumeBinding},
	{"VolumeZone", (*cycle).checkVolumeZone},
	{"PodTopologySpread", (*cycle).checkSpread},
	{"InterPodAffinity", (*cycle).checkPodAffinity},
}

const restartsAll = "RestartAllContainersOnContainerExits"

func (c *cycle) checkDeclaredFeatures(t trial) status {
	for _, container := range slices.Concat(c.pod.Spec.InitContainers, c.pod.Spec.Containers) {
		for _, rule := range container.RestartPolicyRules {
			if rule.Action == "RestartAllContainers" && !slices.Contains(t.Status.DeclaredFeatures, restartsAll) {
				return status{reasons: []string{"node(s) didn't match Pod's required features"}, plugin: "NodeDeclaredFeatures"}
			}
		}
	}
	return status{}
}

// worded picks the words of the release.
func (c *cycle) worded(since release.Feature, before, after string) string {
	if c.has(since) {
		return after
	}
	return before
}

func (c *cycle) firstRefusal(t trial) status {
	for _, first := range []bool{true, false} {
		for _, filter := range twinFilters {
			if c.profile.filters(filter.plugin) && first == (filter.plugin == c.profile.firstFilter) {
				if s := filter.check(c, t); !s.ok() {
					s.plugin = filter.plugin
					return s
				}
			}
		}
	}
	return c.checkDeclaredFeatures(t)
}

func tolerates(pod *v1.Pod, taint v1.Taint) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t v1.Toleration) bool {
		return (t.Effect == "" || t.Effect == taint.Effect) && (t.Key == "" || t.Key == taint.Key) &&
			(t.Operator == v1.TolerationOpExists || t.Value == taint.Value)
	})
}

func toleratesNode(pod *v1.Pod, node *v1.Node) bool {
	return every(node.Spec.Taints, func(taint v1.Taint) bool {
		return taint.Effect == v1.TaintEffectPreferNoSchedule || tolerates(pod, taint)
	})
}

func (c *cycle) checkCordon(t trial) status {
	if t.Spec.Unschedulable && !tolerates(c.pod, v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}) {
		return incurable("node(s) were unschedulable")
	}
	return status{}
}

func (c *cycle) checkTaints(t trial) status {
	for _, taint := range t.Spec.Taints {
		if taint.Effect != v1.TaintEffectPreferNoSchedule && !tolerates(c.pod, taint) {
			return incurable("node(s) had untolerated " + c.worded(release.AnonymousTaints, "taint {"+taint.Key+": "+taint.Value+"}", "taint(s)"))
		}
	}
	return status{}
}

func nodeAffinityOf(pod *v1.Pod) v1.NodeAffinity {
	return valueOr(valueOr(pod.Spec.Affinity, v1.Affinity{}).NodeAffinity, v1.NodeAffinity{})
}

func termMatchesNode(term v1.NodeSelectorTerm, node *v1.Node) bool {
	return len(term.MatchExpressions)+len(term.MatchFields) > 0 &&
		every(term.MatchExpressions, func(r v1.NodeSelectorRequirement) bool {
			return satisfies(node.Labels, r.Key, string(r.Operator), r.Values)
		}) &&
		every(term.MatchFields, func(r v1.NodeSelectorRequirement) bool {
			return slices.Contains(r.Values, node.Name) == (r.Operator == v1.NodeSelectorOpIn)
		})
}

func allowsNode(selector *v1.NodeSelector, node *v1.Node) bool {
	return selector == nil || slices.ContainsFunc(selector.NodeSelectorTerms, func(term v1.NodeSelectorTerm) bool { return termMatchesNode(term, node) })
}

func wantsNode(pod *v1.Pod, node *v1.Node) bool {
	return hasLabels(node.Labels, pod.Spec.NodeSelector) && allowsNode(nodeAffinityOf(pod).RequiredDuringSchedulingIgnoredDuringExecution, node)
}

func (c *cycle) checkNodeAffinity(t trial) status {
	if !allowsNode(c.profile.addedAffinity.RequiredDuringSchedulingIgnoredDuringExecution, t.Node) {
		return incurable("node(s) didn't match scheduler-enforced node affinity")
	}
	if !wantsNode(c.pod, t.Node) {
		return incurable("node(s) didn't match Pod's node affinity/selector")
	}
	return status{}
}

func isSidecar(container *v1.Container) bool {
	return valueOr(container.RestartPolicy, "") == v1.ContainerRestartPolicyAlways
}

func (w *world) hostPortsOf(pod *v1.Pod) (ports []v1.ContainerPort) {
	for i := range pod.Spec.InitContainers {
		if container := &pod.Spec.InitContainers[i]; isSidecar(container) && w.has(release.SidecarHostPorts) {
			ports = append(ports, container.Ports...)
		}
	}
	for i := range pod.Spec.Containers {
		ports = append(ports, pod.Spec.Containers[i].Ports...)
	}
	return slices.DeleteFunc(ports, func(port v1.ContainerPort) bool { return port.HostPort == 0 })
}

func (w *world) portsClash(a, b *v1.Pod) bool {
	const anyIP = "0.0.0.0"
	for _, p := range w.hostPortsOf(a) {
		for _, q := range w.hostPortsOf(b) {
			pIP, qIP := cmp.Or(p.HostIP, anyIP), cmp.Or(q.HostIP, anyIP)
			if p.HostPort == q.HostPort && p.Protocol == q.Protocol && (pIP == qIP || pIP == anyIP || qIP == anyIP) {
				return true
			}
		}
	}
	return false
}

func (c *cycle) checkPorts(t trial) status {
	if slices.ContainsFunc(t.occupants(), func(pod *v1.Pod) bool { return c.portsClash(c.pod, pod) }) {
		return curable("node(s) didn't have free ports for the requested pod ports")
	}
	return status{}
}

// amounts holds cpu in millicores and other resources in units.
type amounts map[v1.ResourceName]int64

func amountsOf(list v1.ResourceList) amounts {
	a := amounts{}
	for name, quantity := range list {
		if name == v1.ResourceCPU {
			a[name] = quantity.MilliValue()
		} else {
			a[name] = quantity.Value()
		}
	}
	return a
}

func (a amounts) add(b amounts) amounts {
	for name, amount := range b {
		a[name] += amount
	}
	return a
}

func (a amounts) raise(b amounts) amounts {
	for name, amount := range b {
		a[name] = max(a[name], amount)
	}
	return a
}

// requestRules are the ways in which kube-scheduler's several sums of a pod's requests differ.
type requestRules struct {
	podLevel bool
	status   bool    // heed a resize in progress
	missing  amounts // for containers that do not ask for these
}

var nonZeroDefaults = amounts{v1.ResourceCPU: 100, v1.ResourceMemory: 200 << 20}

func (w *world) requests(pod *v1.Pod, rules requestRules) amounts {
	rules.podLevel, rules.status = rules.podLevel && w.has(release.PodLevelResources), rules.status && w.has(release.InPlacePodVerticalScaling)
	if rules.status && w.has(release.ResizeByPodTotal) { // the library follows this release
		options := resourcehelpers.PodResourcesOptions{
			UseStatusResources: true, SkipPodLevelResources: !rules.podLevel, InPlacePodLevelResourcesVerticalScalingEnabled: true,
			NonMissingContainerRequests: v1.ResourceList{},
		}
		for name := range rules.missing {
			options.NonMissingContainerRequests[name] = resource.MustParse(map[v1.ResourceName]string{v1.ResourceCPU: "100m", v1.ResourceMemory: "200Mi"}[name])
		}
		return amountsOf(resourcehelpers.PodRequests(pod, options))
	}
	running, peak := amounts{}, amounts{}
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		if isSidecar(container) {
			running.add(containerRequests(pod, container, rules))
		} else {
			peak.raise(containerRequests(pod, container, requestRules{missing: rules.missing}).add(running))
		}
	}
	for i := range pod.Spec.Containers {
		running.add(containerRequests(pod, &pod.Spec.Containers[i], rules))
	}
	running.raise(peak)
	if rules.podLevel && pod.Spec.Resources != nil {
		maps.Copy(running, amountsOf(pod.Spec.Resources.Requests))
	}
	return running.add(amountsOf(pod.Spec.Overhead))
}

func containerRequests(pod *v1.Pod, container *v1.Container, rules requestRules) amounts {
	asked := amountsOf(container.Resources.Requests)
	for _, state := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if rules.status && state.Name == container.Name && state.Resources != nil {
			if slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool {
				return c.Type == v1.PodResizePending && c.Reason == v1.PodReasonInfeasible
			}) {
				asked = amounts{}
			}
			asked.raise(amountsOf(state.Resources.Requests)).raise(amountsOf(state.AllocatedResources))
		}
	}
	for name, amount := range rules.missing {
		if _, ok := asked[name]; !ok {
			asked[name] = amount
		}
	}
	return asked
}

func (w *world) requestedBy(pods []*v1.Pod) amounts {
	sum := amounts{}
	for _, pod := range pods {
		sum.add(w.requests(pod, requestRules{podLevel: true, status: true}))
	}
	return sum
}

func (c *cycle) checkResources(t trial) status {
	s := status{curable: true}
	pods, size := t.occupants(), amountsOf(t.Status.Allocatable)
	if int64(len(pods)) >= size[v1.ResourcePods] {
		s.reasons = append(s.reasons, "Too many pods")
	}
	used := c.requestedBy(pods)
	for name, wanted := range c.wants {
		group, _, extended := strings.Cut(string(name), "/")
		if extended && (slices.Contains(c.profile.ignoredResources, string(name)) || slices.Contains(c.profile.ignoredGroups, group)) {
			continue
		}
		if wanted > 0 && wanted > size[name]-used[name] {
			s.reasons = append(s.reasons, "Insufficient "+string(name))
			s.curable = s.curable && (wanted <= size[name] || !c.has(release.OversizeIsUnresolvable))
		}
	}
	return s
}
