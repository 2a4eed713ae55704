package why_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/forecast"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/question/why"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// A setting is a cluster and what is applied to it, one object to a string.
type setting struct{ cluster, manifests []string }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func documents(objects []string) source.Files {
	return source.Files{Paths: []string{"-"}, Stdin: strings.NewReader("# objects\n" + strings.Join(objects, "\n---\n"))}
}

func (s setting) load(t testing.TB) (*sim.World, []*object.Manifest) {
	t.Helper()
	snapshot, err := source.ReadSnapshot(t.Context(), documents(s.cluster))
	must(t, err)
	w, err := sim.Load(snapshot, sim.Settings{})
	must(t, err)
	if len(s.manifests) == 0 {
		return w, nil
	}
	manifests, err := source.ReadManifests(t.Context(), documents(s.manifests))
	must(t, err)
	return w, manifests
}

func (s setting) explain(t testing.TB, options why.Options) *answer.Why {
	t.Helper()
	w, manifests := s.load(t)
	result, err := why.Explain(w, manifests, options)
	must(t, err)
	return result
}

// unplaced plans the setting from nothing, and counts the pods of one workload that get no node.
func (s setting) unplaced(t testing.TB, name string) int {
	t.Helper()
	w, manifests := s.load(t)
	result, err := forecast.Make(w, manifests, forecast.Options{Replays: new(0)})
	must(t, err)
	return len(slices.DeleteFunc(result.Pods, func(p answer.Pod) bool { return p.Workload != name || p.Status == sim.Placed }))
}

// fixed does to the texts what a user would, knowing only the fix's JSON.
func (s setting) fixed(t testing.TB, fix answer.Fix) setting {
	t.Helper()
	s = setting{slices.Clone(s.cluster), slices.Clone(s.manifests)}
	for _, c := range fix.Changes {
		if c.Create != nil {
			s.manifests = append(s.manifests, string(c.Create))
			continue
		}
		var steps []map[string]json.RawMessage
		for _, o := range c.Patch {
			steps = append(steps, map[string]json.RawMessage{"op": fmt.Appendf(nil, "%q", o.Op), "path": fmt.Appendf(nil, "%q", o.Path), "value": json.RawMessage(o.Value)})
		}
		text, err := json.Marshal(steps)
		must(t, err)
		patch, err := jsonpatch.DecodePatch(text)
		must(t, err)
		if patchOne(t, s.manifests, c, patch) >= 0 {
			continue
		}
		switch i := patchOne(t, s.cluster, c, patch); {
		case i < 0:
			t.Fatalf("%q patches %s/%s, which does not exist", fix.Text, c.Kind, c.Name)
		case c.Recreate && c.Kind == kinds.Pod:
			s.manifests = slices.Insert(s.manifests, 0, s.cluster[i])
			s.cluster = slices.Delete(s.cluster, i, i+1)
		}
	}
	return s
}

// patchOne returns the position of the object that it patched, or -1.
func patchOne(t testing.TB, objects []string, c answer.Change, patch jsonpatch.Patch) int {
	for i, object := range objects {
		var head struct {
			Kind     string
			Metadata struct{ Name string }
		}
		text, err := yaml.YAMLToJSON([]byte(object))
		must(t, err)
		if must(t, json.Unmarshal(text, &head)); head.Kind == c.Kind && head.Metadata.Name == c.Name {
			text, err = patch.Apply(text)
			must(t, err)
			objects[i] = string(text)
			return i
		}
	}
	return -1
}

func node(name, labels, spec string) string {
	return fixture.Node{Name: name, Labels: labels, Spec: spec}.String()
}

// podSpec gives a container to fields that lack one.
func podSpec(fields string) string {
	if !strings.Contains(fields, "containers:") {
		fields = "containers: [{name: main, image: app}], " + fields
	}
	return "{" + fields + "}"
}

func requests(amounts string) string {
	return "containers: [{name: main, image: app, resources: {requests: {" + amounts + "}}}], "
}

func pod(name, labels, fields string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {%s}}, spec: %s}`, name, labels, podSpec(fields))
}

func controller(kind, name, own, fields string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %[2]s}, spec: {selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s, tier: front}}, spec: %[4]s}, %[3]s}}`, kind, name, own, podSpec(fields))
}

func web(replicas int, fields string) string {
	return controller("Deployment", "web", fmt.Sprint("replicas: ", replicas), fields)
}

func taint(key, value, effect string) string {
	return fmt.Sprintf("taints: [{key: %s, value: %q, effect: %s}]", key, value, effect)
}

const (
	host, zone = fixture.Host, fixture.Zone

	mountsData = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], "
)

// boundVolume is the claim "data" and its volume.
func boundVolume(key, value string) []string {
	return []string{
		fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, status: {phase: Bound}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce],
  csi: {driver: d, volumeHandle: h}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %s, operator: In, values: [%s]}]}]}}}}`, key, value),
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}}, spec: {volumeName: disk}}`,
	}
}
