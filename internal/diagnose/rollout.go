package diagnose

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// oldPods are the running pods that a rollout has yet to replace.
func (d *Diagnosis) oldPods() []*sim.Pod {
	return slices.DeleteFunc(d.workload.Pods(), func(p *sim.Pod) bool { return p.Node == "" || p.Terminating || !p.Outdated() })
}

// Deadlocked reports whether the pod waits for an old one that in turn waits for it.
func (d *Diagnosis) Deadlocked() bool {
	s, old := d.workload.Strategy(), d.oldPods()
	if s.Type != kinds.RollingUpdate || s.MaxSurge == 0 || len(old) == 0 || d.pod.Outdated() {
		return false
	}
	if disk, ok := d.cover[0].(*diskRule); ok {
		return disk.replaces()
	}
	if d.pod.Status == sim.Rejected {
		_, overQuota := d.cover[0].(*quotaRule)
		return overQuota
	}
	defer d.cluster.Checkpoint()()
	for _, p := range old {
		d.cluster.DeletePod(p.Namespace, p.Name)
	}
	return d.cluster.Feasible(d.pod.Pod).Len() > 0
}

func (d *Diagnosis) rolloutCause() (answer.Cause, bool) {
	if !d.Deadlocked() {
		return answer.Cause{}, false
	}
	if wl := d.workload; wl.InWaves() {
		c := causef(nil, "the rollout needs room for %s beside the old ones, which stay until the new are all Ready", words.Count(min(wl.Strategy().MaxSurge, wl.Replicas), "new pod"))
		c.Rule = "rollout"
		return c, true
	}
	s, path := d.workload.Strategy(), field.NewPath("spec", "updateStrategy", "rollingUpdate", "maxSurge")
	allowed := fmt.Sprintf("maxUnavailable is %d", s.MaxUnavailable)
	if deployment, ok := d.workload.Object.(*appsv1.Deployment); ok {
		path = field.NewPath("spec", "strategy", "rollingUpdate", "maxUnavailable")
		if written := orBlank(orBlank(deployment.Spec.Strategy.RollingUpdate).MaxUnavailable); written.Type == intstr.String {
			allowed = fmt.Sprintf("maxUnavailable is %s of %s, which rounds down to %d", written.StrVal, words.Count(d.workload.Replicas, "replica"), s.MaxUnavailable)
		}
	}
	c := causef(path, "the rollout is deadlocked: the new pod needs an old pod's place, and no old pod may stop until a new one is Ready (%s)", allowed)
	c.Rule = "rollout"
	return c, true
}

func (d *Diagnosis) rolloutRemedies() []Remedy {
	if d.pod.Stalled() || !d.Deadlocked() { // a disk has remedies of its own
		return nil
	}
	wl := d.workload
	cost := func(down int) string {
		if down >= wl.Replicas {
			return "it is down for a moment in each rollout"
		}
		return fmt.Sprintf("during a rollout only %d of %d replicas serve", wl.Replicas-down, wl.Replicas)
	}
	if wl.Is(kinds.PerNode) {
		m := propose(policy, editOf(wl.Ref, func(set *appsv1.DaemonSet) {
			set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1))}
		}), "set maxSurge: 0 and maxUnavailable: 1, so that the old pod leaves first").costing("each node is without it for a moment in a rollout")
		m.Subject = aboutStrategy
		return []Remedy{m}
	}
	down := wl.Strategy().MaxUnavailable + 1
	remedies := []Remedy{
		propose(policy, editOf(wl.Ref, func(deployment *appsv1.Deployment) {
			filled(&deployment.Spec.Strategy.RollingUpdate).MaxUnavailable = new(intstr.FromInt32(int32(down)))
		}), "set maxUnavailable: %d, so that an old pod leaves first", down).costing("%s", cost(down)),
		propose(shrink, editOf(wl.Ref, func(deployment *appsv1.Deployment) {
			deployment.Spec.Strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
		}), "use the Recreate strategy, so that all old pods leave first").costing("%s", cost(wl.Replicas)),
	}
	remedies[0].Subject, remedies[1].Subject = aboutStrategy, aboutStrategy
	return remedies
}
