package admission_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"

	compact "github.com/berth-scheduler/berth/internal/object"
)

const annotatedCluster = `
apiVersion: v1
kind: List
items:
- apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  metadata: {name: sandbox}
  handler: sandbox
  scheduling: {nodeSelector: {stage: live}, tolerations: [{key: sandbox, operator: Exists}]}
- apiVersion: v1
  kind: Namespace
  metadata: {name: selected, annotations: {scheduler.alpha.kubernetes.io/node-selector: "disk=ssd, stage=qa"}}
- apiVersion: v1
  kind: Namespace
  metadata:
    name: tolerant
    annotations:
      scheduler.alpha.kubernetes.io/node-selector: ""
      scheduler.alpha.kubernetes.io/defaultTolerations: '[{"key":"a","operator":"Exists"},{"key":"b","operator":"Equal","value":"x","effect":"NoSchedule"}]'
- apiVersion: v1
  kind: Namespace
  metadata:
    name: listed
    annotations:
      scheduler.alpha.kubernetes.io/tolerationsWhitelist: '[{"key":"a","operator":"Exists"},{"operator":"Exists","effect":"NoExecute","tolerationSeconds":300},{"key":"node.kubernetes.io/memory-pressure","operator":"Exists"}]'
- apiVersion: v1
  kind: Namespace
  metadata: {name: narrow, annotations: {scheduler.alpha.kubernetes.io/tolerationsWhitelist: '[{"key":"a","operator":"Exists"}]'}}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: critical, namespace: tolerant}
  spec: {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [system-node-critical]}]}}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: unscoped, namespace: listed}
  spec: {hard: {pods: 9}}
  status: {hard: {pods: 9}, used: {pods: 0}}
- {apiVersion: v1, kind: Namespace, metadata: {name: doomed}}
`

const guardCriticalClasses = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: ResourceQuota
  configuration:
    apiVersion: apiserver.config.k8s.io/v1
    kind: ResourceQuotaConfiguration
    limitedResources:
    - resource: pods
      matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}]
`

// TestPlatformsAgainstServer holds what the platforms turn on to a real API server that has it all.
func TestPlatformsAgainstServer(t *testing.T) {
	config := filepath.Join(t.TempDir(), "admission.yaml")
	kubetest.Must(t, os.WriteFile(config, []byte(guardCriticalClasses), 0o600))
	s := server{cases: 300, Cluster: kubetest.New(t, "--admission-control-config-file="+config,
		"--enable-admission-plugins=ExtendedResourceToleration,PodNodeSelector,PodTolerationRestriction")}
	objects := flatten(t, fixture.Parse(t, annotatedCluster))
	kubetest.Must(t, s.Load(t.Context(), objects...))
	kubetest.Must(t, s.Client.CoreV1().Namespaces().Delete(t.Context(), "doomed", metav1.DeleteOptions{}))
	objects = append(objects, s.get(t, objects[len(objects)-1]))

	pods := func(classes []string, namespaces ...string) func(generator) string {
		return func(g generator) string {
			return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: %s, labels: {app: a}}, spec: {%s}}", g.pick(namespaces...),
				g.podSpec()+g.maybe(2, "priorityClassName", g.pick(classes...))+g.maybe(6, "runtimeClassName", "sandbox"))
		}
	}
	t.Run("AKS", func(t *testing.T) {
		s.compareAdmission(t, newChain(append(objects, nodeOf(aks))...), pods([]string{`""`}, "default", "selected", "tolerant", "listed", "narrow", "doomed"),
			"admitted", "namespace node label selector", "whitelist", "being terminated")
	})
	t.Run("GKE", func(t *testing.T) {
		s.compareAdmission(t, newChain(append(objects, nodeOf(gke))...), pods([]string{"system-node-critical", "system-cluster-critical"}, "tolerant", "listed"),
			"admitted", "insufficient quota")
	})
}

// A label of each platform's nodes.
const (
	aks       = "kubernetes.azure.com/cluster"
	eks       = "eks.amazonaws.com/nodegroup"
	gke       = "cloud.google.com/gke-nodepool"
	openShift = "node.openshift.io/os_id"
	unknown   = "kubernetes.io/os"
)

func nodeOf(label string) *v1.Node {
	return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node", Labels: map[string]string{label: "x"}}}
}

// running returns a pod of namespace qa that a server stored on some day.
func running(t *testing.T, day int, spec string) *compact.Pod {
	pod := podIn(t, "qa", fmt.Sprint("old-", day), "priority: 0, "+spec)
	pod.CreationTimestamp = metav1.Date(2026, time.May, day, 0, 0, 0, 0, time.UTC)
	return new(compact.Split(pod))
}

func TestWhereANamespacesSelectorHolds(t *testing.T) {
	const upstream, project = "scheduler.alpha.kubernetes.io/node-selector", "openshift.io/node-selector"
	with, without := oneContainer+"nodeSelector: {stage: qa}", oneContainer
	for _, c := range []struct {
		platform, annotation string
		pods                 []string // oldest first
		enforced, assumed    bool
	}{
		{aks, upstream, nil, true, false},
		{aks, upstream, []string{without}, true, false},
		{aks, project, nil, false, false},
		{openShift, project, nil, true, false},
		{eks, upstream, nil, false, false},
		{eks, upstream, []string{with}, true, false},
		{unknown, upstream, nil, true, true},
		{unknown, project, nil, true, true},
		{unknown, upstream, []string{with, without}, false, true},
		{unknown, upstream, []string{without, with}, true, false},
	} {
		chain := newChain(nodeOf(c.platform), &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "qa", Annotations: map[string]string{c.annotation: "stage=qa"}}})
		for day, spec := range slices.Backward(c.pods) {
			chain.Witness(&v1.PodTemplateSpec{}, running(t, day+1, spec))
		}
		sent := podIn(t, "qa", "p", oneContainer)
		pod, err := chain.Admit(sent)
		kubetest.Must(t, err)
		if assumed := chain.Assumptions(sent); (pod.Spec.NodeSelector["stage"] == "qa") != c.enforced || (len(assumed) > 0) != c.assumed {
			t.Errorf("%+v: got selector %v, assuming %q", c, pod.Spec.NodeSelector, assumed)
		}
	}
}

func TestRunningPodsShowDeviceTolerations(t *testing.T) {
	const gpu = "containers: [{name: a, image: a, resources: {limits: {nvidia.com/gpu: 1}}}], "
	const tolerant = gpu + "tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]"
	for _, c := range []struct {
		platform, template, pod string
		want                    bool
	}{
		{eks, gpu, gpu, false},
		{eks, tolerant, tolerant, true},
		{unknown, gpu, tolerant, true},
		{unknown, tolerant, tolerant, false},
	} {
		chain := newChain(nodeOf(c.platform))
		chain.Witness(&v1.PodTemplateSpec{Spec: running(t, 1, c.template).Shape.Spec}, running(t, 1, c.pod))
		pod, err := chain.Admit(podIn(t, "qa", "p", gpu))
		kubetest.Must(t, err)
		if got := slices.ContainsFunc(pod.Spec.Tolerations, func(t v1.Toleration) bool { return t.Key == "nvidia.com/gpu" }); got != c.want {
			t.Errorf("%+v: got tolerations %v", c, pod.Spec.Tolerations)
		}
	}
}

func TestWhereCriticalPodsNeedAQuota(t *testing.T) {
	const critical = oneContainer + "priorityClassName: system-node-critical"
	for _, c := range []struct {
		platform, namespace string
		runsOne, refused    bool
	}{
		{gke, "qa", false, true},
		{gke, "qa", true, false},
		{gke, "other", true, true},
		{gke, "kube-system", false, false},
		{gke, "gmp-system", false, false},
		{eks, "qa", false, false},
	} {
		chain := newChain(nodeOf(c.platform))
		if c.runsOne {
			chain.Witness(nil, running(t, 1, critical))
		}
		_, err := chain.Admit(podIn(t, c.namespace, "p", critical))
		if r, ok := errors.AsType[*admission.Refusal](err); ok != c.refused || ok && r.Reason != admission.NoCoveringQuota {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
