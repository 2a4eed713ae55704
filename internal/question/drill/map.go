package drill

import (
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/sim"
)

// mapOf maps the cluster before, and after each detailed scenario. Any other scenario
// that a weakness names is mapped for those workloads alone, since there can be hundreds.
func mapOf(w *sim.World, played []disruption.Played, weaknesses []answer.Weakness, options Options) *answer.NodeMap {
	weak := map[string][]string{}
	for _, weakness := range weaknesses[:min(nodemap.MostCards, len(weaknesses))] {
		weak[weakness.Scenario] = append(weak[weakness.Scenario], nodemap.Key(weakness.Namespace, weakness.Workload))
	}
	mapped := slices.DeleteFunc(slices.Clone(played), func(s disruption.Played) bool { return !s.Detailed && weak[s.Name] == nil })
	m := nodemap.Of(w, options.Namespace)
	disruption.Aftermath(w, options.Action, mapped, func(s *disruption.Played) {
		if s.Detailed {
			m.Add(s.Name, w)
		} else {
			m.Add(s.Name, w, weak[s.Name]...)
		}
	})
	return m.Finish()
}
