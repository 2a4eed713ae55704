package lint

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// checkRollout looks for a rolling update that removes no old pod until a new one runs, and has no place for that one.
func (l *linter) checkRollout(s *subject) {
	strategy := s.Strategy()
	if strategy.Type != kinds.RollingUpdate || strategy.MaxSurge == 0 && !surgingDaemon(s) {
		return
	}
	limits := slices.DeleteFunc(l.limits(s), func(lim limit) bool { return !lim.everyRevision })
	if s.daemon() {
		if len(limits) > 0 {
			l.raise(s, complaint{rolloutDeadlock, answer.Error, field.NewPath("spec", "updateStrategy", "rollingUpdate", "maxSurge"),
				fmt.Sprintf("with maxSurge a node's old pod stays until its new one is ready, and %s keeps the new one off the node", limits[0].name),
				"set maxSurge to 0 and maxUnavailable to 1"})
		}
		return
	}
	if strategy.MaxUnavailable > 0 || s.Replicas == 0 {
		return
	}
	deployment := s.Object.(*appsv1.Deployment)
	v := complaint{rule: rolloutDeadlock, at: field.NewPath("spec", "strategy", "rollingUpdate", "maxUnavailable"),
		help: "set strategy.rollingUpdate.maxUnavailable to 1, so that an old pod leaves first"}
	waits := "maxUnavailable is 0"
	if written := deployment.Spec.Strategy.RollingUpdate.MaxUnavailable; written.String() != "0" {
		waits = fmt.Sprintf("maxUnavailable (%s of %s) rounds down to 0", written, words.Count(s.Replicas, "replica"))
	}
	waits += ", so a rollout must place a new pod before an old one leaves"
	if s.InWaves() {
		waits, v.help = "its old pods stay until the new ones are Ready", "use a strategy that replaces a few pods at a time"
	}

	switch lim, domains := l.tightest(s, limits); {
	case domains <= s.Replicas:
		v.severity, v.at = answer.Error, lim.at
		v.text = fmt.Sprintf("%s, and %s keeps it out of %s", waits, lim.name, allOf(domains, domainNoun(lim.key)))
		v.help += ", or add a " + domainNoun(lim.key)
	case l.soleClaim(s) != "":
		v.severity = answer.Error
		v.text = fmt.Sprintf("%s, and the old pod holds the ReadWriteOncePod claim %s", waits, l.soleClaim(s))
	case !l.nodes && len(limits) > 0:
		v.severity, v.at = answer.Note, limits[0].at
		v.text = fmt.Sprintf("%s; with %s, that takes at least %s", waits, limits[0].name, words.Count(s.Replicas+1, domainNoun(limits[0].key)))
	case l.placeable(s) && s.Ready() >= s.Replicas:
		failure := l.surgeFailure(s, deployment)
		if failure == nil {
			return
		}
		// Room comes and goes, so this is no more than today's truth.
		v.severity = answer.Warning
		v.text = fmt.Sprintf("%s, and as the cluster stands there is no place for it: %s", waits, failure.Summary())
	default:
		return
	}
	l.raise(s, v)
}

// surgingDaemon asks the object, since a percentage of no nodes comes to no pods.
func surgingDaemon(s *subject) bool {
	set, ok := s.Object.(*appsv1.DaemonSet)
	if !ok || set.Spec.UpdateStrategy.RollingUpdate == nil || set.Spec.UpdateStrategy.RollingUpdate.MaxSurge == nil {
		return false
	}
	surge := set.Spec.UpdateStrategy.RollingUpdate.MaxSurge.String()
	return surge != "0" && surge != "0%"
}

func allOf(n int, noun string) string {
	if n == 1 {
		return "the only " + noun + " that it may use"
	}
	return words.All(n, noun) + " that it may use"
}

// soleClaim names a claim of the workload that only one pod may use at a time, or returns "".
func (l *linter) soleClaim(s *subject) string {
	for _, volume := range s.spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		object := l.world.Object(sim.Ref{Namespace: s.Namespace, Kind: "PersistentVolumeClaim", Name: volume.PersistentVolumeClaim.ClaimName})
		if claim, ok := object.(*v1.PersistentVolumeClaim); ok && slices.Contains(claim.Spec.AccessModes, v1.ReadWriteOncePod) {
			return claim.Name
		}
	}
	return ""
}

// surgeFailure returns why the first pod of the next revision would find no node, or nil if it would find one.
func (l *linter) surgeFailure(s *subject, deployment *appsv1.Deployment) *engine.Failure {
	// A pod of the present revision meets every obstacle that the next would, and is at hand.
	if s.refusal != nil || l.engine.Unmodelled(s.pod) != "" || l.engine.Decide(s.pod).Node != "" {
		return nil
	}
	defer l.world.Checkpoint()()
	restarted := *deployment
	restarted.Spec.Template.Annotations = map[string]string{}
	maps.Copy(restarted.Spec.Template.Annotations, deployment.Spec.Template.Annotations)
	restarted.Spec.Template.Annotations["kubectl.kubernetes.io/restartedAt"] += "next"
	if _, err := l.world.Put(&restarted); err != nil {
		return nil
	}
	pod, err := l.world.NextPod(s.Workload)
	if err != nil {
		return nil
	}
	decision := l.engine.Decide(pod)
	if _, node := l.world.Pools().Offer(l.engine, pod, l.world.Daemons); node != nil || decision.Node != "" {
		return nil
	}
	return decision.Failure
}
