package why_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/bench/shape"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/question/why"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// troubles are ways to be stuck on the fleet.
var troubles = []struct{ name, fields string }{
	{"typo", "nodeSelector: {pool: memroy}"},
	{"taint", "nodeSelector: {pool: gpu}"},
	{"too-large", requests("cpu: 20")},
	{"full", requests("cpu: 15, memory: 60Gi") + "nodeSelector: {pool: general}"},
	{"zones", fixture.Apart("web", zone)},
	{"namespace", fixture.Beside("service-1", host)},
	{"min-domains", fixture.Spread("web", zone, "minDomains: 9")},
	{"no-label", "nodeSelector: {disk: nvme}"},
}

// troubled is a Deployment of eleven replicas, so that a hundred leave over 1,000 pods Pending.
func troubled(i int) string {
	return strings.ReplaceAll(web(11, troubles[i%len(troubles)].fields), "web", fmt.Sprint("stuck-", i))
}

// BenchmarkExplain times the question alone, on a loaded cluster of 5,000 nodes and 150,000 pods. BERTH_NODES sets another size.
func BenchmarkExplain(b *testing.B) {
	fleet := shape.All[slices.IndexFunc(shape.All, func(s shape.Shape) bool { return s.Name == "fleet" })]
	w, err := sim.Load(object.SnapshotOf(fleet.Build(shape.Size{Nodes: fixture.Count(b, "BERTH_NODES", 5000), FleetPodsPerNode: 30}).Cluster), sim.Settings{})
	must(b, err)
	read := func(objects ...string) []*object.Manifest {
		manifests, err := source.ReadManifests(b.Context(), documents(objects))
		must(b, err)
		return manifests
	}
	run := func(name string, manifests []*object.Manifest, options why.Options) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			var r *answer.Why
			for b.Loop() {
				r, err = why.Explain(w, manifests, options)
				must(b, err)
			}
			unfixed := slices.DeleteFunc(r.Pods, func(p answer.ExplainedPod) bool { return p.Status != sim.Pending || len(p.Fixes) > 0 })
			b.ReportMetric(float64(r.Summary.Pending), "pending")
			b.ReportMetric(float64(len(unfixed)), "unfixed")
		})
	}
	for i, t := range troubles {
		run("one/"+t.name, read(troubled(i)), why.Options{})
	}

	var all []string
	for i := range 100 {
		all = append(all, troubled(i))
	}
	run("hundred-manifests", read(all...), why.Options{})
	_, err = w.Install(read(all...))
	must(b, err)
	run("hundred-pending", nil, why.Options{Namespace: "default"})
	run("one-among-hundred", nil, why.Options{Target: &sim.Ref{Namespace: "default", Kind: kinds.Deployment, Name: "stuck-3"}})
}
