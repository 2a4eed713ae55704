package lint

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/workload"
)

// These write YAML in flow style, so that a case fits on a line or two.

const (
	host = "kubernetes.io/hostname"
	zone = "topology.kubernetes.io/zone"
)

func node(name, labels, taints string) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s: %[1]s, %[3]s}}, spec: {taints: [%s]},
 status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}}
`, name, host, labels, taints)
}

// cluster is its nodes and one workload that has no bearing on any other.
var cluster = nodes + app{name: "agent", namespace: "system"}.String()

// nodes are three ordinary ones in two zones, and a dedicated one in a third.
var nodes = node("a1", "kubernetes.io/os: linux, pool: general, capacity: ON_DEMAND, "+zone+": a", "") +
	node("a2", "kubernetes.io/os: linux, pool: general, capacity: SPOT, karpenter.sh/capacity-type: spot, "+zone+": a", "") +
	node("b1", "kubernetes.io/os: linux, pool: general, capacity: ON_DEMAND, "+zone+": b", "") +
	node("c1", "kubernetes.io/os: linux, pool: secure, rack: r1, "+zone+": c", "{key: dedicated, value: secure, effect: NoSchedule}")

func poolFile(pool string) string {
	return "---\n{apiVersion: berth.dev/v1, kind: NodePools, pools: [{size: {cpu: 4, memory: 16Gi}, " + pool + "}]}\n"
}

type app struct {
	kind, name, namespace string
	replicas              int
	labels                string // of its pods, beside app: name
	annotations           string
	outer                 string // more of its spec
	spec                  string // more of its pods' spec
	container             string
}

func (a app) String() string {
	kind, name := cmp.Or(a.kind, "Deployment"), cmp.Or(a.name, "web")
	if kind != "DaemonSet" {
		a.outer = fmt.Sprintf("replicas: %d, %s", max(1, a.replicas), a.outer)
	}
	return fmt.Sprintf(`---
{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: %s, annotations: {%s}}, spec: {selector: {matchLabels: {app: %[2]s}},
 template: {metadata: {labels: {app: %[2]s, %[5]s}}, spec: {containers: [{name: main, image: main, %s}], %s}}, %s}}
`, kind, name, cmp.Or(a.namespace, "default"), a.annotations, a.labels, cmp.Or(a.container, "resources: {requests: {cpu: 100m}}"), a.spec, a.outer)
}

func web(replicas int, spec string) string { return app{replicas: replicas, spec: spec}.String() }

func is(key, operator string, values ...string) string {
	for i, value := range values {
		values[i] = fmt.Sprintf("%q", value)
	}
	return fmt.Sprintf("{key: %s, operator: %s, values: [%s]}", key, operator, strings.Join(values, ", "))
}

// requires makes a term of each list of expressions.
func requires(terms ...string) string {
	return "affinity: {nodeAffinity: {" + requiredField + ": {nodeSelectorTerms: [{matchExpressions: [" + strings.Join(terms, "]}, {matchExpressions: [") + "]}]}}}"
}

func prefers(expressions string) string {
	return "affinity: {nodeAffinity: {" + preferredField + ": [{weight: 1, preference: {matchExpressions: [" + expressions + "]}}]}}"
}

func term(labels, key string, more ...string) string {
	return fmt.Sprintf("{labelSelector: {matchLabels: {%s}}, topologyKey: %s, %s}", labels, key, strings.Join(more, ", "))
}

func apart(terms ...string) string {
	return "affinity: {podAntiAffinity: {" + requiredField + ": [" + strings.Join(terms, ", ") + "]}}"
}

func ratherApart(term string) string {
	return "affinity: {podAntiAffinity: {" + preferredField + ": [{weight: 1, podAffinityTerm: " + term + "}]}}"
}

func beside(terms ...string) string {
	return "affinity: {podAffinity: {" + requiredField + ": [" + strings.Join(terms, ", ") + "]}}"
}

func spreads(labels, key, when string, more ...string) string {
	return "topologySpreadConstraints: [" + term(labels, key, append(more, "maxSkew: 1", "whenUnsatisfiable: "+when)...) + "]"
}

func budget(name, spec string) string {
	return "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: " + name + "}, spec: {selector: {matchLabels: {app: web}}, " + spec + "}}\n"
}

func text(documents string) source.Files {
	return source.Files{Paths: []string{"-"}, Stdin: strings.NewReader(documents)}
}

// run lints manifests against a cluster. Either may be empty.
func run(t testing.TB, cluster, manifests string, options Options) (*Result, error) {
	t.Helper()
	var snapshot, files source.Files
	if cluster != "" {
		snapshot = text(cluster)
	}
	if manifests != "" {
		files = text(manifests)
	}
	return runFiles(t, snapshot, files, options)
}

func runFiles(t testing.TB, cluster, files source.Files, options Options) (*Result, error) {
	t.Helper()
	snapshot := &source.Snapshot{}
	if options.Cluster = len(cluster.Paths) > 0; options.Cluster {
		snapshot = must(source.ReadSnapshot(t.Context(), cluster))(t)
	}
	return Run(must(workload.Load(snapshot, nil))(t), must(source.ReadManifests(t.Context(), files))(t), options)
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (r *Result) of(rule string) (found []finding.Finding) {
	for _, f := range r.Findings {
		if f.Rule == rule {
			found = append(found, f)
		}
	}
	return found
}
