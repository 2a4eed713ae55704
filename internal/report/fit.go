package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/words"
)

// Fit writes how far each workload can grow, then the nodes to add if that was asked, then a tally.
// again is the command that asked the question.
func Fit(w io.Writer, r *answer.Fit, again string) error {
	p := NewPrinter(w)
	rows := [][]Span{{Plain(" "), Faint("WORKLOAD"), Faint("ASKS FOR").Right(), Faint("FIT").Right(), Faint("SPARE").Right()}}
	var notes [][]Span
	short, unchecked := 0, 0
	for _, wl := range r.Workloads {
		mark, style, most, spare := "+", Good, words.Number(wl.Replicas), words.Number(wl.Replicas-wl.Wanted)
		if wl.Unchecked {
			mark, style, most, spare = "?", Caution, "?", "?"
			unchecked++
		} else if wl.Short() {
			mark, style = "!", Bad
			short++
		} else if wl.DependsOnLuck {
			mark, style = "?", Caution
		}
		name := Strong(wl.Namespace + "/" + wl.Workload)
		rows = append(rows, []Span{style(mark), name, Plain(words.Number(wl.Wanted)).Right(), style(most).Right(), Plain(spare).Right()})
		notes = append(notes, fitNotes(wl))
	}
	p.NotedTable(rows, notes)
	p.Blank()
	if r.Nodes != nil {
		fitNodes(p, r.Nodes)
	}
	Assumptions(p, r.Assumptions)
	Doubts(p, r.Doubts)

	fits := len(r.Workloads) - short - unchecked
	podCounts := fmt.Sprintf("%s of %s %s", words.Number(fits), words.Count(len(r.Workloads), "workload"), words.Plural(len(r.Workloads), "fits", "fit"))
	if unchecked > 0 {
		podCounts += ", " + words.Number(unchecked) + " unchecked"
	}
	p.Line("%s", headline(podCounts, !r.OK()))
	if short > 0 && r.Nodes == nil {
		p.next(again + " --nodes")
	}
	return p.Flush()
}

func fitNotes(wl answer.Headroom) []Span {
	notes := spans(Plain, wl.Limit)
	if wl.WithPreemption > 0 {
		notes = append(notes, Caution(words.Number(wl.WithPreemption)+" fit by evicting pods of lower priority"))
	}
	if wl.Afresh {
		notes = append(notes, Caution("its rollout would stick, so this is the count from no replicas: see berth plan"))
	}
	return notes
}

func fitNodes(p *Printer, nodes *answer.NodesNeeded) {
	defer p.Blank()
	goal := "fit"
	if nodes.SurviveZone {
		goal = "fit with room to lose a zone"
	}
	if nodes.Enough {
		p.Line("%s", Good("No node need be added to "+goal+"."))
		return
	}
	best := nodes.Options[0]
	if len(best.Add) > 0 {
		p.Line("%s", Strong("To "+goal+", add:"))
	}
	for i, option := range nodes.Options {
		joiner := "or"
		for j, a := range option.Add {
			if i+j == 0 {
				joiner = ""
			}
			p.Line("  %-3s %s%s", joiner, Strong(words.Count(a.Nodes, "node")+" to pool "+a.Pool), fitAddition(a))
			joiner = "and"
		}
		if option.Victims > 0 {
			p.Line("      %s", Caution(words.Count(option.Victims, "pod")+" of lower priority would be evicted on the way"))
		}
	}
	if len(best.Unhelped) > 0 {
		p.Line("%s", Bad("No new node helps:"))
	}
	for _, u := range best.Unhelped {
		when := ""
		if u.LostZone != "" {
			when = " once zone " + u.LostZone + " is lost"
		}
		p.Line("  %s lacks %s%s", Strong(u.Namespace+"/"+u.Workload), words.Count(u.Pods, "pod"), when)
		p.Paragraph("    ", Plain(u.Limit))
	}
}

func fitAddition(a answer.Addition) string {
	var notes []string
	for _, part := range []struct {
		counts map[string]int
		noun   string
	}{{a.Zones, "zone"}, {a.Types, "type"}} {
		if len(part.counts) > 0 {
			text, _ := spread(part.counts, part.noun, 60)
			notes = append(notes, text)
		}
	}
	if a.Daemons > 0 {
		notes = append(notes, words.Count(a.Daemons, "DaemonSet pod")+" each")
	}
	if a.OverMax() {
		notes = append(notes, "past its maximum of "+words.Number(a.Max))
	}
	if len(notes) == 0 {
		return ""
	}
	return " (" + strings.Join(notes, "; ") + ")"
}
