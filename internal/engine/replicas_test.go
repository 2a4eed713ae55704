package engine_test

import (
	"fmt"
	"maps"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	compact "github.com/berth-scheduler/berth/internal/object"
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

// The simulator asks about the very shape that it binds, which then keeps its reading and its matches, even while it has no pod.
func TestEngineEqualsTwinOnSharedShapes(t *testing.T) {
	forSeeds(t, 24, func(t *testing.T, seed uint64) {
		p := newPair(t, seed, 12, 1)
		var shapes []*v1.Pod
		for len(shapes) < 4 {
			if like := p.newProbe(p.tellingTemplate()); !engine.Singular(like) {
				shapes = append(shapes, like)
			}
		}
		for i := range 120 {
			like := pick(p.generator, shapes...)
			if p.compare(like); p.chance(0.5) {
				pod := new(*like)
				pod.Name, pod.Spec.NodeName = fmt.Sprint("shared-", p.IntN(5)), pick(p.generator, p.nodeNames...)
				p.note("bind %s", keyOf(pod))
				p.cluster.Bind(like, new(compact.IdentityOf(pod)))
				p.world.apply(pod)
			}
			p.mutate()
			p.mutate()
			if i%50 == 49 && seed%4 == 0 {
				p.causeSweeps(like)
			}
		}
	})
}

// causeSweeps binds and takes back so many shapes, each with a selector of its own, that the engine forgets all that are idle.
func (p *pair) causeSweeps(beside *v1.Pod) {
	for i := range 9000 {
		term := v1.PodAffinityTerm{TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"passing": fmt.Sprint(len(p.history), "-", i)}}}
		if i%1000 == 0 {
			maps.Copy(term.LabelSelector.MatchLabels, beside.Labels)
		}
		like := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: beside.Namespace}}
		like.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{term}}}
		undo := p.cluster.Checkpoint()
		p.cluster.Bind(like, &compact.Identity{Name: "passing", NodeName: p.nodeNames[0]})
		undo()
	}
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
