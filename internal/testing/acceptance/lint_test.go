package acceptance

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// The faults of these workloads show only beside the cluster's nodes.
const (
	hddNode = `{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {disk: hdd}}}`
	running = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: running}, spec: {selector: {matchLabels: {app: running}},
  template: {metadata: {labels: {app: running}}, spec: {nodeSelector: {disk: ssd}, containers: [{name: main, image: app}]}}}}`
	proposed = `{apiVersion: v1, kind: Pod, metadata: {name: proposed}, spec: {nodeSelector: {disk: nvme}, containers: [{name: main, image: app}]}}`
)

func TestLintReadsALiveCluster(t *testing.T) {
	c := kubetest.New(t)
	_, err := c.Kubectl(t.Context(), "create", "-f", save(t, []byte(hddNode)), "-f", save(t, []byte(running)))
	kubetest.Must(t, err)
	manifest := save(t, []byte(proposed))
	for name, test := range map[string]struct{ args, unplaceable []string }{
		"its own workloads":    {nil, []string{"Deployment/running"}},
		"manifests against it": {[]string{"-f", manifest, "--live"}, []string{"Pod/proposed"}},
		"manifests alone":      {[]string{"-f", manifest}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			out, exit := berth(t, append([]string{"lint", "-o", "json", "--kubeconfig", c.Kubeconfig}, test.args...)...)
			var result struct {
				Findings []struct{ Rule, Object string }
			}
			kubetest.Must(t, json.Unmarshal(out, &result))
			var got []string
			for _, f := range result.Findings {
				if f.Rule == "no-matching-node" {
					got = append(got, f.Object)
				}
			}
			if !slices.Equal(got, test.unplaceable) || exit != len(test.unplaceable) {
				t.Errorf("no node matches %v, with exit status %d; want %v\n%s", got, exit, test.unplaceable, out)
			}
		})
	}
}
