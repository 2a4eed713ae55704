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
		f := &shared[0]
		p.spans("", severe(f.Severity, string(f.Severity)+"["+f.Rule+"]:"), Plain(" "), Strong(qualified(f.Namespace, f.Object)))
		switch {
		case f.Template != "":
			p.spans("  ", Faint(f.Place()+", from "+f.Template))
		case f.Line > 0:
			p.spans("  ", Faint(f.Place()))
		case f.File != "" || f.Field != "":
			p.spans("  ", Faint(strings.TrimSpace(f.File+" "+f.Field)))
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
	groups = make([][]answer.Finding, 0, len(findings))
	for n, f := range findings {
		if f.Chart != "" {
			key := answer.Finding{Rule: f.Rule, Severity: f.Severity, Namespace: f.Namespace, Chart: f.Chart, Text: f.Text, Help: f.Help}
			own := key
			own.Object = f.Object
			i, known := position[key]
			again := seen[own]
			if seen[own] = true; known && !again {
				groups[i] = append(groups[i], f)
				continue
			}
			position[key] = len(groups)
		}
		groups = append(groups, findings[n:n+1:n+1])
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
