package admission_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

const oneContainer = "containers: [{name: main, image: a}], "

func parse(t testing.TB, document string) runtime.Object {
	t.Helper()
	return fixture.Parse(t, string(manifestJSON(t, document)))[0]
}

func manifestJSON(t testing.TB, document string) []byte {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(document))
	kubetest.Must(t, err)
	return data
}

func object(apiVersion, kind, fields string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: subject}, %s}", apiVersion, kind, fields)
}

func workload(kind, spec, podSpec string) string {
	return object("apps/v1", kind, fmt.Sprintf("spec: {%s selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a, track: blue}}, spec: {%s}}}", spec, podSpec))
}

func deployment(spec, podSpec string) string { return workload("Deployment", spec, podSpec) }

func job(spec, podSpec string) string {
	return object("batch/v1", "Job", fmt.Sprintf("spec: {%s template: {spec: {%s}}}", spec, podSpec))
}

func barePod(spec string) string { return object("v1", "Pod", "spec: {"+spec+"}") }

func podIn(t testing.TB, namespace, name, spec string) *v1.Pod {
	pod := parse(t, barePod(spec)).(*v1.Pod)
	pod.Namespace, pod.Name = namespace, name
	return pod
}

func newChain(objects ...runtime.Object) *admission.Chain {
	chain := admission.NewChain()
	for _, obj := range objects {
		chain.Apply(defaulted(obj))
	}
	return chain
}

// flatten replaces each List, which lets its items share YAML anchors, by those items.
func flatten(t testing.TB, objects []runtime.Object) (flat []runtime.Object) {
	for _, obj := range objects {
		list, ok := obj.(*v1.List)
		if !ok {
			flat = append(flat, obj)
			continue
		}
		for _, item := range list.Items {
			flat = append(flat, fixture.Parse(t, string(item.Raw))...)
		}
	}
	return flat
}
