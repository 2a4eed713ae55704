// Package simtest builds simulated clusters for tests and benchmarks.
package simtest

import (
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
)

func files(documents []string) source.Files {
	return source.Files{Paths: []string{"-"}, Stdin: strings.NewReader("---\n" + strings.Join(documents, "\n---\n"))}
}

// Snapshot reads YAML documents as a cluster.
func Snapshot(t testing.TB, documents ...string) *object.Snapshot {
	t.Helper()
	snapshot, err := source.ReadSnapshot(t.Context(), files(documents))
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

// Load builds a World with the default profile.
func Load(t testing.TB, snapshot *object.Snapshot) *sim.World {
	t.Helper()
	w, err := sim.Load(snapshot, sim.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// World reads YAML documents as a cluster and loads it.
func World(t testing.TB, documents ...string) *sim.World {
	t.Helper()
	return Load(t, Snapshot(t, documents...))
}

// Manifests reads YAML documents as manifests.
func Manifests(t testing.TB, documents ...string) []*object.Manifest {
	t.Helper()
	manifests, err := source.ReadManifests(t.Context(), files(documents))
	if err != nil {
		t.Fatal(err)
	}
	return manifests
}

// Install applies YAML documents, settles, and returns their workloads.
func Install(t testing.TB, w *sim.World, documents ...string) []*sim.Workload {
	t.Helper()
	installation, err := w.Install(Manifests(t, documents...))
	if err != nil {
		t.Fatal(err)
	}
	return installation.Workloads
}
