package drill

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/workload"
)

// Drain cordons nodes and evicts their pods under the budgets, as kubectl drain does
// when given --ignore-daemonsets, --delete-emptydir-data and --force.
type Drain struct {
	// Upgrade cordons each node only when its turn comes, and brings it back once it is empty.
	Upgrade bool
	// Parallel is how many nodes are drained at a time. If 0, it is Surge, and at least 1.
	Parallel int
	// Surge is how many extra nodes an upgrade may have at a time. A node that gets
	// one is replaced by it, and deleted. It implies Upgrade.
	Surge int
}

func (d Drain) name(target string) string {
	name := "drain " + target
	if d.Surge > 0 {
		name += fmt.Sprint(" --surge ", d.Surge)
	} else if d.Upgrade {
		name += " --upgrade"
	}
	if d.Parallel > 0 {
		name += fmt.Sprint(" --parallel ", d.Parallel)
	}
	return name
}

// A draining is a Drain under way.
type draining struct {
	*trial
	Drain
	active []*emptying
	needs  map[string]bool
	// doubtful are the budgets that have spent a disruption on a pod whose return berth cannot follow.
	doubtful map[*workload.Budget]bool
}

// An emptying is one node being drained.
type emptying struct {
	node   *v1.Node        // as it was before its cordon
	pods   []*workload.Pod // listed once, as kubectl does; those still there
	surged bool
}

func (d Drain) play(t *trial, nodes target) {
	d.Upgrade = d.Upgrade || d.Surge > 0
	if d.Parallel == 0 {
		d.Parallel = max(1, d.Surge)
	}
	t.drain = &Progress{Upgrade: d.Upgrade}
	run := &draining{trial: t, Drain: d, needs: map[string]bool{}, doubtful: map[*workload.Budget]bool{}}
	if !d.Upgrade {
		for _, name := range nodes.nodes {
			t.world.Cordon(name)
		}
	}
	if len(nodes.nodes) > d.Parallel {
		t.world.Assume("evicted pods are assumed to be Ready again before the next node's drain starts")
	}
	for waiting := nodes.nodes; len(waiting)+len(run.active) > 0; {
		for ; len(waiting) > 0 && len(run.active) < d.Parallel; waiting = waiting[1:] {
			run.start(waiting[0])
		}
		evicted := run.evict()
		t.settle()
		if finished := run.finish(); !evicted && !finished && !run.overrule() {
			run.stick()
			break
		}
		t.progress(t.drain.Drained, len(nodes.nodes))
	}
	t.drain.Finishes, t.drain.Needs = len(t.drain.Stuck) == 0, slices.Sorted(maps.Keys(run.needs))
}

func (d *draining) start(name string) {
	w := d.world
	e := &emptying{node: w.Engine().Node(name), surged: d.Surge > 0}
	if e.surged {
		d.Surge--
		d.added(w.Twin(name), name)
		d.settle()
	}
	w.Cordon(name)
	for _, p := range w.PodsOn(name) {
		switch {
		case p.Workload.Kind == workload.KindDaemonSet:
			d.needs["--ignore-daemonsets"] = true
		case p.BelongsToNode():
		default:
			e.pods = append(e.pods, p)
			if p.Workload.Kind == workload.KindPod {
				d.needs["--force"] = true
			}
			if slices.ContainsFunc(p.Spec.Volumes, func(v v1.Volume) bool { return v.EmptyDir != nil }) {
				d.needs["--delete-emptydir-data"] = true
			}
		}
	}
	d.active = append(d.active, e)
}

// evict asks once for the eviction of each pod that is left, and reports whether any was granted.
func (d *draining) evict() bool {
	var evicted []*workload.Pod
	for _, e := range d.active {
		for _, p := range e.pods {
			if !live(p) || d.world.Evict(p) != nil {
				continue
			}
			evicted = append(evicted, p)
			if p.Ready && (p.Workload.Unchecked != "" || d.world.Engine().Unmodelled(p.Pod) != "") {
				for _, b := range p.Budgets() {
					d.doubtful[b] = true
				}
			}
		}
	}
	d.drain.Evictions += len(evicted)
	d.struck(evicted)
	return len(evicted) > 0
}

// finish lets go of the nodes that are empty, and reports whether there were any.
func (d *draining) finish() bool {
	before := d.drain.Drained
	d.active = slices.DeleteFunc(d.active, func(e *emptying) bool {
		if e.pods = slices.DeleteFunc(e.pods, func(p *workload.Pod) bool { return p.Gone }); len(e.pods) > 0 {
			return false
		}
		d.drain.Drained++
		if e.surged {
			d.Surge++
			d.remove([]string{e.node.Name})
		} else if d.Upgrade {
			d.world.EditNode(e.node.Name, func(node *v1.Node) { *node = *e.node })
		}
		return true
	})
	if d.drain.Drained == before {
		return false
	}
	d.settle()
	return true
}

// overrule deletes one pod whose refusal should not stop the drill, and reports whether there was one.
func (d *draining) overrule() bool {
	for _, e := range d.active {
		for _, p := range e.pods {
			if excuse := d.excuse(p); excuse != "" {
				d.world.Assume(excuse)
				d.world.Expel(p)
				d.drain.Evictions++
				d.struck([]*workload.Pod{p})
				return true
			}
		}
	}
	return false
}

func (d *draining) excuse(p *workload.Pod) string {
	refusal := p.EvictionRefusal()
	if refusal == nil {
		return ""
	}
	b := refusal.Budgets[0]
	switch {
	case finding.WorkloadIgnored(p.Workload, ignoreName):
		return fmt.Sprintf("pods of %s/%s, which is marked as ignored, are assumed to leave though a budget forbids it", p.Namespace, p.Workload)
	case len(refusal.Budgets) > 1:
		return ""
	case finding.Ignored(b.Object.Annotations, ignoreName):
		return fmt.Sprintf("budget %s/%s, which is marked as ignored, is assumed to give way", b.Namespace, b.Name)
	case d.doubtful[b]:
		return fmt.Sprintf("the unchecked pods under budget %s/%s are assumed to come back after each eviction", b.Namespace, b.Name)
	}
	return ""
}

// stick records what is left where the drain has come to a halt.
func (d *draining) stick() {
	for _, e := range d.active {
		for _, p := range e.pods {
			block := Block{Node: e.node.Name, Namespace: p.Namespace, Pod: p.Name, Workload: p.Workload.String()}
			block.Message = "The node is down, so the pod never finishes terminating."
			if refusal := p.EvictionRefusal(); refusal != nil {
				block.Message = refusal.Error()
				for _, b := range refusal.Budgets {
					block.Budgets = append(block.Budgets, b.Namespace+"/"+b.Name)
				}
			}
			d.drain.Stuck = append(d.drain.Stuck, block)
		}
	}
}
