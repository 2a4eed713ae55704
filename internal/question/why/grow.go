package why

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

const mostNodes = 1_000 // in one fix

// An addition is one node that a fix adds.
type addition struct {
	node      *v1.Node
	like      diagnose.Blueprint
	published []runtime.Object // as its drivers would
}

// tryWithNodes tries a candidate whose last remedy is to add nodes. Those that do in one order of events may go to
// other waiting pods in another, so it adds more in whichever replan fails.
func (s *search) tryWithNodes(c candidate) (won *success, next []candidate) {
	remedies := slices.Clone(c.remedies)
	var added []addition
	var seed uint64
	for round := 0; won == nil && round <= 1+mostSeeds; round++ {
		var more []addition
		if draft, ok := s.library.draft(remedies); ok {
			s.replan(draft, seed, func(t *attempt) { more = t.grow(added) })
		}
		if len(more) == 0 {
			break
		}
		added = append(added, more...)
		remedies[len(remedies)-1] = new(diagnose.Dial(1, len(added), func(n int) diagnose.Remedy { return adding(added[:n]) }))
		won, next, seed = s.verify(c, remedies)
	}
	return won, next
}

// grow adds nodes, like the last of those added earlier if such will do, until the workload and whatever
// it has displaced is placed. It returns the new ones, or none if it gives up.
func (t *attempt) grow(earlier []addition) []addition {
	w, cluster := t.world, t.world.Engine()
	var added []addition
	var blueprints []diagnose.Blueprint
	if len(earlier) > 0 {
		blueprints = append(blueprints, earlier[len(earlier)-1].like)
	}
	var waited *sim.Pod
	serial := 0
	freeName := func() string {
		for ; ; serial++ {
			if name := fmt.Sprint("new-node-", serial+1); cluster.Node(name) == nil {
				return name
			}
		}
	}
	for p := t.nextInNeed(); p != nil; p = t.nextInNeed() {
		takes := func(b diagnose.Blueprint) bool { return w.Pools().Takes(cluster, b.Node(freeName()), p.Pod, w.Daemons) }
		if p.Status != sim.Pending || diagnose.IsDaemon(p) || len(earlier)+len(added) >= mostNodes || t.spent() {
			return nil
		}
		i := slices.IndexFunc(blueprints, takes)
		if i < 0 {
			blueprints = t.directory.Survey().Diagnose(p).Blueprints()
			// The user has none of the added nodes to copy.
			all := slices.Concat(earlier, added)
			for j, b := range blueprints {
				if k := slices.IndexFunc(all, func(a addition) bool { return a.node.Name == b.Model() }); k >= 0 {
					blueprints[j] = b.Over(all[k].like)
				}
			}
			if i = slices.IndexFunc(blueprints, takes); i < 0 {
				return nil
			}
		}
		// Exact for a few nodes, and quick for many. Pods that have waited longer get new nodes first.
		mark, batch := w.Mark(), 1+len(added)/16
		if p == waited {
			batch = 2 * len(added)
		}
		waited = p
		for range batch {
			node := blueprints[i].Node(freeName())
			added = append(added, addition{node: node, like: blueprints[i]})
			w.AddNode(node)
		}
		w.Settle()
		if !slices.ContainsFunc(w.Since(mark), func(e sim.Event) bool { return e.Kind == sim.Scheduled && !diagnose.IsDaemon(e.Pod) }) {
			return nil
		}
	}

	added = slices.DeleteFunc(added, func(a addition) bool {
		return !slices.ContainsFunc(w.PodsOn(a.node.Name), func(p *sim.Pod) bool { return !diagnose.IsDaemon(p) })
	})
	for i := range added {
		for _, slice := range w.Pools().Slices(cluster, added[i].node) {
			added[i].published = append(added[i].published, slice)
		}
	}
	return added
}

// adding is the remedy of adding just these nodes.
func adding(added []addition) diagnose.Remedy {
	m := diagnose.MoreNodes()
	var kinds []string
	var published []runtime.Object
	for _, a := range added {
		i := slices.Index(kinds, a.like.String())
		if i < 0 {
			i, kinds, m.Nodes = len(kinds), append(kinds, a.like.String()), append(m.Nodes, a.like.Place())
		}
		m.Nodes[i].Count++
		m.Creates, published = append(m.Creates, a.node), append(published, a.published...)
	}
	for i, kind := range kinds {
		kinds[i] = words.Count(m.Nodes[i].Count, "node") + " " + kind
	}
	if m.Text = "add " + words.Series(kinds, "and", len(kinds)); len(kinds) > 1 {
		m.Text += fmt.Sprintf(", %s in all", words.Number(len(added)))
	}
	m.GivesUp, m.Creates = "the cost of "+words.Count(len(added), "more node"), append(m.Creates, published...)
	return m
}

// nextInNeed returns a pod of the workload that has no node, or else one that has lost its node, or nil.
func (t *attempt) nextInNeed() *sim.Pod {
	if p := t.firstBlocked(); p != nil {
		return p
	}
	for _, ref := range slices.SortedFunc(maps.Keys(t.stranded()), sim.Ref.Compare) {
		if pods := diagnose.Blocked(t.world, t.world.Workload(ref)); len(pods) > 0 && ref.Kind != kinds.DaemonSet {
			return pods[0]
		}
	}
	return nil
}
