package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/lint"
	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/workload"
)

func newLintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lint [-f PATH]",
		Short: "Find placement rules that do something other than they appear to",
		Long: `Find placement rules that do something other than they appear to, and hold
workloads to a policy. With -f or -k alone, no cluster is contacted; add
--snapshot or --live to find more. With neither, the cluster's own workloads are
checked.

To silence rules on one object, list them in its berth.dev/ignore annotation.

Exit status 1 means a finding as grave as --fail-on.`,
		Example: `  berth lint -f deploy/
  berth lint -f deploy/ --snapshot cluster.yaml --policy policy.yaml -o sarif
  berth lint -n shop --fail-on warning`,
		Args: cobra.NoArgs,
	}
	in, out, failOn := addInputFlags(cmd), addFormatFlag(cmd, "text", "json", "sarif"), addFailOnFlag(cmd)
	var options lint.Options
	flags := cmd.Flags()
	live := flags.Bool("live", false, "check manifests against the kubeconfig context's cluster")
	policies := flags.StringArray("policy", nil, "hold workloads to the policies in a file or folder (`PATH`, repeatable)")
	listRules := flags.Bool("rules", false, "list the rules and exit")
	flags.StringSliceVar(&options.Disabled, "disable", nil, "switch off `RULE`s, separated by commas")
	cmd.MarkFlagsMutuallyExclusive("live", "snapshot")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case *listRules:
			return report.Rules(cmd.OutOrStdout(), lint.Rules)
		case slices.Contains(*policies, "-") && slices.Contains(slices.Concat(in.files, in.snapshots), "-"):
			return errors.New("--policy cannot share standard input with -f or --snapshot")
		}
		if err := options.Load(cmd.Context(), in.filesAt(*policies)); err != nil {
			return err
		}
		options.Cluster, options.Namespace = *live || in.hasSnapshot() || !in.hasManifests(), in.shownNamespace()
		load := in.world
		if !options.Cluster {
			load = in.emptyWorld
		}
		w, manifests, err := load()
		if err != nil {
			return err
		}
		result, err := lint.Run(w, manifests, options)
		if err != nil {
			return err
		}
		switch out.String() {
		case "json":
			err = report.JSON(cmd.OutOrStdout(), result)
		case "sarif":
			err = report.SARIF(cmd.OutOrStdout(), version(), result.Rules, result.Findings)
		default:
			err = report.Lint(cmd.OutOrStdout(), result)
		}
		if err == nil && result.Reaches(finding.Severity(failOn.String())) {
			return errFinding
		}
		return err
	}
	return cmd
}

// emptyWorld is like world, but reads no cluster.
func (in *inputs) emptyWorld() (*workload.World, []*source.Manifest, error) {
	manifests, err := in.manifests()
	if err != nil {
		return nil, nil, err
	}
	config, err := in.schedulerConfig()
	if err != nil {
		return nil, nil, err
	}
	w, err := workload.Load(&source.Snapshot{}, config)
	return w, manifests, err
}
