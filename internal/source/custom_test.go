package source

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

const aPrometheus = `apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: main, namespace: default, annotations: {note: hunter2}}
spec:
  replicas: 2
  remoteWrite: [{url: hunter2}]
  podMetadata: {labels: {team: ops}, annotations: {token: hunter2}}
  containers: [{name: proxy, args: [hunter2], env: [{name: KEY, value: hunter2}], resources: {requests: {cpu: 25m}}}]
  volumes: [{name: key, secret: {secretName: hunter2}}]
`

func TestLiveCustomResources(t *testing.T) {
	r := rig{kubetest.New(t)}
	apply := func(text string) {
		path := t.TempDir() + "/object.yaml"
		kubetest.Must(t, os.WriteFile(path, []byte(text), 0o600))
		kubetest.Must(t, kubetest.Eventually(t.Context(), func(ctx context.Context) error {
			_, err := r.Kubectl(ctx, "apply", "-f", path)
			return err
		}))
	}
	apply(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: prometheuses.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: Prometheus, plural: prometheuses}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`)
	apply(aPrometheus)

	whole := r.read(t, Live{})
	saved := written(t, whole, WriteYAML)
	requireSame(t, "saved", whole, snapshotOf(t, saved))
	if !bytes.Contains(saved, []byte("cpu: 25m")) || !bytes.Contains(saved, []byte("team: ops")) || bytes.Contains(saved, []byte("hunter2")) {
		t.Errorf("the snapshot is:\n%s", saved)
	}

	r.kubectl(t, "apply", "-k", "../../deploy/reader")
	r.grant(t, "reader", "berth-reader")
	requireSame(t, "as berth-reader", whole, r.read(t, Live{Config: r.as("reader")}))

	// Only the kind that is served can be missed.
	r.kubectl(t, "create", "clusterrole", "minimal", "--verb", "list", "--resource", "nodes,pods")
	r.grant(t, "minimal", "minimal")
	gaps := fmt.Sprint(r.read(t, Live{Config: r.as("minimal")}).Gaps)
	if !strings.Contains(gaps, "no permission to list prometheuses.monitoring.coreos.com") || strings.Contains(gaps, "alertmanagers") || strings.Contains(gaps, "rollouts.argoproj.io") {
		t.Errorf("the gaps are:\n%s", gaps)
	}
}
