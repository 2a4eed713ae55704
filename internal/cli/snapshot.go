package cli

import (
	"compress/gzip"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

func newSnapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot [FILE]",
		Short: "Save this cluster, without its secrets, for use offline and in CI",
		Long: `Save what placement depends on, as ordinary Kubernetes objects. A snapshot holds
no Secrets, ConfigMaps, environment values, commands or unrelated annotations.

It goes to standard output, or replaces FILE once all has gone well. A name
that ends in .json gets JSON, and one that ends in .gz is compressed.`,
		Example: `  berth snapshot cluster.yaml
  berth snapshot --context prod prod.json.gz
  berth snapshot --snapshot full-dump.json cluster.yaml`,
		Args: atMost(1),
	}
	in := addClusterFlags(cmd)
	cmd.Flag("namespace").Hidden = true // placement depends on every namespace
	format := addFormatFlag(cmd, "yaml", "json")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flag("namespace").Changed {
			warn(cmd, "-n does not narrow a snapshot: placement depends on every namespace, so all are saved")
		}
		snapshot, err := in.snapshot()
		loadingEnded()
		if err != nil {
			return err
		}
		path := "-"
		if len(args) > 0 {
			path = args[0]
		}
		name, zipped := strings.CutSuffix(path, ".gz")
		write := snapshot.WriteYAML
		if format.String() == "json" || !cmd.Flag("output").Changed && filepath.Ext(name) == ".json" {
			write = snapshot.WriteJSON
		}
		if zipped {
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
	return cmd
}

func gzipped(write func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error {
		zip := gzip.NewWriter(w)
		return errors.Join(write(zip), zip.Close())
	}
}

// replaceFile writes a file so that readers see all of the old one or all of the new.
func replaceFile(path string, write func(io.Writer) error) error {
	mode := os.FileMode(0o666) // less the umask
	if old, err := os.Stat(path); err == nil {
		if !old.Mode().IsRegular() {
			return errors.New("it is not a regular file")
		}
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return err
		}
		mode = old.Mode().Perm()
	}
	draft, err := os.OpenFile(path+"."+rand.Text()+".tmp", os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
