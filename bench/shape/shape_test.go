package shape

import (
	"flag"
	"runtime"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

var (
	nodes       = flag.Int("nodes", 5000, "nodes in BenchmarkDecision's clusters")
	podsPerNode = flag.Int("pods-per-node", 6, "running pods on each node of its fleet shapes")
)

// BenchmarkDecision runs the engine alone, at sizes that a real API server on the same machine could not hold.
func BenchmarkDecision(b *testing.B) {
	for _, shape := range All {
		b.Run(shape.Name, func(b *testing.B) {
			before := liveHeap()
			s := shape.Build(Size{*nodes, *podsPerNode})
			for i, pod := range s.Backlog {
				s.Backlog[i] = decoded(b, pod)
			}
			objects := liveHeap()
			var total Run
			var held float64
			for b.Loop() {
				cluster := load(b, s)
				held = liveHeap()
				run := s.Drive(cluster)
				total.Decisions, total.Spent = total.Decisions+run.Decisions, total.Spent+run.Spent
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(total.Microseconds(), "µs/decision")
			b.ReportMetric(held-objects, "index-MiB")
			b.ReportMetric(objects-before, "objects-MiB")
		})
	}
}

func liveHeap() (mebibytes float64) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// decoded returns the pod as it would come from the API server, sharing no memory with its siblings.
func decoded(t testing.TB, pod *v1.Pod) *v1.Pod {
	wire, err := pod.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	fresh := new(v1.Pod)
	if err := fresh.Unmarshal(wire); err != nil {
		t.Fatal(err)
	}
	return fresh
}

func load(t testing.TB, s *Scenario) *engine.Cluster {
	cluster, err := s.Load()
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

// A shape that stopped doing what its name says would make its figure meaningless.
func TestShapesPlaceWhatTheyShould(t *testing.T) {
	for _, shape := range All {
		s := shape.Build(Size{Nodes: 500})
		run, pods := s.Drive(load(t, s)), len(s.Backlog)
		want := Run{Decisions: pods, Placed: pods, Spent: run.Spent}
		switch shape.Name {
		case "unplaceable", "gpus-unplaceable":
			want.Placed = pods / 10
		case "preemption":
			want.Decisions = 2 * pods
		}
		if run != want || pods < 200 {
			t.Errorf("%s: %d pods gave %+v, want %+v", shape.Name, pods, run, want)
		}
	}
}

// The search skips most nodes, and these clusters are where it skips the most.
func TestWinnerHasTheTopScoreOfAllNodes(t *testing.T) {
	for _, shape := range All {
		s := shape.Build(Size{Nodes: 700})
		cluster := load(t, s)
		for i, pod := range s.Backlog {
			decision := cluster.Decide(pod)
			if decision.Failure != nil {
				continue
			}
			if i%10 == 0 {
				if want := bestByTrace(cluster, pod); decision.Node != want {
					t.Fatalf("%s: %s went to %s, but %s is best", shape.Name, pod.Name, decision.Node, want)
				}
			}
			cluster.Reserve(pod, decision.Node)
		}
	}
}

func bestByTrace(cluster *engine.Cluster, pod *v1.Pod) string {
	var best engine.NodeResult
	for _, v := range cluster.Trace(pod) {
		if len(v.Reasons) == 0 && (best.Node == "" || v.Total > best.Total ||
			v.Total == best.Total && len(cluster.PodsOn(v.Node)) < len(cluster.PodsOn(best.Node))) {
			best = v
		}
	}
	return best.Node
}
