package sim_test

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/berth-scheduler/berth/internal/kinds"
	. "github.com/berth-scheduler/berth/internal/sim"
	wt "github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func TestTemplatesThatShareContainersAllKeepThem(t *testing.T) {
	const controller = `{apiVersion: v1, kind: ReplicationController, metadata: {name: %[1]s},
 spec: {template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: app}]}}}}`
	w := wt.World(t, nodes(1, fmt.Sprintf(controller, "a"), fmt.Sprintf(controller, "b"))...)
	for _, name := range []string{"a", "b"} {
		containers := w.Workload(Ref{Namespace: "default", Kind: kinds.ReplicationController, Name: name}).Template().Spec.Containers
		if len(containers) != 1 || containers[0].ImagePullPolicy == "" {
			t.Errorf("%s has the containers %v", name, containers)
		}
	}
}

// Replicas get their records when first asked for, which may be within a what-if.
func TestUndoLeavesEachReplicaOneRecord(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: web-%d, labels: {app: web},
 ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]}, spec: {nodeName: n%[1]d, containers: [{name: app, image: app}]}}`
	w := wt.World(t, nodes(3, fmt.Sprintf(pod, 0), fmt.Sprintf(pod, 1), fmt.Sprintf(pod, 2))...)
	web := w.Workloads("")[0]
	if web.Ready() != 3 || web.Terminating() != 0 || w.Pod("default", "web-3") != nil {
		t.Fatalf("%d are ready and %d terminating", web.Ready(), web.Terminating())
	}
	undo := w.Checkpoint()
	w.Scale(web, 1)
	last := w.Pod("default", "web-2")
	w.Settle()
	if len(web.Pods()) != 1 {
		t.Errorf("scaling left %d pods", len(web.Pods()))
	}
	undo()
	expect(t, w, web, "web-0@n0 web-1@n1 web-2@n2")
	if web.Pods()[2] != last || w.PodsOn("n2")[0] != last {
		t.Error("a pod has two records")
	}
}

func TestNextShapesAgreeWithNextShape(t *testing.T) {
	documents := nodes(1)
	for i := range 40 {
		app := fixture.App{Kind: []string{kinds.Deployment, kinds.StatefulSet}[i%2], Name: fmt.Sprint("app-", i), Replicas: 2}
		if i%3 == 0 {
			app.Pod = "priorityClassName: absent"
		}
		documents = append(documents, app.String())
	}
	together, alone := wt.World(t, documents...), wt.World(t, documents...)
	all := together.NextShapes(together.Workloads(""))
	for i, wl := range alone.Workloads("") {
		shape, refusal := alone.NextShape(wl)
		if refused := wl.Template().Spec.PriorityClassName != ""; refused != (all[i].Refusal != nil) || !reflect.DeepEqual(all[i], Next{shape, refusal}) {
			t.Errorf("%s: got %v, want %v and %v", wl, all[i], shape, refusal)
		}
	}
}

func TestDaemonSetKnowsThePodsThatHaveNoRecordsYet(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: agent-%d, labels: {app: agent},
 ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, controller: true}]}, spec: {nodeName: n%[1]d, containers: [{name: app, image: app}]}}`
	const set = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent},
 spec: {selector: {matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: app, image: app}]}}}}`
	w := wt.World(t, nodes(4, set, fmt.Sprintf(pod, 0), fmt.Sprintf(pod, 1), fmt.Sprintf(pod, 2))...)
	agent := wt.Install(t, w, set)[0]
	var made []string
	for _, p := range agent.Pods() {
		if p.New {
			made = append(made, p.Node)
		}
	}
	if agent.Active() != 4 || fmt.Sprint(made) != "[n3]" {
		t.Errorf("it has %d pods, with new ones on %v", agent.Active(), made)
	}
}
