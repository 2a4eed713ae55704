// Package workloadtest builds simulated clusters for tests and benchmarks.
package workloadtest

import (
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/workload"
)

func files(documents []string) source.Files {
	return source.Files{Paths: []string{"-"}, Stdin: strings.NewReader("---\n" + strings.Join(documents, "\n---\n"))}
}

// Snapshot reads YAML documents as a cluster.
func Snapshot(t testing.TB, documents ...string) *source.Snapshot {
	t.Helper()
	snapshot, err := source.ReadSnapshot(t.Context(), files(documents))
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

// Load builds a World with the default profile.
func Load(t testing.TB, snapshot *source.Snapshot) *workload.World {
	t.Helper()
	w, err := workload.Load(snapshot, nil)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// World reads YAML documents as a cluster and loads it.
func World(t testing.TB, documents ...string) *workload.World {
	t.Helper()
	return Load(t, Snapshot(t, documents...))
}

// Manifests reads YAML documents as manifests.
func Manifests(t testing.TB, documents ...string) []*source.Manifest {
	t.Helper()
	manifests, err := source.ReadManifests(t.Context(), files(documents))
	if err != nil {
		t.Fatal(err)
	}
	return manifests
}

// Install applies YAML documents, settles, and returns their workloads.
func Install(t testing.TB, w *workload.World, documents ...string) []*workload.Workload {
	t.Helper()
	installation, err := w.Install(Manifests(t, documents...))
	if err != nil {
		t.Fatal(err)
	}
	return installation.Workloads
}
