package source

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/bench/load/dump"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

func stdin(text string) Files {
	return Files{Paths: []string{"-"}, Stdin: strings.NewReader(text), Validate: autoscale.Validate}
}

func manifestsOf(t testing.TB, text string) []*object.Manifest {
	t.Helper()
	manifests, err := ReadManifests(t.Context(), stdin(text))
	if err != nil {
		t.Fatal(err)
	}
	return manifests
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	const (
		a, b   = "apiVersion: v1\nkind: Node\nmetadata:\n  name: a\n  labels:\n    k: v\n", "apiVersion: v1\nkind: Node\nmetadata:\n  name: b\n  labels:\n    k: v\n"
		clean  = a + "---\n" + b
		bareA  = `"metadata": {"name": "a", "labels": {"k": "v"}}`
		bareB  = `"metadata": {"name": "b", "labels": {"k": "v"}}`
		jsonA  = `{"apiVersion": "v1", "kind": "Node", ` + bareA + `}`
		jsonB  = `{"apiVersion": "v1", "kind": "Node", ` + bareB + `}`
		anchor = "- {apiVersion: v1, kind: Node, metadata: {name: a, labels: &id001 {k: v}}}\n- {apiVersion: v1, kind: Node, metadata: {name: b, labels: *id001}}\n"
	)
	item := func(indent, document string) string {
		return indent + "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  "+indent) + "\n"
	}
	list := func(items string) string { return "apiVersion: v1\nitems:\n" + items + "kind: List\n" }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	var zipped bytes.Buffer
	zip := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zip, clean)
	_ = zip.Close()

	want := snapshotOf(t, clean).All()
	for name, text := range map[string]string{
		"byte-order marks":  "\uFEFF" + a + "\uFEFF---\n\uFEFF" + b,
		"PowerShell":        utf16,
		"gzip":              zipped.String(),
		"carriage returns":  strings.ReplaceAll("# two nodes\n"+clean, "\n", "\r"),
		"no final newline":  strings.TrimSpace(clean),
		"empty documents":   "%YAML 1.1\n---\n# nothing\n--- # note\n" + a + "...\n---\nnull\n---\n" + b + "---",
		"list":              list(item("", a) + "# between\n\n" + item("", b)),
		"CRLF list":         strings.ReplaceAll(list(item("", a)+"\n"+item("", b)), "\n", "\r\n"),
		"indented list":     list(item("  ", a) + item("  ", b)),
		"appended lists":    list(item("", a)) + list(item("", b)),
		"empty list":        list("") + "---\n" + `{"apiVersion": "v1", "kind": "List", "items": []}` + "\n---\n" + clean,
		"nested list":       list(item("", list(item("", a))) + item("", b)),
		"anchors in a list": list(anchor),
		"late anchor":       list(item("", a) + "- apiVersion: v1\n  kind: Node\n  metadata: &m\n    name: b\n    labels: {k: v}\n"),
		"merge key":         a + "---\napiVersion: v1\nkind: Node\nmetadata:\n  <<: {name: x, labels: {k: v}}\n  name: b\n",
		"KYAML":             "---\n{\n  apiVersion: \"v1\",\n  kind: \"List\",\n  items: [" + jsonA + ", " + jsonB + ",],\n}\n",
		"joined JSON":       jsonA + jsonB,
		"JSON documents":    "---\n" + jsonA + "\n---\n" + jsonB + "\n",
		"loose JSON":        `{"apiVersion": "v1", "kind": "List", "items": [` + strings.ReplaceAll(jsonA, `"v"}`, `"v",}`) + ", # b\n" + jsonB + ",],}",
		"typed list":        `{"kind": "NodeList", "apiVersion": "v1", "items": [{` + bareA + `}, {` + bareB + `}]}`,
		"type comes last":   `{"apiVersion": "v1", "items": [{` + bareA + `}, {` + bareB + `}], "kind": "NodeList"}`,
		"typed YAML list":   "apiVersion: v1\nitems:\n- " + bareA + "\n- " + bareB + "\nkind: NodeList\n",
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, snapshotOf(t, text).All()); diff != "" {
				t.Errorf("as a snapshot:\n%s", diff)
			}
			var objects []runtime.Object
			for _, m := range manifestsOf(t, text) {
				objects = append(objects, m.Object)
			}
			if diff := cmp.Diff(want, objects); diff != "" {
				t.Errorf("as manifests:\n%s", diff)
			}
		})
	}
}

const deployment = `---
# Source: shop/templates/web.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: web
  template:
    metadata:
      labels: *labels
    spec:
      nodeSelector:
        gpu: "true"
      containers:
      - name: web
        image: web
        env:
        - name: PIN
          value: "4242"
        resources:
          requests:
            memory: 1Gi
`

func TestLines(t *testing.T) {
	m := manifestsOf(t, deployment)[0]
	if want := (object.Origin{File: "<stdin>", Line: 3, Template: "shop/templates/web.yaml"}); m.Origin != want {
		t.Errorf("origin is %+v, want %+v", m.Origin, want)
	}
	indented := "  " + strings.ReplaceAll(strings.SplitN(deployment, "\n", 3)[2], "\n", "\n  ")
	inList := manifestsOf(t, "kind: List\napiVersion: v1\nitems:\n-\n"+indented)[0]
	for path, want := range map[string]int{
		"spec.template.spec.containers[0].env[0].value":        23,
		"spec.template.spec.containers[1].name":                18,
		"spec.template.spec.tolerations[0].key":                15,
		"spec.selector.matchLabels[app.kubernetes.io/name]":    11,
		"spec.template.metadata.labels.app.kubernetes.io/name": 11,
		"status": 3,
	} {
		if got, listed := m.LineOf(path), inList.LineOf(path); got != want || listed != want+2 {
			t.Errorf("%s: lines %d and %d, want %d and %d", path, got, listed, want, want+2)
		}
	}
	json := manifestsOf(t, "{\"kind\": \"NodeList\", \"apiVersion\": \"v1\", \"items\": [\n\t{\n\t\t\"metadata\": {\n\t\t\t\"name\": \"a\"}}]}")[0]
	if got := json.LineOf("metadata.name"); json.Line != 2 || got != 4 {
		t.Errorf("JSON item is on line %d and its name on %d, want 2 and 4", json.Line, got)
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ old, new, place, text string }{
		{"nodeSelector:", "nodeSelecter:", ":16:", "did you mean nodeSelector?"},
		{"nodeSelector:", "NodeSelector:", ":16:", "did you mean nodeSelector?"},
		{"  replicas: 2", "  tolerations: []", ":8:", "tolerations belongs under spec.template.spec"},
		{"          requests:\n  ", "        requests:\n", ":25:", "requests belongs under spec.template.spec.containers[0].resources"},
		{`"true"`, "true", ":17:", "nodeSelector.gpu: must be a string"},
		{`"4242"`, "4242", ":23:", "put the value in quotes"},
		{"1Gi", "1GB", ":26:", "must be a quantity"},
		{"replicas: 2", `replicas: "2"`, ":8:", "without quotes"},
		{"replicas: 2", "replicas: 9999999999", ":8:", "at most 32 bits"},
		{"replicas: 2", "replicas: -1", ":8:", "greater than or equal to 0"},
		{"- name: PIN", "  name: PIN", ":21:", "env: must be a list"},
		{"  replicas", "\treplicas", ":8:", "not tabs"},
		{"    spec:", "   spec:", ":15:", "check the indentation"},
		{"kind: Deployment", "kind: Deploymnet", ":4:", "did you mean Deployment?"},
		{"apps/v1", "v1", ":3:", "use apiVersion: apps/v1"},
		{"kind: Deployment\n", "", ":3:", "kind is missing"},
		{"1Gi\n", "1Gi\napiVersion: v1\nkind: Pod\nmetadata: {}\n", ":29:", `"---" between objects`},
	} {
		_, err := ReadManifests(t.Context(), stdin(strings.Replace(deployment, c.old, c.new, 1)))
		if err == nil || !strings.HasPrefix(err.Error(), "<stdin>"+c.place) || !strings.Contains(err.Error(), c.text) || strings.Contains(err.Error(), "4242") {
			t.Errorf("%q: got %v\nwant %q at %s", c.new, err, c.text, c.place)
		}
	}
}

func TestRetiredVersionsAreFindings(t *testing.T) {
	for _, c := range [][3]string{
		{"extensions/v1beta1", "Deployment", "since Kubernetes 1.16; use apps/v1"},
		{"autoscaling/v2beta2", "HorizontalPodAutoscaler", "use autoscaling/v2"},
		{"policy/v1beta1", "PodSecurityPolicy", "not served"},
	} {
		if m := manifestsOf(t, "{apiVersion: "+c[0]+", kind: "+c[1]+", metadata: {name: x}, spec: {old: 1}}")[0]; !strings.Contains(m.Unserved, c[2]) {
			t.Errorf("%s: got %q, want %q", c[1], m.Unserved, c[2])
		}
	}
}

func TestBadSnapshots(t *testing.T) {
	const node = "- apiVersion: v1\n  kind: Node\n  metadata:\n    name: a\n"
	for text, want := range map[string]string{
		"":                                   "no nodes, pods or other objects",
		"NAME   STATUS\nnode-1 Ready\n":      ":1: this is not a Kubernetes object",
		"apiVersion: v1\nitems:\n" + node:    ":7: the list ends here without a kind",
		"{\"items\": [\n{\"kind\": \"Node\"": ":2: invalid JSON: the input ends",
		"apiVersion: v1\nitems:\n" + node + node + "    labels:\n      gpu: true\nkind: List\n": ":12: Node/a: metadata.labels.gpu: must be a string",
		"{apiVersion: v1, kind: node, metadata: {name: a}}":                                     "did you mean Node?",
		"{apiVersion: v1, kind: Pod, metadata: {generateName: a}}":                              "has no metadata.name",
		"{apiVersion: berth.dev/v2, kind: SnapshotInfo}":                                        "has the format berth.dev/v2",
	} {
		if _, err := ReadSnapshot(t.Context(), stdin(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	broken := errors.New("broken pipe")
	if _, err := ReadSnapshot(t.Context(), Files{Paths: []string{"-"}, Stdin: io.MultiReader(strings.NewReader(deployment), iotest.ErrReader(broken))}); !errors.Is(err, broken) {
		t.Errorf("a failed read gave %v", err)
	}
}

func TestSnapshotsFromNewerClustersLoad(t *testing.T) {
	s := snapshotOf(t, "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {teleport: {}, affinity: {moonAffinity: 1}}}\n---\n{apiVersion: v1, kind: Wormhole}")
	if len(s.All()) != 1 {
		t.Errorf("got %d objects, want the pod", len(s.All()))
	}
}

func TestFolders(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"web.yaml": deployment, "README.md": "# {", "values.yaml": "replicas: 2\n", "Chart.yaml": "apiVersion: v2\nname: shop\n", "empty.yml": "",
		"more/node.json": `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}`,
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	for recursive, want := range map[bool]int{false: 1, true: 2} {
		var warnings []string
		manifests, err := ReadManifests(t.Context(), Files{Paths: []string{dir}, Recursive: recursive, Warn: func(w string) { warnings = append(warnings, w) }})
		if err != nil || len(manifests) != want || len(warnings) != 1 || !strings.Contains(warnings[0], "Chart.yaml") || !strings.Contains(warnings[0], "values.yaml") {
			t.Errorf("recursive=%v: got %d manifests, warnings %q, error %v; want %d and two files skipped", recursive, len(manifests), warnings, err, want)
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte("namePrefix: prod-\nresources: [web.yaml]\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	built, err := Kustomize(dir, Files{})
	if err != nil || len(built) != 1 || !bytes.Contains(built[0].JSON(), []byte(`"prod-web"`)) {
		t.Errorf("Kustomize gave %v, %v", built, err)
	}
}

// The dump spans many reads and batches, so this also checks what is cut at their edges.
func TestDumpsAndSavedSnapshotsAgree(t *testing.T) {
	options := dump.Options{Nodes: 20, Pods: 200, Full: true}
	want := snapshotOf(t, generate(t, options))
	if count := 50 + 20 + 200 + 2*10; len(want.All()) != count {
		t.Fatalf("read %d objects, want %d", len(want.All()), count)
	}
	saved := written(t, want, WriteYAML)
	options.YAML = true
	for name, text := range map[string][]byte{"YAML dump": generate(t, options), "saved YAML": saved, "saved JSON": written(t, want, WriteJSON)} {
		got := snapshotOf(t, text)
		requireSame(t, name, want, got)
		if !bytes.Equal(written(t, got, WriteYAML), saved) {
			t.Errorf("%s is saved as different bytes", name)
		}
	}

	shapes := map[*v1.Pod]bool{}
	for _, pod := range want.Pods {
		shapes[pod.Shape] = true
	}
	if len(shapes) != 10 {
		t.Errorf("pods of 10 workloads have %d shapes", len(shapes))
	}
}

func FuzzRead(f *testing.F) {
	f.Add(deployment)
	f.Add("apiVersion: v1\nitems:\n- apiVersion: v1\n  kind: Node\n  metadata: &a {name: a}\n- kind: Pod\nkind: List\n")
	f.Add(`{"apiVersion":"apps/v1","items":[{"metadata":{"name":"a","annotations":{"` + v1.LastAppliedConfigAnnotation +
		`":"{\"spec\":{\"template\":{}}}"}},"spec":{"template":{"spec":{"containers":[{"env":[]}]}}}}],"kind":"DeploymentList"}`)
	f.Fuzz(func(t *testing.T, text string) {
		manifests, _ := ReadManifests(t.Context(), stdin(text))
		for _, m := range manifests {
			m.LineOf("spec.template.spec.containers[0].name")
			_, _ = m.JSONFor(m.Object)
		}
		if s, err := ReadSnapshot(t.Context(), stdin(text)); err == nil {
			if again := snapshotOf(t, written(t, s, WriteJSON)); len(again.All()) > len(s.All()) {
				t.Errorf("%d objects were saved as %d", len(s.All()), len(again.All()))
			}
		}
	})
}

// Copying a like pod must give what decoding would.
func TestPodsAreAsIfReadAlone(t *testing.T) {
	items, err := rawjson.Elements(rawjson.Get(generate(t, dump.Options{Nodes: 9, Pods: 45, Full: true}), "items"))
	if err != nil {
		t.Fatal(err)
	}
	for _, second := range []string{"1", "2"} {
		items = append(items, []byte(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"odd-`+second+`","creationTimestamp":null},"status":{"conditions":[
			{"type":"Ready","lastTransitionTime":null},{"type":"DisruptionTarget","lastTransitionTime":"2026-01-01T00:00:0`+second+`+01:00"}]}}`))
	}
	for n := range 4 { // enough in a row for the text as given to be compared
		items = append(items, fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Pod", "metadata":{"name":"plain\u002d%d"},"spec":{"nodeName":"n%[1]d"}}`, n))
	}
	for n := range 4 {
		items = append(items, fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"routine-%d"},"status":{"conditions":[
			{"type":"Initialized","lastTransitionTime":"2025-01-01T00:00:0%[1]dZ"},{"type":"Ready","lastTransitionTime":"2026-01-01T00:00:0%[1]dZ"}]}}`, n))
	}
	together := map[string]runtime.Object{}
	for _, object := range snapshotOf(t, bytes.Join(items, nil)).All() {
		if pod, ok := object.(*v1.Pod); ok {
			together[pod.Name] = pod
		}
	}
	for _, item := range items {
		if alone, ok := snapshotOf(t, item).All()[0].(*v1.Pod); ok && !reflect.DeepEqual(alone, together[alone.Name]) {
			t.Errorf("%s differs:\n%s", alone.Name, cmp.Diff(alone, together[alone.Name]))
		}
	}
}
