package sim_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/kinds"
	. "github.com/berth-scheduler/berth/internal/sim"
	wt "github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// nodes are n0 and up, with four CPUs each, in zones a, b and c by turns.
func nodes(n int, more ...string) []string {
	for i := range n {
		more = append(more, fixture.Node{Name: fmt.Sprint("n", i), Zone: string(rune('a' + i%3))}.String())
	}
	return more
}

// expect compares a workload's pods with a list such as "web-0@n1 web-1:pending".
func expect(t *testing.T, w *World, wl *Workload, want string) {
	t.Helper()
	var got []string
	for _, p := range append(wl.Pods(), w.Uncreated(wl)...) {
		text := p.Name + "@" + p.Node
		switch {
		case p.Terminating:
			text += ":terminating"
		case p.Node == "":
			text = p.Name + ":" + string(p.Status)
		case p.Outdated():
			text += ":old"
		}
		got = append(got, text)
	}
	if strings.Join(got, " ") != want {
		t.Errorf("%s has %q, want %q", wl, strings.Join(got, " "), want)
	}
}

func TestPodWaitsForOnePlacedLater(t *testing.T) {
	w := wt.World(t, nodes(2)...)
	all := wt.Install(t, w,
		fixture.App{Kind: kinds.Deployment, Name: "cache", Replicas: 1, Pod: fixture.Beside("web", fixture.Zone)}.String(),
		fixture.App{Kind: kinds.Deployment, Name: "web", Replicas: 1, Pod: "nodeSelector: {kubernetes.io/hostname: n1}"}.String())
	expect(t, w, all[0], "cache-0@n1")
}

func TestIndexedJobNumbersItsPods(t *testing.T) {
	const job = `apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  {completionMode: Indexed, completions: 9, parallelism: 3, template: {spec: {restartPolicy: Never, containers: [{name: main, image: train}]}}}
`
	indexes := func(wl *Workload) (list string) {
		for _, p := range wl.Pods() {
			list += p.Labels["batch.kubernetes.io/job-completion-index"]
		}
		return list
	}
	w := wt.World(t, nodes(3)...)
	train := wt.Install(t, w, job)[0]
	w.DeletePod(train.Pods()[1])
	if w.Settle(); indexes(train) != "021" {
		t.Errorf("after losing index 1 the pods have %q, want 021", indexes(train))
	}

	w = wt.World(t, nodes(3, job+`status: {succeeded: 4, completedIndexes: "0-2,4"}`)...)
	if got := indexes(wt.Install(t, w, job)[0]); got != "356" {
		t.Errorf("with four completed the pods have %q, want 356", got)
	}
}

func TestLikePodsFailOnOneDecision(t *testing.T) {
	w := wt.World(t, nodes(1)...)
	wt.Install(t, w, fixture.App{Kind: kinds.Deployment, Name: "web", Replicas: 500, Millicores: 1000}.String())
	wt.Install(t, w, fixture.App{Kind: kinds.Deployment, Name: "tiny", Replicas: 1, Millicores: fixture.NoRequest}.String())
	if got := w.Effort().Decisions; got != 4+1+1 || len(w.Unplaced()) != 496 {
		t.Errorf("%d decisions left %d pods Pending", got, len(w.Unplaced()))
	}
}

func TestVictimsAreReplacedAndBudgetsSteerPreemption(t *testing.T) {
	w := wt.World(t, nodes(2, fixture.Classes)...)
	old := wt.Install(t, w, fixture.Budget("default", "guarded", "guarded", "minAvailable: 1"),
		fixture.App{Kind: kinds.Deployment, Name: "guarded", Replicas: 1, Millicores: 3000}.String(),
		fixture.App{Kind: kinds.Deployment, Name: "loose", Replicas: 1, Millicores: 3000}.String())
	urgent := wt.Install(t, w, fixture.App{Kind: kinds.Deployment, Name: "urgent", Replicas: 1, Millicores: 3000, Pod: "priorityClassName: high"}.String())
	expect(t, w, urgent[0], "urgent-0@n1")
	expect(t, w, old[0], "guarded-0@n0")
	expect(t, w, old[1], "loose-1:pending")
}

func TestScaleDownTakesPendingThenCrowdedPods(t *testing.T) {
	w := wt.World(t, fixture.Node{Name: "big", Zone: "a", CPU: 3}.String(), fixture.Node{Name: "small", Zone: "b", CPU: 1}.String())
	web := wt.Install(t, w, fixture.App{Kind: kinds.Deployment, Name: "web", Replicas: 5, Millicores: 1000}.String())[0]
	w.Scale(web, 2)
	w.Settle()
	if len(w.PodsOn("big")) != 1 || len(w.PodsOn("small")) != 1 || len(w.Unplaced()) != 0 {
		t.Error(dump(w))
	}
}

func TestRecreateWaitsForOldPodsToGo(t *testing.T) {
	app := fixture.App{Kind: kinds.Deployment, Name: "web", Replicas: 2, Spec: "strategy: {type: Recreate}"}
	w := wt.World(t, nodes(2)...)
	web := wt.Install(t, w, app.String())[0]
	w.Fail([]string{"n0"})
	app.Version++
	wt.Install(t, w, app.String())
	if web.Active() != 0 || !web.Stuck() {
		t.Error(dump(w))
	}
	w.DeletePod(web.Pods()[0])
	w.Settle()
	if web.Ready() != 2 || web.Stuck() {
		t.Error(dump(w))
	}
}

func TestPausedDeploymentScalesAndRollsOutLater(t *testing.T) {
	w := wt.World(t, nodes(1)...)
	web := wt.Install(t, w, fixture.App{Kind: kinds.Deployment, Name: "web", Replicas: 1}.String())[0]
	wt.Install(t, w, fixture.App{Kind: kinds.Deployment, Name: "web", Replicas: 2, Version: 1, Spec: "paused: true"}.String())
	expect(t, w, web, "web-0@n0:old web-1@n0:old")
	wt.Install(t, w, fixture.App{Kind: kinds.Deployment, Name: "web", Replicas: 2, Version: 1, Spec: "paused: false"}.String())
	expect(t, w, web, "web-2@n0 web-3@n0")
}

func TestRollbackFreesAStuckRollout(t *testing.T) {
	app := fixture.App{Kind: kinds.Deployment, Name: "web", Replicas: 2, Pod: fixture.Apart("web", fixture.Host)}
	next := app
	next.Version++
	w := wt.World(t, nodes(2)...)
	web := wt.Install(t, w, app.String())[0]
	wt.Install(t, w, next.String())
	expect(t, w, web, "web-0@n0:old web-1@n1:old web-2:pending")
	wt.Install(t, w, app.String())
	expect(t, w, web, "web-0@n0 web-1@n1")
}

func TestStatefulSetOrder(t *testing.T) {
	app := fixture.App{Kind: kinds.StatefulSet, Name: "db", Replicas: 4, Pod: fixture.Apart("db", fixture.Host)}
	w := wt.World(t, nodes(2)...)
	undo := w.Checkpoint()
	expect(t, w, wt.Install(t, w, app.String())[0], "db-0@n0 db-1@n1 db-2:pending db-3:held")
	undo()
	app.Spec = "podManagementPolicy: Parallel, ordinals: {start: 8}"
	expect(t, w, wt.Install(t, w, app.String())[0], "db-8@n0 db-9@n1 db-10:pending db-11:pending")
}

func TestStatefulSetUpdatesFromTheTopDownToItsPartition(t *testing.T) {
	app := fixture.App{Kind: kinds.StatefulSet, Name: "db", Replicas: 3, Spec: "updateStrategy: {rollingUpdate: {partition: 1}}"}
	w := wt.World(t, nodes(1)...)
	db := wt.Install(t, w, app.String())[0]
	undo := w.Checkpoint()
	app.Version++
	wt.Install(t, w, app.String())
	w.DeletePod(db.Pods()[0])
	w.Settle()
	expect(t, w, db, "db-0@n0:old db-1@n0 db-2@n0")
	if db.Stuck() {
		t.Error("a partition is no deadlock")
	}
	undo()
	app.Millicores = 9000
	wt.Install(t, w, app.String())
	expect(t, w, db, "db-0@n0:old db-1@n0:old db-2:pending")
	if !db.Stuck() {
		t.Error("the rollout is not stuck")
	}
}

func TestProvisionedVolumeHoldsItsPodInAZone(t *testing.T) {
	w := wt.World(t, nodes(4, fixture.Classes)...)
	db := wt.Install(t, w, fixture.App{Kind: kinds.StatefulSet, Name: "db", Replicas: 2, Spec: fixture.Claims}.String())[0]
	expect(t, w, db, "db-0@n0 db-1@n1")
	w.Delete(w.Engine().Node("n0"))
	w.Delete(w.Engine().Node("n1"))
	w.Settle()
	expect(t, w, db, "db-0@n3 db-1:pending")
	if got := w.Message(db.Pods()[1]); !strings.Contains(got, "2 node(s) didn't match PersistentVolume's node affinity") {
		t.Error(got)
	}
}

func TestOnlyNewClaimsAreProvisionedAtOnce(t *testing.T) {
	claim := func(name string) string {
		return "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: " + name + "}\nspec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	}
	user := func(name string) string {
		return fixture.App{Kind: kinds.Deployment, Name: name, Replicas: 1, Pod: "volumes: [{name: v, persistentVolumeClaim: {claimName: " + name + "}}]"}.String()
	}
	w := wt.World(t, nodes(1, strings.Replace(fixture.Classes, "WaitForFirstConsumer", "Immediate", 1), claim("stale"))...)
	all := wt.Install(t, w, claim("fresh"), user("fresh"), claim("stale"), user("stale"))
	expect(t, w, all[0], "fresh-0@n0")
	expect(t, w, all[1], "stale-0:pending")
}

func TestEphemeralClaimGoesWithItsPod(t *testing.T) {
	w := wt.World(t, nodes(2, fixture.Classes)...)
	volume := "volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]"
	db := wt.Install(t, w, fixture.App{Kind: kinds.StatefulSet, Name: "db", Replicas: 1, Pod: volume}.String())[0]
	expect(t, w, db, "db-0@n0")
	w.Delete(w.Engine().Node("n0"))
	w.Settle()
	expect(t, w, db, "db-0@n1")
}

func TestDaemonSetFollowsNodes(t *testing.T) {
	w := wt.World(t, nodes(3)...)
	agent := wt.Install(t, w, fixture.App{Kind: kinds.DaemonSet, Name: "agent"}.String())[0]
	taint := func(effect v1.TaintEffect) func(*v1.Node) {
		return func(node *v1.Node) { node.Spec.Taints = []v1.Taint{{Key: "x", Effect: effect}} }
	}
	w.EditNode("n0", taint(v1.TaintEffectNoSchedule))
	w.EditNode("n1", taint(v1.TaintEffectNoExecute))
	w.Cordon("n2")
	wt.Install(t, w, fixture.Node{Name: "n3", Zone: "a", CPU: 1}.String())
	expect(t, w, agent, "agent-n0@n0 agent-n2@n2 agent-n3@n3")
}

func TestQuotaRefusesUntilAPodGoes(t *testing.T) {
	w := wt.World(t, nodes(1, "apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: few}\nspec: {hard: {pods: \"3\"}}")...)
	all := wt.Install(t, w, fixture.App{Kind: kinds.Deployment, Name: "a", Replicas: 2}.String(), fixture.App{Kind: kinds.Deployment, Name: "b", Replicas: 2}.String())
	expect(t, w, all[1], "b-0@n0 b-1:rejected")
	w.Scale(all[0], 1)
	w.Settle()
	expect(t, w, all[1], "b-0@n0 b-1@n0")
}

func TestEvictionFollowsTheBudget(t *testing.T) {
	w := wt.World(t, nodes(3)...)
	web := wt.Install(t, w, fixture.Budget("default", "web", "web", "maxUnavailable: 1"), fixture.App{Kind: kinds.Deployment, Name: "web", Replicas: 3}.String())[0]
	pods := web.Pods()
	if err := w.Evict(pods[0]); err != nil {
		t.Fatal(err)
	}
	refusal, ok := errors.AsType[*EvictionError](w.Evict(pods[1]))
	if !ok || refusal.Budgets[0].Name != "web" || !strings.HasSuffix(refusal.Error(), "needs 2 healthy pods and has 2 currently") {
		t.Fatalf("the second eviction gave %v", refusal)
	}
	w.Settle()
	w.MarkNotReady(pods[1])
	if w.Evict(pods[2]) == nil {
		t.Error("a healthy pod went while another was not ready")
	}
	if err := w.Evict(pods[1]); err != nil {
		t.Errorf("an unready pod uses no budget, and got %v", err)
	}
	wt.Install(t, w, fixture.Budget("default", "second", "web", "minAvailable: 0"))
	if err := w.Evict(pods[2]); err == nil || !strings.Contains(err.Error(), "more than one") {
		t.Errorf("a pod with two budgets got %v", err)
	}
}

func runningPod(name, metadata, spec string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s, %s}\nspec: {containers: [{name: main, image: app}], %s}", name, metadata, spec)
}

func TestSnapshotBudgetStatusStandsUntilItsPodsChange(t *testing.T) {
	w := wt.World(t, nodes(1,
		strings.TrimSuffix(fixture.Budget("default", "web", "web", "minAvailable: 1"), "---")+"status: {disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 1, expectedPods: 3}",
		runningPod("a", "labels: {app: web}", "nodeName: n0"), runningPod("b", "labels: {app: web}", "nodeName: n0"), runningPod("c", "labels: {app: web}", "nodeName: n0"))...)
	if w.Evict(w.Pod("default", "a")) == nil {
		t.Error("the snapshot's status allows no eviction")
	}
	w.DeletePod(w.Pod("default", "c"))
	if err := w.Evict(w.Pod("default", "a")); err != nil {
		t.Error(err)
	}
}

func TestPodsAloneStandInForTheirOwners(t *testing.T) {
	owned := func(apiVersion, kind, name string) string {
		return fmt.Sprintf("labels: {pod-template-hash: 7b}, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: u, controller: true}]", apiVersion, kind, name)
	}
	w := wt.World(t, nodes(2,
		runningPod("bare", "", "nodeName: n0"),
		runningPod("custom-0", owned("apps.example.com/v1", "StatefulSet", "custom"), "nodeName: n0"),
		runningPod("db-0", owned("apps/v1", "StatefulSet", "db"), "nodeName: n0"),
		runningPod("web-7b-x", owned("apps/v1", "ReplicaSet", "web-7b"), "nodeName: n0, priorityClassName: unlisted, priority: 5"))...)
	w.Delete(w.Engine().Node("n0"))
	w.Settle()
	all := w.Workloads("default")
	for i, want := range []string{"", "custom-0@n1", "db-0@n1", "web-0@n1"} {
		expect(t, w, all[i], want)
	}
	if all[1].Unchecked == "" || all[3].Kind != kinds.Deployment {
		t.Errorf("%s is checked, or %s is no Deployment", all[1], all[3])
	}
}

func TestPodOnADeadNodeNeverFinishesTerminating(t *testing.T) {
	w := wt.World(t, nodes(2)...)
	db := wt.Install(t, w, fixture.App{Kind: kinds.StatefulSet, Name: "db", Replicas: 1}.String())[0]
	w.EditNode("n0", func(node *v1.Node) {
		node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionUnknown}}
	})
	if err := w.Evict(db.Pods()[0]); err != nil {
		t.Fatal(err)
	}
	w.Settle()
	expect(t, w, db, "db-0@n0:terminating")
}

func TestNextPodIsTheOneCreatedNext(t *testing.T) {
	w := wt.World(t, nodes(1, fixture.Classes)...)
	spread := strings.Replace(fixture.Spread("db", fixture.Zone), "maxSkew", "matchLabelKeys: [apps.kubernetes.io/pod-index], maxSkew", 1)
	db := wt.Install(t, w, fixture.App{Kind: kinds.StatefulSet, Name: "db", Replicas: 2, Spec: fixture.Claims, Pod: "priorityClassName: high, " + spread}.String())[0]
	pod, err := w.NextPod(db)
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(pod.Name, " ", *pod.Spec.Priority, " ", pod.Spec.Volumes[0].PersistentVolumeClaim.ClaimName,
		pod.Spec.TopologySpreadConstraints[0].LabelSelector.MatchExpressions[0].Values)
	if want := "db-2 1000 data-db-2[2]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestApplyOutwaitsItsOwnTerminatingPod(t *testing.T) {
	app := fixture.App{Kind: kinds.StatefulSet, Name: "db", Replicas: 1}
	leaving := `deletionTimestamp: "2025-01-01T00:00:00Z", ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: u, controller: true}]`
	w := wt.World(t, nodes(1, app.String(), runningPod("db-0", leaving, "nodeName: n0"))...)
	app.Version++
	expect(t, w, wt.Install(t, w, app.String())[0], "db-0@n0")
}
