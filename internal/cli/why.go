package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth"
	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/report"
)

func newWhyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why [KIND/NAME] [-f PATH]",
		Short: "Say why pods are Pending and what would fix it, or why they landed where they did",
		Long: `Say why a pod is Pending, and find the smallest changes that place it. Each fix
has been tried on a model of the cluster; none is ever applied. For a pod that
has a node, say why that node won.

Name a pod or workload, in the cluster or in the manifests. Without a name, the
pods of the manifests are explained or, without manifests, all that are Pending.
With rights in one namespace only, it explains what it can, and never exits 0.

` + planStatus,
		Example: `  berth why
  berth why -n shop deployment/web
  berth why --snapshot cluster.yaml -f app.yaml -o json`,
	}
	in, out := addInputFlags(cmd), addFormatFlag(cmd, "text", "json", "html")
	var options berth.WhyOptions
	cmd.Flags().BoolVar(&options.Trace, "trace", false, "show every node's verdict on each pending pod")
	cmd.Flags().BoolVar(&options.Timing, "timing", false, "add the time spent deciding")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch targets, err := in.targets(args); {
		case err != nil:
			return err
		case len(targets) > 1:
			return errors.New("name one pod or workload at a time")
		case len(targets) == 1:
			options.Target = &targets[0]
		}
		options.Options, options.Map = in.options(nil), out.drawsMap()
		result, err := askWhy(in, options)
		if err != nil {
			return err
		}
		return deliver(out, result, !result.OK(), renderers{
			"text": func(to io.Writer) error { return report.Why(to, result, in.whyIn, in.kubectl()) },
			"html": func(to io.Writer) error { return report.WhyHTML(to, result, in.origin(), in.kubectl()) },
		})
	}
	return cmd
}

// askWhy makes do with one namespace where the user may read no more. Manifests cannot be planned without nodes, nor a map drawn.
func askWhy(in *inputs, options berth.WhyOptions) (*answer.Why, error) {
	cluster, manifests, err := in.load()
	if err == nil {
		return cluster.Why(in.cmd.Context(), manifests, options)
	}
	if !errors.Is(err, berth.ErrConfined) || in.hasManifests() || in.allNamespaces || options.Map {
		return nil, err
	}
	config, configErr := in.restConfig()
	if configErr != nil {
		return nil, configErr
	}
	result, confinedErr := berth.WhyConfined(in.cmd.Context(), berth.Live{Config: config}, in.namespace(), options.Target)
	if confinedErr != nil {
		return nil, errors.Join(confinedErr, err)
	}
	return result, nil
}
