package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/words"
)

// inFull is how many workloads are explained in full. More get an overview.
const inFull = 3

// Why writes an answer as text. again gives the command that asks it of one namespace, and kubectl starts each command to paste.
func Why(w io.Writer, r *answer.Why, again func(namespace string) string, kubectl string) error {
	p := NewPrinter(w)
	var troubled [][]answer.PodGroup // by workload
	var placed []answer.PodGroup
	position := map[string]int{}
	for _, g := range r.Groups {
		if g.Placement != nil {
			placed = append(placed, g)
			continue
		}
		i, known := position[whySubject(g)]
		if !known {
			i, position[whySubject(g)], troubled = len(troubled), len(troubled), append(troubled, nil)
		}
		troubled[i] = append(troubled[i], g)
	}
	switch {
	case len(troubled) > inFull && !r.Confined:
		whyOverview(p, troubled, again)
	case len(troubled) > 0:
		for _, groups := range troubled {
			whyInFull(p, groups, kubectl)
		}
	case len(placed) > 0:
		whyPlaced(p, placed, len(r.Pods))
	case len(r.Refused) == 0:
		p.Line("%s", whyNothing(r))
	}
	if total := r.NodesToAdd; total != nil {
		p.Line("%s %s %s", Good(fmt.Sprintf("Nodes for %s together:", words.Count(len(total.Workloads), "workload"))), Strong(total.Text), Faint("(verified)"))
		p.Line("  %s %s", Faint("places:"), words.List(total.Workloads, inFull+1))
		p.Blank()
	}
	for _, pod := range r.Pods {
		planTrace(p, pod.Pod)
	}
	refusals(p, r.Refused)
	Assumptions(p, r.Assumptions)
	if r.Confined {
		whyUnseen(p, r.Doubts)
	} else {
		Doubts(p, r.Doubts)
	}
	if len(r.Pods)+len(r.Refused) > 0 {
		planTotals(p, &answer.Plan{Workloads: r.Workloads, Refused: r.Refused, Doubts: r.Doubts, Summary: r.Summary})
	}
	return p.Flush()
}

func whyUnseen(p *Printer, doubts answer.Doubts) {
	p.Line("%s", Caution("Out of sight, so that berth cannot vouch for this answer:"))
	for _, d := range doubts {
		p.Paragraph("  ", Plain(d.Text))
	}
	p.Line("help: ask for the berth-reader ClusterRole, or for a file from 'berth snapshot' to give to --snapshot")
	p.Blank()
}

// whyNothing is the answer when there is no pod to explain.
func whyNothing(r *answer.Why) Span {
	if r.Confined {
		return Caution("No Pending or missing pods in sight")
	}
	if r.Narrow {
		return Good("No new or Pending pods to explain")
	}
	return Good("Nothing is Pending")
}

func whySubject(g answer.PodGroup) string { return g.Namespace + "/" + g.Workload }

// whyState says what has become of a group's pods: "2 of 3 pods are Pending".
func whyState(g answer.PodGroup) string {
	n := len(g.Pods)
	state := words.Plural(n, "is ", "are ") + map[answer.Status]string{
		answer.Pending: "Pending", answer.Rejected: "rejected", answer.Held: "held back",
		answer.Unchecked: "unchecked", answer.NeedsNode: "waiting for a new node",
		answer.Stalled: "unable to start", answer.NotCreated: "missing", answer.Disputed: "Pending",
	}[g.Status]
	switch {
	case g.Replicas == 0:
		return "it has no pods, because no node suits it"
	case g.Kind == kinds.Pod:
		return "it " + state
	case n == 1 && g.Replicas == 1:
		return fmt.Sprintf("its pod %s %s", g.Pods[0], state)
	}
	return fmt.Sprintf("%s of %s %s (%s)", words.Number(n), words.Count(max(n, g.Replicas), "pod"), state, words.List(g.Pods, 2))
}

func located(c answer.Cause) Span {
	if c.Line == 0 {
		return Plain("")
	}
	return Faint(fmt.Sprintf("  [%s:%d]", c.File, c.Line))
}

// whyInFull gives the causes and the best fix, and then the evidence.
func whyInFull(p *Printer, groups []answer.PodGroup, kubectl string) {
	const summaryLines = 3 // past which notes wait until the fix has been said
	g := groups[0]
	p.Line("%s: %s", Strong(whySubject(g)), Bad(whyState(g)))
	notes := g.Notes[:min(len(g.Notes), max(0, summaryLines-len(g.Causes)))]
	whyCauses(p, g.Causes)
	whyNotes(p, notes)
	for _, other := range groups[1:] {
		p.Line("%s: %s", whySubject(other), Caution(whyState(other)))
		whyCauses(p, other.Causes)
		if other.Status == answer.Disputed {
			whyNotes(p, other.Notes)
		}
	}
	switch {
	case len(g.Fixes) > 0:
		p.Line("  %s %s %s", Good("fix:  "), Strong(g.Fixes[0].Text), Faint("(verified)"))
	case g.WantsFix():
		p.Line("  %s %s", Caution("fix:  "), "none of the changes that berth tried places every pod")
	}
	whyNotes(p, g.Notes[len(notes):])
	p.Blank()
	if g.Untried {
		return
	}

	whyFunnel(p, g)
	for i, fix := range g.Fixes {
		whyFix(p, i+1, fix, kubectl)
	}
}

func whyCauses(p *Printer, causes []answer.Cause) {
	label := "cause:"
	for _, c := range causes {
		p.Line("  %s %s%s", Caution(label), c.Text, located(c))
		label = "and:  "
	}
}

func whyNotes(p *Printer, notes []string) {
	for _, note := range notes {
		p.Line("  %s %s", Faint("note: "), note)
	}
}

func whyFunnel(p *Printer, g answer.PodGroup) {
	const most = 12
	var rows [][]Span
	if len(g.Funnel) > 0 {
		rows = [][]Span{
			{Faint("REMOVED").Right(), Faint("LEFT").Right(), Faint("RULE")},
			{Plain("").Right(), Plain(words.Number(g.Funnel[0].Removed + g.Funnel[0].Left)).Right(), Plain("all nodes")},
		}
	}
	for i := 0; i < len(g.Funnel); i++ {
		stage := g.Funnel[i]
		if rest := g.Funnel[i+1:]; i == most && len(rest) > 1 {
			last := rest[len(rest)-2]
			stage, i = answer.Stage{Text: words.Count(len(rest), "other rule"), Removed: stage.Removed + stage.Left - last.Left, Left: last.Left}, len(g.Funnel)-2
		}
		rows = append(rows, []Span{Plain(words.Number(stage.Removed)).Right(), Plain(words.Number(stage.Left)).Right(), Plain(stage.Text)})
	}
	p.Table("  ", rows)
	for i, c := range g.Causes[:min(len(g.Causes), most)] {
		if c.Field != "" && !slices.ContainsFunc(g.Causes[:i], func(earlier answer.Cause) bool { return earlier.Field == c.Field }) {
			p.Line("  %s %s%s", Faint("field:"), c.Field, located(c))
		}
	}
	// A pod that names its node never reaches the scheduler.
	if g.Status == answer.Pending && g.Message != "" && !slices.ContainsFunc(g.Causes, func(c answer.Cause) bool { return c.Rule == "node-name" }) {
		p.Paragraph("  ", Faint("kube-scheduler: "+g.Message))
	}
	p.Blank()
}

func whyFix(p *Printer, number int, fix answer.Fix, kubectl string) {
	p.Line("%s %s", Good(fmt.Sprintf("Fix %d:", number)), Strong(fix.Text))
	p.Line("  %s %s", Faint("verified:"), fix.Outcome)
	if fix.BreaksIsolation {
		p.Line("  %s %s", Bad("warning: "), "this breaks isolation")
	}
	if fix.GivesUp != "" {
		p.Line("  %s %s", Faint("gives up:"), fix.GivesUp)
	}
	for _, c := range fix.Changes {
		for _, line := range diffOf(c) {
			p.Line("  %s", line)
		}
		for _, note := range caveatsOf(c) {
			p.Line("  %s %s", Caution("note:"), note)
		}
	}
	for _, command := range FixCommands(fix, kubectl) {
		p.Line("  %s", command)
	}
	p.Blank()
}

// whyOverview lists many workloads under the rule that blocks each, the rule with most pods first.
func whyOverview(p *Printer, troubled [][]answer.PodGroup, again func(namespace string) string) {
	const shown = 10
	type heading struct {
		rule   string
		pods   int
		groups []answer.PodGroup
	}
	var headings []*heading
	pods := 0
	for _, groups := range troubled {
		rule := groups[0].Causes[0].Rule
		i := slices.IndexFunc(headings, func(h *heading) bool { return h.rule == rule })
		if i < 0 {
			i, headings = len(headings), append(headings, &heading{rule: rule})
		}
		headings[i].groups = append(headings[i].groups, groups[0])
		for _, g := range groups {
			headings[i].pods, pods = headings[i].pods+len(g.Pods), pods+len(g.Pods)
		}
	}
	slices.SortStableFunc(headings, func(a, b *heading) int { return cmp.Compare(b.pods, a.pods) })
	var shares []string
	for _, h := range headings {
		shares = append(shares, h.rule+" "+words.Number(h.pods))
	}
	p.Line("%s of %s have no node: %s", Bad(words.Count(pods, "pod")), words.Count(len(troubled), "workload"), strings.Join(shares, ", "))
	for _, h := range headings {
		p.Line("%s", Strong(fmt.Sprintf("== %s: %s of %s", h.rule, words.Count(h.pods, "pod"), words.Count(len(h.groups), "workload"))))
		slices.SortStableFunc(h.groups, func(a, b answer.PodGroup) int { return cmp.Compare(len(b.Pods), len(a.Pods)) })
		for _, g := range h.groups[:min(len(h.groups), shown)] {
			p.Line("%s: %s", Strong(whySubject(g)), whyState(g))
			if len(troubled) > shown {
				g.Causes = g.Causes[:1]
			}
			whyCauses(p, g.Causes)
			if len(g.Fixes) > 0 {
				p.Line("  %s %s", Good("fix:  "), g.Fixes[0].Text)
			}
		}
		var rest []string
		for _, g := range h.groups[min(len(h.groups), shown):] {
			rest = append(rest, whySubject(g))
		}
		if len(rest) > 0 {
			p.Paragraph("", Faint("also, and in -o json: "+words.List(rest, shown)))
		}
		p.Blank()
	}
	first := headings[0].groups[0]
	p.Line("%s %s %s", Faint("for one workload's patches:"), again(first.Namespace), ShellWord(strings.ToLower(first.Workload)))
	p.Blank()
}

func whyPlaced(p *Printer, groups []answer.PodGroup, pods int) {
	const shown = 20
	for i, g := range groups[:min(len(groups), shown)] {
		at := g.Placement
		p.Line("%s is placed on %s", Strong(g.Namespace+"/"+g.Pods[0]), Good(at.Node))
		p.Line("  %s %s", Faint("why:  "), at.Text)
		for _, c := range at.Unmet {
			p.Line("  %s %s%s", Caution("unmet:"), c.Text, located(c))
		}
		if i > 0 {
			continue
		}
		whyNotes(p, g.Notes)
		if len(at.Scores) > 0 {
			rows := [][]Span{{Faint("SCORE"), Faint(at.Node).Right(), Faint(at.Rival).Right()}}
			for _, s := range at.Scores {
				rows = append(rows, []Span{Plain(s.Plugin), Plain(fmt.Sprint(s.Node)).Right(), Plain(fmt.Sprint(s.Rival)).Right()})
			}
			p.Blank()
			p.Table("  ", rows)
		}
		if len(groups) > 1 {
			p.Blank()
		}
	}
	if more := pods - min(len(groups), shown); more > 0 {
		p.Line("%s", Faint(fmt.Sprintf("and %s: name one as pod/NAME", words.Count(more, "more pod"))))
	}
	p.Blank()
}
