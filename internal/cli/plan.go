package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/internal/report"
)

const planStatus = `Exit status 1 means a pod that is pending, rejected or placed only by evicting
others, an object that is refused, or a rollout that is stuck.
` + orDoubts

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan -f PATH",
		Short: "Show where pods would land if you applied these manifests",
		Long: `Show where pods would land if you applied these manifests, and what would stay
Pending. Updates are merged onto what runs and rolled out step by step. Nothing
is written to the cluster.

` + planStatus,
		Example: `  berth plan -f app.yaml
  berth plan --snapshot cluster.yaml -f app.yaml --trace
  helm template shop ./chart | berth plan -f - -o json`,
		Args: noFiles,
	}
	in, out := addInputFlags(cmd), addFormatFlag(cmd, "text", "json", "html")
	var options berth.PlanOptions
	flags := cmd.Flags()
	flags.BoolVar(&options.Trace, "trace", false, "show every node's verdict and scores for each pod")
	flags.BoolVar(&options.Timing, "timing", false, "add the time spent deciding")
	replays := flags.Uint16("replays", 0, "replay `N` times with other tie-breaks and orders (default: as often as is quick)")
	dryRun := flags.String("dry-run", "client", "a plan is always a dry run; with =server as the `MODE`, the live API server and its webhooks complete each new pod")
	flags.Lookup("dry-run").NoOptDefVal = "client"

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !in.hasManifests() {
			return errors.New("nothing to plan\nhelp: name manifests with -f PATH or -k DIR")
		}
		var err error
		if options.DryRun, err = in.dryRunner(*dryRun); err != nil {
			return err
		}
		cluster, manifests, err := in.load()
		if err != nil {
			return err
		}
		options.Options, options.Map = in.options(nil), out.drawsMap()
		if flags.Changed("replays") {
			options.Replays = new(int(*replays))
		}
		result, err := cluster.Plan(cmd.Context(), manifests, options)
		if err != nil {
			return err
		}
		return deliver(out, result, !result.OK(), renderers{
			"text": func(to io.Writer) error { return report.Plan(to, result, in.sameFor("why")) },
			"html": func(to io.Writer) error { return report.PlanHTML(to, result, in.origin()) },
		})
	}
	return cmd
}

// dryRunner returns nil unless the mode is "server".
func (in *inputs) dryRunner(mode string) (*rest.Config, error) {
	switch {
	case slices.Contains([]string{"client", "true", "false", "none"}, mode): // all that kubectl takes, and all dry
		return nil, nil
	case mode != "server":
		return nil, fmt.Errorf(`invalid argument %q for "--dry-run" flag: it takes client or server`, mode)
	case in.hasSnapshot():
		return nil, errors.New("--dry-run=server asks a live cluster, and cannot be used with --snapshot")
	}
	return in.restConfig()
}
