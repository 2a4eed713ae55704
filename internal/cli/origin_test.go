package cli

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/report"
)

func TestOriginNamesTheClusterAndNoCredential(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(kubeconfig, []byte("{apiVersion: v1, kind: Config, current-context: prod}"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", kubeconfig)
	for _, c := range []struct {
		args []string
		want report.Origin
	}{
		{[]string{"--token=hunter2", "-f", "-", "--pool=a,b"}, report.Origin{Cluster: "prod", Command: "berth ask -f - --pool a --pool b"}},
		{[]string{"--context=test", "--client-key=hunter2", "-A=false"}, report.Origin{Cluster: "test", Command: "berth ask --context test --all-namespaces=false"}},
		{[]string{"-s", "me:hunter2@api.example"}, report.Origin{Cluster: "api.example", Command: "berth ask --server api.example"}},
		{
			[]string{"--snapshot=https://me:hunter2@files.example/c?key=hunter2", "--machines=https://files.example/m?key=hunter2"},
			report.Origin{Cluster: "https://files.example/c", Command: "berth ask --snapshot https://files.example/c --machines https://files.example/m"},
		},
	} {
		cmd := &cobra.Command{Use: "ask"}
		in := addInputFlags(cmd)
		cmd.Flags().StringSlice("pool", nil, "")
		if err := cmd.ParseFlags(c.args); err != nil {
			t.Fatal(err)
		}
		if got := in.origin(); got != c.want {
			t.Errorf("got %+v, want %+v", got, c.want)
		}
	}
}
