package main

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// TestKarpenterRuns holds plan to what the real Karpenter did. Its own runs differ by a node, as it picks zones at random.
func TestKarpenterRuns(t *testing.T) {
	folders, err := filepath.Glob(filepath.Join(fixture.Growth(t), "growth-*"))
	if err != nil || len(folders) == 0 {
		t.Fatal("no runs", err)
	}
	machines := readFile(t, fixture.Path(t, "testdata", "machines.csv"))
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			var want struct {
				Pending map[string]int
				Runs    [][][]string
			}
			if err := errors.Join(json.Unmarshal(readFile(t, filepath.Join(folder, "expected.json")), &want),
				os.WriteFile(filepath.Join(folder, "machines.csv"), machines, 0o600)); err != nil {
				t.Fatal(err)
			}
			for _, flags := range []string{"", "--machines machines.csv"} {
				pending, nodes := planGrowth(t, folder, flags)
				if !maps.Equal(pending, want.Pending) {
					t.Errorf("%q: Pending %v, want %v", flags, pending, want.Pending)
				}
				near := func(run [][]string) bool { return max(nodes-len(run), len(run)-nodes) <= max(1, len(run)/5) }
				if !slices.ContainsFunc(want.Runs, near) {
					t.Errorf("%q: %d nodes, where Karpenter launched %v", flags, nodes, want.Runs)
				}
			}
		})
	}
}

func planGrowth(t *testing.T, folder, flags string) (pending map[string]int, nodes int) {
	stdout, stderr, _ := runIn(t, folder, "plan --snapshot cluster.yaml -f workload.yaml -o json "+flags)
	var plan struct {
		NewNodes  map[string]int
		Workloads []struct {
			Workload string
			Pending  int
		}
	}
	if err := json.Unmarshal([]byte(stdout), &plan); err != nil {
		t.Fatal(err, stderr)
	}
	pending = map[string]int{}
	for _, wl := range plan.Workloads {
		if name, ok := strings.CutPrefix(wl.Workload, "Deployment/"); ok {
			pending[name] = wl.Pending
		}
	}
	for _, count := range plan.NewNodes {
		nodes += count
	}
	return pending, nodes
}
