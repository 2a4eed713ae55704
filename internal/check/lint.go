package check

import (
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/sim"
)

// compareFindings goes by rule and object. A finding's text holds numbers, and its
// field an index, that any change may move. Notes are opinions, and do not count.
func (c *checker) compareFindings(before, after []answer.Finding, setbacks []setback) {
	for _, f := range beyond(after, before) {
		d := c.differenceOf(f)
		d.Text, d.Help, d.File, d.Line = f.Text, f.Help, f.File, f.Line
		c.result.Worse = append(c.result.Worse, d)
	}
	// A finding that goes with its object, or gives way to worse, is no improvement.
	gone := map[[2]string]bool{}
	for _, s := range setbacks {
		gone[[2]string{s.ref.Namespace, s.ref.String()}] = true
	}
	for _, m := range c.removed {
		ref := sim.RefOf(m.Object)
		gone[[2]string{ref.Namespace, ref.String()}] = true
	}
	for _, f := range beyond(before, after) {
		graver := func(now answer.Finding) bool { return keyOf(now) == keyOf(f) && now.Severity == answer.Error }
		if !gone[[2]string{f.Namespace, f.Object}] && !slices.ContainsFunc(after, graver) {
			d := c.differenceOf(f)
			d.Text = "no longer holds: " + f.Text
			c.result.Better = append(c.result.Better, d)
		}
	}
}

func (c *checker) differenceOf(f answer.Finding) answer.Difference {
	return answer.Difference{Check: answer.ByLint, Namespace: f.Namespace, Workload: f.Object, Rule: f.Rule, Environment: c.environment}
}

type findingKey struct{ rule, namespace, object string }

func keyOf(f answer.Finding) findingKey { return findingKey{f.Rule, f.Namespace, f.Object} }

// beyond returns the findings that have no match, as grave or graver, among the others. Those with the same text match first.
func beyond(findings, others []answer.Finding) []answer.Finding {
	unmatched := map[findingKey][]answer.Finding{}
	for _, f := range others {
		unmatched[keyOf(f)] = append(unmatched[keyOf(f)], f)
	}
	left := slices.DeleteFunc(slices.Clone(findings), func(f answer.Finding) bool { return f.Severity == answer.Note })
	for _, sameText := range []bool{true, false} {
		left = slices.DeleteFunc(left, func(f answer.Finding) bool {
			candidates := unmatched[keyOf(f)]
			i := slices.IndexFunc(candidates, func(other answer.Finding) bool {
				return other.Severity.AtLeast(f.Severity) && (!sameText || other.Text == f.Text)
			})
			if i >= 0 {
				unmatched[keyOf(f)] = slices.Delete(candidates, i, i+1)
			}
			return i >= 0
		})
	}
	return left
}
