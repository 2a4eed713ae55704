package sim

import (
	"cmp"
	"container/heap"
	"time"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
)

// A group is a line of Pending pods that the scheduler cannot tell apart. When
// the first fails, the rest would, so the whole group is parked on one decision.
type group struct {
	like    *v1.Pod // what its pods are copies of
	pods    []*Pod  // the first may have gone since
	state   groupState
	plugins profile.PluginSet // those that refused it, while parked
	verdict verdict
}

// A verdict is what the scheduler said of a group before a Settle went on to add nodes.
type verdict struct {
	settle  int
	message string
}

type groupState uint8

const (
	idle groupState = iota
	queued
	parked
)

// A turn is a group's place in the queue, which its first pod decides.
type turn struct {
	group    *group
	priority int32
	late     bool // other pods let a DaemonSet's go first: it has one node to choose from
	order    uint64
}

type queue = minHeap[turn]

func (a turn) Before(b turn) bool {
	switch {
	case a.priority != b.priority:
		return a.priority > b.priority
	case a.late != b.late:
		return b.late
	}
	return a.order < b.order
}

// enqueue hands a pod without a node to the scheduler.
func (w *World) enqueue(p *Pod) {
	if why := cmp.Or(w.Unmodelled(p.Pod), w.fargateDoubt(p)); why != "" {
		p.Status, p.message = Unchecked, why
		return
	}
	if len(p.Spec.SchedulingGates) > 0 {
		p.Status, p.message = Held, "Scheduling is blocked due to non-empty scheduling gates"
		return
	}
	g := w.groupFor(p)
	p.group, p.turn = g, w.nextTurn()
	push(w, &g.pods, p)
	if g.state == idle {
		w.requeue(g)
	}
}

func (w *World) groupFor(p *Pod) *group {
	r := p.revision
	switch {
	case engine.Singular(p.Pod) || p.target != "" || p.Workload.KeepsNames() || p.Workload.indexed():
		return &group{}
	case !p.New && (r.group == nil || !engine.Alike(r.group.like, p.Pod)):
		set(w, &r.group, &group{like: p.Pod})
	case p.New && (r.group == nil || r.group.like != r.mould.pod):
		set(w, &r.group, &group{like: r.mould.pod})
	}
	return r.group
}

// first returns the group's first pod that still waits, or nil.
func (w *World) first(g *group) *Pod {
	n := 0
	for n < len(g.pods) && (g.pods[n].Gone || g.pods[n].Node != "") {
		n++
	}
	if n > 0 {
		set(w, &g.pods, g.pods[n:])
	}
	if len(g.pods) == 0 {
		return nil
	}
	return g.pods[0]
}

func (w *World) requeue(g *group) {
	p := w.first(g)
	if p == nil {
		set(w, &g.state, idle)
		return
	}
	set(w, &g.state, queued)
	t := turn{group: g, priority: corehelpers.PodPriority(p.Pod), late: p.target == "", order: p.turn}
	if w.counters.order != anyOrder {
		t.order, t.late = w.rank(p), true
	} else if w.counters.shuffled {
		t.order = w.nextTurn()
		t.late = t.late && t.order%2 == 0
	}
	heap.Push(&w.agenda.queue, t)
}

// scheduleNext gives the head of the queue its turn.
func (w *World) scheduleNext() {
	g := heap.Pop(&w.agenda.queue).(turn).group
	p := w.first(g)
	if p != nil && !w.attempt(p) {
		set(w, &g.state, parked)
		push(w, &w.parked, g)
		return
	}
	w.requeue(g)
	if p != nil && len(p.Victims) > 0 {
		w.wake() // what the victims left over goes by priority too
	}
}

// attempt is one scheduling cycle. It reports whether the pod got a node.
func (w *World) attempt(p *Pod) bool {
	d := w.decide(p.Pod)
	if len(d.Victims) > 0 && w.reportBudgets() {
		d = w.decide(p.Pod)
	}
	if len(d.Victims) > 0 && p.New {
		w.Need(p.Workload, "poddisruptionbudgets")
	}
	if d.Node == "" {
		if p.New && w.Autoscale {
			w.Need(p.Workload, "nodepools", "configmaps/cluster-autoscaler-status")
		}
		set(w, &p.group.plugins, d.Failure.Plugins)
		if node := p.Pod.Status.NominatedNodeName; node != "" && !d.Failure.KeepNomination {
			plain := *p.Pod
			plain.Status.NominatedNodeName = ""
			set(w, &p.Pod, &plain)
			w.engine.Apply(p.Pod)
			w.agenda.news.freed(p, node)
		}
		return false
	}
	if w.counters.shuffled && d.Failure == nil && d.Node != p.Pod.Status.NominatedNodeName {
		d.Node = w.anyOf(w.engine.Ties(p.Pod))
	}
	victims := w.known(d.Victims)
	if len(victims) > 0 {
		set(w, &p.Victims, victims)
	}
	w.beforePlacing(p)
	for _, victim := range victims {
		if victim.active() {
			w.log(Event{Kind: Preempted, Pod: victim, Node: victim.Node, By: p})
		}
		w.remove(victim)
	}
	if node := p.Pod.Status.NominatedNodeName; node != "" {
		w.agenda.news.freed(p, node)
	}

	start := w.now()
	bindings := w.engine.Reserve(p.Pod, d.Node)
	w.effort.Time += w.now().Sub(start)
	for _, b := range bindings {
		w.bindOn(b, d.Node)
	}
	w.placed(p, d.Node)
	return true
}

func (w *World) decide(pod *v1.Pod) engine.Decision {
	start := w.now()
	d := w.engine.Decide(pod)
	w.effort.Time += w.now().Sub(start)
	w.effort.Decisions++
	return d
}

func (w *World) now() time.Time {
	if w.Clock == nil {
		return time.Time{}
	}
	return w.Clock()
}

func (w *World) anyOf(nodes engine.NodeSet) (name string) {
	skip := w.dice().IntN(nodes.Len())
	for node := range nodes.All() {
		if name = node.Name; skip == 0 {
			break
		}
		skip--
	}
	return name
}

func (w *World) beforePlacing(p *Pod) {
	if w.BeforePlacing != nil {
		w.BeforePlacing(p)
	}
}

// placed notes that the engine has given a pod its room.
func (w *World) placed(p *Pod, node string) {
	w.change(p, func() {
		p.Status, p.Node = Placed, node
		if w.PoolOf(node) != "" {
			p.Status, p.message = NeedsNode, w.verdictOn(p)
		}
	})
	drop(w, w.unplaced, p)
	w.record(Scheduled, p)
	w.Assume(assumeReady)
	w.agenda.starting = append(w.agenda.starting, p)
	w.agenda.news.moved = append(w.agenda.news.moved, p)
}
