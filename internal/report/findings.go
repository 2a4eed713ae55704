package report

import (
	"strings"

	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/words"
)

// Findings writes each finding, in the order given, with a blank line after it.
func (p *Printer) Findings(findings []finding.Finding) {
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

func severe(severity finding.Severity, text string) Span {
	switch severity {
	case finding.Error:
		return Bad(text)
	case finding.Warning:
		return Caution(text)
	}
	return Plain(text)
}

// findingsHeadline is "1 error, 0 warnings, 2 notes" and then the rest, in the style of the gravest.
func findingsHeadline(t finding.Counts, doubts finding.Doubts, rest string) Span {
	text := words.Count(t.Errors, "error") + ", " + words.Count(t.Warnings, "warning") + ", " + words.Count(t.Notes, "note") + rest
	failed := t.Errors > 0 || doubts.Fail()
	if !failed && t.Warnings > 0 {
		return Caution(text)
	}
	return headline(text, failed)
}
