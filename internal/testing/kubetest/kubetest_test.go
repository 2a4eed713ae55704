package kubetest_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

const database = `
apiVersion: v1
kind: Node
metadata: {name: n1, labels: {topology.kubernetes.io/zone: a}}
status: {allocatable: {cpu: "4", memory: 8Gi, pods: "10"}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: disk}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop, uid: stale}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: db}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: done
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: stale}]
spec: {nodeName: n1, containers: [{name: c, image: c}]}
status: {phase: Succeeded}
`

func TestWorkloadRunsAndIsWiped(t *testing.T) {
	c, ctx := kubetest.New(t), t.Context()
	expect := func(want string, args ...string) {
		t.Helper()
		kubetest.Must(t, kubetest.Eventually(ctx, func(ctx context.Context) error {
			got, err := c.Kubectl(ctx, append([]string{"get", "-n", "shop"}, args...)...)
			if err == nil && got != want {
				err = fmt.Errorf("%v: got %q, want %q", args, got, want)
			}
			return err
		}))
	}
	scheduler, err := c.StartScheduler(ctx, nil)
	kubetest.Must(t, err)
	_, err = c.StartControllers(ctx, kubetest.ControllerOptions{NodeLifecycle: true})
	kubetest.Must(t, err)
	kubelet, err := c.StartKubelet(ctx, kubetest.KubeletOptions{Heartbeats: true})
	kubetest.Must(t, err)
	_, err = c.StartProvisioner(ctx)
	kubetest.Must(t, err)

	// The second round would collide with anything that Wipe left behind.
	for range 2 {
		kubetest.Must(t, c.Wipe(ctx))
		expect("", "pods,pvc,pv,nodes", "-o", "name")
		kubetest.Must(t, c.Load(ctx, fixture.Parse(t, database)...))
		expect("2", "statefulset/db", "-o", "jsonpath={.status.readyReplicas}")
		uid, err := c.Kubectl(ctx, "get", "-n", "shop", "statefulset/db", "-o", "jsonpath={.metadata.uid}")
		kubetest.Must(t, err)
		expect("Succeeded "+uid, "pod/done", "-o", "jsonpath={.status.phase} {.metadata.ownerReferences[0].uid}")
	}

	metrics, err := scheduler.Metrics(ctx)
	kubetest.Must(t, err)
	if !strings.Contains(metrics, "scheduler_scheduling_algorithm_duration_seconds_count") {
		t.Error("the scheduler's metrics lack its algorithm time")
	}

	kubelet.Kill("n1")
	expect("Unknown", "node/n1", "-o", `jsonpath={.status.conditions[?(@.type=="Ready")].status}`)

	c.StopAPIServer()
	kubetest.Must(t, c.StartAPIServer(ctx))
	expect("node/n1\n", "nodes", "-o", "name")
}
