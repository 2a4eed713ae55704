package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/words"
)

// Size writes today's nodes beside the proposal, the rules that cost nodes, what is left out, and a tally.
func Size(w io.Writer, r *answer.Size) error {
	p := NewPrinter(w)
	sizeTable(p, r)
	p.Blank()
	p.Paragraph("", Plain(sizeFloor(r)))
	for _, rule := range r.Floor.Rules {
		p.Paragraph("  ", Plain(fmt.Sprintf("%s/%s %s, by %s", rule.Namespace, rule.Workload, floorSetBy(rule), rule.Text)))
	}
	if caveat := sizeCaveat(r); caveat != "" {
		p.Paragraph("", Plain(caveat))
	}
	p.Blank()
	sizeRules(p, r)
	sizeLeftOut(p, r.LeftOut)
	Assumptions(p, r.Assumptions)
	Doubts(p, r.Doubts)
	p.Line("%s", sizeHeadline(r))
	return p.Flush()
}

func floorSetBy(rule answer.FloorRule) string {
	return "sets the floor of pool " + words.Series(rule.Pools, "or", 3) + " at " + words.Count(rule.Nodes, "node")
}

func sizeCaveat(r *answer.Size) string {
	switch {
	case r.InPlace:
		return "This holds with the pods left where they run. To place them all anew, in any order, would take more."
	case slices.ContainsFunc(r.Nodes, func(g answer.NodeGroup) bool { return g.Kept }):
		return "A node is kept if it runs the control plane, or a pod that cannot move or that berth cannot check."
	}
	return ""
}

func sizeHeadline(r *answer.Size) Span {
	tally := sizeSummary(r.Count(), r.NodeTotals)
	if r.Survive != answer.NoLoss {
		tally += " to survive the loss of any " + string(r.Survive)
	}
	if r.Now.Nodes > 0 {
		tally += "; today " + sizeSummary(r.Now.Nodes, r.Now.NodeTotals)
	}
	left := map[string]bool{}
	for _, l := range r.LeftOut {
		left[l.Namespace+"/"+l.Workload] = true
	}
	if len(left) > 0 {
		tally += "; " + words.Count(len(left), "workload") + " left out"
	}
	return headline(tally, !r.OK())
}

func sizeSummary(nodes int, t answer.NodeTotals) string {
	if t.USDPerHour > 0 {
		return fmt.Sprintf("%s at %s an hour", words.Count(nodes, "node"), money(t.USDPerHour))
	}
	return fmt.Sprintf("%s with %s and %s GiB", words.Count(nodes, "node"), words.Count(int(t.CPUs), "CPU"), words.Number(int(t.MemoryGiB)))
}

func money(usd float64) string {
	if usd < 1 {
		return fmt.Sprintf("$%.3f", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}

func sizeFloor(r *answer.Size) string {
	if r.Floor.USDPerHour > 0 {
		return fmt.Sprintf("No set of nodes costs less than %s an hour, however its pods are packed.", money(r.Floor.USDPerHour))
	}
	if r.Floor.Share == 1 {
		return "No set of nodes is smaller, however its pods are packed."
	}
	return fmt.Sprintf("No set of nodes is less than %d%% of this size, however its pods are packed.", int(100*r.Floor.Share))
}

// A machineCount is a pool's nodes of one machine, whatever the zone.
type machineCount struct {
	pool, name          string
	now, proposed, kept int
	usd                 float64
	zones               map[string]int
}

// machineCounts come by pool, and then by machine.
func machineCounts(r *answer.Size) (counts []machineCount) {
	type machine struct{ pool, name string }
	rows := map[machine]*machineCount{}
	rowOf := func(g answer.NodeGroup) *machineCount {
		m := machine{g.Pool, cmp.Or(g.Type, fmt.Sprintf("%s, %d GiB", words.Count(int(g.CPUs), "CPU"), g.MemoryGiB))}
		if g.CapacityType == "spot" {
			m.name += " (spot)"
		}
		if rows[m] == nil {
			rows[m] = &machineCount{pool: m.pool, name: m.name, zones: map[string]int{}}
		}
		return rows[m]
	}
	for _, g := range r.Now.Groups {
		rowOf(g).now += g.Count
	}
	for _, g := range r.Nodes {
		row := rowOf(g)
		if row.proposed, row.usd = row.proposed+g.Count, row.usd+g.USDPerHour; g.Kept {
			row.kept += g.Count
		}
		if g.Zone != "" {
			row.zones[g.Zone] += g.Count
		}
	}
	for _, row := range rows {
		counts = append(counts, *row)
	}
	slices.SortFunc(counts, func(a, b machineCount) int { return cmp.Or(cmp.Compare(a.pool, b.pool), cmp.Compare(a.name, b.name)) })
	return counts
}

func (m machineCount) where(r *answer.Size) (text string) {
	if len(m.zones) > 0 {
		text, _ = spread(m.zones, "zone", 60)
	}
	if m.kept > 0 && !r.InPlace {
		text = strings.TrimSpace(text + " (" + words.Number(m.kept) + " kept)")
	}
	return text
}

func sizeTable(p *Printer, r *answer.Size) {
	priced := r.USDPerHour > 0
	head := []Span{Faint("POOL"), Faint("MACHINE"), Faint("TODAY").Right(), Faint("PROPOSED").Right()}
	if priced {
		head = append(head, Faint("AN HOUR").Right())
	}
	table := [][]Span{append(head, Faint("ZONES"))}
	for _, row := range machineCounts(r) {
		price := ""
		cells := []Span{Strong(row.pool), Plain(row.name), Plain(words.Number(row.now)).Right(), Strong(words.Number(row.proposed)).Right()}
		if row.usd > 0 {
			price = money(row.usd)
		}
		if priced {
			cells = append(cells, Plain(price).Right())
		}
		table = append(table, append(cells, Plain(row.where(r))))
	}
	p.Table("", table)
}

func sizeRules(p *Printer, r *answer.Size) {
	if len(r.CostlyRules) > 0 {
		p.Line("%s", Strong("Rules that cost nodes, each shown by solving again without it:"))
	}
	for _, rule := range r.CostlyRules {
		p.Line("  %s: %s", Strong(rule.Namespace+"/"+rule.Workload), costOf(rule))
		p.Paragraph("    ", Plain(rule.Text))
		p.Line("    %s", Faint(rule.Field))
	}
	if r.RulesUntried > 0 {
		p.Line("%s", Faint(rulesUntried(r)))
	}
	if len(r.CostlyRules)+r.RulesUntried > 0 {
		p.Blank()
	}
}

func costOf(rule answer.CostlyRule) string {
	cost := words.Count(rule.Nodes, "node")
	if len(rule.Pools) == 1 {
		cost += " of pool " + slices.Collect(maps.Keys(rule.Pools))[0]
	}
	if rule.USDPerHour > 0 {
		cost += ", " + money(rule.USDPerHour) + " an hour"
	}
	return cost
}

func rulesUntried(r *answer.Size) string {
	if r.RulesUntried == 0 {
		return ""
	}
	return "The cost of " + words.Count(r.RulesUntried, "rule") + " was not worked out."
}

func sizeLeftOut(p *Printer, list []answer.LeftOut) {
	const most = 20
	if len(list) == 0 {
		return
	}
	p.Line("%s", Bad("Left out, as no set of nodes helps:"))
	for _, l := range list[:min(len(list), most)] {
		p.Line("  %s %s", Strong(l.Namespace+"/"+l.Workload), leftOutFor(l))
		p.Paragraph("    ", Plain(l.Text))
	}
	if len(list) > most {
		p.Line("  %s", leftOut(len(list)-most, "more"))
	}
	p.Blank()
}

func leftOutFor(l answer.LeftOut) string {
	what := "fails " + l.Scenario
	switch {
	case l.Test == answer.TestRollout:
		what = "cannot finish a rollout"
	case l.Test == answer.TestPlacement && l.Pods == 0:
		what = "is refused"
	case l.Test == answer.TestPlacement:
		what = "lacks " + words.Count(l.Pods, "pod")
	}
	if l.DependsOnLuck {
		what += " in some orders"
	}
	return what
}
