package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/report"
)

// A format is the value of -o.
type format struct {
	name string
	cmd  *cobra.Command
}

// addFormatFlag adds -o. The first of the allowed formats is the default.
func addFormatFlag(cmd *cobra.Command, allowed ...string) *format {
	f := &format{name: allowed[0], cmd: cmd}
	addChoiceFlag(cmd, &f.name, "output", "o", "the output `FORMAT`", allowed...)
	return f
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
