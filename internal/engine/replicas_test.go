package engine_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"
)

// The engine keeps the most between two decisions when they are about like pods. So this decides long runs
// of replicas, some that share their memory and some that do not, while nodes, pods and checkpoints come and go.
func TestEngineEqualsTwinOnRunsOfReplicas(t *testing.T) {
	forSeeds(t, 24, func(t *testing.T, seed uint64) {
		nodes := []int{8, 70, 30, 200}[seed%4]
		p := newPair(t, seed, nodes, newDice(seed).between(0, 1))
		for range 2 {
			templates := repeat(p.generator, 1, 2, p.choosyTemplate)
			for range 90 {
				pod := p.newProbe(pick(p.generator, templates...))
				if p.chance(0.5) {
					pod = pod.DeepCopy()
				}
				if p.chance(6 / float64(nodes)) {
					p.compare(pod)
				}
				decision := p.cluster.Decide(pod)
				p.checkBestOfTrace(pod, decision)
				if p.chance(0.5) {
					p.follow(pod, decision)
				}
				pick(p.generator, func() {}, p.mutate, func() { p.apply(p.changeNode()) })()
			}
		}
	})
}

// choosyTemplate returns a pod that many nodes take, with many preferences among them.
func (p *pair) choosyTemplate() (template *v1.Pod) {
	for range 30 {
		if template = p.anyTemplate().DeepCopy(); 3*p.cluster.Feasible(template).Len() > p.cluster.Size() {
			break
		}
	}
	if template.Spec.Affinity == nil {
		template.Spec.Affinity = new(v1.Affinity)
	}
	if a := template.Spec.Affinity; p.chance(0.7) {
		a.NodeAffinity = new(valueOr(a.NodeAffinity, v1.NodeAffinity{}))
		a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = repeat(p.generator, 3, 8, func() v1.PreferredSchedulingTerm {
			return v1.PreferredSchedulingTerm{Weight: p.weight(), Preference: p.nodeTerm()}
		})
	}
	if p.chance(0.5) {
		template.Spec.TopologySpreadConstraints = nil
		for _, key := range several(p.generator, 4, 6, append([]string{"disk", "cores"}, topologyKeys...)...) {
			template.Spec.TopologySpreadConstraints = append(template.Spec.TopologySpreadConstraints, p.constraint(key, v1.ScheduleAnyway))
		}
	}
	return template
}
