package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/words"
)

// Drill writes a drill as text: one scenario workload by workload, or a sweep's worst.
// command returns the command line that asks something else of the same inputs.
func Drill(w io.Writer, r *answer.Drill, command func(...string) string) error {
	p := NewPrinter(w)
	worst := &answer.Scenario{}
	if len(r.Scenarios) > 0 {
		worst = &r.Scenarios[0]
	}
	if r.Sweep {
		drillRanking(p, r.Scenarios)
		drillWeaknesses(p, r.Weaknesses)
	} else {
		p.Line("%s: %s, %s displaced", Strong(worst.Name), words.Count(len(worst.Nodes), "node"), words.Count(worst.Displaced, "pod"))
		p.Blank()
		drillWorkloads(p, worst)
		drillProgress(p, worst)
		drillNewNodes(p, worst)
	}
	var rows [][]Span
	for _, s := range r.AlreadyShort {
		rows = append(rows, []Span{Plain(s.Namespace + "/" + s.Workload), shortfallStatus(s)})
	}
	shortTable(p, Strong(shortBefore+":"), rows)
	refusals(p, r.Refused)
	Assumptions(p, r.Assumptions)
	Doubts(p, r.Doubts)

	p.Line("%s", drillHeadline(r))
	if r.Unfit()+r.Down() > 0 {
		p.next(command("why"))
		return p.Flush()
	}
	if r.Sweep {
		if len(r.Scenarios) > 0 && !worst.OK {
			p.next(command(strings.Fields("drill " + worst.Name)...))
		}
		return p.Flush()
	}
	if worst.DependsOnLuck {
		p.Line("%s with other tie-breaks and orders, which Kubernetes leaves to chance, the verdict was the opposite", Caution("note:"))
	}
	if d := worst.Drain; d != nil && !d.Upgrade && len(worst.Nodes) > 1 && worst.Stranded > 0 {
		p.Line("%s all these nodes were cordoned at once, for good; with --upgrade each comes back", Faint("note:"))
	}
	return p.Flush()
}

// drillOutcome sums a scenario up in a few words.
func drillOutcome(s *answer.Scenario) string {
	var parts []string
	if len(s.BlockedBy) > 0 {
		parts = append(parts, "blocked by "+budgetsNamed(s.BlockedBy, 3))
	} else if s.Drain != nil && !s.Drain.Finishes {
		parts = append(parts, "blocked by a node that is down")
	}
	if s.Down > 0 {
		parts = append(parts, words.Count(s.Down, "workload")+" left with no pod")
	}
	if s.Outages > 0 {
		parts = append(parts, words.Count(s.Outages, "workload")+words.Plural(s.Outages, " loses", " lose")+" every replica at once")
	}
	if parts = append(parts, drillCounts(s.Displacement)...); s.OK {
		parts = slices.Insert(parts, 0, "nothing stranded")
	}
	if s.DependsOnLuck {
		parts = append(parts, "depending on luck")
	}
	return strings.Join(parts, ", ")
}

func drillCounts(t answer.Displacement) []string {
	var parts []string
	add := func(n int, one, many string) {
		if n > 0 {
			parts = append(parts, words.Number(n)+" "+words.Plural(n, one, many))
		}
	}
	add(t.Stranded, "stranded", "stranded")
	add(t.Degraded, "degraded", "degraded")
	add(t.AtRisk, "could not come back", "could not come back")
	add(t.Waiting, "waits for a dead node's removal", "wait for a dead node's removal")
	add(t.NeedsNode, "needs a new node", "need a new node")
	add(t.Unchecked, "unchecked", "unchecked")
	return parts
}

func drillWorkloads(p *Printer, s *answer.Scenario) {
	const limit = 40
	if len(s.Workloads) == 0 {
		return
	}
	shown := s.Workloads[:min(limit, len(s.Workloads))]
	moves := movesOf(s, shown)
	rows := [][]Span{{Plain(" "), Faint("WORKLOAD"), Faint("BEFORE").Right(), Faint("DURING").Right(), Faint("AFTER").Right(), Faint("OUTCOME")}}
	var notes [][]Span
	for _, i := range shown {
		name, after := nodemap.Key(i.Namespace, i.Workload), words.Number(i.After)
		if i.AfterScaleUp != nil {
			after += ", then " + words.Number(*i.AfterScaleUp)
		}
		mark, style := impactMark(i)
		rows = append(rows, []Span{
			style(mark), Strong(name), Plain(words.Number(i.Before)).Right(), Plain(words.Number(i.During)).Right(), Plain(after).Right(),
			style(impactOutcome(i, whereTo(i, moves[name], s.Displaced > answer.LargeLoss))),
		})
		notes = append(notes, spans(Plain, impactNotes(i, moves[name])...))
	}
	p.NotedTable(rows, notes)
	if more := len(s.Workloads) - limit; more > 0 {
		p.Line("   %s", leftOut(more, "more that fare no worse"))
	}
	p.Blank()
}

func impactMark(i answer.Impact) (string, func(string) Span) {
	switch {
	case i.Ignored:
		return "-", Faint
	case i.Doubted && !i.Outage:
		return "?", Bad
	case i.Fails():
		return "!", Bad
	case i.Unchecked > 0:
		return "?", Caution
	case i.Degraded+i.Waiting+i.NeedsNode+i.AtRisk > 0 || i.During == 0 || i.Repeats:
		return "~", Caution
	}
	return "+", Good
}

func impactOutcome(i answer.Impact, moved string) string {
	var parts []string
	if i.Down {
		parts = append(parts, "no pod left")
	} else if i.Outage {
		parts = append(parts, "all down at once")
	}
	parts = append(parts, drillCounts(i.Displacement)...)
	if moved != "" {
		parts = append(parts, moved)
	}
	if len(parts) == 0 {
		parts = append(parts, "keeps as many as it asks for")
	}
	if i.Ignored {
		return strings.Join(parts, ", ") + " (ignored)"
	}
	return strings.Join(parts, ", ")
}

// whereTo says which nodes a workload's pods move to or, where thousands move, only how many do.
func whereTo(i answer.Impact, moves []answer.Move, vague bool) string {
	var places []string
	for _, m := range moves {
		if m.Fate == answer.FateMoved && m.To != "" {
			places = append(places, m.To)
		}
	}
	slices.Sort(places)
	n, to := len(places), words.List(slices.Compact(places), 2)
	if vague {
		n = i.After - i.During
		to = words.Plural(n, "another node", "other nodes")
	}
	switch {
	case n <= 0:
		return ""
	case i.During == 0 && i.Before == 1:
		return "down until it restarts on " + to
	}
	return words.Number(n) + words.Plural(n, " moves to ", " move to ") + to
}

func impactNotes(i answer.Impact, moves []answer.Move) []string {
	var notes, preemptors, atRisk []string
	var longest int64
	for _, m := range moves {
		longest = max(longest, m.AfterSeconds)
		if m.PreemptedBy != "" {
			preemptors = append(preemptors, m.PreemptedBy)
		}
		if m.Fate == answer.FateAtRisk {
			atRisk = append(atRisk, m.Pod)
		}
	}
	if len(preemptors) > 0 {
		slices.Sort(preemptors)
		notes = append(notes, words.Number(i.Preempted)+" preempted by "+words.List(slices.Compact(preemptors), 3))
	}
	if len(atRisk) > 0 {
		notes = append(notes, "running until deleted: "+words.List(atRisk, 3))
	}
	if i.Cause != nil {
		notes = append(notes, i.Cause.Text)
	}
	if i.Minimum != nil && !i.Down {
		notes = append(notes, i.Minimum.String())
	}
	if i.UntilRemoved {
		notes = append(notes, "it would find a place if the dead nodes were removed from the cluster")
	}
	const usual, ages = 300, 1 << 32 // seconds: what every pod gives a dead node, and less than a Duration holds
	if longest > 0 && longest != usual {
		notes = append(notes, fmt.Sprintf("evicted only after %s, as its toleration says", time.Duration(min(longest, ages))*time.Second))
	}
	if i.Repeats {
		notes = append(notes, "a replacement lands on a tainted node, from which it will be evicted again")
	}
	return notes
}

const dependsOnTiming = "This depends on timing: with evictions and scheduling in another order, it finishes."

func drillProgress(p *Printer, s *answer.Scenario) {
	const limit = 10
	d := s.Drain
	if d == nil {
		return
	}
	subject := "The drain"
	if d.Upgrade {
		subject = "The upgrade"
	}
	if d.Finishes {
		p.Line("%s finishes, with %s.", subject, words.Count(d.Evictions, "eviction"))
	} else {
		p.Line("%s after %s of %s:", Bad(subject+" sticks"), words.Number(d.Drained), words.Count(len(s.Nodes), "node"))
	}
	for _, b := range d.Stuck[:min(limit, len(d.Stuck))] {
		at := fmt.Sprintf("node %s, pod %s/%s", b.Node, b.Namespace, b.Pod)
		if len(b.Budgets) > 0 {
			at += ", " + budgetsNamed(b.Budgets, 5)
		}
		p.Line("  %s", Strong(at))
		p.Paragraph("    ", Plain(b.Message))
	}
	if more := len(d.Stuck) - limit; more > 0 {
		p.Line("  %s", leftOut(more, "more"))
	}
	if d.DependsOnTiming {
		p.Paragraph("", Caution(dependsOnTiming))
	}
	if d.Platform != nil {
		p.Paragraph("", Caution(platformTimeout(d.Platform)))
	}
	if len(d.Needs) > 0 {
		p.Line("%s", Faint("kubectl drain needs "+strings.Join(d.Needs, " ")))
	}
	p.Blank()
}

func platformTimeout(t *answer.DrainTimeout) string {
	wait := t.Name + " waits " + words.Count(int(t.AfterSeconds/60), "minute") + " for each such node"
	if t.EvictsAnyway {
		return wait + ", then evicts its pods anyway: the upgrade goes on, and breaks the budget."
	}
	return wait + ", then fails the upgrade, unless that is forced."
}

func drillNewNodes(p *Printer, s *answer.Scenario) {
	without := s.WithoutAutoscaler
	if without == nil {
		return
	}
	byPool, total := map[string]int{}, 0
	for _, node := range s.NewNodes {
		if node.Replaces == "" {
			byPool[node.Pool]++
			total++
		}
	}
	list, _ := spread(byPool, "pool", 60)
	until := drillOutcome(&answer.Scenario{Displacement: answer.Displacement{Stranded: without.Stranded, Degraded: without.Degraded}, BlockedBy: without.BlockedBy})
	if until == "" {
		until = "only ignored workloads are short"
	}
	p.Line("An autoscaler adds %s (%s). Without that: %s.", words.Count(total, "node"), list, until)
	p.Blank()
}

func drillRanking(p *Printer, scenarios []answer.Scenario) {
	if len(scenarios) == 0 {
		return
	}
	rows := [][]Span{{Plain(" "), Faint("SCENARIO"), Faint("DISPLACED").Right(), Faint("OUTCOME")}}
	for i := range min(len(scenarios), answer.WorstScenarios) {
		s := &scenarios[i]
		mark, style := scenarioMark(s)
		rows = append(rows, []Span{style(mark), Strong(s.Name), Plain(words.Number(s.Displaced)).Right(), style(drillOutcome(s))})
	}
	p.Table("", rows)
	if more := len(scenarios) - (len(rows) - 1); more > 0 {
		p.Line("   %s", leftOut(more, "more that fare no worse"))
	}
	p.Blank()
}

func drillWeaknesses(p *Printer, weaknesses []answer.Weakness) {
	const limit = 20
	for _, w := range weaknesses[:min(limit, len(weaknesses))] {
		p.Line("%s fails %s: %s", Strong(w.Namespace+"/"+w.Workload), failedScenarios(w), impactOutcome(w.Impact, ""))
		if w.Cause != nil {
			p.Paragraph("  ", Plain(w.Cause.Text))
		}
		if w.Minimum != nil && !w.Down {
			p.Paragraph("  ", Plain(w.Minimum.String()))
		}
	}
	if more := len(weaknesses) - limit; more > 0 {
		p.Line("%s", leftOut(more, "more"))
	}
	if len(weaknesses) > 0 {
		p.Blank()
	}
}

func failedScenarios(w answer.Weakness) string {
	if w.Scenarios == 1 {
		return w.Scenario
	}
	return words.Count(w.Scenarios, "scenario") + ", such as " + w.Scenario
}

const shortBefore = "Short of pods before the drill, which no scenario is blamed for"

func shortfallStatus(s answer.Shortfall) Span {
	text := words.Number(s.Running) + " of " + words.Number(s.Replicas) + " have a node"
	if s.Unfit {
		return Bad(text + " once applied")
	} else if s.Down {
		return Bad(text + ": it is down")
	}
	return Caution(text)
}

func drillHeadline(r *answer.Drill) Span {
	switch unfit := r.Unfit(); {
	case unfit > 0:
		return Bad("failed: " + words.Count(unfit, "workload") + " of the manifests " + words.Plural(unfit, "does", "do") + " not fit even before the drill")
	case len(r.Refused) > 0:
		return Bad("failed: " + words.Count(len(r.Refused), "object") + " of the manifests would not go through")
	case r.Down() > 0:
		return Bad("failed: " + words.Count(r.Down(), "workload") + words.Plural(r.Down(), " is", " are") + " down even before the drill")
	case r.Doubts.Fail() && !slices.ContainsFunc(r.Scenarios, func(s answer.Scenario) bool { return !s.OK }):
		return Bad("failed: no scenario does, but berth cannot vouch for that")
	case r.Sweep:
		return sweepVerdict(r.Scenarios)
	}
	return scenarioVerdict(&r.Scenarios[0])
}

func scenarioVerdict(s *answer.Scenario) Span {
	if s.OK {
		return Good("passed: " + drillOutcome(s))
	}
	return Bad("failed: " + drillOutcome(s))
}

func sweepVerdict(scenarios []answer.Scenario) Span {
	failed, all := 0, words.Count(len(scenarios), "scenario")
	for i := range scenarios {
		if !scenarios[i].OK {
			failed++
		}
	}
	if failed == 0 {
		return Good("passed: " + all + ", none failed")
	}
	return Bad("failed: " + words.Number(failed) + " of " + all)
}

func scenarioMark(s *answer.Scenario) (string, func(string) Span) {
	switch {
	case !s.OK:
		return "!", Bad
	case len(drillCounts(s.Displacement)) > 0:
		return "~", Caution
	}
	return "+", Good
}

// movesOf groups the moves of some of a scenario's workloads under [nodemap.Key].
func movesOf(s *answer.Scenario, workloads []answer.Impact) map[string][]answer.Move {
	moves := map[string][]answer.Move{}
	for _, i := range workloads {
		moves[nodemap.Key(i.Namespace, i.Workload)] = nil
	}
	for _, m := range s.Moves {
		key := nodemap.Key(m.Namespace, m.Workload)
		if list, wanted := moves[key]; wanted {
			moves[key] = append(list, m)
		}
	}
	return moves
}

func budgetsNamed(budgets []string, limit int) string {
	return words.Plural(len(budgets), "budget ", "budgets ") + words.List(budgets, limit)
}
