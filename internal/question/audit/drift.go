package audit

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
)

// checkDrift finds the pods that would not be placed again where they run.
func (in *inspection) checkDrift(c *cohort) {
	objectionsTo := in.objectionsWithout
	if !needsOwnAnswer(c.pods[0].Pod) {
		hosts := make([]string, len(c.pods))
		for i, p := range c.pods {
			hosts[i] = p.Node
		}
		steps := in.engine.ObjectionsAmong(c.pods[0].UnboundInto(&in.probe), hosts)
		objectionsTo = func(p *sim.Pod) (causes []engine.Cause) {
			for _, step := range steps {
				if step.Nodes.Has(p.Node) {
					causes = append(causes, step.Cause)
				}
			}
			return causes
		}
	}
	for _, p := range c.pods {
		for _, why := range objectionsTo(p) {
			if field, text := describeDrift(p.Pod, why); text != "" {
				in.blame(p, flawKind{ruleDrift, field, text}, func(f *flaw) {
					f.text = text + ", and would not be placed there again"
					f.help = "running pods are not moved: put the node or the rule right, or evict them"
				})
			}
		}
	}
}

// objectionsWithout returns what would keep a pod off its own node, were it not there.
func (in *inspection) objectionsWithout(p *sim.Pod) []engine.Cause {
	defer in.engine.Checkpoint()()
	in.engine.DeletePod(p.Namespace, p.Name)
	return in.engine.ObjectionsTo(p.UnboundInto(&in.probe), p.Node)
}

// needsOwnAnswer reports whether a pod's rules count other pods, among which it must not
// find itself, or read volumes, which its siblings may not share.
func needsOwnAnswer(pod *v1.Pod) bool {
	terms := engine.TermsOf(&pod.Spec)
	return terms.Required() ||
		slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == v1.DoNotSchedule }) ||
		slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
}

// describeDrift returns no text for a cause that is about room or a node's passing state.
func describeDrift(pod *v1.Pod, why engine.Cause) (field, text string) {
	const required = ".requiredDuringSchedulingIgnoredDuringExecution"
	switch why.Reason {
	case engine.NodeAffinityMismatch:
		if field = "nodeSelector"; len(pod.Spec.NodeSelector) == 0 {
			field = "affinity.nodeAffinity" + required
		}
		return field, "where the node's labels do not match its node selector or affinity"
	case engine.UntoleratedTaint:
		if !autoscale.IsTransient(why.Taint) {
			return "tolerations", fmt.Sprintf("under the taint `%s`, which it does not tolerate", why.Taint.ToString())
		}
	case engine.PodAffinityUnmet:
		return fmt.Sprintf("affinity.podAffinity%s[%d]", required, why.Index),
			fmt.Sprintf("in a `%s` with none of the pods that it must be near", why.TopologyKey)
	case engine.PodAntiAffinity:
		return fmt.Sprintf("affinity.podAntiAffinity%s[%d]", required, why.Index),
			fmt.Sprintf("in a `%s` with a pod that it must avoid", why.TopologyKey)
	case engine.SpreadSkew, engine.SpreadLabelMissing:
		if why.Index < 0 {
			return "", "" // the profile's default, and no rule of the pod's
		}
		if text = "in a `%s` that has more of them than maxSkew allows"; why.Reason == engine.SpreadLabelMissing {
			text = "where the node lacks the label `%s`, which it spreads by"
		}
		return fmt.Sprintf("topologySpreadConstraints[%d]", why.Index), fmt.Sprintf(text, why.TopologyKey)
	case engine.VolumeAffinityMismatch, engine.VolumeZoneMismatch:
		return "volumes", "where the node's labels are not those that its volume asks for"
	}
	return "", ""
}
