package admission_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

const (
	tolerant  = "tolerations: [{key: a, operator: Exists}], "
	onSSD     = "nodeSelector: {disk: ssd}, "
	newImage  = "containers: [{name: main, image: b}], "
	sidecared = "{spec: {template: {spec: {containers: [{name: main, env: [{name: A, value: b}]}, {name: extra, image: c}]}}}}"
)

// updates are applied by the real kubectl in TestAgainstServer. patch is another
// writer's change in between.
var updates = []struct {
	name, before, patch, after string
	rollsOut, refused          bool
}{
	{name: "unchanged", before: deployment("replicas: 2,", mounting+"volumes: [{name: data}]"), after: deployment("replicas: 2,", mounting+"volumes: [{name: data}]")},
	{name: "replicas left to an autoscaler", before: deployment("", oneContainer), patch: "{spec: {replicas: 7}}", after: deployment("", newImage), rollsOut: true},
	{name: "replicas no longer set", before: deployment("replicas: 3,", oneContainer), after: deployment("", oneContainer)},
	{name: "replicas null", before: deployment("", oneContainer), patch: "{spec: {replicas: 7}}", after: deployment("replicas: null,", oneContainer)},
	{name: "rules removed", before: deployment("", oneContainer+tolerant+onSSD), after: deployment("", oneContainer), rollsOut: true},
	{name: "others' additions kept", before: deployment("", oneContainer), patch: sidecared, after: deployment("", oneContainer)},
	{name: "to Recreate", before: deployment("", oneContainer), after: deployment("strategy: {type: Recreate},", oneContainer)},
	{name: "volume type", before: deployment("", oneContainer+"volumes: [{name: a}]"), after: deployment("", oneContainer+"volumes: [{name: a, hostPath: {path: /a}}]"), rollsOut: true},
	{name: "selector", before: deployment("", oneContainer), after: strings.ReplaceAll(deployment("", oneContainer), "app: a", "app: b"), refused: true},
	{name: "same claims", before: workload("StatefulSet", claimTemplate, mounting), after: workload("StatefulSet", "replicas: 2,"+claimTemplate, mounting)},
	{name: "larger claims", before: workload("StatefulSet", claimTemplate, mounting), after: workload("StatefulSet", strings.Replace(claimTemplate, "1Gi", "2Gi", 1), mounting), refused: true},
	{name: "same job", before: job("", runsOnce), after: job("parallelism: 2,", runsOnce)},
	{name: "job's template", before: job("", runsOnce), after: job("", runsOnce+onSSD), refused: true},
	{name: "suspended job's rules", before: job("suspend: true,", runsOnce), after: job("suspend: true,", runsOnce+onSSD), rollsOut: true},
	{name: "pod's image", before: barePod(oneContainer + tolerant), after: barePod(newImage + tolerant)},
	{name: "pod's selector", before: barePod(oneContainer), after: barePod(oneContainer + onSSD), refused: true},
}

func TestMergeKeepsACustomResourcesStatus(t *testing.T) {
	live := parse(t, object("karpenter.sh/v1", "NodePool", "spec: {weight: 1, limits: {cpu: 8}}, status: {nodes: 2}"))
	merged, err := delivery.Merge(live, manifestJSON(t, object("karpenter.sh/v1", "NodePool", "spec: {weight: 2}, status: {nodes: 0}")), false)
	kubetest.Must(t, err)
	want := manifestJSON(t, object("karpenter.sh/v1", "NodePool", "spec: {weight: 2, limits: {cpu: 8}}, status: {nodes: 2}"))
	if got := toJSON(t, merged.(*unstructured.Unstructured)); string(got) != string(want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestErrorsHoldNoEnvironmentValue(t *testing.T) {
	const secret = "hunter2"
	withEnv := func(env string) string {
		return "containers: [{name: main, image: a, env: [" + env + "]}], restartPolicy: Never"
	}
	live := defaulted(parse(t, job("", withEnv("{name: A, value: old}"))))

	_, err := delivery.Merge(live, manifestJSON(t, job("", withEnv("{value: "+secret+"}"))), false)
	if err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("merging a variable with no name: %v", err)
	}
	merged, err := delivery.Merge(live, manifestJSON(t, job("", withEnv("{name: A, value: "+secret+"}"))), false)
	kubetest.Must(t, err)
	if err := admission.ValidateUpdate(merged, live).ToAggregate(); err == nil || strings.Contains(err.Error(), secret) {
		t.Errorf("changing a job's template: %v", err)
	}
}
