package why

import (
	"slices"

	"github.com/berth-scheduler/berth/answer"
)

// A fix can add a node for each pod, so saying it for each pod would grow as their square.
const (
	shortFix          = 10     // steps
	mostRepeatedSteps = 10_000 // steps of one longer fix, over all its pods
)

// repeated is the explanation as each pod but the first carries it.
func repeated(g *answer.PodGroup) answer.Explanation {
	e := g.Explanation
	e.Fixes = slices.Clone(e.Fixes)
	for i := range e.Fixes {
		fix := &e.Fixes[i]
		if steps := len(fix.Changes) + len(fix.DeletePods); steps > shortFix && steps*len(g.Pods) > mostRepeatedSteps {
			fix.Changes, fix.DeletePods, fix.SameAs = nil, nil, g.Pods[0]
		}
	}
	return e
}
