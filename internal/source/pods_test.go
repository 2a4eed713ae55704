package source

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
)

func TestReplicasShareAShapeAndLoseNothing(t *testing.T) {
	pod := func(n int, owner, node, pin string) string {
		return fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p%d","namespace":"a","uid":"u%[1]d","creationTimestamp":"2026-01-01T00:00:0%[1]dZ",
			"ownerReferences":[{"kind":%q,"name":"o","controller":true}]},"spec":{"nodeName":%q,"affinity":{"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":
			{"nodeSelectorTerms":[{"matchFields":[{"key":"metadata.name","operator":"In","values":[%q]}]}]}}}},"status":{"startTime":"1970-01-01T00:00:0%[1]dZ",
			"conditions":[{"type":"DisruptionTarget","lastTransitionTime":"2026-02-01T00:00:0%[1]dZ"},{"type":"Ready","lastTransitionTime":"2026-03-01T00:00:0%[1]dZ"}],
			"initContainerStatuses":[{"name":"i","restartCount":%[1]d}],"containerStatuses":[{"name":"a","restartCount":0},{"name":"b","restartCount":%[5]d}]}}`, n, owner, node, pin, 7*n)
	}
	texts := []string{
		pod(0, "DaemonSet", "n0", "n0"), pod(1, "DaemonSet", "n1", "n1"), pod(2, "DaemonSet", "node-2", "node-2"),
		pod(3, "DaemonSet", "n3", "elsewhere"), pod(4, "DaemonSet", "", "n4"), pod(5, "DaemonSet", "n5", "n5"),
		pod(6, "Job", "n6", "n6"), pod(7, "Job", "n7", "n7"),
	}
	pods := snapshotOf(t, strings.Join(texts, "\n")).Pods
	for i, text := range texts {
		want := &v1.Pod{}
		if err := json.Unmarshal([]byte(text), want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, pods[i].Whole()); diff != "" {
			t.Errorf("pod %d differs:\n%s", i, diff)
		}
		if shares := pods[i].Shape == pods[0].Shape; shares != (i < 3 || i == 5) {
			t.Errorf("pod %d has the shape of the first: %v", i, shares)
		}
		if shape := pods[i].Shape; shape.Name+shape.Spec.NodeName != "" || !shape.CreationTimestamp.IsZero() || shape.Status.StartTime != nil {
			t.Errorf("the shape of pod %d has kept some of its identity", i)
		}
	}
}

func TestOrdinalsKeepTheirOwnLabelsAndClaims(t *testing.T) {
	var texts []string
	for n := range 6 {
		texts = append(texts, fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"db-%d","namespace":"a",
			"labels":{"app":"db","statefulset.kubernetes.io/pod-name":"db-%[1]d","apps.kubernetes.io/pod-index":"%[1]d","batch.kubernetes.io/job-completion-index":"%d"},
			"annotations":{"batch.kubernetes.io/job-completion-index":"%d"}},"spec":{"containers":[{"name":"a"}],"volumes":[{"name":"tmp","emptyDir":{}},
			{"name":"data","persistentVolumeClaim":{"claimName":"data-db-%[1]d"}},{"name":"all","persistentVolumeClaim":{"claimName":"all-%d","readOnly":true}}]}}`, n, n/2, n%2))
	}
	pods := snapshotOf(t, strings.Join(texts, "\n")).Pods
	for i, text := range texts {
		want := &v1.Pod{}
		if err := json.Unmarshal([]byte(text), want); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, pods[i].Whole()); diff != "" {
			t.Errorf("pod %d differs:\n%s", i, diff)
		}
		if &pods[i].Shape.Spec.Containers[0] != &pods[0].Shape.Spec.Containers[0] {
			t.Errorf("pod %d has its own containers", i)
		}
	}
}
