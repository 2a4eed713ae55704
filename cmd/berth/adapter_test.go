package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestTheDocumentedAdapter runs a transcript with the example of docs/operators.md as adapter.yaml.
func TestTheDocumentedAdapter(t *testing.T) {
	page, err := os.ReadFile("../../docs/operators.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if lines := strings.Count(example, "\n"); lines >= 30 {
		t.Errorf("the example has %d lines", lines)
	}
	testscript.Run(t, testscript.Params{
		Files: []string{"testdata/own_kind.txtar"},
		Setup: func(env *testscript.Env) error {
			return os.WriteFile(filepath.Join(env.WorkDir, "adapter.yaml"), []byte(example), 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}
