package serve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// This fails if the engine comes to read a field that the trimmer drops.
func TestTrimmingChangesNoDecision(t *testing.T) {
	for _, recording := range fixture.Recordings(t) {
		whole, trimmed := engine.New(nil), engine.New(nil)
		var trimmer trimmer
		trim := func(o object) object {
			o = o.DeepCopyObject().(object)
			trimmer.trim(o)
			return o
		}
		for _, o := range fixture.Read(t, recording.Cluster) {
			admission.Default(o)
			whole.Apply(o)
			trimmed.Apply(trim(o.(object)))
		}
		for _, o := range fixture.Read(t, recording.Probes) {
			admission.Default(o)
			probe := o.(*v1.Pod)
			if diff := cmp.Diff(answers(whole, probe), answers(trimmed, trim(probe).(*v1.Pod))); diff != "" {
				t.Errorf("%s, %s (-whole +trimmed):\n%s", recording.Name, probe.Name, diff)
			}
		}
	}
}

func answers(c *engine.Cluster, pod *v1.Pod) []string {
	decision := c.Decide(pod)
	all := []string{decision.Node}
	if decision.Failure != nil {
		all = append(all, decision.Failure.Message())
	}
	for _, victim := range decision.Victims {
		all = append(all, victim.Name)
	}
	for _, verdict := range c.Trace(pod) {
		all = append(all, fmt.Sprint(verdict))
	}
	return all
}

func TestTrimmedReplicasShareMemoryAndHoldNoSecrets(t *testing.T) {
	var trimmer trimmer
	replica := func(name string) *v1.Pod {
		pod := rigPod("default", "web", 100)
		pod.Name, pod.Spec.NodeName = name, "node-of-"+name
		pod.Annotations = map[string]string{v1.LastAppliedConfigAnnotation: "hunter2"}
		pod.Spec.Containers[0].Env = []v1.EnvVar{{Name: "PASSWORD", Value: "hunter2"}}
		pod.Spec.Containers[0].Args = []string{"--password=hunter2", name}
		pod.Spec.Volumes = []v1.Volume{{Name: "kube-api-access-" + name, VolumeSource: v1.VolumeSource{Projected: &v1.ProjectedVolumeSource{}}}}
		trimmer.trim(pod)
		return pod
	}
	a, b := replica("a"), replica("b")
	if &a.Spec.Containers[0] != &b.Spec.Containers[0] || b.Spec.NodeName != "node-of-b" {
		t.Errorf("replicas should share containers and keep their nodes:\n%v\n%v", a, b)
	}
	if strings.Contains(a.String(), "hunter2") {
		t.Errorf("a secret survived: %v", a)
	}
}
