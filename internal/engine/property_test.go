package engine_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/testing/fixture"

	"github.com/berth-scheduler/berth/internal/engine"
)

// forSeeds runs a subtest for each seed. BERTH_SEEDS overrides how many there are.
func forSeeds(t *testing.T, count int, test func(t *testing.T, seed uint64)) {
	for seed := range uint64(fixture.Count(t, "BERTH_SEEDS", count)) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, seed) })
	}
}

func TestEngineEqualsTwin(t *testing.T) {
	forSeeds(t, 150, func(t *testing.T, seed uint64) {
		size := newDice(seed)
		p := newPair(t, seed, size.between(0, 12), size.between(0, 4))
		for range 150 {
			p.step()
		}
	})
}

// Large clusters cross the engine's blocks of 64 nodes, and long runs of pods lean on what it keeps between decisions.
func TestEngineEqualsTwinOnLargeClusters(t *testing.T) {
	forSeeds(t, 16, func(t *testing.T, seed uint64) {
		nodes := []int{63, 130, 300, 700, 128, 200, 450, 4000}[seed%8] // the last fills enough blocks for sparse sets to get mirrors
		p := newPair(t, seed, nodes, newDice(seed).between(0, 2))
		for range 5 {
			templates := pick(p.generator, []*v1.Pod{p.tellingTemplate()}, repeat(p.generator, 2, 6, p.tellingTemplate), repeat(p.generator, 40, 40, p.anyTemplate))
			for range 60 {
				pod := p.newProbe(pick(p.generator, templates...))
				decision := p.cluster.Decide(pod)
				if p.chance(20 / float64(nodes)) {
					p.compare(pod)
				} else if p.chance(0.3) {
					p.checkBestOfTrace(pod, decision)
				}
				p.follow(pod, decision)
				if p.chance(0.1) {
					p.mutate()
				}
			}
			p.compare(p.newProbe(templates[0]))
			p.step()
		}
	})
}

// A scheduler that runs for months meets ever-new selectors and sizes, so the engine must forget some.
func TestEngineEqualsTwinAfterForgetting(t *testing.T) {
	forSeeds(t, 4, func(t *testing.T, seed uint64) {
		p := newPair(t, seed, 10, 2)
		for i := range 15_000 {
			pod, unique := p.replica(pick(p.generator, p.templates...)).DeepCopy(), fmt.Sprint(i)
			pod.Spec.Overhead = v1.ResourceList{v1.ResourceMemory: resource.MustParse(unique)}
			term := p.podTerm(v1.LabelHostname)
			term.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"name": podName(i)}}
			pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution = []v1.PodAffinityTerm{term}
			p.cluster.Decide(pod)
			if i%60 == 0 {
				p.step()
			}
		}
	})
}

// With many label keys in use the engine lists pods under all of them, and with many terms it scores node by node.
func TestEngineEqualsTwinWithManyKeysAndTerms(t *testing.T) {
	forSeeds(t, 6, func(t *testing.T, seed uint64) {
		p := newPair(t, seed, 150, 1)
		key := func() string { return fmt.Sprint("key-", p.IntN(12)) }
		labels := func() map[string]string { return map[string]string{key(): "a", key(): "a", key(): "b"} }
		selector := func() *metav1.LabelSelector {
			return pick(p.generator, &metav1.LabelSelector{MatchLabels: map[string]string{key(): "a"}},
				&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key(), Operator: metav1.LabelSelectorOpExists}}},
				&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key(), Operator: metav1.LabelSelectorOpIn, Values: []string{"b", "a", "b"}}}})
		}
		for i := range 1000 {
			pod := &v1.Pod{Spec: v1.PodSpec{
				SchedulerName: v1.DefaultSchedulerName, Containers: []v1.Container{{Name: "main"}}, Affinity: &v1.Affinity{PodAffinity: &v1.PodAffinity{}},
			}}
			pod.Namespace, pod.Name, pod.Labels = pick(p.generator, namespaces...), fmt.Sprint("many-", i), labels()
			pod.Spec.Affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution = repeat(p.generator, 0, 6, func() v1.WeightedPodAffinityTerm {
				term := v1.PodAffinityTerm{TopologyKey: pick(p.generator, topologyKeys...), LabelSelector: selector()}
				if p.chance(0.5) {
					term.NamespaceSelector, term.LabelSelector = selector(), pick(p.generator, term.LabelSelector, &metav1.LabelSelector{})
				}
				return v1.WeightedPodAffinityTerm{Weight: p.weight(), PodAffinityTerm: term}
			})
			for _, topology := range several(p.generator, 0, 4, topologyKeys...) {
				pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, v1.TopologySpreadConstraint{
					MaxSkew: 1 + p.Int32N(3), TopologyKey: topology, WhenUnsatisfiable: v1.ScheduleAnyway, LabelSelector: selector(),
				})
			}
			if p.chance(0.2) {
				p.apply(change{object: &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pod.Namespace, Labels: labels()}}})
			}
			if p.chance(0.04) {
				p.compare(pod)
				p.mutate()
			}
			pod.Spec.NodeName = pick(p.generator, p.nodeNames...)
			p.apply(change{object: new(*pod)})
		}
	})
}

func TestQueriesEqualTwin(t *testing.T) {
	forSeeds(t, 40, func(t *testing.T, seed uint64) {
		p := newPair(t, seed, 10, 2)
		for range 20 {
			p.step()
			p.step()
			pod, term := p.probe(p.anyTemplate()), p.podTerm(topologyKeys...)
			twin, got, want := p.world.newCycle(p.profiles.of(pod), pod), map[string][]string{}, map[string][]string{}
			got["Eligible"] = p.cluster.Eligible(pod).Names()
			got["Matching"] = p.cluster.Matching(pod.Spec.NodeSelector, nodeAffinityOf(pod).RequiredDuringSchedulingIgnoredDuringExecution).Names()
			got["Domains"] = p.cluster.Domains(term.TopologyKey, p.cluster.Nodes())
			got["PodsMatching"] = keysOf(p.cluster.PodsMatching(pod.Namespace, &term))
			for query := range got {
				want[query] = nil
			}
			expect := func(query string, holds bool, items ...string) {
				if holds {
					want[query] = slices.Compact(slices.Sorted(slices.Values(append(want[query], items...))))
				}
			}
			for _, h := range twin.hosts {
				expect("Eligible", wantsNode(pod, h.Node) && toleratesNode(pod, h.Node), h.Name)
				if got, want := p.cluster.IsEligible(pod, h.Name), p.cluster.Eligible(pod).Has(h.Name); got != want {
					t.Fatalf("IsEligible on %s is %t, but Eligible says %t", h.Name, got, want)
				}
				if got, want := p.cluster.IsFeasible(pod, h.Name), p.cluster.Feasible(pod).Has(h.Name); got != want {
					t.Fatalf("IsFeasible on %s is %t, but Feasible says %t", h.Name, got, want)
				}
				expect("Matching", wantsNode(pod, h.Node), h.Name)
				expect("Domains", metav1.HasLabel(h.ObjectMeta, term.TopologyKey), h.Labels[term.TopologyKey])
				for _, other := range h.pods {
					expect("PodsMatching", twin.hits(pod, term, other), keyOf(other))
				}
				requested, _ := p.cluster.Usage(h.Name)
				got["PodsOn "+h.Name], got["Nominated "+h.Name] = keysOf(p.cluster.PodsOn(h.Name)), keysOf(p.cluster.Nominated(h.Name))
				expect("PodsOn "+h.Name, true, keysOf(h.pods)...)
				expect("Nominated "+h.Name, true, keysOf(h.nominated)...)
				for name, amount := range p.world.requestedBy(h.pods) {
					if requested[name] != amount {
						p.fail(pod, fmt.Sprintf("Usage of %s on %s is %d, want %d", name, h.Name, requested[name], amount))
					}
				}
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
				p.fail(pod, "(-twin +engine)\n"+diff)
			}
		}
	})
}

func keysOf[T metav1.Object](objects []T) (keys []string) {
	for _, o := range objects {
		if p, ok := any(o).(*engine.Pod); ok {
			keys = append(keys, p.Namespace+"/"+p.Name)
			continue
		}
		keys = append(keys, keyOf(o))
	}
	return keys
}

func TestOrderOfArrivalDoesNotMatter(t *testing.T) {
	forSeeds(t, 24, func(t *testing.T, seed uint64) {
		p := newPair(t, seed, []int{5, 12, 70}[seed%3], 2)
		for range 60 {
			p.step()
		}
		p.settleAll()
		shuffled := p.rebuilt()
		for range 20 {
			pod := p.probe(p.anyTemplate())
			if diff := difference(ask(p.cluster, pod), ask(shuffled, pod)); diff != "" {
				p.fail(pod, "(-as it grew +shuffled)\n"+diff)
			}
		}
	})
}
