package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/answer"
)

func (in *inputs) allowSwitches() map[answer.DoubtKind]*bool {
	return map[answer.DoubtKind]*bool{answer.DoubtUnchecked: &in.allow.Unchecked, answer.DoubtLuck: &in.allow.Luck, answer.DoubtGaps: &in.allow.Gaps}
}

// addAllowFlag adds --allow.
func (in *inputs) addAllowFlag() {
	in.cmd.Flags().Func("allow", "report each `KIND` of doubt, and let it pass: unchecked, luck or gaps, with commas", func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			on := in.allowSwitches()[answer.DoubtKind(strings.TrimSpace(name))]
			if on == nil {
				return errors.New("it takes unchecked, luck or gaps")
			}
			*on = true
		}
		return nil
	})
	// Registration fails only for an unknown or twice-registered flag.
	_ = in.cmd.RegisterFlagCompletionFunc("allow", cobra.FixedCompletions([]string{"unchecked", "luck", "gaps"}, cobra.ShellCompDirectiveNoFileComp))
}

// allowed is the value of --allow.
func (in *inputs) allowed() string {
	var kinds []string
	for kind, on := range in.allowSwitches() {
		if *on {
			kinds = append(kinds, string(kind))
		}
	}
	slices.Sort(kinds)
	return strings.Join(kinds, ",")
}
