package audit

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sizing"
	"github.com/berth-scheduler/berth/internal/words"
)

// sparse is how full a node may be to be worth emptying. It is cluster-autoscaler's default.
const sparse = 0.5

// refuges returns the nodes that drifted or bunched pods have yet to move to, where they have few to choose from.
func (a *auditor) refuges(flawed []*inspection) (nodes engine.NodeSet) {
	for _, in := range flawed {
		if in.eligible.Len() > 2*len(in.running) {
			continue
		}
		if slices.ContainsFunc(a.inspect(in.workload).flaws, func(f *flaw) bool { return f.rule == ruleDrift || f.rule == bunchedReplicas }) {
			nodes = nodes.Or(in.eligible)
		}
	}
	return nodes
}

// emptiable lists the nodes that can all go together, with no workload failing a drill that it passes today.
func (a *auditor) emptiable(kept engine.NodeSet, progress func(done, total int)) []string {
	kept = kept.Or(a.nodes.unavailable)
	emptied, complete := sizing.Shrink(a.world, sizing.Spare{
		May:      func(node string) bool { return !kept.Has(node) && !a.ignores(node, emptiableNodes) },
		Fullness: sparse,
		Tests:    []sizing.Test{sizing.ZoneLoss, sizing.NodeLoss},
		Progress: progress,
	})
	if !complete {
		a.notes = append(a.notes, "the search for nodes to empty stopped early, so there may be more")
	}
	return emptied
}

func (a *auditor) emptiableFindings(emptied []string) (findings []answer.Finding) {
	for pool, nodes := range byPool(a.engine.NodesNamed(emptied...).All()) {
		findings = append(findings, answer.Finding{
			Rule: emptiableNodes, Severity: answer.Note, Object: "Pool/" + pool,
			Text: fmt.Sprintf("%s can be drained within the budgets, and every pod finds another (%s)", words.Count(len(nodes), "node"), words.List(nodes, 5)),
			Help: "without them, no workload fails the loss of a node or zone that it survives today",
		})
	}
	return findings
}
