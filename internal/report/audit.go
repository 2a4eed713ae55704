package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/words"
)

// Audit writes how full each pool is, the findings, the moves that would help, and a tally.
func Audit(w io.Writer, r *answer.Audit) error {
	p := NewPrinter(w)
	auditPools(p, r.Pools)
	p.Findings(r.Findings)
	auditMoves(p, r.Moves)
	Assumptions(p, r.Assumptions)
	Doubts(p, r.Doubts)
	p.Line("%s", auditHeadline(r))
	return p.Flush()
}

func auditHeadline(r *answer.Audit) Span {
	return findingsHeadline(r.Summary, r.Doubts, "; "+words.Count(len(r.Moves), "move"))
}

func auditPools(p *Printer, pools []answer.PoolUsage) {
	if len(pools) == 0 {
		return
	}
	measured := slices.ContainsFunc(pools, func(pool answer.PoolUsage) bool { return pool.Used != nil })
	header := []Span{Faint("POOL"), Faint("NODES").Right(), Faint("RESOURCE"), Faint("ALLOCATABLE").Right(), Faint("REQUESTED").Right()}
	if measured {
		header = append(header, Faint("USED").Right())
	}
	rows := [][]Span{header}
	for _, pool := range pools {
		name, nodes := pool.Name, words.Number(pool.Nodes)
		for _, resource := range pool.Resources {
			whole := pool.Allocatable[resource]
			row := []Span{Strong(name), Plain(nodes).Right(), Plain(string(resource)), Plain(roundAmount(resource, whole)).Right(), percentOf(pool.Requested[resource], whole)}
			if used, known := pool.Used[resource]; known {
				row = append(row, percentOf(used, whole))
			}
			rows, name, nodes = append(rows, row), "", ""
		}
	}
	p.Table("", rows)
	p.Blank()
}

// roundAmount writes a pool's total, where the last millicore and byte are noise.
func roundAmount(resource v1.ResourceName, amount int64) string {
	switch {
	case resource == v1.ResourceCPU:
		return words.Number(int((amount + 500) / 1000))
	case words.InBytes(resource):
		return words.Number(int((amount+1<<29)>>30)) + "Gi"
	}
	return words.Number(int(amount))
}

func percentOf(part, whole int64) Span {
	if whole == 0 {
		return Plain("-").Right()
	}
	return Plain(fmt.Sprintf("%.0f%%", 100*float64(part)/float64(whole))).Right()
}

func auditMoves(p *Printer, moves []answer.Eviction) {
	if len(moves) == 0 {
		return
	}
	p.Line("%s", Strong("Evict these in order, each once the last is replaced (verified):"))
	rows := make([][]Span, len(moves))
	for i, m := range moves {
		rows[i] = []Span{Plain(m.Namespace + "/" + m.Pod), Plain(m.From + " -> " + m.To), Good(strings.Join(m.Cures, ", "))}
		if m.Outage {
			rows[i] = append(rows[i], Caution("its only ready pod"))
		}
	}
	p.Table("  ", rows)
	p.Blank()
}
