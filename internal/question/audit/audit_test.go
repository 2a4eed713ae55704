package audit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/question/audit"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// node is in the zone that the first letter of its name gives.
func node(name, labels, spec string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Node
spec: {%s}
metadata: {name: %s, labels: {kubernetes.io/hostname: %[2]s, topology.kubernetes.io/zone: %s, %s}}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}`, spec, name, name[:1], labels)
}

// running is a ReplicaSet with one pod on each of the nodes.
func running(name, spec string, nodes ...string) string {
	spec = "containers: [{name: main, image: app, resources: {requests: {cpu: 500m}}}], " + spec
	documents := []string{fmt.Sprintf(`apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: %s, namespace: default, uid: %[1]s}
spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, spec: {%[3]s}}}`, name, len(nodes), spec)}
	for i, node := range nodes {
		documents = append(documents, fmt.Sprintf(`apiVersion: v1
kind: Pod
spec: {nodeName: %s, %s}
metadata: {name: %s-r%d, namespace: default, labels: {app: %[3]s}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %[3]s, uid: %[3]s, controller: true}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`, node, spec, name, i))
	}
	return strings.Join(documents, "\n---\n")
}

func run(t testing.TB, w *sim.World) *answer.Audit {
	result, err := audit.Run(w, nil, audit.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

const (
	apart      = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}"
	likesApart = "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 9, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}}]}}"
	likesDB    = "affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 9, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}}]}}"
	needsDB    = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}]}}"
	spread     = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]"
	likesDisks = `affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
    {weight: 90, preference: {matchExpressions: [{key: disk, operator: In, values: [ssd]}]}},
    {weight: 10, preference: {matchExpressions: [{key: disk, operator: In, values: [hdd]}]}}]}}`
	reserved = "taints: [{key: team, value: ml, effect: NoSchedule}]"
	spot     = "karpenter.sh/capacity-type: spot"
)

var disks = []string{node("a1", "disk: ssd", ""), node("b1", "disk: hdd", "")}

func with(nodes []string, more ...string) []string { return slices.Concat(nodes, more) }

func TestEachRuleAndItsLookAlike(t *testing.T) {
	plain := []string{node("a1", "", ""), node("b1", "", "")}
	tainted := []string{node("a1", "", reserved), node("b1", "", "")}
	gpus := []string{node("a1", `nvidia.com/gpu.present: "true"`, ""), node("b1", "", "")}
	spots := []string{node("a1", spot, ""), node("b1", "", "")}
	for _, c := range []struct {
		rule, says    string
		raised, quiet []string
	}{
		{"rule-drift", "web-r0 on b1", with(disks, running("web", "nodeSelector: {disk: ssd}", "b1")), with(disks, running("web", "nodeSelector: {disk: ssd}", "a1"))},
		{"rule-drift", "`team=ml:NoSchedule`", with(tainted, running("web", "", "a1")),
			[]string{node("a1", "", "unschedulable: true, taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]"), running("web", "", "a1")}},
		{"rule-drift", "2 of 2 pods run in a `kubernetes.io/hostname` with a pod that it must avoid", with(plain, running("web", apart, "a1", "a1")), with(plain, running("web", apart, "a1", "b1"))},
		{"rule-drift", "must be near", with(plain, running("web", needsDB, "a1"), running("db", "", "b1")), with(plain, running("web", needsDB, "b1"), running("db", "", "b1"))},
		{"rule-drift", "3 of 4 pods", with(plain, running("web", spread, "a1", "a1", "a1", "b1")), with(plain, running("web", spread, "a1", "a1", "b1"))},
		{"unmet-preference", "weight 90", with(disks, running("web", likesDisks, "b1")), with(disks, running("web", likesDisks, "a1"))},
		{"unmet-preference", "prefers to avoid", with(plain, running("web", likesApart, "a1", "a1")), with(plain, running("web", likesApart, "a1", "a1", "b1"))},
		{"unmet-preference", "prefers to be near", with(plain, running("web", likesDB, "a1"), running("db", "", "b1")), with(plain, running("web", likesDB, "a1"))},
		{"bunched-replicas", "in one node, a1", with(plain, running("web", "", "a1", "a1")), with(disks, running("web", "nodeSelector: {disk: ssd}", "a1", "a1"))},
		{"bunched-replicas", "in one zone, a", with(plain, node("a2", "", ""), running("web", "", "a1", "a2")), with(plain, running("web", "", "a1", "a1", "b1"))},
		{"ordinary-on-gpu", "web-r0 on a1", with(gpus, running("web", "", "a1")), with(gpus[:1], running("web", "", "a1"))},
		{"stray-on-dedicated", "never names", with(tainted, running("web", "tolerations: [{operator: Exists}]", "a1")), with(tainted, running("web", "tolerations: [{key: team, operator: Exists}]", "a1"))},
		{"critical-on-spot", "system-cluster-critical", with(spots, running("web", "priorityClassName: system-cluster-critical", "a1")), with(spots, running("web", "", "a1"))},
		{"unreachable-room", "(a1), which leaves 4 cpu and 16Gi memory idle", with(tainted, running("web", "", "b1")), with(tainted, running("web", "tolerations: [{key: team, operator: Exists}]", "b1"))},
		{"emptiable-nodes", "(b1)", with(plain, fixture.Nodes("c1"), running("web", "", "a1")), with(plain, running("web", "", "a1", "b1"))},
		{"emptiable-nodes", "(b1)", with(plain, fixture.Nodes("c1"), running("web", "", "a1")), with(plain, running("web", "", "a1"))}, // it needs b1 if a1 is lost
		{"emptiable-nodes", "(b1)", with(plain, fixture.Nodes("c1"), running("web", "", "a1")),
			with(plain, running("web", "", "a1", "a1"), fixture.Budget("default", "web", "web", "maxUnavailable: 0"))},
	} {
		t.Run(c.rule, func(t *testing.T) {
			said := func(documents []string) (text string) {
				for _, f := range run(t, simtest.World(t, documents...)).Findings {
					if f.Rule == c.rule {
						text += f.Text + "\n"
					}
				}
				return text
			}
			if text := said(c.raised); !strings.Contains(text, c.says) {
				t.Errorf("got %q, want a finding that says %q", text, c.says)
			}
			if text := said(c.quiet); text != "" {
				t.Errorf("the look-alike got %q", text)
			}
		})
	}
}

func TestMoves(t *testing.T) {
	drifted := running("web", "nodeSelector: {disk: ssd}", "b1")
	want := []answer.Eviction{{Namespace: "default", Pod: "web-r0", Workload: "ReplicaSet/web", From: "b1", To: "a1", Cures: []string{"rule-drift"}, Outage: true}}
	if diff := cmp.Diff(want, run(t, simtest.World(t, with(disks, drifted)...)).Moves); diff != "" {
		t.Error(diff)
	}
	for why, cluster := range map[string][]string{
		"its budget forbids it":  with(disks, drifted, fixture.Budget("default", "web", "web", "minAvailable: 1")),
		"the right node is full": with(disks, drifted, running("filler", "nodeSelector: {disk: ssd}", slices.Repeat([]string{"a1"}, 8)...)),
		"it is ignored":          with(disks, strings.Replace(drifted, "uid: web}", "uid: web, annotations: {berth.dev/ignore: audit}}", 1)),
		"it would come back": {
			node("a1", `nvidia.com/gpu.present: "true"`, ""), node("b1", "", ""), running("web", "", "a1"), running("filler", "", "b1", "b1", "b1", "b1"),
		},
	} {
		for _, move := range run(t, simtest.World(t, cluster...)).Moves {
			if move.Pod == "web-r0" {
				t.Errorf("%+v is proposed although %s", move, why)
			}
		}
	}
}

func TestPools(t *testing.T) {
	metrics := "{apiVersion: metrics.k8s.io/v1beta1, kind: NodeMetrics, metadata: {name: a1}, usage: {cpu: 250000000n, memory: 1024Ki}}"
	w := simtest.World(t, node("a1", "karpenter.sh/nodepool: one", ""), node("b1", "karpenter.sh/nodepool: two", ""), running("web", "", "a1", "a1"), metrics)
	size := engine.Resources{"cpu": 4000, "memory": 16 << 30, "pods": 110}
	shown := []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory}
	want := []answer.PoolUsage{
		{Name: "one", Nodes: 1, Resources: shown, Allocatable: size, Requested: engine.Resources{"cpu": 1000, "memory": 0, "pods": 2}, Used: engine.Resources{"cpu": 250, "memory": 1 << 20}},
		{Name: "two", Nodes: 1, Resources: shown, Allocatable: size, Requested: engine.Resources{"cpu": 0, "memory": 0, "pods": 0}},
	}
	if diff := cmp.Diff(want, run(t, w).Pools); diff != "" {
		t.Error(diff)
	}
}

func TestRunLeavesTheClusterAsItWas(t *testing.T) {
	w := simtest.World(t, with(disks, node("c1", "", ""), running("web", likesApart, "a1", "a1", "a1"))...)
	first := run(t, w)
	if diff := cmp.Diff(first, run(t, w)); diff != "" || len(first.Moves) != 2 {
		t.Errorf("%d moves, want 2; a second audit differs by %s", len(first.Moves), diff)
	}
}

func BenchmarkAudit(b *testing.B) {
	w := simtest.Load(b, simtest.Fleet(5000))
	for b.Loop() {
		run(b, w)
	}
}
