package report

import (
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/words"
)

var doubtTitles = map[finding.DoubtKind]string{
	finding.Unchecked: "Unchecked:",
	finding.Luck:      "Depends on luck:",
	finding.Gaps:      "Not known, and needed for this answer:",
}

// Doubts writes what berth cannot vouch for, and how to accept it. The report has listed those of the kinds shown already.
func Doubts(p *Printer, doubts finding.Doubts, shown ...finding.DoubtKind) {
	var failing, allowed []string
	for _, kind := range []finding.DoubtKind{finding.Unchecked, finding.Luck, finding.Gaps} {
		these := slices.DeleteFunc(slices.Clone(doubts), func(d finding.Doubt) bool { return d.Kind != kind })
		if these.Fail() {
			failing = append(failing, string(kind))
		} else if len(these) > 0 {
			allowed = append(allowed, string(kind))
		}
		if slices.Contains(shown, kind) {
			continue
		}
		var rows [][]Span
		for _, d := range these {
			if d.Workload == "" {
				rows = append(rows, []Span{Plain(d.Text)})
			} else {
				rows = append(rows, []Span{Plain(d.Namespace + "/" + d.Workload + ": " + d.Text)})
			}
		}
		shortTable(p, Caution(doubtTitles[kind]), rows)
	}
	if len(failing) > 0 {
		p.Line("%s", Caution("berth cannot vouch for this answer. To accept that, add --allow "+strings.Join(failing, ",")))
	}
	if len(allowed) > 0 {
		p.Line("%s", Faint("Allowed to pass: "+words.Series(allowed, "and", len(allowed))))
	}
	if len(doubts) > 0 {
		p.Blank()
	}
}
