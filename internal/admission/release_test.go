package admission_test

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/release"
)

func TestPodLevelDefaultsByRelease(t *testing.T) {
	const (
		bare    = "resources: {limits: {memory: 1Gi}}, containers: [{name: a, image: a}]"
		limited = "resources: {requests: {cpu: 2}}, containers: [" +
			"{name: a, image: a, resources: {limits: {cpu: 500m}, requests: {memory: 100Mi}}}, {name: b, image: b, resources: {limits: {cpu: 1}}}]"
		defaults = "{apiVersion: v1, kind: LimitRange, metadata: {name: l, namespace: ranged}, spec: {limits: [{type: Container, defaultRequest: {memory: 256Mi}}]}}"
	)
	for _, c := range []struct{ version, namespace, spec, want string }{
		{"1.33", "ranged", bare, "dropped"},
		{"1.36", "ranged", bare, "requests 0 1Gi, limits 0 1Gi"},
		{"1.37", "ranged", bare, "requests 0 256Mi, limits 0 1Gi"},
		{"1.34", "plain", limited, "requests 2 0, limits 0 0"},
		{"1.37", "plain", limited, "requests 2 100Mi, limits 2 0"},
	} {
		chain := newChain(parse(t, defaults))
		chain.Release, _ = release.Nearest(c.version)
		pod, err := chain.Admit(defaulted(podIn(t, c.namespace, "p", c.spec)).(*v1.Pod))
		if err != nil {
			t.Fatal(err)
		}
		got := "dropped"
		if r := pod.Spec.Resources; r != nil {
			got = fmt.Sprintf("requests %s %s, limits %s %s", r.Requests.Cpu(), r.Requests.Memory(), r.Limits.Cpu(), r.Limits.Memory())
		}
		if got != c.want {
			t.Errorf("in %s, %s: got %s, want %s", c.version, c.spec, got, c.want)
		}
	}
}

// datedSpecs are pods that only some releases take, with the first that does.
var datedSpecs = map[string]int{
	"resources: {requests: {cpu: 1}}":                     32,
	"tolerations: [{key: sla, operator: Gt, value: '9'}]": 99,
	"topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, " +
		"matchLabelKeys: [tier], labelSelector: {matchLabels: {tier: a}}}]": 34,
}

func TestValidationByRelease(t *testing.T) {
	for spec, first := range datedSpecs {
		obj := defaulted(parse(t, deployment("", spec+", "+oneContainer)))
		if errs := admission.Validate(obj); len(errs) > 0 {
			t.Errorf("%s is refused whatever the release: %v", spec, errs)
		}
		for _, r := range release.All() {
			if errs := admission.ValidateFor(r, obj); (len(errs) == 0) != (r.Minor >= first) {
				t.Errorf("in %s, %s: %v", r, spec, errs)
			}
		}
	}
}
