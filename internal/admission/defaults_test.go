package admission_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/berth-scheduler/berth/internal/admission"
)

func TestDefaultWritesNothingThatATemplateShares(t *testing.T) {
	original := parse(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {strategy: {rollingUpdate: {}}, template: {spec: {
  resources: {requests: {cpu: 100u}}, initContainers: [{name: first, image: a}],
  containers: [{name: main, image: a, ports: [{containerPort: 80}], resources: {limits: {cpu: 100u}},
    env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: B, valueFrom: {fileKeyRef: {key: b}}}],
    livenessProbe: {httpGet: {port: 80}}, readinessProbe: {grpc: {port: 80}}, startupProbe: {}, lifecycle: {preStop: {httpGet: {port: 80}}}}],
  volumes: [{name: a}, {name: b, secret: {}}, {name: c, projected: {sources: [{serviceAccountToken: {path: t}}]}}]}}}}`).(*appsv1.Deployment)
	before, sharer := original.DeepCopy(), new(*original)
	admission.Default(sharer)
	if diff := cmp.Diff(before, original); diff != "" {
		t.Errorf("the original changed:\n%s", diff)
	}
	if cmp.Equal(before, sharer) {
		t.Error("nothing was defaulted")
	}
}
