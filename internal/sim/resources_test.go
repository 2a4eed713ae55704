package sim_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	. "github.com/berth-scheduler/berth/internal/sim"
	wt "github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func caseFile(t *testing.T, name, file string) string {
	t.Helper()
	text, err := os.ReadFile(fixture.Path(t, "testdata", "cases", "operators", name, file))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestUndoTakesBackWhatAnOperatorDid(t *testing.T) {
	for _, c := range []struct{ name, cluster string }{
		{"argo-rollouts", "cluster.yaml"}, {"cloudnative-pg", "cluster.yaml"}, {"eck", "cluster.yaml"}, {"jobset", "cluster.yaml"},
		{"leaderworkerset", "cluster.yaml"}, {"strimzi", "cluster.yaml"}, {"rollout-unchanged", "cluster.yaml"},
		{"cnpg-pooler-repels-instances", "after.yaml"}, {"lws-leaders-take-all-gpus", "after.yaml"},
	} {
		// Under another group the cluster's resources are dropped, and the manifests adopt their pods.
		hide := strings.NewReplacer("apiVersion: postgresql.cnpg.io/v1\nkind", "apiVersion: example.com/v1\nkind", "apiVersion: argoproj.io/v1alpha1\nkind", "apiVersion: example.com/v1\nkind")
		cluster, first := caseFile(t, c.name, c.cluster), caseFile(t, c.name, "app.yaml")
		second := strings.NewReplacer("8Gi", "9Gi", "4Gi", "5Gi", "256Mi", "300Mi", "replicas: 3", "replicas: 4", "instances: 3", "instances: 2").Replace(first)
		for seed, cluster := range []string{cluster, hide.Replace(cluster)} {
			t.Run(fmt.Sprint(c.name, seed), func(t *testing.T) {
				w := wt.World(t, cluster)
				w.Settle()
				for _, change := range []func(){
					func() { wt.Install(t, w, first) },
					func() { wt.Install(t, w, second) },
					func() { disturb(w, uint64(seed), func() {}) },
				} {
					before, undo := dump(w), w.Checkpoint()
					change()
					after := dump(w)
					undo()
					if diff := cmp.Diff(before, dump(w)); diff != "" {
						t.Fatalf("undo changed the world:\n%s", diff)
					}
					if change(); after != dump(w) {
						t.Fatalf("the same change went differently after undo:\n%s", cmp.Diff(after, dump(w)))
					}
				}
			})
		}
	}
}

func TestEachExampleRollsOutWithinItsPeak(t *testing.T) {
	for _, c := range []struct {
		name, old, new string
		pods, peak     int
	}{
		{"argo-rollouts", "4.2", "4.3", 5, 7},
		{"cloudnative-pg", "4Gi", "5Gi", 3, 3},
		{"eck", "9.1.0", "9.2.0", 5, 5},
		{"leaderworkerset", "chat:3", "chat:4", 6, 9},
		{"strimzi", "    rack:", "    version: 4.1.0\n    rack:", 6, 6},
	} {
		w, app := wt.World(t, caseFile(t, c.name, "cluster.yaml")), caseFile(t, c.name, "app.yaml")
		wt.Install(t, w, app)
		count := func() (active, ready int) {
			for _, wl := range w.Workloads("") {
				active, ready = active+wl.Active(), ready+wl.Ready()
			}
			return active, ready
		}
		peak, fewest := 0, c.pods
		w.BeforePlacing = func(*Pod) {
			active, ready := count()
			peak, fewest = max(peak, active), min(fewest, ready)
		}
		for _, wl := range wt.Install(t, w, strings.ReplaceAll(app, c.old, c.new)) {
			if wl.Action != Rollout || wl.Stuck() {
				t.Errorf("%s: %s, stuck: %v", wl, wl.Action, wl.Stuck())
			}
		}
		if active, ready := count(); active != c.pods || ready != c.pods || peak != c.peak || fewest < c.pods-1 {
			t.Errorf("%s: ends with %d pods, %d ready; had at most %d, and at least %d ready", c.name, active, ready, peak, fewest)
		}
	}
}
