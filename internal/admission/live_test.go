package admission_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// TestPlanOnALiveCluster runs the berth binary against real controllers, on
// what changes a pod or a cluster behind a manifest's back. Each case has a node of 4 CPUs.
func TestPlanOnALiveCluster(t *testing.T) {
	l := live{Cluster: kubetest.New(t), berth: kubetest.Berth(t)}
	_, err := l.StartControllers(t.Context(), kubetest.ControllerOptions{})
	kubetest.Must(t, err)
	_, err = l.StartScheduler(t.Context(), nil)
	kubetest.Must(t, err)
	_, err = l.StartKubelet(t.Context(), kubetest.KubeletOptions{})
	kubetest.Must(t, err)
	t.Run("autoscaled", l.testAutoscaled)
	t.Run("sidecar", l.testSidecar)
	t.Run("gpu", l.testGPUPool)
}

type live struct {
	*kubetest.Cluster
	berth string
}

// A forecast is what these tests read of a plan.
type forecast struct {
	Pods      []struct{ Status, Pool, Message string }
	Workloads []struct {
		Action     string
		Autoscaler struct{ Replicas, MaxReplicas int }
	}
	Assumptions []string
	exit        int
}

func (f forecast) expect(t *testing.T, want string) {
	t.Helper()
	var statuses []string
	for _, pod := range f.Pods {
		statuses = append(statuses, strings.TrimSuffix(pod.Status+"@"+pod.Pool, "@"))
	}
	slices.Sort(statuses)
	if got := fmt.Sprintf("%s %v exit %d", f.Workloads[0].Action, statuses, f.exit); got != want {
		t.Errorf("got %q, want %q\n%+v", got, want, f)
	}
}

func (f forecast) assumes(t *testing.T, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(f.Assumptions, "\n"), want) {
		t.Errorf("%q is not among the assumptions %q", want, f.Assumptions)
	}
}

func (l live) run(t *testing.T, stdin string, args ...string) (stdout []byte, exit int) {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), l.berth, args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+l.Kubeconfig), strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if exit = cmd.ProcessState.ExitCode(); exit != 0 && exit != 1 {
		t.Fatalf("berth %v: %v\n%s", args, err, &stderr)
	}
	return stdout, exit
}

func (l live) planWith(t *testing.T, namespace, manifest string, args ...string) (f forecast) {
	t.Helper()
	stdout, exit := l.run(t, string(manifestJSON(t, manifest)), append(args, "-n", namespace, "-f", "-", "-o", "json")...)
	kubetest.Must(t, json.Unmarshal(stdout, &f))
	f.exit = exit
	return f
}

// plan asks the live cluster and a snapshot of it, which must agree.
func (l live) plan(t *testing.T, namespace, manifest string) forecast {
	t.Helper()
	snapshot, _ := l.run(t, "", "snapshot")
	direct, saved := l.planWith(t, namespace, manifest, "plan"), l.planWith(t, namespace, manifest, "plan", "--snapshot", save(t, snapshot))
	if fmt.Sprint(direct) != fmt.Sprint(saved) {
		t.Errorf("live:     %+v\nsnapshot: %+v", direct, saved)
	}
	return direct
}

func save(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "objects.json")
	kubetest.Must(t, os.WriteFile(path, data, 0o600))
	return path
}

func (l live) kubectl(t *testing.T, args ...string) {
	t.Helper()
	_, err := l.Kubectl(t.Context(), args...)
	kubetest.Must(t, err)
}

func (l live) apply(t *testing.T, namespace, manifest string) {
	t.Helper()
	l.kubectl(t, "apply", "--validate=false", "-n", namespace, "-f", save(t, manifestJSON(t, manifest)))
}

// site makes a namespace and a node, both with the label site=name.
func (l live) site(t *testing.T, name string) {
	meta := name + ", labels: {site: " + name + "}"
	kubetest.Must(t, l.Load(t.Context(), parse(t, renamed(object("v1", "Namespace", ""), meta)),
		parse(t, renamed(object("v1", "Node", "status: {capacity: {cpu: 4, memory: 16Gi, pods: 110}}"), meta))))
}

func (l live) await(t *testing.T, namespace string, ready, unschedulable int) {
	t.Helper()
	kubetest.Must(t, kubetest.Eventually(t.Context(), func(ctx context.Context) error {
		pods, err := l.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		var got [2]int
		for _, pod := range pods.Items {
			if kubetest.IsReady(&pod) {
				got[0]++
			} else if slices.ContainsFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Reason == v1.PodReasonUnschedulable }) {
				got[1]++
			}
		}
		if got != [2]int{ready, unschedulable} || len(pods.Items) != ready+unschedulable {
			return fmt.Errorf("%d pods, %d ready and %d unschedulable", len(pods.Items), got[0], got[1])
		}
		return nil
	}))
}

func atSite(site, setting string) string {
	return fmt.Sprintf("nodeSelector: {site: %s}, containers: [{name: main, image: a, env: [{name: MODE, value: %s}], "+
		"readinessProbe: {httpGet: {port: 80}}, resources: {requests: {cpu: 500m}}}]", site, setting)
}

func (l live) testAutoscaled(t *testing.T) {
	const site = "autoscaled"
	l.site(t, site)
	l.apply(t, site, deployment("", atSite(site, "first")))
	l.apply(t, site, object("autoscaling/v2", "HorizontalPodAutoscaler", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: subject}, maxReplicas: 20}"))
	l.kubectl(t, "scale", "-n", site, "deployment/subject", "--replicas=3")
	l.await(t, site, 3, 0)

	l.plan(t, site, deployment("", atSite(site, "first"))).expect(t, "none [] exit 0")
	changed := l.plan(t, site, deployment("", atSite(site, "second")))
	changed.expect(t, "rollout [placed placed placed] exit 0")
	if peak := changed.Workloads[0].Autoscaler; peak.Replicas != 8 || peak.MaxReplicas != 20 {
		t.Errorf("at the autoscaler's maximum: %+v, want 8 of 20", peak)
	}
	l.kubectl(t, "scale", "-n", site, "deployment/subject", "--replicas=9")
	l.await(t, site, 8, 1)
}

// inject adds a sidecar of one CPU to pods that ask for it by annotation, which a snapshot drops.
func inject(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	switch pod := string(review.Request.Object.Raw); {
	case strings.Contains(pod, "hunter2"):
		review.Response.Allowed, review.Response.Result = false, &metav1.Status{Message: "hunter2 is a poor setting"}
	case strings.Contains(pod, "example.com/inject"):
		review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		review.Response.Patch = []byte(`[{"op": "add", "path": "/spec/containers/-", "value": {"name": "proxy", "image": "b", "resources": {"requests": {"cpu": "1"}}}}]`)
	}
	_ = json.NewEncoder(w).Encode(&review) // the API server reports a broken reply
}

func (l live) startWebhook(t *testing.T, site string) {
	pair, err := tls.LoadX509KeyPair(l.CertFile, l.KeyFile)
	kubetest.Must(t, err)
	authority, err := os.ReadFile(l.CertFile)
	kubetest.Must(t, err)
	webhook := httptest.NewUnstartedServer(http.HandlerFunc(inject))
	webhook.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	webhook.StartTLS()
	t.Cleanup(webhook.Close)
	l.apply(t, site, object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", fmt.Sprintf(`webhooks: [{
		name: inject.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 30, clientConfig: {url: %q, caBundle: %q},
		namespaceSelector: {matchLabels: {site: %s}}, rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]}]`,
		webhook.URL, base64.StdEncoding.EncodeToString(authority), site)))
	kubetest.Must(t, kubetest.Eventually(t.Context(), func(context.Context) error {
		if _, err := (server{Cluster: l.Cluster}).dryRun(t, podIn(t, site, "hunter2", oneContainer)); err == nil {
			return errors.New("the webhook is not called yet")
		}
		return nil
	}))
}

func (l live) testSidecar(t *testing.T) {
	const site = "meshed"
	l.site(t, site)
	l.startWebhook(t, site)
	meshed := func(replicas int, setting string) string {
		return strings.Replace(deployment(fmt.Sprintf("replicas: %d,", replicas), atSite(site, setting)), "{labels:", "{annotations: {example.com/inject: proxy}, labels:", 1)
	}
	exactly := func(manifest string) forecast { return l.planWith(t, site, manifest, "plan", "--dry-run=server") }

	guess := l.plan(t, site, meshed(3, "first"))
	guess.expect(t, "create [placed placed placed] exit 0")
	guess.assumes(t, "inject.example.com")
	exactly(meshed(3, "first")).expect(t, "create [pending placed placed] exit 1")
	exactly(workload("StatefulSet", claimTemplate, mounting)).expect(t, "create [pending] exit 1") // there is no StorageClass
	denied := exactly(meshed(1, "hunter2"))
	denied.expect(t, "create [rejected] exit 1")
	if message := denied.Pods[0].Message; !strings.Contains(message, "$MODE is a poor setting") {
		t.Errorf("refusal: %s", message)
	}
	l.await(t, site, 0, 0)

	l.apply(t, site, meshed(1, "first"))
	l.await(t, site, 1, 0)
	scaled := l.plan(t, site, meshed(3, "first"))
	scaled.expect(t, "scale [pending placed] exit 1")
	scaled.assumes(t, "container proxy")
	exactly(meshed(3, "first")).expect(t, "scale [pending placed] exit 1")
	l.apply(t, site, meshed(3, "first"))
	l.await(t, site, 2, 1)
}

const nodePoolDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nodepools.karpenter.sh}
spec:
  group: karpenter.sh
  scope: Cluster
  names: {kind: NodePool, plural: nodepools}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

func (l live) testGPUPool(t *testing.T) {
	const site = "training"
	l.site(t, site)
	l.apply(t, site, nodePoolDefinition)
	l.kubectl(t, "wait", "--for=condition=Established", "--timeout=2m", "crd/nodepools.karpenter.sh")
	l.apply(t, site, object("karpenter.sh/v1", "NodePool", `spec: {limits: {nvidia.com/gpu: 2}, template: {metadata: {labels: {accelerator: a10g}}, spec: {
		requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [g5]}], taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}}}`))
	const (
		training  = "nodeSelector: {accelerator: a10g}, containers: [{name: main, image: a, resources: {limits: {nvidia.com/gpu: 1}}}], "
		tolerates = "tolerations: [{key: nvidia.com/gpu, operator: Exists}]"
	)
	l.plan(t, site, deployment("replicas: 2,", training+tolerates)).expect(t, "create [needs-node@subject needs-node@subject] exit 0")
	l.plan(t, site, deployment("replicas: 3,", training+tolerates)).expect(t, "create [needs-node@subject needs-node@subject pending] exit 1")
	l.plan(t, site, deployment("", training)).expect(t, "create [pending] exit 1")
}
