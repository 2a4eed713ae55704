package disruption

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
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
	*run
	Drain
	active []*emptying
	needs  map[string]bool
	spent  map[*sim.Budget]bool // those that have let a Ready pod go
	// doubtful are the budgets that have spent a disruption on a pod whose return berth cannot follow.
	doubtful map[*sim.Budget]bool
}

// An emptying is one node being drained.
type emptying struct {
	node   *v1.Node   // as it was before its cordon
	pods   []*sim.Pod // listed once, as kubectl does; those still there
	surged bool
}

func (d Drain) play(r *run, nodes target) {
	d.Upgrade = d.Upgrade || d.Surge > 0
	if d.Parallel == 0 {
		d.Parallel = max(1, d.Surge)
	}
	r.drain = &answer.DrainProgress{Upgrade: d.Upgrade}
	run := &draining{run: r, Drain: d, needs: map[string]bool{}, spent: map[*sim.Budget]bool{}, doubtful: map[*sim.Budget]bool{}}
	began := r.world.Mark()
	if !d.Upgrade {
		for _, name := range nodes.nodes {
			r.world.Cordon(name)
		}
	}
	hasty := run.tossTwo() > 0 // in most replays, and only in those
	if len(nodes.nodes) > d.Parallel && (d.Upgrade || !hasty) {
		r.world.Assume("evicted pods are assumed to be Ready again before the next node's drain starts")
	}
	for waiting := nodes.nodes; len(waiting)+len(run.active) > 0; {
		for ; len(waiting) > 0 && len(run.active) < d.Parallel; waiting = waiting[1:] {
			run.start(waiting[0])
		}
		if hasty && run.hurry() {
			if d.Upgrade {
				r.settle() // pods that waited for their node take it back before the next is drained
			}
			continue
		}
		evicted := len(run.evict(func() bool { return true })) > 0
		r.settle()
		if run.finish() {
			r.settle()
		} else if !evicted && !run.overrule() && !run.giveUp() {
			break
		}
		r.progress(r.drain.Drained, len(nodes.nodes))
	}
	r.settle()
	for _, e := range run.active {
		run.stick(e)
	}
	r.drain.Finishes, r.drain.Needs = len(r.drain.Stuck) == 0, slices.Sorted(maps.Keys(run.needs))
	if r.drain.Finishes {
		run.noteRaces(r.world.Since(began))
	}
	atBudget := slices.ContainsFunc(r.drain.Stuck, func(b answer.DrainBlock) bool { return len(b.Budgets) > 0 })
	if p := r.world.Platform(); d.Upgrade && atBudget && p.Upgrade.Patience > 0 {
		r.drain.Platform = &answer.DrainTimeout{Name: p.Name, AfterSeconds: int64(p.Upgrade.Patience.Seconds()), EvictsAnyway: p.Upgrade.EvictsAnyway}
	}
}

// noteRaces names the budgets that granted evictions and that preemption has left broken: had it
// come first, they would have refused. That is all that a drill which is not replayed can say.
func (d *draining) noteRaces(events []sim.Event) {
	for _, e := range events {
		if e.Kind != sim.Preempted {
			continue
		}
		for _, b := range e.Pod.Budgets() {
			if !d.spent[b] {
				continue
			}
			if status := b.Status(); status.CurrentHealthy < status.DesiredHealthy {
				d.world.Assume(fmt.Sprintf("evictions are assumed to reach budget %s/%s before preemption uses it up, which depends on timing; otherwise the drain sticks", b.Namespace, b.Name))
			}
		}
	}
}

// hurry takes one step of a drain that races the cluster. kubectl asks for each pod on its own,
// again every 5 s if refused, and starts on the next node once the pods are gone, wherever their
// replacements have got to. So any eviction may come before or after a preemption that uses up
// its budget. hurry reports false once the cluster is at rest and no eviction would be granted.
func (d *draining) hurry() bool {
	evictable := func(e *emptying) bool {
		return slices.ContainsFunc(e.pods, func(p *sim.Pod) bool { return live(p) && p.EvictionRefusal() == nil })
	}
	if !slices.ContainsFunc(d.active, evictable) {
		d.settle()
		return d.finish() || slices.ContainsFunc(d.active, evictable)
	}
	evicted := d.evict(d.world.Toss)
	if d.Upgrade || d.tossTwo() == 2 {
		d.settle()
	}
	for _, p := range evicted {
		if !p.Gone && !d.world.Down(p.Node) {
			d.world.DeletePod(p)
		}
	}
	d.finish()
	return true
}

// tossTwo returns how many of two coins come up heads.
func (d *draining) tossTwo() (heads int) {
	for range 2 {
		if d.world.Toss() {
			heads++
		}
	}
	return heads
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
		case p.Workload.Is(kinds.PerNode):
			d.needs["--ignore-daemonsets"] = true
		case p.BelongsToNode():
		default:
			e.pods = append(e.pods, p)
			if p.Workload.Is(kinds.Bare) {
				d.needs["--force"] = true
			}
			if slices.ContainsFunc(p.Spec.Volumes, func(v v1.Volume) bool { return v.EmptyDir != nil }) {
				d.needs["--delete-emptydir-data"] = true
			}
		}
	}
	d.active = append(d.active, e)
}

// evict asks once for the eviction of each pod that is left and whose turn it is, and returns those that go.
func (d *draining) evict(turn func() bool) (evicted []*sim.Pod) {
	for _, e := range d.active {
		for _, p := range e.pods {
			if !live(p) || !turn() || d.world.Evict(p) != nil {
				continue
			}
			evicted = append(evicted, p)
			if !p.Ready {
				continue
			}
			for _, b := range p.Budgets() {
				d.spent[b] = true
				if d.world.Unmodelled(p.Pod) != "" {
					d.doubtful[b] = true
				}
			}
		}
	}
	d.drain.Evictions += len(evicted)
	d.struck(evicted)
	return evicted
}

// finish lets go of the nodes that are empty, and reports whether there were any.
func (d *draining) finish() bool {
	before := d.drain.Drained
	d.active = slices.DeleteFunc(d.active, func(e *emptying) bool {
		if e.pods = slices.DeleteFunc(e.pods, func(p *sim.Pod) bool { return p.Gone }); len(e.pods) > 0 {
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
	return d.drain.Drained > before
}

// overrule deletes one pod whose refusal should not stop the drill, and reports whether there was one.
func (d *draining) overrule() bool {
	for _, e := range d.active {
		for _, p := range e.pods {
			if excuse := d.excuse(p); excuse != "" {
				d.world.Assume(excuse)
				d.world.Expel(p)
				d.drain.Evictions++
				d.struck([]*sim.Pod{p})
				return true
			}
		}
	}
	return false
}

func (d *draining) excuse(p *sim.Pod) string {
	refusal := p.EvictionRefusal()
	if refusal == nil {
		return ""
	}
	b := refusal.Budgets[0]
	switch {
	case p.Workload.Ignores(IgnoreName):
		return fmt.Sprintf("pods of %s/%s, which is marked as ignored, are assumed to leave though a budget forbids it", p.Namespace, p.Workload)
	case len(refusal.Budgets) > 1:
		return ""
	case sim.Ignored(b.Object.Annotations, IgnoreName):
		return fmt.Sprintf("budget %s/%s, which is marked as ignored, is assumed to give way", b.Namespace, b.Name)
	case d.doubtful[b]:
		return fmt.Sprintf("the unchecked pods under budget %s/%s are assumed to come back after each eviction", b.Namespace, b.Name)
	}
	return ""
}

// giveUp leaves a node on which every pod that is left has several budgets, and reports whether
// there was one. That refusal is an error, after which kubectl goes on to the next node.
func (d *draining) giveUp() bool {
	i := slices.IndexFunc(d.active, func(e *emptying) bool {
		return !slices.ContainsFunc(e.pods, func(p *sim.Pod) bool { return !live(p) || len(p.Budgets()) < 2 })
	})
	if d.Upgrade || i < 0 {
		return false
	}
	d.stick(d.active[i])
	d.active = slices.Delete(d.active, i, i+1)
	return true
}

// stick records what is left on a node where the drain has come to a halt.
func (d *draining) stick(e *emptying) {
	for _, p := range e.pods {
		block := answer.DrainBlock{Node: e.node.Name, Namespace: p.Namespace, Pod: p.Name, Workload: p.Workload.String()}
		block.Message = "The node is down, so the pod never finishes terminating."
		if refusal := p.EvictionRefusal(); refusal != nil {
			block.Message = refusal.Error()
			for _, b := range refusal.Budgets {
				block.Budgets = append(block.Budgets, b.Namespace+"/"+b.Name)
			}
		}
		d.drain.Stuck, d.blocking = append(d.drain.Stuck, block), append(d.blocking, p.Workload)
	}
}
