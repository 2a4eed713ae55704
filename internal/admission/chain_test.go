package admission_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

func limitedChain(t testing.TB) *admission.Chain {
	return newChain(flatten(t, fixture.Parse(t, admissionCluster))...)
}

func TestSharedPartsAreNeverWritten(t *testing.T) {
	chain := limitedChain(t)
	for seed := range uint64(300) {
		pod := parse(t, generator{Rand: rand.New(rand.NewPCG(seed, 3))}.pod()).(*v1.Pod)
		before := pod.DeepCopy()
		admitted, err := chain.Admit(pod)
		completed := new(*pod)
		chain.Complete(completed)
		if diff := cmp.Diff(before, pod); diff != "" {
			t.Fatalf("seed %d: the pod changed:\n%s", seed, diff)
		}
		if err != nil {
			continue
		}
		if diff := specDiff(admitted, defaulted(completed)); diff != "" {
			t.Fatalf("seed %d: -Admit +Complete:\n%s", seed, diff)
		}
	}
}

func storedPod(t testing.TB) *v1.Pod {
	pod := podIn(t, "defaulted", "old", "priority: 5, priorityClassName: since-deleted, schedulerName: default-scheduler, "+
		"containers: [{name: main, image: a, resources: {requests: {memory: 1Gi}, limits: {memory: 1Gi}}, ports: [{containerPort: 80}]}]")
	pod.UID = "1"
	return pod
}

func TestCompleteLeavesAStoredPodAlone(t *testing.T) {
	chain, pod := limitedChain(t), storedPod(t)
	if allocations := testing.AllocsPerRun(10, func() { chain.Complete(pod) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
	if diff := cmp.Diff(storedPod(t), pod); diff != "" {
		t.Error(diff)
	}
}

func TestCompleteGoesOnPastAnObjection(t *testing.T) {
	pod := podIn(t, "default", "p", "priority: 7, runtimeClassName: missing, containers: [{name: main, resources: {limits: {cpu: 2}}}]")
	limitedChain(t).Complete(pod)
	if cpu := pod.Spec.Containers[0].Resources.Requests.Cpu(); *pod.Spec.Priority != 7 || cpu.Value() != 2 || len(pod.Spec.Tolerations) != 2 {
		t.Errorf("priority %d, cpu %s, tolerations %v", *pod.Spec.Priority, cpu, pod.Spec.Tolerations)
	}
}

func BenchmarkCompleteStored(b *testing.B) {
	chain, pod := limitedChain(b), storedPod(b)
	for b.Loop() {
		chain.Complete(pod)
	}
}

// The model is a set of names, copied at each checkpoint.
func TestQuotaFollowsChargesRefundsAndUndo(t *testing.T) {
	pods := make([]*v1.Pod, 12)
	for i := range pods {
		pods[i] = podIn(t, "team", fmt.Sprint("p", i), oneContainer)
	}
	for seed := range uint64(60) {
		dice, chain := rand.New(rand.NewPCG(seed, 4)), admission.NewChain()
		type state struct {
			present [12]bool
			hard    int
		}
		now := state{present: [12]bool{true, true, true}, hard: 5}
		setQuota := func() {
			status := []string{"", "status: {used: {pods: 3}}"}[dice.IntN(2)]
			chain.Apply(parse(t, renamed(object("v1", "ResourceQuota", fmt.Sprintf("spec: {hard: {pods: %d}}, %s", now.hard, status)), "q, namespace: team")))
		}
		setQuota()
		for _, pod := range pods[:3] {
			chain.Apply(pod)
		}
		var undos []func()
		for step := range 80 {
			switch i := dice.IntN(len(pods)); dice.IntN(10) {
			case 0:
				saved, undo := now, chain.Checkpoint()
				undos = append(undos, func() { now = saved; undo() })
			case 1:
				if len(undos) > 0 {
					undos[len(undos)-1]()
					undos = undos[:len(undos)-1]
				}
			case 2:
				now.hard = 2 + dice.IntN(6)
				setQuota()
			case 3, 4, 5:
				chain.Refund(pods[i])
				now.present[i] = false
			default:
				if now.present[i] {
					continue
				}
				used := strings.Count(fmt.Sprint(now.present), "true")
				err := chain.Charge(pods[i])
				if now.present[i] = used < now.hard; now.present[i] != (err == nil) || err != nil && !strings.Contains(err.Error(), fmt.Sprintf("used: pods=%d,", used)) {
					t.Fatalf("seed %d, step %d: %d of %d used, but got %v", seed, step, used, now.hard, err)
				}
			}
		}
	}
}

func TestClaims(t *testing.T) {
	class := func(name, created string) string {
		return renamed(object("storage.k8s.io/v1", "StorageClass", "provisioner: a"),
			name+", creationTimestamp: "+created+`, annotations: {storageclass.kubernetes.io/is-default-class: "true"}`)
	}
	chain := newChain(
		parse(t, class("a-old", "2024-01-01T00:00:00Z")), parse(t, class("b-new", "2025-01-01T00:00:00Z")),
		parse(t, object("v1", "LimitRange", "spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 5Gi}}]}")),
		parse(t, object("v1", "ResourceQuota", "spec: {hard: {b-new.storageclass.storage.k8s.io/requests.storage: 3Gi}}")),
	)
	const key = "b-new.storageclass.storage.k8s.io/requests.storage"
	for i, step := range []struct{ size, class, want string }{
		{"2Gi", "null", "class b-new"},
		{"2Gi", `""`, "class "},
		{"2Gi", "null", `persistentvolumeclaims "c2" is forbidden: exceeded quota: subject, requested: ` + key + "=2Gi, used: " + key + "=2Gi, limited: " + key + "=3Gi"},
		{"6Gi", "a-old", `persistentvolumeclaims "c3" is forbidden: maximum storage usage per PersistentVolumeClaim is 5Gi, but request is 6Gi`},
	} {
		spec := fmt.Sprintf("spec: {storageClassName: %s, resources: {requests: {storage: %s}}}", step.class, step.size)
		claim, err := chain.AdmitClaim(parse(t, renamed(object("v1", "PersistentVolumeClaim", spec), fmt.Sprint("c", i))).(*v1.PersistentVolumeClaim))
		if err == nil {
			err = chain.Charge(claim)
		}
		got := fmt.Sprint(err)
		if err == nil {
			got = "class " + *claim.Spec.StorageClassName
		}
		if got != step.want {
			t.Errorf("claim %d: got %q, want %q", i, got, step.want)
		}
	}
}

const webhooks = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: hooks}
webhooks:
- name: mesh
  rules: &pods [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
  namespaceSelector: {matchLabels: {mesh: "on"}}
- {name: opt-in, rules: *pods, objectSelector: {matchLabels: {inject: "yes"}}}
- {name: by-name, rules: *pods, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: unlisted}}}
- {name: updates, rules: [{operations: [UPDATE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}]}
- {name: evictions, rules: [{operations: ["*"], apiGroups: [""], apiVersions: [v1], resources: [pods/eviction]}]}
---
apiVersion: v1
kind: Namespace
metadata: {name: meshed, labels: {mesh: "on"}}
`

func TestWebhooks(t *testing.T) {
	chain := newChain(fixture.Parse(t, webhooks)...)
	for _, c := range []struct{ namespace, inject, want string }{
		{"default", "no", ""}, {"meshed", "no", "mesh"}, {"meshed", "yes", "mesh opt-in"}, {"unlisted", "no", "by-name"},
	} {
		pod := podIn(t, c.namespace, "p", oneContainer)
		pod.Labels = map[string]string{"inject": c.inject}
		if got := strings.Join(chain.Webhooks(pod), " "); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func templateOf(pod *v1.Pod) *v1.PodTemplateSpec {
	return &v1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
}

func TestAdmissionsOwnWorkIsNotInjection(t *testing.T) {
	chain := limitedChain(t)
	chain.Apply(parse(t, object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration",
		`webhooks: [{name: all, rules: [{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"]}]}]`)))
	for seed := range uint64(300) {
		sent := parse(t, generator{Rand: rand.New(rand.NewPCG(seed, 5))}.pod()).(*v1.Pod)
		template := templateOf(sent.DeepCopy())
		sent.Labels["pod-template-hash"] = "abc"
		if running, err := chain.Admit(sent); err == nil {
			if in := chain.Injected(template, running); !in.Empty() {
				t.Fatalf("seed %d: %v", seed, in.Describe())
			}
		}
	}
}

func TestADaemonSetsOwnWorkIsNotInjection(t *testing.T) {
	running := parse(t, renamed(barePod(oneContainer+
		"tolerations: [{key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}], "+
		"affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}]}}}"),
		"p, ownerReferences: [{kind: DaemonSet, name: d, controller: true}]")).(*v1.Pod)
	if in := admission.NewChain().Injected(templateOf(podIn(t, "", "p", oneContainer)), running); !in.Empty() {
		t.Error(in.Describe())
	}
}

func TestInjectionCarriesOver(t *testing.T) {
	const sized = "{name: main, image: a, resources: {requests: {cpu: %s}}}"
	chain := newChain(fixture.Parse(t, webhooks)...)
	template := templateOf(podIn(t, "meshed", "p", "initContainers: [{name: migrate, image: a}], containers: ["+fmt.Sprintf(sized, "1")+"]"))
	running := podIn(t, "meshed", "p", tolerant+onSSD+
		"initContainers: [{name: proxy, image: a, restartPolicy: Always}, {name: migrate, image: a}], containers: ["+fmt.Sprintf(sized, "3")+", {name: agent, image: a}]")
	in := chain.Injected(template, running)
	want := []string{"container proxy", "container agent", "resources of container main", "toleration of a", "node selector disk"}
	if !slices.Equal(in.Describe(), want) {
		t.Errorf("got %q, want %q", in.Describe(), want)
	}
	if diff := specDiff(running, in.Onto(&v1.Pod{Spec: template.Spec})); diff != "" {
		t.Errorf("same template:\n%s", diff)
	}

	if other := chain.Injected(template, podIn(t, "meshed", "p", "containers: [{name: other, image: a}]")); !other.Empty() {
		t.Errorf("a pod of another template: %q", other.Describe())
	}

	// The new template's own choices stand.
	next, err := chain.Admit(in.Onto(podIn(t, "meshed", "p", "nodeSelector: {disk: hdd}, containers: ["+fmt.Sprintf(sized, "2")+", {name: proxy, image: b}]")))
	kubetest.Must(t, err)
	if spec := next.Spec; spec.NodeSelector["disk"] != "hdd" || spec.Containers[0].Resources.Requests.Cpu().Value() != 2 || len(spec.InitContainers) != 0 || len(spec.Containers) != 3 {
		t.Errorf("new template: %s", toJSON(t, next))
	}
}

func TestOnlyProvidersTolerateDeviceTaints(t *testing.T) {
	pod := podIn(t, "default", "p", "containers: [{name: a, image: a, resources: {limits: {nvidia.com/gpu: 1}}}]")
	for version, want := range map[string]int{"v1.34.3": 0, "v1.34.1-gke.1000": 1} {
		chain := admission.NewChain()
		chain.ServerVersion = version
		admitted, err := chain.Admit(pod)
		kubetest.Must(t, err)
		if added := admitted.Spec.Tolerations[2:]; len(added) != want || len(chain.Assumptions(pod)) != want {
			t.Errorf("%s: tolerations %v, assumptions %q", version, added, chain.Assumptions(pod))
		}
	}
}
