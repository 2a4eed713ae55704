package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/berth-scheduler/berth/internal/nearmiss"
)

const filesNeedFlags = "give each file of manifests its own -f, or name their folder; --snapshot names the cluster"

// noFiles refuses any argument. That is most often a file without its -f, as a shell leaves them after -f *.yaml.
func noFiles(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return unexpected(args[0], filesNeedFlags)
	}
	return nil
}

func atMost(most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) > most {
			return unexpected(args[most], seeHelp(cmd))
		}
		return nil
	}
}

func atLeast(least int, message string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least {
			return fmt.Errorf("%s\nhelp: %s", message, seeHelp(cmd))
		}
		return nil
	}
}

func unexpected(argument, help string) error {
	return fmt.Errorf("unexpected argument %q\nhelp: %s", argument, help)
}

func seeHelp(cmd *cobra.Command) string { return "see '" + cmd.CommandPath() + " --help'" }

// explainFlagError adds the way out, and puts the parser's complaint about a number in plain words.
func explainFlagError(cmd *cobra.Command, err error) error {
	help := seeHelp(cmd)
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() == "" {
		var names []string
		cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		given := unknown.GetSpecifiedName()
		// As fit's --survive-zone and size's --survive do, one name may start the other.
		kin := func(name string) bool {
			return strings.HasPrefix(name, given+"-") || strings.HasPrefix(given, name+"-")
		}
		if meant, ok := nearmiss.Best(given, names); ok {
			help = "did you mean --" + meant + "?"
		} else if i := slices.IndexFunc(names, kin); i >= 0 {
			help = "did you mean --" + names[i] + "?"
		}
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok && invalid.GetFlag().Value.Type() == "uint16" {
		err = fmt.Errorf("invalid argument %q for %q flag: it takes a whole number from 0 to 65,535", invalid.GetValue(), "--"+invalid.GetFlag().Name)
	}
	return fmt.Errorf("%w\nhelp: %s", err, help)
}
