package drill_test

import (
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/bench/shape"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// BenchmarkDrill times drills, loading left out, on a fleet of 5,000 nodes and 150,000 pods.
func BenchmarkDrill(b *testing.B) {
	fleet := shape.All[slices.IndexFunc(shape.All, func(s shape.Shape) bool { return s.Name == "fleet" })]
	scenario := fleet.Build(shape.Size{Nodes: fixture.Count(b, "BERTH_BENCH_NODES", 5000), FleetPodsPerNode: 30})
	w, err := sim.Load(object.SnapshotOf(scenario.Cluster), sim.Settings{})
	if err != nil {
		b.Fatal(err)
	}
	zone := w.Engine().Domains(fixture.Zone, w.Engine().Nodes())[0]
	for _, c := range []struct {
		name   string
		action disruption.Action
		target []string
	}{
		{"zone", disruption.Lose{}, []string{"zone=" + zone}},
		{"sweep", disruption.Lose{}, nil},
		{"upgrade", disruption.Drain{Surge: 1}, []string{fixture.Host}},
		{"cordon", disruption.Cordon{}, []string{"zone=" + zone}},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			var worst answer.Scenario
			for b.Loop() {
				worst = run(b, w, c.action, c.target...).Scenarios[0]
			}
			b.ReportMetric(float64(worst.Displaced), "displaced")
			b.ReportMetric(float64(worst.Stranded), "stranded")
		})
	}
}
