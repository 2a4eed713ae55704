// Package workloadtest builds simulated clusters for tests and benchmarks.
package workloadtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/workload"
)

func files(documents []string) source.Files {
	return source.Files{Paths: []string{"-"}, Stdin: strings.NewReader("---\n" + strings.Join(documents, "\n---\n"))}
}

// Snapshot reads YAML documents as a cluster.
func Snapshot(t testing.TB, documents ...string) *source.Snapshot {
	t.Helper()
	snapshot, err := source.ReadSnapshot(t.Context(), files(documents))
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

// Load builds a World with the default profile.
func Load(t testing.TB, snapshot *source.Snapshot) *workload.World {
	t.Helper()
	w, err := workload.Load(snapshot, nil)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// World reads YAML documents as a cluster and loads it.
func World(t testing.TB, documents ...string) *workload.World {
	t.Helper()
	return Load(t, Snapshot(t, documents...))
}

// Manifests reads YAML documents as manifests.
func Manifests(t testing.TB, documents ...string) []*source.Manifest {
	t.Helper()
	manifests, err := source.ReadManifests(t.Context(), files(documents))
	if err != nil {
		t.Fatal(err)
	}
	return manifests
}

// Install applies YAML documents, settles, and returns their workloads.
func Install(t testing.TB, w *workload.World, documents ...string) []*workload.Workload {
	t.Helper()
	installation, err := w.Install(Manifests(t, documents...))
	if err != nil {
		t.Fatal(err)
	}
	return installation.Workloads
}

// Node is the YAML of a node with some CPUs.
func Node(name, zone string, cpus int) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Node
metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s, topology.kubernetes.io/zone: %s}}
status: {allocatable: {cpu: "%d", memory: 64Gi, pods: "110"}}`, name, zone, cpus)
}

// An App describes a Deployment, StatefulSet or DaemonSet whose pods have the label app=Name.
type App struct {
	Kind, Name string
	Replicas   int
	Version    int    // of its image
	MilliCPU   int    // 0 for no request
	Spec       string // more of its spec, as YAML flow entries such as "paused: true"
	PodSpec    string // likewise
}

// YAML is the app's manifest.
func (a App) YAML() string {
	spec := a.Spec
	if a.Kind != workload.KindDaemonSet {
		spec = fmt.Sprintf("replicas: %d, %s", a.Replicas, spec)
	}
	return fmt.Sprintf(`apiVersion: apps/v1
kind: %s
metadata: {name: %[2]s}
spec: {selector: {matchLabels: {app: %[2]s}}, template: {metadata: {labels: {app: %[2]s}},
  spec: {containers: [{name: main, image: "app:%d", resources: {requests: {cpu: %dm}}}], %s}}, %s}`,
		a.Kind, a.Name, a.Version, a.MilliCPU, a.PodSpec, spec)
}

// Apart is a PodSpec entry that keeps a pod off the nodes of an app's pods.
func Apart(app string) string { return podTerm("podAntiAffinity", app, "kubernetes.io/hostname") }

// Beside is a PodSpec entry that keeps a pod in the zones of an app's pods.
func Beside(app string) string { return podTerm("podAffinity", app, "topology.kubernetes.io/zone") }

func podTerm(kind, app, key string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: %s}}, topologyKey: %s}]}}", kind, app, key)
}

// Spread is a PodSpec entry that keeps an app's pods even over zones.
func Spread(app string) string {
	return fmt.Sprintf("topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}}]", app)
}

// Budget is the YAML of a disruption budget for an app, with a limit such as "maxUnavailable: 1".
func Budget(app, limit string) string {
	return fmt.Sprintf("apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: %[1]s}\nspec: {selector: {matchLabels: {app: %[1]s}}, %s}", app, limit)
}

// Objects that tests often need.
const (
	// HighPriority is the PriorityClass "high".
	HighPriority = "apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: high}\nvalue: 1000"
	// ZonalDisks is a default StorageClass that waits for the first pod.
	ZonalDisks = `apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: disk, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer`
	// OwnDisk is a Spec entry that gives each pod of a StatefulSet a claim.
	OwnDisk = "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
)
