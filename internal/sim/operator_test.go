package sim_test

import (
	"fmt"
	"testing"

	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func operatorPod(name, node, cpu, labels string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata:
  {namespace: default, name: %s, labels: {%s}, ownerReferences: [{apiVersion: example.com/v1, kind: Cluster, name: db, uid: db, controller: true}]}
spec: {nodeName: %s, containers: [{name: main, image: main, resources: {requests: {cpu: %s}}}]}
---`, name, labels, node, cpu)
}

func TestAnOperatorsPodsComeBackEachAsItWas(t *testing.T) {
	w := simtest.World(t, fixture.Nodes("a1"), fixture.Node{Name: "b1", Zone: "b", CPU: 1}.String(),
		operatorPod("large", "a1", "3", ""), operatorPod("small", "a1", "1", ""))
	for range 2 {
		undo := w.Checkpoint()
		w.Delete(w.Engine().Node("a1"))
		w.Settle()
		large, small := w.Pod("default", "large"), w.Pod("default", "small")
		if large.Status != sim.Pending || small.Node != "b1" || len(small.Workload.Pods()) != 2 {
			t.Errorf("large is %s, and small is on %q", large.Status, small.Node)
		}
		undo()
	}
}

func TestAnOperatorsPodComesBackAfterPreemption(t *testing.T) {
	w := simtest.World(t, fixture.Classes, fixture.Nodes("a1", "b1"), operatorPod("db-1", "a1", "3", ""))
	simtest.Install(t, w, fixture.App{Name: "api", Replicas: 1, Millicores: 3000, Pod: "priorityClassName: high, nodeSelector: {" + fixture.Host + ": a1}"}.String())
	if p := w.Pod("default", "db-1"); p == nil || p.Node != "b1" {
		t.Errorf("got %+v", p)
	}
}

func TestAPrimarySwitchesOverBeforeItIsEvicted(t *testing.T) {
	const primary, standby = "app: primary, cnpg.io/instanceRole: primary", "cnpg.io/instanceRole: replica"
	const budget = `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: default, name: primary}
spec: {minAvailable: 1, selector: {matchLabels: {cnpg.io/instanceRole: primary}}}
---`
	for _, c := range []struct {
		about, others string
		evicted       bool
	}{
		{"a standby elsewhere", operatorPod("db-2", "b1", "1", standby), true},
		{"no standby", "", false},
		{"one on a cordoned node", operatorPod("db-2", "a2", "1", standby), false},
		{"one beside it", operatorPod("db-2", "b1", "1", standby) + operatorPod("db-3", "a1", "1", standby), false},
	} {
		w := simtest.World(t, fixture.Nodes("a1", "a2", "b1"), budget, operatorPod("db-1", "a1", "1", primary)+c.others)
		w.Cordon("a1")
		w.Cordon("a2")
		if err := w.Evict(w.Pod("default", "db-1")); (err == nil) != c.evicted {
			t.Errorf("%s: got %v", c.about, err)
		}
		if c.evicted && w.Pod("default", "db-2").EvictionRefusal() == nil {
			t.Errorf("%s: no budget guards the new primary", c.about)
		}
	}
}
