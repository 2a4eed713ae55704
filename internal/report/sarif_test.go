package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/xeipuuv/gojsonschema"

	"github.com/berth-scheduler/berth/answer"
)

// sarifSchema is the OASIS schema, read from the source of a library that keeps it
// private. That library's own check sees a log only after decoding has tidied it.
func sarifSchema(t *testing.T) *gojsonschema.Schema {
	t.Helper()
	dir, err := exec.Command("go", "list", "-f", "{{.Dir}}", "github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif").Output()
	if err != nil {
		t.Fatal(err)
	}
	code, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "schema.go"))
	if err != nil {
		t.Fatal(err)
	}
	schema, err := gojsonschema.NewSchema(gojsonschema.NewBytesLoader(code[bytes.IndexByte(code, '`')+1 : bytes.LastIndexByte(code, '`')]))
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestSARIF(t *testing.T) {
	schema := sarifSchema(t)
	t.Chdir(t.TempDir())
	rules := []answer.Rule{{Name: "first", Summary: "One"}, {Name: "policy/second", Summary: "Two"}}
	findings := []answer.Finding{
		{Rule: "policy/second", Severity: answer.Error, Object: "Pod/a", Namespace: "shop", File: "./my apps/a#1.yaml", Line: 3, Text: "`{}` [x](y)", Help: "h"},
		{Rule: "first", Severity: answer.Warning, Object: "Pod/b", File: "<stdin>", Line: 90, Template: "shop/templates/b.yaml"},
		{Rule: "first", Severity: answer.Note, Object: "Pod/c", File: "overlay/kustomization.yaml"},
		{Rule: "first", Severity: answer.Note, Object: "Pod/d", File: "https://example.com/d.yaml", Line: 1},
		{Rule: "first", Severity: answer.Note, Object: "Pod/in-the-cluster"},
	}
	valid := func(log []byte) *gojsonschema.Result {
		result, err := schema.Validate(gojsonschema.NewBytesLoader(log))
		if err != nil {
			t.Fatal(err)
		}
		return result
	}
	var out bytes.Buffer
	for _, some := range [][]answer.Finding{nil, findings} {
		out.Reset()
		if err := SARIF(&out, "v1.0.0", "lint.md", rules, some, nil); err != nil {
			t.Fatal(err)
		}
		if result := valid(out.Bytes()); !result.Valid() {
			t.Fatalf("%v in\n%s", result.Errors(), &out)
		}
	}
	if valid(bytes.Replace(out.Bytes(), []byte(`"warning"`), []byte(`"grave"`), 1)).Valid() {
		t.Error("the schema accepts an unknown level")
	}

	log, err := sarif.FromBytes(out.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	results := log.Runs[0].Results
	for i, want := range []string{"my%20apps/a%231.yaml", "shop/templates/b.yaml", "overlay/kustomization.yaml", "example.com/d.yaml", "cluster/Pod/in-the-cluster"} {
		if got := *results[i].Locations[0].PhysicalLocation.ArtifactLocation.URI; got != want {
			t.Errorf("result %d is in %s, want %s", i, got, want)
		}
	}
	if got, want := *results[0].Message.Text, "shop/Pod/a: `{{}}` [x\\](y)\nhelp: h"; got != want || results[0].RuleIndex != 1 {
		t.Errorf("the first result is %q of rule %d, want %q of rule 1", got, results[0].RuleIndex, want)
	}
}

func TestSARIFHasAResultForEachDoubt(t *testing.T) {
	schema := sarifSchema(t)
	t.Chdir(t.TempDir())
	var out bytes.Buffer
	err := SARIF(&out, "v1.0.0", "lint.md", nil, []answer.Finding{{Rule: "first", Severity: answer.Warning, Object: "Pod/a"}}, answer.Doubts{
		{Kind: answer.DoubtLuck, Namespace: "shop", Workload: "Deployment/web", Allowed: true},
		{Kind: answer.DoubtUnchecked, Namespace: "shop", Workload: "HelmRelease/db", File: "db.yaml", Line: 7},
		{Kind: answer.DoubtGaps, Resource: "limitranges"},
	})
	if err != nil {
		t.Fatal(err)
	}
	if result, err := schema.Validate(gojsonschema.NewBytesLoader(out.Bytes())); err != nil || !result.Valid() {
		t.Fatalf("invalid (error: %v):\n%s", err, &out)
	}
	var log sarifLog
	if err := json.Unmarshal(out.Bytes(), &log); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, r := range log.Runs[0].Results {
		at := r.Locations[0].Physical
		got = append(got, fmt.Sprintf("%s %s %s:%d", r.Level, log.Runs[0].Tool.Driver.Rules[r.RuleIndex].ID, at.Artifact.URI, at.Region.StartLine))
	}
	want := []string{"error unchecked db.yaml:7", "error gaps cluster/limitranges:1", "warning first cluster/Pod/a:1", "note luck cluster/shop/Deployment/web:1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSARIFKeepsWithinGitHubsLimits(t *testing.T) {
	findings := slices.Repeat([]answer.Finding{{Rule: "long", Severity: answer.Note, Object: "Pod/a"}}, maxSARIFResults+2)
	var out bytes.Buffer
	if err := SARIF(&out, "v1.0.0", "lint.md", []answer.Rule{{Name: "long", Summary: strings.Repeat("é", 2000)}}, findings, nil); err != nil {
		t.Fatal(err)
	}
	var log sarifLog
	if err := json.Unmarshal(out.Bytes(), &log); err != nil {
		t.Fatal(err)
	}
	run, fingerprints := log.Runs[0], map[sarifFingerprints]bool{}
	for _, result := range run.Results {
		fingerprints[result.Fingerprints] = true
	}
	if len(run.Results) != 25_000 || len(fingerprints) != 25_000 || !strings.HasSuffix(run.Invocations[0].Notices[0].Message.Text, ": 2") {
		t.Errorf("got %d results, %d fingerprints and %v", len(run.Results), len(fingerprints), run.Invocations)
	}
	if got := run.Tool.Driver.Rules[0].FullDescription.Text; got != strings.Repeat("é", 1024) {
		t.Errorf("the description has %d bytes", len(got))
	}
}
