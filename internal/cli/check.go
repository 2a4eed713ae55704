package cli

import (
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/internal/report"
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check -f PATH [--base PATH | --base-ref REF]",
		Short: "Show what a change makes worse, anywhere in the cluster",
		Long: `Run plan, lint and drill before and after a change, and show only what got worse
or better. The base is the cluster as it is, the manifests of --base, or the same
paths at the Git commit of --base-ref.

A folder is read as a GitOps repository is laid out: each kustomization that no
other includes is built, and each chart is rendered with your helm.

Exit status 1 means that something got worse.
` + orDoubts,
		Example: `  berth check -f . --base-ref origin/main -o markdown
  berth check --snapshot cluster.yaml --base old.yaml -f new.yaml`,
		Args: noFiles,
	}
	in, out := addInputFlags(cmd), addFormatFlag(cmd, "text", "json", "markdown", "sarif")
	var (
		base    berth.Base
		options berth.CheckOptions
	)
	flags := cmd.Flags()
	flags.StringArrayVar(&base.Paths, "base", nil, "the manifests before the change (`PATH`, repeatable)")
	flags.StringVar(&base.Ref, "base-ref", "", "the Git commit that has the same paths before the change, by `REF`")
	policies := addPolicyFlags(cmd, &options)
	flags.Lookup("namespace").Usage = "the `NAMESPACE` of manifests which name none"
	for _, always := range []string{"recursive", "all-namespaces"} {
		flags.Lookup(always).Hidden = true
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		paths := in.files
		if in.kustomization != "" {
			paths = []string{in.kustomization}
		}
		delivery, err := in.deliveryRequest()
		based := flags.Changed("base") || flags.Changed("base-ref")
		switch readers := slices.Concat(paths, base.Paths, in.snapshots, *policies); {
		case err != nil:
			return err
		case paths == nil:
			return errors.New("nothing to check\nhelp: name manifests or a repository with -f PATH")
		case flags.Changed("base") && flags.Changed("base-ref"):
			return errors.New("--base and --base-ref cannot be used together")
		case based && (delivery.Release != "" || delivery.Prune != nil):
			return errors.New("a base says exactly what goes, so --release and --prune have no part")
		case len(slices.DeleteFunc(readers, func(path string) bool { return path != "-" })) > 1:
			return errors.New("only one flag can read standard input")
		}
		if options.Policies, err = berth.ReadPolicies(cmd.Context(), in.filesAt(*policies)); err != nil {
			return err
		}
		head := in.filesAt(paths)
		head.Namespace, head.Except = in.namespace(), in.snapshots
		change, err := berth.ReadChange(cmd.Context(), head, base)
		if err != nil {
			return err
		}
		change.Delivery = delivery
		cluster, err := in.loadCluster(change.Adapters())
		if err != nil {
			return err
		}
		update, stop := startProgress(cmd, "drilling")
		options.Options = in.options(update)
		result, err := cluster.Check(cmd.Context(), change, options)
		stop()
		if err != nil {
			return err
		}
		return deliver(out, result, !result.OK(), renderers{
			"text":     func(to io.Writer) error { return report.Check(to, result) },
			"markdown": func(to io.Writer) error { return report.CheckMarkdown(to, result) },
			"sarif": func(to io.Writer) error {
				rules, findings := report.CheckFindings(result, berth.LintRules())
				return report.SARIF(to, version(), "check.md", rules, findings, result.Doubts)
			},
		})
	}
	return cmd
}
