package cli

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth"
)

func newSnapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot [FILE]",
		Short: "Save this cluster, without its secrets, for use offline and in CI",
		Long: `Save what placement depends on, as ordinary Kubernetes objects. A snapshot holds
no Secrets, ConfigMaps, environment values, commands or unrelated annotations.

It goes to standard output, or to FILE once all has gone well. Only an earlier
snapshot is ever replaced. A name that ends in .json gets JSON, and one that
ends in .gz is compressed.`,
		Example: `  berth snapshot cluster.yaml
  berth snapshot --context prod prod.json.gz
  berth snapshot --snapshot full-dump.json cluster.yaml`,
		Args: atMost(1),
	}
	in := addClusterFlags(cmd)
	cmd.Flag("namespace").Hidden = true // placement depends on every namespace
	cmd.Flag("recursive").Hidden = true // it has no -f
	format := addFormatFlag(cmd, "yaml", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flag("namespace").Changed {
			warn(cmd, "-n does not narrow a snapshot: placement depends on every namespace, so all are saved")
		}
		path := "-"
		if len(args) > 0 && args[0] != "-" {
			path = args[0]
			if err := checkReplaceable(path, in.filesAt(in.snapshots)); err != nil {
				return fmt.Errorf("will not replace %s: %w", path, err)
			}
		}
		snapshot, err := readCluster(in, nil, berth.TakeSnapshot)
		if err != nil {
			return err
		}
		if cmd.Flag("output").Changed {
			return save(cmd, snapshot, path, format.name)
		}
		return save(cmd, snapshot, path, formatOf(path))
	}
	return cmd
}

// formatOf is the format that a snapshot's name implies.
func formatOf(path string) string {
	if filepath.Ext(strings.TrimSuffix(path, ".gz")) == ".json" {
		return "json"
	}
	return "yaml"
}

// save writes a snapshot to a file, or to standard output for "-".
func save(cmd *cobra.Command, snapshot *berth.Snapshot, path, format string) error {
	write := snapshot.WriteYAML
	if format == "json" {
		write = snapshot.WriteJSON
	}
	if strings.HasSuffix(path, ".gz") {
		write = gzipped(write)
	}
	if path == "-" {
		return write(cmd.OutOrStdout())
	}
	if err := replaceFile(path, write); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

func gzipped(write func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error {
		zip := gzip.NewWriter(w)
		return errors.Join(write(zip), zip.Close())
	}
}
