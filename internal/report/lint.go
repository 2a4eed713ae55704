package report

import (
	"io"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/words"
)

// Lint writes the findings, what they take for granted, and a tally.
func Lint(w io.Writer, result *answer.Lint) error {
	p := NewPrinter(w)
	p.Findings(result.Findings)
	Assumptions(p, result.Assumptions)
	Doubts(p, result.Doubts)
	scope := " in " + words.Count(result.Summary.Workloads, "workload")
	if ignored := result.Summary.Ignored; ignored > 0 {
		scope += "; " + words.Number(ignored) + " ignored by annotation"
	}
	p.Line("%s", findingsHeadline(result.Summary.FindingCounts, result.Doubts, scope))
	return p.Flush()
}

// Rules writes a table of rules.
func Rules(w io.Writer, rules []answer.Rule) error {
	p := NewPrinter(w)
	var rows [][]Span
	for _, r := range rules {
		rows = append(rows, []Span{Strong(r.Name), Plain(r.Summary)})
	}
	p.Table("", rows)
	return p.Flush()
}
