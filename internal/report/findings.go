package report

import (
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/words"
)

// Findings writes each finding, in the order given, with a blank line after it.
// One that several workloads of a chart share is written once.
func (p *Printer) Findings(findings []answer.Finding) {
	for _, shared := range byChart(findings) {
		f := shared[0]
		p.Line("%s %s", severe(f.Severity, string(f.Severity)+"["+f.Rule+"]:"), Strong(qualified(f.Namespace, f.Object)))
		switch {
		case f.Template != "":
			p.Line("  %s", Faint(f.Place()+", from "+f.Template))
		case f.Line > 0:
			p.Line("  %s", Faint(f.Place()))
		case f.File != "" || f.Field != "":
			p.Line("  %s", Faint(strings.TrimSpace(f.File+" "+f.Field)))
		}
		var others []string
		for _, other := range shared[1:] {
			others = append(others, other.Object)
		}
		if len(others) > 0 {
			p.Paragraph("  ", Faint("also, of the chart "+f.Chart+": "+strings.Join(others, ", ")))
		}
		p.Paragraph("  ", Plain(f.Text))
		if f.Help != "" {
			p.Paragraph("  ", Plain("help: "+f.Help))
		}
		p.Blank()
	}
}

// byChart puts together the findings that differ only in which workload of one chart they are about.
func byChart(findings []answer.Finding) (groups [][]answer.Finding) {
	position, seen := map[answer.Finding]int{}, map[answer.Finding]bool{}
	for _, f := range findings {
		key := answer.Finding{Rule: f.Rule, Severity: f.Severity, Namespace: f.Namespace, Chart: f.Chart, Text: f.Text, Help: f.Help}
		i, known := position[key]
		own := key
		own.Object = f.Object
		if !known || f.Chart == "" || seen[own] {
			i, position[key], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i], seen[own] = append(groups[i], f), true
	}
	return groups
}

func severe(severity answer.Severity, text string) Span {
	switch severity {
	case answer.Error:
		return Bad(text)
	case answer.Warning:
		return Caution(text)
	}
	return Plain(text)
}

// findingsHeadline is "1 error, 0 warnings, 2 notes" and then the rest, in the style of the gravest.
func findingsHeadline(t answer.FindingCounts, doubts answer.Doubts, rest string) Span {
	text := words.Count(t.Errors, "error") + ", " + words.Count(t.Warnings, "warning") + ", " + words.Count(t.Notes, "note") + rest
	failed := t.Errors > 0 || doubts.Fail()
	if !failed && t.Warnings > 0 {
		return Caution(text)
	}
	return headline(text, failed)
}
