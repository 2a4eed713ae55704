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

// grow adds nodes until the workload, and whatever it has displaced, is placed. It returns them as a remedy.
func (t *attempt) grow() (*diagnose.Remedy, bool) {
	const mostNodes = 1_000
	w, cluster := t.world, t.world.Engine()
	type addition struct {
		node *v1.Node
		kind string
	}
	var added []addition
	var blueprints []diagnose.Blueprint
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
		if p.Status != sim.Pending || diagnose.IsDaemon(p) || len(added) >= mostNodes || t.spent() {
			return nil, false
		}
		i := slices.IndexFunc(blueprints, takes)
		if i < 0 {
			blueprints = diagnose.NewSurvey(w).Diagnose(p).Blueprints()
			if i = slices.IndexFunc(blueprints, takes); i < 0 {
				return nil, false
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
			added = append(added, addition{node, blueprints[i].String()})
			w.AddNode(node)
		}
		w.Settle()
		if !slices.ContainsFunc(w.Since(mark), func(e sim.Event) bool { return e.Kind == sim.Scheduled && !diagnose.IsDaemon(e.Pod) }) {
			return nil, false
		}
	}

	m := diagnose.MoreNodes()
	var kinds []string
	var published []runtime.Object
	counts := map[string]int{}
	for _, a := range added {
		if !slices.ContainsFunc(w.PodsOn(a.node.Name), func(p *sim.Pod) bool { return !diagnose.IsDaemon(p) }) {
			continue
		}
		if counts[a.kind]++; counts[a.kind] == 1 {
			kinds = append(kinds, a.kind)
		}
		m.Creates = append(m.Creates, a.node)
		for _, slice := range w.Pools().Slices(cluster, a.node) {
			published = append(published, slice)
		}
	}
	for i, kind := range kinds {
		kinds[i] = words.Count(counts[kind], "node") + " " + kind
	}
	m.Text, m.GivesUp = "add "+words.Series(kinds, "and", named), "the cost of "+words.Count(len(m.Creates), "more node")
	m.Creates = append(m.Creates, published...) // as the nodes' drivers would
	return &m, len(m.Creates) > 0
}

// nextInNeed returns a pod of the workload that has no node, or else one that has lost its node, or nil.
func (t *attempt) nextInNeed() *sim.Pod {
	if pods := diagnose.Blocked(t.world, t.workload); len(pods) > 0 {
		return pods[0]
	}
	for _, ref := range slices.SortedFunc(maps.Keys(t.stranded()), sim.Ref.Compare) {
		if pods := diagnose.Blocked(t.world, t.world.Workload(ref)); len(pods) > 0 && ref.Kind != kinds.DaemonSet {
			return pods[0]
		}
	}
	return nil
}
