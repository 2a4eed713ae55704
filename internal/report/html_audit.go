package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/words"
)

// AuditHTML writes an audit as a page.
func AuditHTML(w io.Writer, r *answer.Audit, origin Origin) error {
	p := page{Origin: origin, Question: "audit", Headline: auditHeadline(r), Assumptions: r.Assumptions}
	p.addDoubts(r.Doubts)
	p.Sections = append(p.Sections, section{Title: "Pools", Table: poolTable(r.Pools)})

	// Beyond a screenful, the rules and their counts come first, and each opens on demand.
	closed := len(r.Findings)+len(r.Moves) > 8
	for _, s := range findingSections(r.Findings) {
		s.Closed = closed
		p.addSection(s)
	}
	var moves []card
	for i, m := range r.Moves {
		c := card{
			Title: fmt.Sprintf("%d. %s/%s", i+1, m.Namespace, m.Pod), Aim: aim{Workload: nodemap.Key(m.Namespace, m.Workload), Node: m.From},
			Status: Good("cures " + strings.Join(m.Cures, ", ")), Lines: spans(Plain, "from "+m.From+" to "+m.To),
		}
		if m.Outage {
			c.Lines = append(c.Lines, Caution("It is its workload's only ready pod."))
		}
		moves = append(moves, c)
	}
	p.addSection(section{Title: "Evict these in order, each once the last is replaced", Cards: moves, Closed: closed})
	return p.write(w, r.Map)
}

// findingSections has a section for each rule, in the order of their gravest findings.
func findingSections(findings []answer.Finding) (sections []section) {
	places := map[string]int{}
	for _, f := range findings {
		if _, known := places[f.Rule]; !known {
			places[f.Rule] = len(sections)
			sections = append(sections, section{Title: string(f.Severity) + ": " + f.Rule})
		}
		s := &sections[places[f.Rule]]
		s.Cards = append(s.Cards, findingCard(f))
	}
	return sections
}

func findingCard(f answer.Finding) card {
	c := card{
		Title: qualified(f.Namespace, f.Object), Aim: aim{Workload: nodemap.Key(f.Namespace, f.Object)},
		Status: severe(f.Severity, string(f.Severity)+": "+f.Rule), Lines: spans(Plain, f.Text),
	}
	if pool, ok := strings.CutPrefix(f.Object, "Pool/"); ok && f.Namespace == "" {
		c.Aim = aim{Pool: pool}
	}
	if f.Help != "" {
		c.Lines = append(c.Lines, Faint("help: "+f.Help))
	}
	c.Lines = append(c.Lines, spans(Faint, f.Place())...)
	return c
}

// poolTable has one row a pool, to leave room for the findings.
func poolTable(pools []answer.PoolUsage) []row {
	rows := []row{cells(Plain("Pool"), Plain("Nodes").Right(), Plain("Requested"))}
	for _, pool := range pools {
		var shares []string
		for _, resource := range pool.Resources {
			whole := pool.Allocatable[resource]
			share := fmt.Sprintf("%s %s of %s", resource, percentOf(pool.Requested[resource], whole).text, roundAmount(resource, whole))
			if used, known := pool.Used[resource]; known {
				share += " (" + percentOf(used, whole).text + " used)"
			}
			shares = append(shares, share)
		}
		rows = append(rows, row{[]Span{Strong(pool.Name), Plain(words.Number(pool.Nodes)).Right(), Plain(strings.Join(shares, ", "))}, aim{Pool: pool.Name}})
	}
	return rows
}
