package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/answer"
)

// A threshold is the value of --fail-on.
type threshold answer.Severity

func addFailOnFlag(cmd *cobra.Command) *threshold {
	t := new(threshold(answer.Error))
	cmd.Flags().Var(t, "fail-on", "the least `SEVERITY` that gives exit status 1: error, warning, note or never")
	return t
}

func (t *threshold) String() string { return string(*t) }
func (t *threshold) Type() string   { return "severity" }

func (t *threshold) Set(name string) error {
	if name != "never" && !slices.Contains(answer.Severities, answer.Severity(name)) {
		return errors.New("it takes error, warning, note or never")
	}
	*t = threshold(name)
	return nil
}

// reachedBy reports whether any finding is as grave as the threshold. A doubt is as grave as an error.
func (t *threshold) reachedBy(findings []answer.Finding, doubts answer.Doubts) bool {
	return *t != "never" && doubts.Fail() ||
		slices.ContainsFunc(findings, func(f answer.Finding) bool { return f.Severity.AtLeast(answer.Severity(*t)) })
}
