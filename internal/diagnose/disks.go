package diagnose

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A diskRule keeps a pod that has a node from starting: its disk is attached to another.
type diskRule struct {
	*objection
	*sim.Stall
}

func (d *Diagnosis) newDiskRule() rule {
	stall := d.pod.Stall()
	return &diskRule{d.object(engine.Step{Nodes: d.all}, tied, Key{Rule: "volume-attached", Name: stall.Claim}, "the disk of claim "+stall.Claim), stall}
}

// replaces reports whether the holder is an old pod that the rollout keeps until this one is Ready.
func (r *diskRule) replaces() bool {
	return r.Holder.Workload == r.workload && r.Holder.Outdated() && !r.Holder.Terminating && r.workload.Strategy().MaxSurge > 0
}

func (r *diskRule) explain(engine.NodeSet) answer.Cause {
	path := r.specField("volumes")
	if i := slices.IndexFunc(r.written().Volumes, func(v v1.Volume) bool { return orBlank(v.PersistentVolumeClaim).ClaimName == r.Claim }); i >= 0 {
		path = path.Index(i)
	}
	c := causef(path, "it is placed on %s and cannot start there: %s", r.pod.Node, r.Stall)
	c.Parties = []string{"PersistentVolumeClaim " + r.pod.Namespace + "/" + r.Claim, "Pod " + r.Holder.Key()}
	return c
}

func (r *diskRule) note() string {
	switch {
	case r.world.Down(r.Holder.Node):
		return fmt.Sprintf("%s is down, and keeps the disk until the node is deleted or tainted %s", r.Holder.Node, v1.TaintNodeOutOfService)
	case r.Holder.Workload == r.workload && r.workload.Replicas > 1:
		return "replicas on several nodes need a ReadWriteMany volume, or a claim each, as a StatefulSet's volumeClaimTemplates give"
	}
	return ""
}

func (r *diskRule) remedies() []Remedy {
	var remedies []Remedy
	if r.replaces() {
		restrategize := func(strategy appsv1.DeploymentStrategy, text string) {
			m := propose(policy, editOf(r.workload.Ref, func(d *appsv1.Deployment) { d.Spec.Strategy = strategy }), "%s, so that the old pod lets go of the disk first", text)
			m.Subject = aboutStrategy
			remedies = append(remedies, m.costing("it is down for a moment in each rollout"))
		}
		restrategize(appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}, "use the Recreate strategy")
		restrategize(appsv1.DeploymentStrategy{Type: appsv1.RollingUpdateDeploymentStrategyType, RollingUpdate: &appsv1.RollingUpdateDeployment{
			MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1)),
		}}, "set maxSurge: 0 and maxUnavailable: 1")
	}
	selector := r.Holder.Workload.Set.Selector
	if labels := StableLabels(r.Holder.Labels); selector == nil && len(labels) > 0 {
		selector = &metav1.LabelSelector{MatchLabels: labels}
	}
	if selector == nil || r.workload.Is(kinds.PerNode) {
		return remedies
	}
	return append(remedies, propose(soften, r.editSpec(func(spec *v1.PodSpec) {
		terms := &filled(&filled(&spec.Affinity).PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution
		*terms = append(*terms, v1.PodAffinityTerm{TopologyKey: v1.LabelHostname, LabelSelector: selector})
	}), "require pod affinity to %s by node, so that its pods run where the disk is", r.Holder.Workload).
		costing("all that share the disk must fit on one node, and go down with it"))
}
