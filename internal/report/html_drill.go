package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/words"
)

// DrillHTML writes a drill as a page. The map has the cluster before, and a view named for each detailed scenario.
func DrillHTML(w io.Writer, r *answer.Drill, origin Origin) error {
	p := page{Origin: origin, Question: "drill", Headline: drillHeadline(r), Assumptions: r.Assumptions}
	p.addDoubts(r.Doubts)
	p.add("Refused", refusalCards(r.Refused))
	if r.Sweep {
		p.sweep(r)
	} else {
		p.scenario(&r.Scenarios[0])
	}
	var short []card
	for _, s := range r.AlreadyShort {
		key := nodemap.Key(s.Namespace, s.Workload)
		short = append(short, card{Title: key, Aim: aim{Workload: key}, Status: shortfallStatus(s)})
	}
	p.add(shortBefore, short)
	return p.write(w, r.Map)
}

func (p *page) scenario(s *answer.Scenario) {
	p.Question = "drill " + s.Name
	p.add("Scenario", []card{scenarioCard(s)})

	var blocks, cards []card
	if s.Drain != nil {
		for _, b := range s.Drain.Stuck {
			at := "at node " + b.Node
			if len(b.Budgets) > 0 {
				at += ", " + budgetsNamed(b.Budgets, 5)
			}
			blocks = append(blocks, card{
				Title: b.Namespace + "/" + b.Pod, Aim: aim{Workload: nodemap.Key(b.Namespace, b.Workload), Node: b.Node}, Status: Bad(at), Lines: spans(Plain, b.Message),
			})
		}
	}
	p.add("Where it sticks", blocks)

	moves := movesOf(s, s.Workloads)
	for _, i := range s.Workloads {
		cards = append(cards, impactCard(i, moves[nodemap.Key(i.Namespace, i.Workload)]))
	}
	p.add("Workloads", cards)
}

func (p *page) sweep(r *answer.Drill) {
	var weak, scenarios []card
	for i := range r.Scenarios {
		if r.Scenarios[i].Detailed {
			scenarios = append(scenarios, scenarioCard(&r.Scenarios[i]))
		}
	}
	for _, w := range r.Weaknesses {
		c := impactCard(w.Impact, nil)
		c.Aim.View = w.Scenario
		c.Lines = slices.Insert(c.Lines, 0, Strong("fails "+failedScenarios(w)))
		weak = append(weak, c)
	}
	p.add("Workloads that fail", weak)
	if len(scenarios) > 0 {
		p.Opening = scenarios[0].Aim
		if worst := r.Scenarios[0].Workloads; len(worst) > 0 && worst[0].Fails() {
			p.Opening.Workload = nodemap.Key(worst[0].Namespace, worst[0].Workload)
		}
		p.Sections = append(p.Sections, section{Title: "Scenarios, worst first", Cards: scenarios, More: len(r.Scenarios) - len(scenarios)})
	}
}

func scenarioCard(s *answer.Scenario) card {
	_, style := scenarioMark(s)
	c := card{Title: s.Name, Aim: aim{View: s.Name}, Status: style(drillOutcome(s))}
	c.Lines = []Span{Faint(words.Count(len(s.Nodes), "node") + ", " + words.Count(s.Displaced, "pod") + " displaced")}
	if d := s.Drain; d != nil {
		c.Lines = append(c.Lines, Plain(fmt.Sprintf("%s of %s drained, with %s", words.Number(d.Drained), words.Count(len(s.Nodes), "node"), words.Count(d.Evictions, "eviction"))))
		if d.DependsOnTiming {
			c.Lines = append(c.Lines, Caution(dependsOnTiming))
		}
		if d.Platform != nil {
			c.Lines = append(c.Lines, Caution(platformTimeout(d.Platform)))
		}
		if len(d.Needs) > 0 {
			c.Lines = append(c.Lines, Faint("kubectl drain needs "+strings.Join(d.Needs, " ")))
		}
	}
	c.Lines = append(c.Lines, spans(Plain, printed(func(p *Printer) { drillNewNodes(p, s) }))...)
	if s.DependsOnLuck {
		c.Lines = append(c.Lines, Caution("With other tie-breaks and orders, which Kubernetes leaves to chance, the verdict was the opposite."))
	}
	return c
}

func impactCard(i answer.Impact, moves []answer.Move) card {
	key := nodemap.Key(i.Namespace, i.Workload)
	ready := fmt.Sprintf("ready: %s before, %s during, %s after", words.Number(i.Before), words.Number(i.During), words.Number(i.After))
	if i.AfterScaleUp != nil {
		ready += ", " + words.Number(*i.AfterScaleUp) + " with new nodes"
	}
	_, style := impactMark(i)
	return card{Title: key, Aim: aim{Workload: key}, Status: style(impactOutcome(i, whereTo(i, moves, false))), Lines: append(spans(Faint, ready), spans(Plain, impactNotes(i, moves)...)...)}
}
