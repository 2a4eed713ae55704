package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/answer"
)

// A threshold is the value of --fail-on.
type threshold answer.Severity

func addFailOnFlag(cmd *cobra.Command) *threshold {
	t := new(threshold(answer.Error))
	addChoiceFlag(cmd, t, "fail-on", "", "the least `SEVERITY` that gives exit status 1", "error", "warning", "note", "never")
	return t
}

// reachedBy reports whether any finding is as grave as the threshold. A doubt is as grave as an error.
func (t *threshold) reachedBy(findings []answer.Finding, doubts answer.Doubts) bool {
	return *t != "never" && doubts.Fail() ||
		slices.ContainsFunc(findings, func(f answer.Finding) bool { return f.Severity.AtLeast(answer.Severity(*t)) })
}
