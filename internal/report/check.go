package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/words"
)

// Check writes what got worse, with its cause and fix, then what got better, then a tally.
func Check(w io.Writer, r *answer.Check) error {
	const limit = 40
	p := NewPrinter(w)
	for _, d := range r.Worse[:min(limit, len(r.Worse))] {
		p.Line("%s %s%s", Bad("worse["+checkName(d)+"]:"), Strong(checkSubject(d)), Faint(strings.TrimRight(" "+checkPlace(d), " ")))
		p.Paragraph("  ", Plain(d.Text))
		if d.Scenario != "" {
			p.Paragraph("  ", Faint("as in: berth drill "+d.Scenario))
		}
		if d.Cause != "" {
			p.Paragraph("  ", Plain("cause: "+d.Cause))
		}
		if d.Help != "" {
			p.Paragraph("  ", Plain("help: "+d.Help))
		}
		if d.Fix != nil {
			p.Paragraph("  ", Good("fix: "+d.Fix.Text+" (verified)"))
			for _, line := range diffOf(d.Fix.Changes...) {
				p.Line("    %s", line)
			}
		}
		p.Blank()
	}
	if more := len(r.Worse) - limit; more > 0 {
		p.Line("%s", leftOut(more, "more"))
		p.Blank()
	}
	var rows [][]Span
	for _, d := range r.Better {
		rows = append(rows, []Span{Faint(checkName(d)), Plain(checkSubject(d)), Plain(d.Text)})
	}
	shortTable(p, Good("Better:"), rows)
	Assumptions(p, r.Assumptions)
	Doubts(p, r.Doubts)
	p.Line("%s", headline(checkTally(r), !r.OK()))
	return p.Flush()
}

func checkName(d answer.Difference) string {
	return cmp.Or(d.Rule, string(d.Check))
}

func checkSubject(d answer.Difference) string { return qualified(d.Namespace, d.Workload) }

// checkPlace says where to look, and in which environment.
func checkPlace(d answer.Difference) string {
	place := answer.Finding{File: d.File, Line: d.Line}.Place()
	if d.Environment != "" {
		place = strings.TrimPrefix(place+", with "+d.Environment, ", ")
	}
	return place
}

func checkTally(r *answer.Check) string {
	text := "nothing gets worse"
	switch {
	case len(r.Worse) > 0:
		text = fmt.Sprintf("%s %s worse", words.Count(len(r.Worse), "thing"), words.Plural(len(r.Worse), "gets", "get"))
	case r.Doubts.Fail():
		text = "berth cannot vouch for this change"
	case r.Changed == 0:
		text = "nothing changed"
	}
	if n := len(r.Better); n > 0 {
		text += fmt.Sprintf("; %s %s better", words.Count(n, "thing"), words.Plural(n, "gets", "get"))
	}
	return text
}

// CheckFindings returns what got worse as findings for SARIF, with their rules.
func CheckFindings(r *answer.Check, lintRules []answer.Rule) ([]answer.Rule, []answer.Finding) {
	rules := append([]answer.Rule{
		{Name: string(answer.ByPlan), Summary: "after the change, pods are Pending, rejected or preempted, or a rollout is stuck"},
		{Name: string(answer.ByDrill), Summary: "after the change, a workload fails the loss of a node or zone that it survived"},
	}, lintRules...)
	var findings []answer.Finding
	for _, d := range r.Worse {
		f := answer.Finding{Rule: checkName(d), Severity: answer.Error, Object: d.Workload, Namespace: d.Namespace, File: d.File, Line: d.Line, Text: d.Text, Help: d.Help}
		if d.Cause != "" {
			f.Text += "; " + d.Cause
		}
		if d.Fix != nil {
			f.Help = d.Fix.Text
		}
		findings = append(findings, f)
	}
	return rules, findings
}
