package acceptance

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// A report is the JSON of berth plan, spelled out here so that a renamed field fails these tests.
type report struct {
	Pods []struct {
		Name, Status, Node, Message string
		Victims                     []string
		Nodes                       []struct {
			Name    string
			Reasons []string
			Scores  map[string]int64
		}
	}
	Workloads []struct {
		Workload string
		Outcomes []outcome
	}
	Summary struct{ Pending int }
}

// An outcome counts the pods that a change led to.
type outcome struct {
	Placed, Pending int
	Stuck           bool
}

// berth runs the binary, which must be able to answer, and returns its output and exit status.
func berth(t *testing.T, args ...string) ([]byte, int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), kubetest.Berth(t), args...)
	// Whatever the flags say, the developer's own cluster is out of reach.
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull, "KUBERNETES_SERVICE_HOST=", "KUBECACHEDIR="+t.TempDir())
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1) {
		t.Fatalf("berth %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return out, cmd.ProcessState.ExitCode()
}

func berthPlan(t *testing.T, args ...string) (r report, exit int) {
	t.Helper()
	out, exit := berth(t, append([]string{"plan", "-o", "json"}, args...)...)
	kubetest.Must(t, json.Unmarshal(out, &r))
	return r, exit
}

// berthSnapshot saves a live cluster and returns the file's path.
func berthSnapshot(t *testing.T, c *kubetest.Cluster) string {
	t.Helper()
	out, _ := berth(t, "snapshot", "--kubeconfig", c.Kubeconfig)
	return save(t, out)
}

func save(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "objects.yaml")
	kubetest.Must(t, os.WriteFile(path, content, 0o644))
	return path
}
