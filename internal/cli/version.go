package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/release"
)

// version is what the Go toolchain stamped on the binary: a tag, or a commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// versionText is what the version command and --version both say.
func versionText() string {
	return fmt.Sprintf("%s (%s, %s/%s)\ndecides as kube-scheduler %s to %s", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH, release.Oldest, release.Newest)
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print berth's version and the kube-scheduler releases that it matches",
		Args:  atMost(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "berth", versionText())
			return err
		},
	}
}
