package sim_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/kinds"
	. "github.com/berth-scheduler/berth/internal/sim"
	wt "github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func TestBudgetsFindPodsThatComeAndGo(t *testing.T) {
	w := wt.World(t, nodes(1, runningPod("a", "labels: {app: web}", "nodeName: n0"), runningPod("b", "labels: {app: db}", "nodeName: lost"))...)
	covers := func(want string) {
		t.Helper()
		got := ""
		for _, b := range w.BudgetsIn("default") {
			got += fmt.Sprintf("%s:%d ", b.Name, b.Status().ExpectedPods)
		}
		for _, name := range []string{"a", "b"} {
			got += fmt.Sprintf("%s=%d ", name, len(w.Pod("default", name).Budgets()))
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	budget := func(name, app string) { wt.Install(t, w, fixture.Budget("default", name, app, "minAvailable: 1")) }
	budget("x", "web")
	covers("x:1 a=1 b=0 ")

	undo := w.Checkpoint()
	wt.Install(t, w, fixture.App{Kind: kinds.Deployment, Name: "web", Replicas: 2}.String())
	budget("w", "web")
	covers("w:3 x:3 a=2 b=0 ")
	budget("x", "db")
	covers("w:3 x:1 a=1 b=1 ")
	undo()

	budget("z", "web")
	covers("x:1 z:1 a=2 b=0 ")
}

func TestClaimsTakeTheSmallestVolumeThatIsTheirs(t *testing.T) {
	volume := func(name, size, labels, spec string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s, labels: {%s}}, status: {phase: Available},
  spec: {capacity: {storage: %s}, accessModes: [ReadWriteOnce], nfs: {server: s, path: /}, %s}}`, name, labels, size, spec)
	}
	claim := func(name, spec string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}, %s}}`, name, spec)
	}
	w := wt.World(t, nodes(1, volume("v0", "9Gi", "", ""), volume("v1", "1Gi", "", ""), volume("v2", "2Gi", "", ""), volume("v3", "2Gi", "", ""),
		volume("v4", "2Gi", "fast: sure", ""), volume("v5", "2Gi", "", "claimRef: {namespace: default, name: e}"), volume("v6", "2Gi", "", "volumeMode: Block"))...)
	wt.Install(t, w, claim("a", "selector: {matchLabels: {fast: sure}}"), claim("b", ""), claim("c", ""), claim("d", ""), claim("e", ""), claim("f", ""), claim("g", "volumeMode: Block"))
	got := ""
	for _, c := range List[*v1.PersistentVolumeClaim](w) {
		got += c.Name + ":" + c.Spec.VolumeName + " "
	}
	if want := "a:v4 b:v2 c:v3 d:v0 e:v5 f: g:v6 "; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
