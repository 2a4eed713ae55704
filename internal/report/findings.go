package report

import (
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/words"
)

// Findings writes each finding, in the order given, with a blank line after it.
func (p *Printer) Findings(findings []answer.Finding) {
	for _, f := range findings {
		p.Line("%s %s", severe(f.Severity, string(f.Severity)+"["+f.Rule+"]:"), Strong(strings.TrimPrefix(f.Namespace+"/"+f.Object, "/")))
		switch {
		case f.Template != "":
			p.Line("  %s", Faint(f.Place()+", from "+f.Template))
		case f.Line > 0:
			p.Line("  %s", Faint(f.Place()))
		case f.File != "" || f.Field != "":
			p.Line("  %s", Faint(strings.TrimSpace(f.File+" "+f.Field)))
		}
		p.Paragraph("  ", Plain(f.Text))
		if f.Help != "" {
			p.Paragraph("  ", Plain("help: "+f.Help))
		}
		p.Blank()
	}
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
