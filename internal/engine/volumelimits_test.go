package engine_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// nodeForOneVolume is the node n1, which can attach one EBS volume.
func nodeForOneVolume(pods int) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Node
metadata: {name: n1}
status: {allocatable: {pods: "%d"}}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: n1}
spec: {drivers: [{name: ebs.csi.aws.com, allocatable: {count: 1}}]}
`, pods)
}

func TestAttachCountFollowsVolumeThatNamesAnotherClaim(t *testing.T) {
	objects := fixture.Parse(t, `
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: newcomer}
spec: {schedulerName: default-scheduler, volumes: [{name: v, awsElasticBlockStore: {volumeID: vol-2}}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: restored}
spec: {csi: {driver: ebs.csi.aws.com, volumeHandle: vol-1}, claimRef: {namespace: shop, name: former}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: shop, name: data}
spec: {volumeName: restored}
---`+nodeForOneVolume(10)+`---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: resident}
spec: {nodeName: n1, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}
`)
	newcomer, volume, cluster := objects[0].(*v1.Pod), objects[1], engine.New(nil)
	for _, o := range objects[1:] {
		cluster.Apply(o)
	}
	if node := cluster.Decide(newcomer).Node; node != "" {
		t.Fatalf("placed on %s, which can attach no more", node)
	}
	cluster.Delete(volume)
	if decision := cluster.Decide(newcomer); decision.Node != "n1" {
		t.Fatalf("refused although the volume is gone: %s", decision.Failure.Message())
	}
}

// The node is past its limit, so the newcomer passes only while the pod that it would evict keeps their volume attached.
func TestPreemptionCountsAVolumeSharedUnderAnotherName(t *testing.T) {
	objects := fixture.Parse(t, `
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: newcomer}
spec: {schedulerName: default-scheduler, priority: 10, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: imported}
spec: {csi: {driver: ebs.csi.aws.com, volumeHandle: vol-1}, claimRef: {namespace: shop, name: data}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: shop, name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {volumeName: imported}
---`+nodeForOneVolume(2)+`---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: sharer}
spec: {nodeName: n1, volumes: [{name: v, awsElasticBlockStore: {volumeID: vol-1}}]}
---
apiVersion: v1
kind: Pod
metadata: {namespace: shop, name: important}
spec: {nodeName: n1, priority: 20, volumes: [{name: v, awsElasticBlockStore: {volumeID: vol-2}}]}
`)
	cluster := engine.New(nil)
	for _, o := range objects[1:] {
		cluster.Apply(o)
	}
	const want = "0/1 nodes are available: 1 Too many pods. preemption: 0/1 nodes are available: 1 node(s) exceed max volume count."
	if decision := cluster.Decide(objects[0].(*v1.Pod)); decision.Node != "" || decision.Failure.Message() != want {
		t.Errorf("the node is %q, and the message %q", decision.Node, decision.Failure.Message())
	}
}
