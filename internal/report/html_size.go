package report

import (
	"fmt"
	"io"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/words"
)

// SizeHTML writes a proposal as a page. The map has today's nodes, and then those proposed.
func SizeHTML(w io.Writer, r *answer.Size, origin Origin) error {
	proposal := aim{View: r.Map.Views[len(r.Map.Views)-1]}
	p := page{Origin: origin, Question: "size", Headline: sizeHeadline(r), Assumptions: r.Assumptions, Opening: proposal}
	var leftOut, floor, costly []card
	for _, l := range r.LeftOut {
		leftOut = append(leftOut, workloadCard(l.Namespace, l.Workload, Bad(leftOutFor(l)), spans(Plain, l.Text)...))
	}
	for _, rule := range r.Floor.Rules {
		floor = append(floor, workloadCard(rule.Namespace, rule.Workload, Strong(floorSetBy(rule)), Plain(rule.Text), Faint(rule.Field)))
	}
	for _, rule := range r.CostlyRules {
		costly = append(costly, workloadCard(rule.Namespace, rule.Workload, Caution("costs "+costOf(rule)), Plain(rule.Text), Faint(rule.Field)))
	}
	whole := card{
		Title: "Whole cluster", Aim: proposal, Status: Strong(sizeSummary(r.Count(), r.NodeTotals)),
		Lines: append(spans(Plain, sizeFloor(r), sizeCaveat(r)), spans(Faint, rulesUntried(r))...),
	}
	p.addDoubts(r.Doubts)
	p.add("Left out, as no set of nodes helps", leftOut)
	p.add("Proposal", []card{whole})
	p.add("Pools", poolCards(r))
	p.add("Rules that cost nodes", costly)
	p.add("Rules that set the floor", floor)
	return p.write(w, r.Map)
}

func workloadCard(namespace, workload string, status Span, lines ...Span) card {
	key := nodemap.Key(namespace, workload)
	return card{Title: key, Aim: aim{Workload: key}, Status: status, Lines: lines}
}

// poolCards has a card for each pool, with a line for each of its machines.
func poolCards(r *answer.Size) (cards []card) {
	change := func(m machineCount) string {
		text := fmt.Sprintf("%s today, %s proposed", words.Number(m.now), words.Number(m.proposed))
		if r.USDPerHour > 0 && m.usd > 0 {
			text += " at " + money(m.usd) + " an hour"
		}
		return text
	}
	var total machineCount
	for _, m := range machineCounts(r) {
		if len(cards) == 0 || m.pool != total.pool {
			cards, total = append(cards, card{Title: m.pool, Aim: aim{Pool: m.pool}}), machineCount{pool: m.pool}
		}
		total.now, total.proposed, total.usd = total.now+m.now, total.proposed+m.proposed, total.usd+m.usd
		c := &cards[len(cards)-1]
		c.Status, c.Lines = Strong(change(total)), append(c.Lines, Plain(m.name+": "+change(m)))
		c.Lines = append(c.Lines, spans(Faint, m.where(r))...)
	}
	return cards
}
