package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/internal/report"
)

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Find pods that have drifted from their rules, and room that is wasted",
		Long: `Look at the cluster as it runs: pods whose rules no longer hold, unmet
preferences, bunched replicas, pods on the wrong kind of node, how full each pool
is, and nodes that could be emptied. A move is proposed only if the evicted pod
lands somewhere better, within its budget. Nothing is written to the cluster.

Exit status 1 means a finding as grave as --fail-on.
` + orDoubts,
		Example: `  berth audit
  berth audit --snapshot cluster.yaml -n shop --fail-on warning`,
		Args: noFiles,
	}
	in, out, failOn := addInputFlags(cmd), addFormatFlag(cmd, "text", "json", "html", "sarif"), addFailOnFlag(cmd)
	in.wantMetrics = true

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, manifests, err := in.load()
		if err != nil {
			return err
		}
		update, stop := startProgress(cmd, "auditing")
		result, err := cluster.Audit(cmd.Context(), manifests, berth.AuditOptions{Options: in.options(update), Map: out.drawsMap()})
		stop()
		if err != nil {
			return err
		}
		return deliver(out, result, failOn.reachedBy(result.Findings, result.Doubts), renderers{
			"text": func(to io.Writer) error { return report.Audit(to, result) },
			"sarif": func(to io.Writer) error {
				return report.SARIF(to, version(), "audit.md", berth.AuditRules(), result.Findings, result.Doubts)
			},
			"html": func(to io.Writer) error { return report.AuditHTML(to, result, in.origin()) },
		})
	}
	return cmd
}
