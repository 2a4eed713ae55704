package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/words"
)

var doubtTitles = map[answer.DoubtKind]string{
	answer.DoubtUnchecked: "Unchecked:",
	answer.DoubtLuck:      "Depends on luck:",
	answer.DoubtGaps:      "Not known, and needed for this answer:",
}

// Doubts writes what berth cannot vouch for, and how to accept it. The report has listed those of the kinds shown already.
func Doubts(p *Printer, doubts answer.Doubts, shown ...answer.DoubtKind) {
	var harms [][]Span
	for _, d := range doubts {
		if d.Kind == answer.DoubtRemoval {
			harms = append(harms, []Span{Plain(d.Text)})
		}
	}
	shortTable(p, Bad("Removing the nodes of --without goes wrong:"), harms)

	var failing, allowed []string
	for _, kind := range []answer.DoubtKind{answer.DoubtUnchecked, answer.DoubtLuck, answer.DoubtGaps} {
		these := slices.DeleteFunc(slices.Clone(doubts), func(d answer.Doubt) bool { return d.Kind != kind })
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
		p.Line("%s", Caution("To accept what berth cannot vouch for, add --allow "+strings.Join(failing, ",")))
	}
	if len(allowed) > 0 {
		p.Line("%s", Faint("Allowed to pass: "+words.Series(allowed, "and", len(allowed))))
	}
	if len(doubts) > len(harms) {
		p.Blank()
	}
}

// addDoubts gives a page a card for each doubt, but for the kinds that it shows already.
func (p *page) addDoubts(doubts answer.Doubts, shown ...answer.DoubtKind) {
	var cards []card
	for _, d := range doubts {
		if slices.Contains(shown, d.Kind) {
			continue
		}
		c := card{Title: cmp.Or(d.Resource, "the cluster"), Status: Bad(string(d.Kind)), Lines: spans(Plain, d.Text)}
		if d.Workload != "" {
			c.Title = nodemap.Key(d.Namespace, d.Workload)
			c.Aim.Workload = c.Title
		}
		if d.Allowed {
			c.Status = Caution(string(d.Kind) + ", allowed")
		}
		cards = append(cards, c)
	}
	p.add("What berth cannot vouch for", worstFirst(cards))
}
