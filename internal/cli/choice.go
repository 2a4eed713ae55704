package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/internal/words"
)

// A choice is the value of a flag that takes one of a few words.
type choice[T ~string] struct {
	value   *T
	allowed []string
}

// addChoiceFlag ends the usage with the words allowed. What value holds is the default.
func addChoiceFlag[T ~string](cmd *cobra.Command, value *T, name, shorthand, usage string, allowed ...string) {
	c := choice[T]{value, allowed}
	cmd.Flags().VarP(c, name, shorthand, usage+": "+c.list())
	completeWith(cmd, name, allowed...)
}

func completeWith(cmd *cobra.Command, flag string, values ...string) {
	// Registration fails only for an unknown or twice-registered flag.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func (c choice[T]) list() string   { return words.Series(c.allowed, "or", len(c.allowed)) }
func (c choice[T]) String() string { return string(*c.value) }
func (c choice[T]) Type() string   { return "choice" }

func (c choice[T]) Set(word string) error {
	if !slices.Contains(c.allowed, word) {
		return errors.New("it takes " + c.list())
	}
	*c.value = T(word)
	return nil
}
