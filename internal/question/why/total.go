package why

import (
	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/sim"
)

// totalNodes finds the nodes that place several workloads at once. Those of their own fixes do not add up, since they can share.
func (q *question) totalNodes(refs []sim.Ref) *answer.NodeTotal {
	if len(refs) < 2 {
		return nil
	}
	s := q.newSearch(refs[0], q.manifests)
	s.others = refs[1:]
	won, _ := s.try(candidate{remedies: []*diagnose.Remedy{new(diagnose.MoreNodes())}})
	if won == nil {
		return nil
	}
	s.tighten(won)
	total := &answer.NodeTotal{Text: won.fix.Text, Nodes: won.fix.Nodes}
	for _, ref := range refs {
		total.Workloads = append(total.Workloads, ref.Namespace+"/"+ref.String())
	}
	return total
}
