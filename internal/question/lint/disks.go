package lint

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// checkDisk looks for two pods of a workload that would need one ReadWriteOnce disk on two nodes at once.
func (l *linter) checkDisk(s *subject) {
	strategy := s.Strategy()
	surges := s.Adapter.Deploys() && s.Replicas > 0 && strategy.Type == kinds.RollingUpdate && strategy.MaxUnavailable == 0
	if !surges && !s.replicated() {
		return
	}
	for i, volume := range s.spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		claim, ok := l.world.Object(sim.Ref{Namespace: s.Namespace, Kind: "PersistentVolumeClaim", Name: volume.PersistentVolumeClaim.ClaimName}).(*v1.PersistentVolumeClaim)
		if !ok || slices.Contains(claim.Spec.AccessModes, v1.ReadWriteOncePod) { // which the scheduler sees to
			continue
		}
		// Without a cluster, the default class is out of sight. Most make disks.
		likely := !l.cluster && claim.Spec.StorageClassName == nil && claim.Spec.VolumeName == "" && sim.ForOneNode(claim.Spec.AccessModes)
		if !likely && !l.world.IsDisk(claim) || !l.mayPart(s) {
			continue
		}
		v := complaint{rolloutDeadlock, errorIf(l.nodes), field.NewPath("spec", "strategy"),
			fmt.Sprintf("a rollout starts a new pod before the old one leaves, and the ReadWriteOnce claim %s attaches to one node: on any other the new pod never starts", claim.Name),
			"set strategy.type to Recreate, or maxSurge to 0 and maxUnavailable to 1"}
		if s.replicated() {
			v.at, v.help = s.path.Child("volumes").Index(i), "run one replica, give each its own claim by a StatefulSet's volumeClaimTemplates, or use a ReadWriteMany volume"
			v.text = fmt.Sprintf("its %d replicas share the ReadWriteOnce claim %s, which attaches to one node: those on any other never start, and no rollout ends", s.Replicas, claim.Name)
		}
		l.raise(s, v)
		return
	}
}

// mayPart reports whether two of a workload's pods could be on different nodes.
func (l *linter) mayPart(s *subject) bool {
	together := func(t v1.PodAffinityTerm) bool { return t.TopologyKey == v1.LabelHostname }
	if s.spec.NodeName != "" || slices.ContainsFunc(engine.TermsOf(s.spec).Affinity, together) {
		return false
	}
	if !l.nodes {
		return len(s.rules.listed(v1.LabelHostname)) != 1
	}
	nodes := map[string]bool{}
	for p := range s.EachPod() {
		if p.Node != "" {
			nodes[p.Node] = true
		}
	}
	feasible := l.engine.Feasible(s.pod)
	count := feasible.Len()
	for node := range nodes {
		if !feasible.Has(node) {
			count++
		}
	}
	return count > 1
}
