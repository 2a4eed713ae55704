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

Exit status 1 means a workload that no set of nodes can place or save, or one that
could not be checked.`,
		Example: `  berth size --machines machines.csv
  berth size --survive zone --write proposed.yaml
  berth size --snapshot pools.yaml -f release/`,
		Args: noFiles,
	}
	in, out := addInputFlags(cmd), addFormatFlag(cmd, "text", "json", "html")
	var options berth.SizeOptions
	flags := cmd.Flags()
	flags.Var((*loss)(&options.Survive), "survive", "also survive the `LOSS` of any one node or zone")
	flags.StringSliceVar(&options.Pools, "pool", nil, "take nodes only from the pool with this `NAME` (repeatable)")
	path := flags.String("write", "", "save the proposed cluster as a snapshot, in `FILE`")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var proposed *berth.Snapshot
		switch {
		case flags.Changed("pool") && len(options.Pools) == 0:
			return errors.New("--pool is empty")
		case !flags.Changed("write"):
		case *path == "" || *path == "-":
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

// A loss is the value of --survive.
type loss answer.Loss

func (l *loss) String() string { return string(*l) }
func (l *loss) Type() string   { return "loss" }

func (l *loss) Set(name string) error {
	if answer.Loss(name) != answer.NodeLoss && answer.Loss(name) != answer.ZoneLoss {
		return errors.New("it takes node or zone")
	}
	*l = loss(name)
	return nil
}
