// Package cli is berth's command line. Each command has a file of its own:
// flags in, one call, report out.
package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

func commands() []*cobra.Command {
	return []*cobra.Command{
		newPlanCommand(),
		newWhyCommand(),
		newDrillCommand(),
		newCheckCommand(),
		newFitCommand(),
		newSizeCommand(),
		newLintCommand(),
		newAuditCommand(),
		newWatchCommand(),
		newServeCommand(),
		newSnapshotCommand(),
		newLinkCommand(),
		newVersionCommand(),
	}
}

// Exit statuses.
const (
	exitOK       = 0
	exitFinding  = 1
	exitNoAnswer = 2
)

// errFinding is what a command returns once it has printed a report that holds
// bad news. Any other error means that berth could not answer.
var errFinding = errors.New("the report holds a finding")

// Run runs the command line args, which start with the program's name, and
// returns the exit status.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot(strings.TrimSuffix(filepath.Base(args[0]), ".exe"))
	root.SetArgs(args[1:])
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SilenceErrors, root.SilenceUsage = true, true
	root.DisableSuggestions, root.SuggestionsMinimumDistance = true, 2 // its own take several lines
	root.SetFlagErrorFunc(explainFlagError)

	switch cmd, err := root.ExecuteC(); {
	case err == nil:
		return exitOK
	case errors.Is(err, errFinding):
		return exitFinding
	default:
		if cmd == root && len(args) > 1 {
			if meant := root.SuggestionsFor(args[1]); meant != nil {
				err = fmt.Errorf("%w\nhelp: did you mean %s?", err, strings.Join(meant, " or "))
			}
		}
		complain(cmd, err)
		return exitNoAnswer
	}
}

// newRoot returns the command that the program's name stands for.
func newRoot(program string) *cobra.Command {
	root := &cobra.Command{
		Use:   "berth",
		Short: "Predict, explain and make Kubernetes scheduling decisions",
		Long: `berth gives kube-scheduler's answers before anything is deployed, from files or
a live cluster. Only "serve" ever writes to a cluster.

Exit status: 0 all is well, 1 a finding, 2 berth could not answer.`,
		Version: versionText(),
	}
	cobra.EnableCommandSorting = false
	for _, cmd := range commands() {
		if cmd.Name() == "plan" && slices.Contains(pluginNames[1:], program) {
			return asPlugin(cmd, program)
		}
		if cmd.Name() == "serve" && program == "kube-scheduler" {
			cmd.Use, cmd.Version = program, versionText()
			return cmd
		}
		root.AddCommand(cmd)
	}
	if program == pluginNames[0] {
		return asPlugin(root, program)
	}
	return root
}

// asPlugin makes help show the words that kubectl maps to the program's name.
func asPlugin(cmd *cobra.Command, program string) *cobra.Command {
	name := strings.NewReplacer("-", " ", "_", "-").Replace(program)
	cmd.Version = versionText()
	cmd.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: name}
	return cmd
}
