package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/release"
)

// nodeFeatures are those that a pod can need its node's kubelet to declare.
var nodeFeatures = [...]struct {
	name     string
	neededBy func(*v1.PodSpec) bool
}{
	{"RestartAllContainersOnContainerExits", func(spec *v1.PodSpec) bool { return restartsAll(spec.Containers) || restartsAll(spec.InitContainers) }},
	{"UserNamespacesHostNetworkSupport", func(spec *v1.PodSpec) bool { return spec.HostNetwork && spec.HostUsers != nil && !*spec.HostUsers }},
}

func restartsAll(containers []v1.Container) bool {
	for i := range containers {
		for _, rule := range containers[i].RestartPolicyRules {
			if rule.Action == v1.ContainerRestartRuleActionRestartAllContainers {
				return true
			}
		}
	}
	return false
}

// declaredFeatures holds the nodes that declare each of nodeFeatures.
type declaredFeatures [len(nodeFeatures)]sparse

func (x *declaredFeatures) update(id nodeID, declared []string) {
	for i, f := range nodeFeatures {
		if slices.Contains(declared, f.name) {
			x[i].Add(id)
		} else {
			x[i].Remove(id)
		}
	}
}

func (cy *cycle) prepareDeclaredFeatures() (needsAny bool) {
	if cy.has(release.NodeDeclaredFeatures) {
		for _, f := range nodeFeatures {
			needsAny = needsAny || f.neededBy(&cy.pod.Spec)
		}
	}
	return needsAny
}

func (cy *cycle) filterDeclaredFeatures() {
	for i, f := range nodeFeatures {
		if f.neededBy(&cy.pod.Spec) {
			cy.keep(Cause{Reason: FeatureUndeclared, Name: f.name}, cy.scratch.Expand(cy.declared[i]))
		}
	}
}
