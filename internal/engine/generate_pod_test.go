package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/release"
)

// Each aspect draws one part of a pod anew. Redrawing one gives a near twin, which no cache may mistake for the first.
var aspects = []func(*generator, *v1.Pod){
	(*generator).drawIdentity, (*generator).drawContainers, (*generator).drawPriority, (*generator).drawTolerations,
	(*generator).drawNodeRules, (*generator).drawPodRules, (*generator).drawSpread, (*generator).drawVolumes,
	func(g *generator, pod *v1.Pod) { pod.Namespace = pick(g, namespaces...) },
	func(g *generator, pod *v1.Pod) {
		pod.Spec.SchedulerName = v1.DefaultSchedulerName
		if g.uses("profiles") || g.rate("profiles") > 0.5 {
			pod.Spec.SchedulerName = pick(g, g.profiles...).name
		}
	},
}

func (g *generator) template() *v1.Pod {
	pod := &v1.Pod{Spec: v1.PodSpec{Affinity: new(v1.Affinity)}}
	for _, draw := range aspects {
		draw(g, pod)
	}
	return pod
}

// anyTemplate returns a template in use, a variation of one, or a new one.
func (g *generator) anyTemplate() *v1.Pod {
	template := pick(g, g.templates...)
	switch g.IntN(4) {
	case 0:
		return g.template()
	case 1:
		template = template.DeepCopy()
		pick(g, aspects...)(g, template)
	}
	return template
}

func podName(serial int) string { return fmt.Sprint("p", serial) }

// replica returns a new pending pod. As in a snapshot, it may share memory with its siblings.
func (g *generator) replica(template *v1.Pod) *v1.Pod {
	pod := new(*template)
	if g.chance(0.3) {
		pod = template.DeepCopy()
	}
	g.serial++
	pod.Name = podName(g.serial)
	pod.UID = types.UID(pod.Name)
	if g.uses("unique labels") {
		pod.Labels = map[string]string{"name": pod.Name}
		maps.Copy(pod.Labels, template.Labels)
	}
	return pod
}

// probe returns a pod to ask about.
func (g *generator) probe(template *v1.Pod) *v1.Pod {
	pod := g.replica(template)
	if g.uses("nominated probes") {
		pod.Status.NominatedNodeName = pick(g, g.nodeNames...)
	}
	return pod
}

// resident returns a pod that is on some node, whether or not it fits there, or is nominated to one.
func (g *generator) resident() *v1.Pod {
	template := pick(g, g.templates...)
	if g.chance(0.15) {
		template = g.anyTemplate()
	}
	pod, node := g.replica(template), pick(g, g.nodeNames...)
	if g.uses("nominated pods") && g.chance(0.5) {
		pod.Status.NominatedNodeName = node
		return pod
	}
	if g.portable && g.holdsPortsTwice(pod, node) {
		return g.resident()
	}
	pod = g.started(pod, node)
	if g.uses("terminating pods") && g.chance(0.5) {
		g.terminate(pod)
	}
	if g.uses("resizes") {
		g.resize(pod)
	}
	return pod
}

func (g *generator) holdsPortsTwice(pod *v1.Pod, node string) bool {
	return slices.ContainsFunc(list[*v1.Pod](g.world), func(other *v1.Pod) bool { return other.Spec.NodeName == node && g.world.portsClash(pod, other) })
}

// started returns a copy of a pod that runs on a node.
func (g *generator) started(pending *v1.Pod, node string) *v1.Pod {
	pod := new(*pending)
	pod.Spec.NodeName = node
	g.serial++
	age := time.Duration(g.IntN(1000)*100_000+g.serial) * time.Second
	if !g.portable && g.uses("equal ages") {
		age = 0
	}
	pod.Status = v1.PodStatus{Phase: v1.PodRunning, StartTime: new(metav1.NewTime(epoch.Add(-age)))}
	if !g.portable && g.uses("unstarted pods") {
		pod.Status = v1.PodStatus{Phase: v1.PodPending}
	}
	return pod
}

func (g *generator) terminate(pod *v1.Pod) {
	pod.DeletionTimestamp = new(metav1.NewTime(epoch))
	pod.Status.Conditions = some(g, 0.6, preempted)
}

// resize makes what a pod's containers have differ from what they ask for.
func (g *generator) resize(pod *v1.Pod) {
	statuses := func(containers []v1.Container) (statuses []v1.ContainerStatus) {
		for _, container := range some(g, 0.7, containers...) {
			statuses = append(statuses, v1.ContainerStatus{
				Name: container.Name, Resources: &v1.ResourceRequirements{Requests: g.cpuAndMemory()},
				AllocatedResources: pick(g, nil, g.cpuAndMemory()),
			})
		}
		return statuses
	}
	pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses = statuses(pod.Spec.InitContainers), statuses(pod.Spec.Containers)
	pod.Status.Conditions = some(g, 0.4, v1.PodCondition{
		Type: v1.PodResizePending, Status: v1.ConditionTrue, Reason: pick(g, v1.PodReasonInfeasible, v1.PodReasonDeferred),
	})
}

func (g *generator) changePod(old *v1.Pod) change {
	pod := new(*old)
	switch roll := g.IntN(8); {
	case roll < 3 || pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed:
		return change{old, true}
	case roll == 3:
		pod.Labels = g.podLabels()
	case pod.Spec.NodeName == "":
		pod.Status.NominatedNodeName = pick(g, "", pick(g, g.nodeNames...), pick(g, g.nodeNames...))
	case roll == 4:
		g.terminate(pod)
	case roll == 5:
		g.resize(pod)
	case roll == 6:
		pod.Status.Phase = pick(g, v1.PodSucceeded, v1.PodFailed)
	default: // another pod takes its name
		pod = g.resident()
		pod.Namespace, pod.Name = old.Namespace, old.Name
	}
	return change{object: pod}
}

func (g *generator) podLabels() map[string]string {
	labels := map[string]string{"app": pick(g, apps...), "version": pick(g, "v1", "v2")}
	for _, key := range some(g, 0.15, "app", "version") {
		delete(labels, key)
	}
	return labels
}

func (g *generator) drawIdentity(pod *v1.Pod) {
	pod.Labels, pod.OwnerReferences = g.podLabels(), nil
	if app := pod.Labels["app"]; app != "" && g.chance(0.6) {
		owner := pick(g, [2]string{"apps/v1", "ReplicaSet"}, [2]string{"apps/v1", "StatefulSet"}, [2]string{"v1", "ReplicationController"}, [2]string{"batch/v1", "Job"})
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: owner[0], Kind: owner[1], Name: app, UID: "owner", Controller: new(g.chance(0.9))}}
	}
}

func (g *generator) drawPriority(pod *v1.Pod) {
	pod.Spec.Priority, pod.Spec.PreemptionPolicy = new(int32(0)), new(v1.PreemptLowerPriority)
	if g.rate("priorities") > 0 || g.chance(0.2) {
		pod.Spec.Priority = new(pick[int32](g, -10, 0, 0, 5, 100, 1_000_000_000))
	}
	if g.chance(0.05) {
		pod.Spec.PreemptionPolicy = new(v1.PreemptNever)
	}
}

func (g *generator) amount(name v1.ResourceName) resource.Quantity {
	heavy := g.uses("heavy pods")
	switch {
	case name == v1.ResourceCPU && heavy:
		return g.quantity("1", "1500m", "2", "3")
	case name == v1.ResourceCPU:
		return g.quantity("0", "10m", "100m", "250m", "333m", "500m")
	case name == v1.ResourceMemory && heavy:
		return g.quantity("1Gi", "3G", "4Gi")
	case name == v1.ResourceMemory:
		return g.quantity("0", "64Mi", "100M", "256Mi", "777Mi")
	case name == gpu:
		return g.quantity("0", "1", "1", "2")
	case name == hugePages:
		return g.quantity("64Mi", "128Mi")
	}
	return g.quantity("1Gi", "5G", "10Gi")
}

func (g *generator) cpuAndMemory() v1.ResourceList {
	list := v1.ResourceList{}
	for _, name := range some(g, 0.8, v1.ResourceCPU, v1.ResourceMemory) {
		list[name] = g.amount(name)
	}
	return list
}

func (g *generator) drawContainers(pod *v1.Pod) {
	count := 0
	container := func() v1.Container {
		count++
		c := v1.Container{
			Name:      fmt.Sprint("c", count),
			Image:     pick(g, "registry.example:5000/small", "large:2", "mirror.example/large:2", "medium", "medium:1", "absent"),
			Resources: v1.ResourceRequirements{Requests: g.cpuAndMemory(), Limits: v1.ResourceList{}},
		}
		if g.uses("other resources") && len(c.Resources.Requests) > 0 {
			name := pick(g, gpu, gpu, hugePages, v1.ResourceEphemeralStorage)
			c.Resources.Requests[name] = g.amount(name)
			c.Resources.Limits[name] = c.Resources.Requests[name]
		}
		return c
	}
	spec := &pod.Spec
	spec.Containers, spec.InitContainers, spec.Resources, spec.Overhead = repeat(g, 1, 2, container), nil, nil, nil
	if g.uses("init containers") {
		spec.InitContainers = repeat(g, 1, 3, container)
		for i := range spec.InitContainers {
			spec.InitContainers[i].RestartPolicy = pick(g, nil, new(v1.ContainerRestartPolicyAlways))
		}
	}
	if g.uses("host ports") {
		containers := spec.Containers
		if len(spec.InitContainers) > 0 && g.chance(0.5) {
			containers = spec.InitContainers
		}
		containers[0].Ports = []v1.ContainerPort{{
			ContainerPort: 80, HostPort: pick[int32](g, 0, 80, 80, 443),
			Protocol: pick(g, v1.ProtocolTCP, v1.ProtocolTCP, v1.ProtocolUDP), HostIP: pick(g, "", "", "0.0.0.0", "127.0.0.1", "127.0.0.2", "::"),
		}}
	}
	if g.uses("pod-level resources") {
		// The API server requires at least the containers' sum.
		spec.Resources = &v1.ResourceRequirements{Requests: g.cpuAndMemory()}
		sum := g.world.requests(pod, requestRules{})
		for name, extra := range amountsOf(spec.Resources.Requests) {
			if name == v1.ResourceCPU {
				spec.Resources.Requests[name] = *resource.NewMilliQuantity(sum[name]+extra, resource.DecimalSI)
			} else {
				spec.Resources.Requests[name] = *resource.NewQuantity(sum[name]+extra, resource.DecimalSI)
			}
		}
	}
	if g.world.has(release.NodeDeclaredFeatures) && g.uses("node features") {
		spec.Containers[0].RestartPolicyRules = []v1.ContainerRestartRule{{Action: pick(g, v1.ContainerRestartRuleActionRestart, v1.ContainerRestartRuleActionRestartAllContainers)}}
	}
	if g.uses("overhead") {
		spec.Overhead = g.cpuAndMemory()
	}
}

func (g *generator) drawTolerations(pod *v1.Pod) {
	pod.Spec.Tolerations = repeat(g, 0, 3, func() v1.Toleration {
		t := v1.Toleration{
			Key: pick(g, taintKeys...), Operator: pick(g, v1.TolerationOpExists, v1.TolerationOpEqual, ""),
			Effect: pick(g, "", v1.TaintEffectNoSchedule, v1.TaintEffectNoExecute, v1.TaintEffectPreferNoSchedule),
		}
		if t.Operator != v1.TolerationOpExists {
			t.Value = pick(g, "", "yes")
		} else if g.chance(0.2) {
			t.Key = ""
		}
		return t
	})
}

func (g *generator) nodeRequirement() v1.NodeSelectorRequirement {
	inOrNot := pick(g, v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn)
	switch g.IntN(7) {
	case 0:
		return v1.NodeSelectorRequirement{Key: "disk", Operator: inOrNot, Values: several(g, 1, 2, "ssd", "hdd", "", "tape")}
	case 1:
		bound := pick(g, "1", "8", "16")
		if g.uses("decimal bounds") {
			bound = "7.5"
		}
		return v1.NodeSelectorRequirement{Key: "cores", Operator: pick(g, v1.NodeSelectorOpGt, v1.NodeSelectorOpLt), Values: []string{bound}}
	case 2:
		return v1.NodeSelectorRequirement{Key: pick(g, "rack", "disk", "unused"), Operator: pick(g, v1.NodeSelectorOpExists, v1.NodeSelectorOpDoesNotExist)}
	case 3:
		return v1.NodeSelectorRequirement{Key: v1.LabelHostname, Operator: inOrNot, Values: repeat(g, 1, 4, func() string { return pick(g, g.nodeNames...) })}
	case 4:
		return v1.NodeSelectorRequirement{Key: "rack", Operator: inOrNot, Values: repeat(g, 1, 3, g.rack)}
	}
	return v1.NodeSelectorRequirement{Key: v1.LabelTopologyZone, Operator: inOrNot, Values: several(g, 1, 2, zones...)}
}

func (g *generator) nodeTerm() v1.NodeSelectorTerm {
	if g.chance(0.8) {
		return v1.NodeSelectorTerm{MatchExpressions: repeat(g, 1, 2, g.nodeRequirement)}
	}
	return v1.NodeSelectorTerm{MatchExpressions: repeat(g, 0, 1, g.nodeRequirement), MatchFields: repeat(g, 0, 2, func() v1.NodeSelectorRequirement {
		return v1.NodeSelectorRequirement{
			Key: metav1.ObjectNameField, Values: []string{pick(g, g.nodeNames...)},
			Operator: pick(g, v1.NodeSelectorOpIn, v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn),
		}
	})}
}

func (g *generator) nodeSelector() *v1.NodeSelector {
	return &v1.NodeSelector{NodeSelectorTerms: repeat(g, 1, 2, g.nodeTerm)}
}

func (g *generator) weight() int32 { return pick[int32](g, 1, 29, 50, 100) }

func (g *generator) nodePreferences() []v1.PreferredSchedulingTerm {
	return repeat(g, 1, 3, func() v1.PreferredSchedulingTerm {
		return v1.PreferredSchedulingTerm{Weight: g.weight(), Preference: g.nodeTerm()}
	})
}

func (g *generator) drawNodeRules(pod *v1.Pod) {
	affinity := new(v1.NodeAffinity)
	pod.Spec.NodeSelector, pod.Spec.Affinity.NodeAffinity = nil, affinity
	if g.uses("node selectors") && g.chance(0.6) {
		pod.Spec.NodeSelector = pick(g, map[string]string{"disk": pick(g, "ssd", "")}, map[string]string{v1.LabelTopologyRegion: "east"})
	}
	if g.uses("required node affinity") {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = g.nodeSelector()
	}
	if g.uses("preferred node affinity") {
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = g.nodePreferences()
	}
}

// podSelector leaves the label "version" to matchLabelKeys, which may not repeat a selector's key.
func (g *generator) podSelector() *metav1.LabelSelector {
	expression := func(key string, operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	}
	switch g.IntN(16) {
	case 0:
		return pick(g, nil, new(metav1.LabelSelector))
	case 1, 2:
		return expression("app", pick(g, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn), several(g, 1, 2, apps...)...)
	case 3:
		return expression(pick(g, "app", "name"), pick(g, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist))
	case 4:
		selector := expression("name", pick(g, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn), podName(g.between(1, g.serial+10)))
		selector.MatchLabels = pick(g, nil, map[string]string{"app": pick(g, apps...)})
		return selector
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": pick(g, apps...)}}
}

func (g *generator) podTerm(keys ...string) v1.PodAffinityTerm {
	term := v1.PodAffinityTerm{TopologyKey: pick(g, keys...), LabelSelector: g.podSelector()}
	if g.chance(0.2) {
		term.Namespaces = several(g, 1, 2, "shop", "lab", "ops")
	}
	if g.chance(0.25) {
		operator := metav1.LabelSelectorOpIn
		if !g.portable && g.chance(0.5) {
			operator = metav1.LabelSelectorOpNotIn
		}
		term.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: some(g, 0.75,
			metav1.LabelSelectorRequirement{Key: "team", Operator: operator, Values: []string{pick(g, "red", "blue")}})}
	}
	if term.LabelSelector != nil && g.chance(0.2) {
		*pick(g, &term.MatchLabelKeys, &term.MismatchLabelKeys) = []string{"version"}
	}
	return term
}

func (g *generator) drawPodRules(pod *v1.Pod) {
	required := func(feature string, keys ...string) []v1.PodAffinityTerm {
		return repeat(g, 0, 2*one(g.uses(feature)), func() v1.PodAffinityTerm { return g.podTerm(keys...) })
	}
	preferred := func(feature string) []v1.WeightedPodAffinityTerm {
		return repeat(g, 0, 3*one(g.uses(feature)), func() v1.WeightedPodAffinityTerm {
			return v1.WeightedPodAffinityTerm{Weight: g.weight(), PodAffinityTerm: g.podTerm(topologyKeys...)}
		})
	}
	// Among thousands of pods, one would soon bar each zone to everything.
	farKeys := []string{v1.LabelHostname, v1.LabelHostname, "rack"}
	if len(g.nodeNames) < 64 {
		farKeys = append(farKeys, topologyKeys...)
	}
	pod.Spec.Affinity.PodAffinity = &v1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution:  required("required affinity", topologyKeys...),
		PreferredDuringSchedulingIgnoredDuringExecution: preferred("preferred affinity"),
	}
	pod.Spec.Affinity.PodAntiAffinity = &v1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution:  required("required anti-affinity", farKeys...),
		PreferredDuringSchedulingIgnoredDuringExecution: preferred("preferred anti-affinity"),
	}
}

func (g *generator) constraint(key string, action v1.UnsatisfiableConstraintAction) v1.TopologySpreadConstraint {
	policy := func() *v1.NodeInclusionPolicy {
		return pick(g, nil, nil, new(v1.NodeInclusionPolicyHonor), new(v1.NodeInclusionPolicyIgnore))
	}
	constraint := v1.TopologySpreadConstraint{
		TopologyKey: key, WhenUnsatisfiable: action, MaxSkew: pick[int32](g, 1, 1, 2, 5),
		NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
	}
	if action == v1.DoNotSchedule && g.chance(0.25) {
		constraint.MinDomains = new(pick[int32](g, 2, 3, 4))
	}
	return constraint
}

func (g *generator) drawSpread(pod *v1.Pod) {
	pod.Spec.TopologySpreadConstraints = nil
	for _, action := range []v1.UnsatisfiableConstraintAction{v1.DoNotSchedule, v1.ScheduleAnyway} {
		if !g.uses(string(action)) {
			continue
		}
		for _, key := range several(g, 1, 2, topologyKeys...) {
			constraint := g.constraint(key, action)
			constraint.LabelSelector = pick(g, g.podSelector(), &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}})
			if constraint.LabelSelector != nil {
				constraint.MatchLabelKeys = some(g, 0.2, "version")
			}
			pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, constraint)
		}
	}
}
