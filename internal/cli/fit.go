package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/internal/report"
)

func newFitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fit [KIND/NAME...] [-f PATH]",
		Short: "Show how many replicas fit, or how many nodes to add",
		Long: `Show the most replicas of each workload that fit, and the rule that ends it. With
--nodes, also show how many nodes of which pool to add so that all of them fit
together. Nothing is written to the cluster.

Exit status 1 means that what is asked for does not fit as the cluster stands.
` + orDoubts,
		Example: `  berth fit -f app.yaml
  berth fit deployment/web -n shop
  berth fit -f release/ --nodes --survive-zone`,
	}
	in, out := addInputFlags(cmd), addFormatFlag(cmd, "text", "json")
	var options berth.FitOptions
	flags := cmd.Flags()
	flags.BoolVar(&options.Nodes, "nodes", false, "find the nodes to add so that all the workloads fit together")
	flags.StringSliceVar(&options.Pools, "pool", nil, "add nodes only to the pool with this `NAME` (repeatable; implies --nodes)")
	flags.BoolVar(&options.SurviveZone, "survive-zone", false, "leave room to lose any one zone (implies --nodes)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !in.hasManifests() && len(args) == 0 {
			return errors.New("nothing to fit\nhelp: name manifests with -f PATH or -k DIR, or a running workload as KIND/NAME")
		}
		var err error
		if options.Targets, err = in.targets(args); err != nil {
			return err
		}
		cluster, manifests, err := in.load()
		if err != nil {
			return err
		}
		update, stop := startProgress(cmd, "filling the cluster")
		options.Options = in.options(update)
		result, err := cluster.Fit(cmd.Context(), manifests, options)
		stop()
		if err != nil {
			return err
		}
		return deliver(out, result, !result.OK(), renderers{
			"text": func(to io.Writer) error {
				return report.Fit(to, result, in.sameFor(append([]string{"fit"}, args...)...))
			},
		})
	}
	return cmd
}
