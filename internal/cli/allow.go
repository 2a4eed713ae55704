package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
)

// orDoubts ends what a question's help says of its exit status.
const orDoubts = "It is also 1 if berth cannot vouch for the answer: see --allow."

func (in *inputs) allowSwitches() map[answer.DoubtKind]*bool {
	return map[answer.DoubtKind]*bool{answer.DoubtUnchecked: &in.allow.Unchecked, answer.DoubtLuck: &in.allow.Luck, answer.DoubtGaps: &in.allow.Gaps}
}

// addAllowFlag adds --allow.
func (in *inputs) addAllowFlag() {
	in.cmd.Flags().Func("allow", "report these `KINDS` of doubt, and let them pass: unchecked, luck or gaps, with commas", func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			on := in.allowSwitches()[answer.DoubtKind(strings.TrimSpace(name))]
			if on == nil {
				return errors.New("it takes unchecked, luck or gaps")
			}
			*on = true
		}
		return nil
	})
	completeWith(in.cmd, "allow", "unchecked", "luck", "gaps")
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
