package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/answer"
)

// addAllowFlag adds --allow.
func (in *inputs) addAllowFlag() {
	switches := map[answer.DoubtKind]*bool{answer.DoubtUnchecked: &in.allow.Unchecked, answer.DoubtLuck: &in.allow.Luck, answer.DoubtGaps: &in.allow.Gaps}
	in.cmd.Flags().Func("allow", "report each `KIND` of doubt, and let it pass: unchecked, luck or gaps, with commas", func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			on := switches[answer.DoubtKind(strings.TrimSpace(name))]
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
