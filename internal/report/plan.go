package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// Plan writes a plan as text: each workload and where it lands, then what does
// not, then a tally. why is the command that would explain a Pending pod.
func Plan(w io.Writer, r *answer.Plan, why string) error {
	p := NewPrinter(w)
	for _, pod := range r.Pods {
		planTrace(p, pod)
	}
	planWorkloads(p, r.Workloads)
	refused := map[[2]string]bool{}
	for _, o := range r.Refused {
		refused[[2]string{o.Namespace, o.Object}] = true
	}
	planUnplaced(p, slices.DeleteFunc(batches(r.Pods), func(b batch) bool { return refused[[2]string{b.Namespace, b.Workload}] }), r.Pools)
	refusals(p, r.Refused)
	planVictims(p, r.Pods)
	planOthers(p, r.Others)
	Assumptions(p, r.Assumptions)
	Doubts(p, r.Doubts, answer.DoubtLuck, answer.DoubtUnchecked)
	planTotals(p, r)
	stuck := slices.ContainsFunc(r.Workloads, func(wl answer.Workload) bool { return len(wl.Stalled) > 0 })
	unlucky := slices.ContainsFunc(r.Doubts, func(d answer.Doubt) bool { return d.Kind == answer.DoubtLuck && !d.Allowed })
	if r.Summary.Pending+r.Summary.Rejected+r.Summary.StillPending > 0 || unlucky || stuck {
		p.next(why)
	}
	return p.Flush()
}

func refusals(p *Printer, refused []answer.Refusal) {
	for _, refusal := range refused {
		p.Line("%s %s (%s:%d)", Bad("Refused:"), qualified(refusal.Namespace, refusal.Object), refusal.File, refusal.Line)
		p.Paragraph("  ", Plain(refusal.Message))
		p.Blank()
	}
}

// Assumptions writes what an answer takes for granted, if anything, and a blank line.
func Assumptions(p *Printer, assumptions []string) {
	const limit = 12
	if len(assumptions) == 0 {
		return
	}
	p.Line("%s", Faint("Assumptions:"))
	for _, text := range assumptions[:min(limit, len(assumptions))] {
		p.Line("  %s", Faint("- "+text))
	}
	if more := len(assumptions) - limit; more > 0 {
		p.Line("  %s", Faint("- and "+words.Number(more)+" more, in -o json"))
	}
	p.Blank()
}

func planWorkloads(p *Printer, workloads []answer.Workload) {
	changed := slices.DeleteFunc(slices.Clone(workloads), uneventful)
	switch same := len(workloads) - len(changed); {
	case len(workloads) == 0:
		return
	case same < 2: // a row is no longer, and says more
		planTable(p, workloads)
	default:
		planTable(p, changed)
		p.Line("%s", Faint("=  "+words.Count(same, "workload")+" unchanged, in -o json"))
	}
	p.Blank()
}

// uneventful reports whether there is nothing to say of a workload but that it stays as it is.
func uneventful(wl answer.Workload) bool {
	mark, _ := planMark(wl)
	return mark == "=" && !wl.Hook && podCounts(wl.PodCounts) == "" && !slices.ContainsFunc(planNotes(wl), func(note Span) bool { return tone(note) != "faint" })
}

func planTable(p *Printer, workloads []answer.Workload) {
	if len(workloads) == 0 {
		return
	}
	rows := [][]Span{{Plain(" "), Faint("WORKLOAD"), Faint("CHANGE"), Faint("NEW PODS"), Faint("ZONES"), Faint("NODES")}}
	zoned := slices.ContainsFunc(workloads, func(wl answer.Workload) bool { return len(wl.Zones) > 0 })
	if !zoned {
		rows[0][4] = Plain("")
	}
	notes, listed := make([][]Span, len(workloads)), make([]bool, len(workloads))
	for i, wl := range workloads {
		zones, _ := spread(wl.Zones, "zone", 44)
		nodes, whole := spread(wl.Nodes, "node", 44)
		listed[i] = whole
		mark, style := planMark(wl)
		name := wl.Namespace + "/" + wl.Workload
		rows = append(rows, []Span{style(mark), Strong(name), Plain(planChange(wl)), style(cmp.Or(podCounts(wl.PodCounts), "none")), Plain(zones), Plain(nodes)})
	}
	// Nodes go below their row if the column only sums them up, or there is no room for it.
	roomy := p.fits(rows)
	for i := range rows {
		if !roomy {
			rows[i] = rows[i][:len(rows[i])-1]
		}
	}
	for i, wl := range workloads {
		if len(wl.Nodes) > 0 && (!roomy || !listed[i]) {
			notes[i] = []Span{Faint("on " + crowded(wl.Nodes, min(100, p.width-10)))}
		}
		notes[i] = append(notes[i], planNotes(wl)...)
	}
	p.NotedTable(rows, notes)
}

func planMark(wl answer.Workload) (string, func(string) Span) {
	switch {
	case wl.Fails():
		return "!", Bad
	case wl.Unchecked > 0, slices.ContainsFunc(wl.Outcomes, answer.Seen.Fails):
		return "?", Caution
	case wl.Action == answer.ActionPrune:
		return "-", Caution
	case wl.Action == answer.ActionNone:
		return "=", Faint
	}
	mark, style := "~", Good
	if wl.Action == answer.ActionCreate {
		mark = "+"
	}
	if wl.Held+wl.NeedsNode > 0 || wl.DependsOnLuck || wl.Skewed {
		style = Caution
	}
	return mark, style
}

func planChange(wl answer.Workload) string {
	switch resize := fmt.Sprintf("%s to %s", words.Number(wl.Before), words.Number(wl.Replicas)); {
	case wl.Refused:
		return "refused"
	case wl.Action == answer.ActionPrune:
		return "delete, with " + words.Count(wl.Before, "pod")
	case wl.Hook:
		return "hook, finishes"
	case wl.Action == answer.ActionNone:
		return "unchanged"
	case wl.Action == answer.ActionScale:
		return "scale " + resize
	case wl.Action == answer.ActionRollout && wl.Before != wl.Replicas:
		return "rollout, " + resize
	}
	return string(wl.Action)
}

func podCounts(t answer.PodCounts) string {
	var parts []string
	add := func(n int, what string) {
		if n > 0 {
			parts = append(parts, words.Number(n)+" "+what)
		}
	}
	add(t.Placed, "placed")
	add(t.NeedsNode, words.Plural(t.NeedsNode, "needs", "need")+" a new node")
	add(t.Pending, "pending")
	add(t.Rejected, "rejected")
	add(t.Held, "held")
	add(t.Unchecked, "unchecked")
	return strings.Join(parts, ", ")
}

// spread lists pods by place, "a:2 b:1", or sums that up if it would be wider than width.
func spread(counts map[string]int, noun string, width int) (text string, whole bool) {
	if len(counts) <= width {
		var parts []string
		for _, name := range slices.SortedFunc(maps.Keys(counts), sim.CompareNames) {
			parts = append(parts, name+":"+words.Number(counts[name]))
		}
		if text = strings.Join(parts, " "); len(text) <= width || len(counts) == 1 {
			return text, true
		}
	}
	values := slices.Collect(maps.Values(counts))
	least, most := slices.Min(values), slices.Max(values)
	each := words.Number(most)
	if least != most {
		each = words.Number(least) + " to " + each
	}
	return fmt.Sprintf("%s, %s each", words.Count(len(counts), noun), each), false
}

// crowded lists the places with the most pods, as many as fit in width.
func crowded(counts map[string]int, width int) string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), sim.CompareNames(a, b))
	})
	var parts []string
	for i, name := range names {
		part := name + ":" + words.Number(counts[name])
		if width -= len(part) + 1; width < 16 && i > 0 && i < len(names)-1 {
			parts = append(parts, "and "+words.Number(len(names)-i)+" more")
			break
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

// planNotes is what there is to say of a workload beyond its row.
func planNotes(wl answer.Workload) []Span {
	var notes []Span
	if wl.Rollout != nil {
		notes = rolloutNotes(wl)
	} else if wl.Stuck && len(wl.Stalled) == 0 {
		notes = append(notes, Bad("stuck in a rollout that began earlier"))
	}
	if n := len(wl.Stalled); n > 0 {
		s := wl.Stalled[0]
		notes = append(notes, Bad(fmt.Sprintf("%s cannot start: claim %s is ReadWriteOnce, and attached to %s for pod %s", words.Count(n, "pod"), s.Claim, s.HeldOn, s.HeldBy)))
	}
	if n := wl.StillPending; n > 0 {
		notes = append(notes, Bad(words.Count(n, "pod")+" that "+words.Plural(n, "is Pending stays", "are Pending stay")+" so"))
	}
	if wl.Untolerated > 0 {
		notes = append(notes, Faint("skips "+words.Count(wl.Untolerated, "node")+" whose taints it does not tolerate"))
	} else if wl.Replicas == 0 && wl.Action != answer.ActionPrune && !wl.Refused && wl.Kind == kinds.DaemonSet {
		notes = append(notes, Caution("no node matches its nodeSelector and node affinity"))
	}
	for _, s := range wl.Skews {
		notes = append(notes, Caution(fmt.Sprintf("ends with a skew of %d over %s, beyond its maxSkew of %d", s.Skew, s.TopologyKey, s.MaxSkew)))
	}
	if wl.DependsOnLuck {
		notes = append(notes, Caution(luckNote(wl.Outcomes)))
	}
	if a := wl.Autoscaler; a != nil {
		notes = append(notes, autoscalerNote(a))
	}
	return notes
}

func rolloutNotes(wl answer.Workload) []Span {
	r := wl.Rollout
	if r.Strategy == string(kinds.NoRollout) {
		return []Span{Caution("running pods keep the old template: the workload is paused, or updates on delete")}
	}
	var steps []string
	for _, s := range r.Steps {
		steps = append(steps, words.Number(s.Old)+"+"+words.Number(s.New))
	}
	if len(steps) > 9 {
		steps = slices.Replace(steps, 5, len(steps)-3, "...")
	}
	limits := "Recreate"
	if r.Strategy == string(kinds.RollingUpdate) {
		limits = fmt.Sprintf("surge %s, unavailable %s", words.Number(r.MaxSurge), words.Number(r.MaxUnavailable))
	}
	last := r.Steps[len(r.Steps)-1]
	notes := []Span{Faint(fmt.Sprintf("old+new pods (%s): %s", limits, strings.Join(steps, " > ")))}
	if wl.Stuck {
		text := fmt.Sprintf("stuck at step %s with %s old and %s new, %s of %s ready",
			words.Number(len(r.Steps)-1), words.Number(last.Old), words.Number(last.New), words.Number(last.Ready), words.Number(wl.Replicas))
		if last.Old > 0 {
			text += ": no more old pods may go until a new one is ready"
		}
		notes = append(notes, Bad(text))
	}
	return notes
}

func luckNote(outcomes []answer.Seen) string {
	runs := 0
	var others []string
	for i, seen := range outcomes {
		runs += seen.Runs
		if i > 0 {
			others = append(others, fmt.Sprintf("%d ended %s", seen.Runs, otherwise(seen.Outcome, outcomes[0].Outcome)))
		}
	}
	if len(others) > 3 {
		others = append(others[:3], "and so on")
	}
	return fmt.Sprintf("depends on luck: of %d runs, %s", runs, strings.Join(others, "; "))
}

// otherwise says how an outcome differs from the one shown.
func otherwise(o, shown answer.Outcome) string {
	var parts []string
	if o.PodCounts != shown.PodCounts {
		parts = append(parts, "with "+cmp.Or(podCounts(o.PodCounts), "no pods"))
	}
	differs := func(is, was bool, yes, no string) {
		if is && !was {
			parts = append(parts, yes)
		} else if was && !is {
			parts = append(parts, no)
		}
	}
	if o.StillPending != shown.StillPending {
		parts = append(parts, "with "+words.Number(o.StillPending)+" still pending")
	}
	differs(o.Stuck, shown.Stuck, "stuck", "not stuck")
	differs(o.Preempts, shown.Preempts, "by preempting", "without preempting")
	differs(o.Skewed, shown.Skewed, "beyond maxSkew", "within maxSkew")
	return strings.Join(parts, ", ")
}

func autoscalerNote(a *answer.Autoscaler) Span {
	text := fmt.Sprintf("HPA %s: its maximum of %s ", a.Name, words.Number(a.MaxReplicas))
	switch {
	case !a.Fits:
		return Caution(text + fmt.Sprintf("would not fit, only %s: %s", words.Number(a.Replicas), a.Reasons))
	case a.Victims > 0:
		return Caution(text + "would fit by preempting " + words.Count(a.Victims, "pod"))
	case a.NeedsNode > 0:
		return Faint(text + fmt.Sprintf("would fit, %s of them on new nodes", words.Number(a.NeedsNode)))
	}
	return Faint(text + "would fit")
}

func planTotals(p *Printer, r *answer.Plan) {
	s := r.Summary
	parts := []string{cmp.Or(podCounts(s.PodCounts), "no new pods")}
	add := func(n int, noun, what string) {
		if n > 0 {
			parts = append(parts, words.Count(n, noun)+" "+what)
		}
	}
	stuck, lucky := 0, 0
	for _, wl := range r.Workloads {
		if wl.Stuck {
			stuck++
		}
		if wl.DependsOnLuck {
			lucky++
		}
	}
	add(s.StillPending, "pod", "still pending")
	add(s.Victims, "pod", "preempted")
	add(stuck, "rollout", "stuck")
	add(len(r.Refused), "object", "refused")
	add(len(r.Pruned), "object", "deleted")
	const poolsNamed = 5
	grown, elsewhere := slices.Sorted(maps.Keys(r.NewNodes)), 0
	for i, pool := range grown {
		if i < poolsNamed {
			add(r.NewNodes[pool], "new node", "in pool "+pool)
		} else {
			elsewhere += r.NewNodes[pool]
		}
	}
	add(elsewhere, "new node", "in "+words.Count(len(grown)-poolsNamed, "other pool"))
	add(lucky, "workload", words.Plural(lucky, "depends", "depend")+" on luck")
	p.Line("%s", headline(strings.Join(parts, "; "), !r.OK()))
	if s.DecisionSeconds != nil {
		p.Line("decisions took %.6f s", *s.DecisionSeconds)
	}
}
