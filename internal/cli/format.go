package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/report"
	"github.com/berth-scheduler/berth/internal/words"
)

// A format is the value of -o.
type format struct {
	name    string
	allowed []string
	cmd     *cobra.Command
}

// addFormatFlag adds -o. The first of the allowed formats is the default.
func addFormatFlag(cmd *cobra.Command, allowed ...string) *format {
	f := &format{name: allowed[0], allowed: allowed, cmd: cmd}
	cmd.Flags().VarP(f, "output", "o", "the output `FORMAT`: "+words.Series(allowed, "or", len(allowed)))
	// Registration fails only for an unknown or twice-registered flag.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
	return f
}

func (f *format) String() string { return f.name }
func (f *format) Type() string   { return "format" }

func (f *format) Set(name string) error {
	if !slices.Contains(f.allowed, name) {
		return fmt.Errorf("it takes %s", words.Series(f.allowed, "or", len(f.allowed)))
	}
	f.name = name
	return nil
}

func (f *format) drawsMap() bool { return f.name == "html" }

// renderers write one answer, by the name of the format. JSON needs none.
type renderers map[string]func(io.Writer) error

// deliver writes the answer in the chosen format, and then returns errFinding if it is bad news.
func deliver[T any](f *format, answer T, badNews bool, render renderers) error {
	render["json"] = func(to io.Writer) error { return report.JSON(to, answer) }
	err := render[f.name](f.cmd.OutOrStdout())
	if err == nil && badNews {
		return errFinding
	}
	return err
}
