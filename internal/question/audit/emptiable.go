package audit

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

const (
	// sparse is how full a node may be to be worth emptying. It is cluster-autoscaler's default.
	sparse = 0.5
	// maxEvictions bounds the search on a large, mostly idle cluster.
	maxEvictions = 30_000
)

// fullness is the largest share of its CPU, memory or GPUs that a node's pods request.
func (a *auditor) fullness(node string) (most float64) {
	requested, allocatable := a.engine.Usage(node)
	for name, amount := range allocatable {
		if amount > 0 && (name == v1.ResourceCPU || name == v1.ResourceMemory || autoscale.IsGPUResource(name)) {
			most = max(most, float64(requested[name])/float64(amount))
		}
	}
	return most
}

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

// emptiable drains the emptiest nodes in turn, and lists those that can all go together.
func (a *auditor) emptiable(kept engine.NodeSet, progress func(done, total int)) (emptied []string) {
	candidates := a.engine.Nodes().AndNot(a.nodes.controlPlane).AndNot(a.nodes.unavailable).Names()
	fullness := make(map[string]float64, len(candidates))
	for _, node := range candidates {
		fullness[node] = a.fullness(node)
	}
	slices.SortStableFunc(candidates, func(x, y string) int { return cmp.Compare(fullness[x], fullness[y]) })

	// A checkpoint stays open for each node that is emptied, and they close last first.
	var undos []func()
	defer func() {
		for _, undo := range slices.Backward(undos) {
			undo()
		}
	}()
	evictions := 0
	for i, node := range candidates {
		progress(i, len(candidates))
		if a.fullness(node) >= sparse || kept.Has(node) || a.ignores(node, emptiableNodes) || len(emptied) == len(candidates)-1 {
			continue
		}
		if evictions > maxEvictions {
			a.notes = append(a.notes, fmt.Sprintf("the search for nodes to empty stopped after %s, so there may be more", words.Count(i, "node")))
			break
		}
		pods := slices.DeleteFunc(a.world.PodsOn(node), func(p *sim.Pod) bool { return p.Terminating || p.BelongsToNode() })
		if slices.ContainsFunc(pods, func(p *sim.Pod) bool { return !movable(p) }) {
			continue
		}
		evictions += len(pods)
		if undo := a.world.Checkpoint(); a.drain(node, pods) {
			emptied, undos = append(emptied, node), append(undos, undo)
		} else {
			undo()
		}
	}
	return emptied
}

// drain reports whether every pod finds another node, with no workload left on a single node or zone by it.
func (a *auditor) drain(node string, pods []*sim.Pod) bool {
	a.world.Cordon(node)
	for _, p := range pods {
		wl := p.Workload
		replacement := a.evict(p)
		if replacement == nil || a.gathers(wl, node, replacement.Node) {
			return false
		}
	}
	return true
}

// gathers reports whether a pod's move has put all of several replicas on one node, or in one zone.
func (a *auditor) gathers(wl *sim.Workload, from, to string) bool {
	if wl.Active() < 2 {
		return false
	}
	zoneOf := func(node string) string { return a.engine.Node(node).Labels[v1.LabelTopologyZone] }
	together := func(p *sim.Pod) bool { return p.Node == to }
	if zoneOf(from) != zoneOf(to) {
		together = func(p *sim.Pod) bool { return a.engine.Node(p.Node) != nil && zoneOf(p.Node) == zoneOf(to) }
	}
	for p := range wl.EachPod() {
		if p.Node != "" && !p.Terminating && !together(p) {
			return false
		}
	}
	return true
}

func (a *auditor) emptiableFindings(emptied []string) (findings []answer.Finding) {
	for pool, nodes := range byPool(a.engine.NodesNamed(emptied...).All()) {
		findings = append(findings, answer.Finding{
			Rule: emptiableNodes, Severity: answer.Note, Object: "Pool/" + pool,
			Text: fmt.Sprintf("%s can be drained within the budgets, and every pod finds another (%s)", words.Count(len(nodes), "node"), words.List(nodes, 5)),
			Help: "before removing any, see with `berth drill` whether what is left still survives a loss",
		})
	}
	return findings
}
