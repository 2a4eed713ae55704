package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
)

// loggingFlags are those of a command that runs until it is stopped.
type loggingFlags struct {
	format    string
	verbosity int
}

func addLoggingFlags(cmd *cobra.Command, levels string) *loggingFlags {
	l := &loggingFlags{format: "text"}
	addChoiceFlag(cmd, &l.format, "logging-format", "", "the `FORMAT` of the log", "text", "json")
	cmd.Flags().IntVarP(&l.verbosity, "v", "v", 0, levels)
	return l
}

// run sets up klog, which client-go also writes to, and gives daemon a context that a signal ends.
func (l *loggingFlags) run(cmd *cobra.Command, daemon func(context.Context) error) error {
	if l.format == "json" {
		klog.SetSlogLogger(slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.Level(-l.verbosity)})))
	}
	if err := new(klog.Level).Set(strconv.Itoa(l.verbosity)); err != nil {
		return err
	}
	defer klog.Flush()
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	return daemon(ctx)
}
