package engine_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth/bench/shape"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// The engine is tuned on these clusters, so here its short cuts skip the most. It decides each
// whole backlog, and the twin checks a sample. BERTH_NODES and BERTH_SAMPLES make a longer run.
func TestEngineEqualsTwinOnBenchmarkShapes(t *testing.T) {
	nodes, samples := fixture.Count(t, "BERTH_NODES", 400), fixture.Count(t, "BERTH_SAMPLES", 7)
	for _, s := range shape.All {
		if len(s.Build(shape.Size{Nodes: 8}).Claims) > 0 {
			continue // devices have a twin of their own
		}
		t.Run(s.Name, func(t *testing.T) {
			t.Parallel()
			scenario, rules := s.Build(shape.Size{Nodes: nodes}), defaultProfile(v1.DefaultSchedulerName)
			if scenario.Config != nil {
				rules.strategy.Type = configv1.MostAllocated // the only configuration that a shape has
			}
			p := emptyPair(t, 0, release.Default, profiles{rules}, nodes)
			var err error
			if p.cluster, err = scenario.Load(); err != nil {
				t.Fatal(err)
			}
			for _, o := range scenario.Cluster {
				p.world.apply(o.(object))
			}
			for i, pod := range scenario.Backlog {
				if p.chance(float64(samples)/float64(len(scenario.Backlog))) || i == len(scenario.Backlog)-1 {
					p.compare(pod)
				}
				decision := p.cluster.Decide(pod)
				for _, victim := range decision.Victims {
					p.apply(change{p.whole(victim), true})
				}
				if decision.Node != "" {
					p.reserve(pod, decision.Node)
				}
				if i < len(scenario.Churn) {
					p.apply(change{scenario.Churn[i].Object.(object), scenario.Churn[i].Delete})
				}
			}
		})
	}
}
