package report

import (
	"fmt"
	"io"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/words"
)

// WhyHTML writes an answer as a page. kubectl is the start of each command to paste.
func WhyHTML(w io.Writer, r *answer.Why, origin Origin, kubectl string) error {
	p := page{Origin: origin, Question: "why", Headline: whyNothing(r), Assumptions: r.Assumptions}
	if len(r.Pods)+len(r.Refused) > 0 || !r.OK() {
		p.Headline = planHeadline(&answer.Plan{Workloads: r.Workloads, Refused: r.Refused, Doubts: r.Doubts, Summary: r.Summary})
	}
	var troubled, placed []card
	for _, g := range r.Groups {
		if g.Placement != nil {
			placed = append(placed, placementCard(g))
		} else {
			troubled = append(troubled, troubleCard(g, kubectl, len(troubled) == 0))
		}
	}
	p.addDoubts(r.Doubts)
	p.add("Refused", refusalCards(r.Refused))
	p.add("Without a node", troubled)
	p.add("Placed", placed)
	return p.write(w, r.Map)
}

func troubleCard(g answer.PodGroup, kubectl string, first bool) card {
	c := card{Title: whySubject(g), Aim: aim{Workload: nodemap.Key(g.Namespace, g.Workload)}, Status: Caution(whyState(g))}
	for _, cause := range g.Causes {
		c.Lines = append(c.Lines, Plain(cause.Text+located(cause).text))
	}
	c.Lines = append(c.Lines, spans(Faint, g.Notes...)...)
	if g.WantsFix() {
		c.Status = Bad(whyState(g))
		if len(g.Fixes) == 0 {
			c.Lines = append(c.Lines, Caution("None of the changes that berth tried places every pod."))
		}
	}
	for i, fix := range g.Fixes {
		f := fixFold(fix, kubectl)
		f.Title, f.Open = fmt.Sprintf("Fix %d: %s", i+1, fix.Text), first && i == 0
		c.Folds = append(c.Folds, f)
	}
	if len(g.Funnel) > 0 {
		f := fold{Title: "From all nodes to none", Table: []row{cells(Plain("Rule"), Plain("Removed").Right(), Plain("Left").Right())}}
		for _, stage := range g.Funnel {
			f.Table = append(f.Table, cells(Plain(stage.Text), Plain(words.Number(stage.Removed)).Right(), Plain(words.Number(stage.Left)).Right()))
		}
		c.Folds = append(c.Folds, f)
	}
	if g.Status == answer.Pending && g.Message != "" {
		c.Folds = append(c.Folds, fold{Title: "In kube-scheduler's words", Lines: spans(Plain, g.Message)})
	}
	return c
}

func fixFold(fix answer.Fix, kubectl string) fold {
	f := fold{Lines: []Span{Good("Verified: " + fix.Outcome)}}
	if fix.BreaksIsolation {
		f.Lines = append(f.Lines, Bad("This breaks isolation."))
	}
	if fix.GivesUp != "" {
		f.Lines = append(f.Lines, Plain("Gives up: "+fix.GivesUp))
	}
	for _, c := range fix.Changes {
		for _, note := range caveatsOf(c) {
			f.Lines = append(f.Lines, Caution("Note: "+note))
		}
	}
	f.Diff, f.Commands = diffOf(fix.Changes...), spans(Plain, FixCommands(fix, kubectl)...)
	return f
}

func placementCard(g answer.PodGroup) card {
	at := g.Placement
	c := card{
		Title: g.Namespace + "/" + g.Pods[0], Aim: aim{Workload: nodemap.Key(g.Namespace, g.Workload), Node: at.Node},
		Status: Good("placed on " + at.Node), Lines: []Span{Plain(at.Text)},
	}
	for _, cause := range at.Unmet {
		c.Lines = append(c.Lines, Caution("Unmet: "+cause.Text+located(cause).text))
	}
	c.Lines = append(c.Lines, spans(Faint, g.Notes...)...)
	if len(at.Scores) > 0 {
		f := fold{Title: "Scores", Table: []row{cells(Plain("Plugin"), Plain(at.Node).Right(), Plain(at.Rival).Right())}}
		for _, s := range at.Scores {
			f.Table = append(f.Table, cells(Plain(s.Plugin), Plain(fmt.Sprint(s.Node)).Right(), Plain(fmt.Sprint(s.Rival)).Right()))
		}
		c.Folds = []fold{f}
	}
	return c
}
