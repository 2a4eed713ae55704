package adapter

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/kinds"
)

func TestAPodsFieldIsTracedToTheResources(t *testing.T) {
	const term = "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution"
	extra := postgres(`affinity: {podAntiAffinityType: required, additionalPodAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack}]}}`)
	for _, c := range []struct {
		resource    string
		set         int
		field, want string
	}{
		{"argo-rollouts", 0, "spec.containers[0].resources.requests.cpu", "checkout spec.template.spec.containers[0].resources.requests.cpu"},
		{"cloudnative-pg", 0, "spec.containers[0].resources.requests.memory", "orders-db spec.resources.requests.memory"},
		{"cloudnative-pg", 0, "spec.tolerations[0].key", "orders-db spec.affinity.tolerations[0].key"},
		{"cloudnative-pg", 0, "spec.priorityClassName", "orders-db spec.priorityClassName"},
		{extra, 0, term + "[0]", ""},
		{extra, 0, term + "[1].topologyKey", "x spec.affinity.additionalPodAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].topologyKey"},
		{"strimzi", 0, "spec.tolerations", "brokers spec.template.pod.tolerations"},
		{"strimzi", 1, "spec.tolerations", "events spec.kafka.template.pod.tolerations"},
		{"strimzi", 0, "spec.nodeSelector", ""},
		{"eck", 1, "spec.nodeSelector[disk]", "logs spec.nodeSets[1].podTemplate.spec.nodeSelector.disk"},
	} {
		got := ""
		if f, ok := expand(t, c.resource).Sets[c.set].Locate("spec.template." + c.field); ok {
			got = f.Object.GetName() + " " + f.Path.String()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.field, got, c.want)
		}
	}
}

func TestAnEditToASetBecomesOneToTheResource(t *testing.T) {
	lessMemory := func(s *kinds.PodSet) {
		s.Template.Spec.Containers[0].Resources.Requests[v1.ResourceMemory] = resource.MustParse("1Gi")
	}
	tolerate := func(s *kinds.PodSet) {
		s.Template.Spec.Tolerations = append(s.Template.Spec.Tolerations, v1.Toleration{Key: "new"})
	}
	for _, c := range []struct {
		resource string
		set      int
		edit     func(*kinds.PodSet)
		want     []string // in the edited objects; none if it cannot be done
	}{
		{"cloudnative-pg", 0, lessMemory, []string{`"resources":{"requests":{"cpu":"1","memory":"1Gi"}}`}},
		{"cloudnative-pg", 0, tolerate, []string{`"value":"data"},{"key":"new"}]`}},
		{"cloudnative-pg", 0, func(s *kinds.PodSet) { s.Template.Spec.NodeSelector = nil }, []string{`"affinity":{"podAntiAffinityType"`}},
		{"cloudnative-pg", 0, func(s *kinds.PodSet) { s.Claims[1].Spec.StorageClassName = new("slow") }, []string{`"walStorage":{"size":"10Gi","storageClass":"slow"}`}},
		{"cloudnative-pg", 0, func(s *kinds.PodSet) {
			s.Template.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].TopologyKey = "rack"
		}, []string{`"enablePodAntiAffinity":false`, `"additionalPodAntiAffinity":{"required`, `"topologyKey":"rack"`}},
		{"cloudnative-pg", 0, func(s *kinds.PodSet) { s.Template.Spec.HostNetwork = true }, nil},
		{"eck", 0, lessMemory, []string{`"podTemplate":{"spec":{"containers":[{"name":"elasticsearch","resources":{"requests":{"memory":"1Gi"}}}]}}`}},
		{"strimzi", 0, tolerate, []string{`"kind":"KafkaNodePool"`, `"tolerations":[{"key":"new"}]`}},
		{"strimzi", 0, func(s *kinds.PodSet) { s.Template.Spec.Affinity.NodeAffinity = nil }, nil},
		{"leaderworkerset", 1, func(s *kinds.PodSet) { s.Replicas = 2 }, []string{`"replicas":1`}},
	} {
		s := expand(t, c.resource).Sets[c.set]
		after := s.PodSet
		after.Template, after.Claims = after.Template.DeepCopy(), slices.Clone(after.Claims)
		c.edit(&after)
		changes, ok := s.Edit(&s.PodSet, &after)
		if ok != (c.want != nil) {
			t.Errorf("%s: for %v, got %v", c.resource, c.want, ok)
		}
		if !ok {
			continue
		}
		edited := changes[0].Object.DeepCopy()
		for _, change := range changes {
			change.Apply(edited)
		}
		text, _ := json.Marshal(edited)
		for _, want := range c.want {
			if !strings.Contains(string(text), want) {
				t.Errorf("%s: no %s in %s", c.resource, want, text)
			}
		}
	}
}

func TestOnlyTheChangeIsAppliedToWhatRuns(t *testing.T) {
	var running v1.PodTemplateSpec
	if err := yaml.Unmarshal([]byte(`spec:
  containers: [{name: postgres, resources: {requests: {cpu: 1}}}, {name: backup, resources: {requests: {memory: 1Gi}}}]
  tolerations: [{key: own}, {key: added}]
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {older: rule}}}]}}`), &running); err != nil {
		t.Fatal(err)
	}
	set := func(cpu, affinity string) *Set {
		return expand(t, postgres(`instances: 0, resources: {requests: {cpu: `+cpu+`}}, affinity: {`+affinity+`}`)).Sets[0]
	}
	const was = `podAntiAffinityType: required, tolerations: [{key: own}]`
	live := set("1", was).Observed(&running, false)
	for _, c := range []struct {
		next *Set
		want string
	}{
		{set("1", was), "1/1Gi, \"RollingUpdate\"\n  tolerates own=\n  tolerates added=\n  shuns by kubernetes.io/hostname: older=rule"},
		{set("2", `podAntiAffinityType: required, topologyKey: rack`), "2/1Gi, \"RollingUpdate\"\n  tolerates added=\n  shuns by rack: older=rule"},
		{set("1", `tolerations: [{key: other}]`), "1/1Gi, \"RollingUpdate\"\n  tolerates other=\n  tolerates added=\n  avoids 100 by kubernetes.io/hostname: cnpg.io/cluster in (x),cnpg.io/podRole in (instance)"},
	} {
		if got := summary(&Expansion{Sets: []*Set{c.next.After(live)}}); got != "Cluster/x: 0 of "+c.want {
			t.Errorf("got %s\nwant %s", got, c.want)
		}
	}
}

func TestWhatAChangeRollsOut(t *testing.T) {
	canary := objects(t, "argo-rollouts")[0]
	text, _ := json.Marshal(canary)
	service := resourceOf("ray.io/v1", "RayService", `rayClusterConfig: {`+rayCluster+`}`)
	for _, c := range []struct{ resource, old, new, want string }{
		{string(text), "4.2", "4.3", "avoids 80 by kubernetes.io/hostname: app=checkout & rollouts-pod-template-hash"},
		{service, "image: c", "image: d", `"RollingUpdate" +100% in waves`},
		{service, "spec: {containers", "spec: {tolerations: [{key: a}], containers", `1 of 1/0, ""`},
		{resourceOf("kibana.k8s.elastic.co/v1", "Kibana", `version: 9.0.0`), "9.0.0", "9.1.0", `"Recreate"`},
	} {
		next := expand(t, strings.Replace(c.resource, c.old, c.new, 1)).Sets[0].After(expand(t, c.resource).Sets[0])
		if got := summary(&Expansion{Sets: []*Set{next}}); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s", c.new, got)
		}
	}
}

func TestAVPAOverwritesRequests(t *testing.T) {
	for _, c := range [][2]string{
		{``, `{"limits":{"memory":"16Gi"},"requests":{"cpu":"2","memory":"8Gi"}}`},
		{`{containerName: "*", mode: "Off"}`, `{"limits":{"memory":"2Gi"},"requests":{"memory":"1Gi"}}`},
		{`{containerName: "*", mode: "Off"}, {containerName: c, maxAllowed: {memory: 3Gi}, controlledResources: [memory]}`, `{"limits":{"memory":"6Gi"},"requests":{"memory":"3Gi"}}`},
		{`{containerName: c, controlledValues: RequestsOnly, minAllowed: {cpu: 3}}`, `{"limits":{"memory":"2Gi"},"requests":{"cpu":"3","memory":"2Gi"}}`},
	} {
		vpa, err := ReadVPA(objects(t, `{kind: VerticalPodAutoscaler, spec: {resourcePolicy: {containerPolicies: [`+c[0]+`]}},
			status: {recommendation: {containerRecommendations: [{containerName: c, target: {cpu: 2, memory: 8Gi}}]}}}`)[0])
		if err != nil {
			t.Fatal(err)
		}
		given := v1.ResourceRequirements{Requests: v1.ResourceList{"memory": resource.MustParse("1Gi")}, Limits: v1.ResourceList{"memory": resource.MustParse("2Gi")}}
		if got, _ := json.Marshal(vpa.Resize([]v1.Container{{Name: "c", Resources: given}}, nil)[0].Resources); string(got) != c[1] {
			t.Errorf("%s: got %s", c[0], got)
		}
	}
}
