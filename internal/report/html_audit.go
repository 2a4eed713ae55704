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
func AuditHTML(w io.Writer, r *answer.Audit) error {
	p := page{Command: "audit", Headline: auditHeadline(r), Assumptions: r.Assumptions}
	p.addDoubts(r.Doubts)

	var findings, moves []card
	for _, f := range r.Findings {
		c := card{
			Title: strings.TrimPrefix(f.Namespace+"/"+f.Object, "/"), Workload: nodemap.Key(f.Namespace, f.Object),
			Status: severe(f.Severity, string(f.Severity)+": "+f.Rule), Lines: spans(Plain, f.Text),
		}
		if f.Help != "" {
			c.Lines = append(c.Lines, Faint("help: "+f.Help))
		}
		c.Lines = append(c.Lines, spans(Faint, f.Place())...)
		findings = append(findings, c)
	}
	for i, m := range r.Moves {
		c := card{
			Title: fmt.Sprintf("%d. %s/%s", i+1, m.Namespace, m.Pod), Workload: nodemap.Key(m.Namespace, m.Workload), Node: m.From,
			Status: Good("cures " + strings.Join(m.Cures, ", ")), Lines: spans(Plain, "from "+m.From+" to "+m.To),
		}
		if m.Outage {
			c.Lines = append(c.Lines, Caution("It is its workload's only ready pod."))
		}
		moves = append(moves, c)
	}
	if len(r.Pools) > 0 {
		p.Sections = []section{{Title: "Pools", Table: poolTable(r.Pools)}}
	}
	p.add("Findings", findings)
	p.add("Evict these in order, each once the last is replaced", moves)
	return p.write(w, r.Map)
}

// poolTable has one row a pool, to leave room for the findings.
func poolTable(pools []answer.PoolUsage) [][]Span {
	rows := [][]Span{{Plain("Pool"), Plain("Nodes").Right(), Plain("Requested")}}
	for _, pool := range pools {
		var shares []string
		for _, resource := range pool.Resources() {
			whole := pool.Allocatable[resource]
			share := fmt.Sprintf("%s %s of %s", resource, percentOf(pool.Requested[resource], whole).text, roundAmount(resource, whole))
			if used, known := pool.Used[resource]; known {
				share += " (" + percentOf(used, whole).text + " used)"
			}
			shares = append(shares, share)
		}
		rows = append(rows, []Span{Strong(pool.Name), Plain(words.Number(pool.Nodes)).Right(), Plain(strings.Join(shares, ", "))})
	}
	return rows
}
