package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/watch"
)

func newWatchCommand() *cobra.Command {
	var options watch.Options
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Keep drills, lint and Pending causes current as metrics, and shadow the scheduler",
		Long: `Follow a cluster, read-only, beside any scheduler. Export as Prometheus metrics
which workloads would not survive the loss of a node or a zone, what lint finds,
why pods are Pending, and whether berth agrees with each of the scheduler's
decisions.

It runs until a signal, and then exits 0.`,
		Example: `  berth watch
  berth watch --config scheduler-config.yaml --save-dir disagreements`,
		Args: atMost(0),
	}
	in := addClusterFlags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:9259", "the `ADDRESS` for /metrics and probes, over HTTP and open to all who can reach it")
	flags.DurationVar(&options.Interval, "interval", 2*time.Second, "the least `DURATION` between two rounds of questions")
	flags.StringVar(&options.SaveDir, "save-dir", "", "save each disagreement with the scheduler as a snapshot in `DIR`")
	flags.IntVar(&options.MaxSaved, "max-saved", 10, "save no more once --save-dir holds `N`")
	in.addSettingsFlags()
	logging := addLoggingFlags(cmd, "log `LEVEL`: 6 adds each request")
	unsuited := []string{"snapshot", "recursive", "namespace"}
	for _, name := range unsuited {
		flags.Lookup(name).Hidden = true
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, name := range unsuited {
			if flags.Changed(name) {
				return errors.New("watch follows the whole of a live cluster, and takes no --" + name)
			}
		}
		if options.Interval < 0 || options.MaxSaved < 0 {
			return errors.New("--interval and --max-saved cannot be negative")
		}
		settings, err := in.settings()
		if err != nil {
			return err
		}
		options.Settings = watch.Settings{Scheduler: settings.Scheduler, KubeVersion: settings.KubeVersion, Gates: settings.FeatureGates}
		if options.Config, err = in.restConfig(); err != nil {
			return err
		}
		options.PageSize, options.Adapters, options.Machines, options.Allow = in.chunkSize, in.adapters, in.machinesFile, watch.Allow(in.allow)
		return logging.run(cmd, func(ctx context.Context) error { return watch.Run(ctx, options) })
	}
	return cmd
}
