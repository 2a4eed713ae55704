package cli

import (
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/report"
)

// A ruleList is the answer to --rules.
type ruleList struct {
	Rules []answer.Rule `json:"rules"`
}

func newLintCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lint [-f PATH]",
		Short: "Find placement rules that do something other than they appear to",
		Long: `Find placement rules that do something other than they appear to, and hold
workloads to a policy. With -f or -k alone, no cluster is contacted; add
--snapshot or --live to find more. With neither, the cluster's own workloads are
checked.

To silence rules on one object, list them in its berth.dev/ignore annotation.

Exit status 1 means a finding as grave as --fail-on.
` + orDoubts,
		Example: `  berth lint -f deploy/
  berth lint -f deploy/ --snapshot cluster.yaml --policy policy.yaml -o sarif
  berth lint -n shop --fail-on warning`,
		Args: noFiles,
	}
	in, out, failOn := addInputFlags(cmd), addFormatFlag(cmd, "text", "json", "sarif"), addFailOnFlag(cmd)
	var options berth.LintOptions
	flags := cmd.Flags()
	live := flags.Bool("live", false, "check manifests against the kubeconfig context's cluster")
	policies := addPolicyFlags(cmd, &options)
	listRules := flags.Bool("rules", false, "list the rules and exit")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case *listRules:
			return deliver(out, ruleList{berth.LintRules()}, false, renderers{
				"text":  func(to io.Writer) error { return report.Rules(to, berth.LintRules()) },
				"sarif": func(to io.Writer) error { return report.SARIF(to, version(), "lint.md", berth.LintRules(), nil, nil) },
			})
		case *live && in.hasSnapshot():
			return errors.New("--live and --snapshot cannot be used together")
		case in.without != nil && in.hasManifests() && !*live && !in.hasSnapshot():
			return errors.New("--without removes nodes, and manifests alone are linted without a cluster\nhelp: add --snapshot PATH or --live")
		case slices.Contains(*policies, "-") && slices.Contains(slices.Concat(in.files, in.snapshots), "-"):
			return errors.New("--policy cannot share standard input with -f or --snapshot")
		}
		var err error
		if options.Policies, err = berth.ReadPolicies(cmd.Context(), in.filesAt(*policies)); err != nil {
			return err
		}
		options.Options, in.noCluster = in.options(nil), in.hasManifests() && !*live && !in.hasSnapshot()
		cluster, manifests, err := in.load()
		if err != nil {
			return err
		}
		result, err := cluster.Lint(cmd.Context(), manifests, options)
		if err != nil {
			return err
		}
		return deliver(out, result, failOn.reachedBy(result.Findings, result.Doubts), renderers{
			"text": func(to io.Writer) error { return report.Lint(to, result) },
			"sarif": func(to io.Writer) error {
				return report.SARIF(to, version(), "lint.md", result.Rules, result.Findings, result.Doubts)
			},
		})
	}
	return cmd
}

// addPolicyFlags adds --disable, and --policy, whose paths it returns.
func addPolicyFlags(cmd *cobra.Command, options *berth.LintOptions) *[]string {
	flags := cmd.Flags()
	flags.StringSliceVar(&options.Disabled, "disable", nil, "switch off the `RULE` (repeatable, or several with commas)")
	return flags.StringArray("policy", nil, "hold workloads to the policies in a file or folder (`PATH`, repeatable)")
}
