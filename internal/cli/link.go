package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"
)

// The names by which kubectl finds berth. All but the first mean "berth plan".
var pluginNames = []string{"kubectl-berth", "kubectl-schedule", "kubectl-scheduler_simulate"}

func newLinkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "link [DIR]",
		Short: "Make berth a kubectl plugin",
		Long: `Give this binary the names that kubectl looks for, beside itself or in DIR,
which must be on your PATH. Then "kubectl berth" is berth, and "kubectl schedule"
and "kubectl scheduler-simulate" are "berth plan". No file is replaced.`,
		Args: atMost(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			dir := filepath.Dir(self)
			if len(args) > 0 {
				dir = args[0]
			}
			link, suffix := os.Symlink, ""
			if runtime.GOOS == "windows" {
				link, suffix = os.Link, ".exe" // symbolic links need privileges there
			}
			for _, name := range pluginNames {
				path := filepath.Join(dir, name+suffix)
				if err := link(self, path); err != nil && !sameFile(self, path) {
					return err
				}
				fmt.Fprintln(cmd.OutOrStdout(), printable(path))
			}
			return nil
		},
	}
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
