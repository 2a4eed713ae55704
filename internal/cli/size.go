package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/report"
)

func newSizeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "size [-f PATH]",
		Short: "Find the cheapest set of nodes that runs all this",
		Long: `Find the cheapest set of nodes, from the cluster's pools or those of a pool file,
on which every workload runs and can finish a rollout. Prices come from
--machines; without them the smallest machines win. Nothing is written to the
cluster.

Exit status 1 means a workload that no set of nodes can place or save.
` + orDoubts,
		Example: `  berth size --machines machines.csv
  berth size --survive zone --write proposed.yaml
  berth size --snapshot pools.yaml -f release/`,
		Args: noFiles,
	}
	in, out := addInputFlags(cmd), addFormatFlag(cmd, "text", "json", "html")
	var options berth.SizeOptions
	flags := cmd.Flags()
	addChoiceFlag(cmd, &options.Survive, "survive", "", "also survive the loss of any one `DOMAIN`", string(answer.NodeLoss), string(answer.ZoneLoss))
	flags.StringSliceVar(&options.Pools, "pool", nil, "take nodes only from the pool with this `NAME` (repeatable)")
	path := flags.String("write", "", "save the proposed cluster as a snapshot, in `FILE`")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var proposed *berth.Snapshot
		switch {
		case !flags.Changed("write"):
		case *path == "-":
			return errors.New("--write needs the name of a file")
		default:
			if err := checkReplaceable(*path, in.filesAt(slices.Concat(in.snapshots, in.files))); err != nil {
				return fmt.Errorf("will not replace %s: %w", *path, err)
			}
			options.Proposed = func(s *berth.Snapshot) { proposed = s }
		}
		cluster, manifests, err := in.load()
		if err != nil {
			return err
		}
		update, stop := startProgress(cmd, "trying sets of nodes")
		options.Options, options.Map = in.options(update), out.drawsMap()
		result, err := cluster.Size(cmd.Context(), manifests, options)
		stop()
		if err == nil && proposed != nil {
			err = save(cmd, proposed, *path, formatOf(*path))
		}
		if err != nil {
			return err
		}
		return deliver(out, result, !result.OK(), renderers{
			"text": func(to io.Writer) error { return report.Size(to, result) },
			"html": func(to io.Writer) error { return report.SizeHTML(to, result, in.origin()) },
		})
	}
	return cmd
}
