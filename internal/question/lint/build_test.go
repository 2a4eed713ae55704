package lint

import (
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

const host, zone = fixture.Host, fixture.Zone

func node(name, labels, taints string) string {
	return fixture.Node{Name: name, Labels: labels, Spec: "taints: [" + taints + "]"}.String()
}

// cluster is its nodes and one workload that has no bearing on any other.
var cluster = nodes + fixture.App{Replicas: 1, Name: "agent", Namespace: "system"}.String()

// nodes are three ordinary ones in two zones, and a dedicated one in a third.
var nodes = node("a1", "kubernetes.io/os: linux, pool: general, capacity: ON_DEMAND, "+zone+": a", "") +
	node("a2", "kubernetes.io/os: linux, pool: general, capacity: SPOT, karpenter.sh/capacity-type: spot, "+zone+": a", "") +
	node("b1", "kubernetes.io/os: linux, pool: general, capacity: ON_DEMAND, "+zone+": b", "") +
	node("c1", "kubernetes.io/os: linux, pool: secure, rack: r1, "+zone+": c", "{key: dedicated, value: secure, effect: NoSchedule}")

func poolFile(pool string) string {
	return fixture.Document("{apiVersion: berth.dev/v1, kind: NodePools, pools: [{size: {cpu: 4, memory: 16Gi}, " + pool + "}]}")
}

func web(replicas int, spec string) string {
	return fixture.App{Name: "web", Replicas: replicas, Pod: spec}.String()
}

func budget(name, rule string) string { return fixture.Budget("default", name, "web", rule) }

func text(documents string) source.Files {
	return source.Files{Paths: []string{"-"}, Stdin: strings.NewReader(documents)}
}

// run lints manifests against a cluster. Either may be empty.
func run(t testing.TB, cluster, manifests string, options Options) (*answer.Lint, error) {
	t.Helper()
	var snapshot, files source.Files
	if cluster != "" {
		snapshot = text(cluster)
	}
	if manifests != "" {
		files = text(manifests)
	}
	return runFiles(t, snapshot, files, options)
}

func runFiles(t testing.TB, cluster, files source.Files, options Options) (*answer.Lint, error) {
	t.Helper()
	snapshot := &object.Snapshot{}
	if options.Cluster = len(cluster.Paths) > 0; options.Cluster {
		snapshot = must(source.ReadSnapshot(t.Context(), cluster))(t)
	}
	return Run(must(sim.Load(snapshot, sim.Settings{}))(t), must(source.ReadManifests(t.Context(), files))(t), options)
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func of(r *answer.Lint, rule string) (found []answer.Finding) {
	for _, f := range r.Findings {
		if f.Rule == rule {
			found = append(found, f)
		}
	}
	return found
}
