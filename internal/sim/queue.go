package sim

import (
	"cmp"
	"container/heap"
	"math"
	"time"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// A queue is the scheduler's: it gives pods their turns at the engine.
type queue struct {
	*World
	parked []*cohort
	gangs  map[engine.GroupKey]*cohort
	batch  batchWork
	effort Effort
}

// A cohort is a line of Pending pods that the scheduler cannot tell apart. When
// the first fails, the rest would, so the whole cohort is parked on one decision.
type cohort struct {
	like        *v1.Pod // what its pods are copies of
	pods        []*Pod  // the first may have gone since
	gang        *gang   // if set, its pods are a group's, and may differ
	state       cohortState
	plugins     profile.PluginSet // those that refused it, while parked
	lastFailure lastFailure
}

// A lastFailure is what the scheduler said of a cohort before a Settle went on to add nodes.
type lastFailure struct {
	settle  int
	message engine.Words
}

type cohortState uint8

const (
	idle cohortState = iota
	queued
	parked
)

// A turn is a cohort's place in the queue, which its first pod decides.
type turn struct {
	cohort   *cohort
	priority int32
	late     bool // other pods let a DaemonSet's go first: it has one node to choose from
	order    uint64
}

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
func (q *queue) enqueue(p *Pod) {
	if key, grouped := engine.GroupOf(p.Pod); grouped && len(p.Spec.SchedulingGates) == 0 && cmp.Or(q.podDoubt(p.Pod), q.scaler.fargateDoubt(p)) == "" {
		q.enqueueMember(p, key)
		return
	}
	if kinds.AwaitsBatchSystem(p.Pod) && (len(p.Spec.SchedulingGates) > 0 || q.Unmodelled(p.Pod) != "") {
		push(q, &q.batch.pods, p)
	}
	if why := cmp.Or(q.Unmodelled(p.Pod), q.scaler.fargateDoubt(p)); why != "" {
		p.Status, p.message = Unchecked, saying(why)
		return
	}
	if len(p.Spec.SchedulingGates) > 0 {
		p.Status, p.message = Held, saying("Scheduling is blocked due to non-empty scheduling gates")
		return
	}
	g := q.cohortFor(p)
	p.cohort, p.turn = g, q.nextTurn()
	push(q, &g.pods, p)
	if g.state == idle {
		q.requeue(g)
	}
}

func (q *queue) cohortFor(p *Pod) *cohort {
	r := p.revision
	switch {
	case engine.Singular(p.Pod) || p.target != "" || p.Workload.KeepsNames() || p.Workload.Set.Indexed:
		return &cohort{}
	case !p.New && (r.cohort == nil || !engine.Alike(r.cohort.like, p.Pod)):
		set(q, &r.cohort, &cohort{like: p.Pod})
	case p.New && (r.cohort == nil || r.cohort.like != r.admitted.pod):
		set(q, &r.cohort, &cohort{like: r.admitted.pod})
	}
	return r.cohort
}

// first returns the cohort's first pod that still waits, or nil.
func (q *queue) first(g *cohort) *Pod {
	n := 0
	for n < len(g.pods) && (g.pods[n].Gone || g.pods[n].Node != "") {
		n++
	}
	if n > 0 {
		set(q, &g.pods, g.pods[n:])
	}
	if len(g.pods) == 0 {
		return nil
	}
	return g.pods[0]
}

func (q *queue) requeue(g *cohort) {
	p := q.first(g)
	if p == nil {
		set(q, &g.state, idle)
		return
	}
	set(q, &g.state, queued)
	t := turn{cohort: g, priority: corehelpers.PodPriority(p.Pod), late: p.target == "", order: p.turn}
	if q.counters.order != anyOrder {
		t.order, t.late = q.rank(p), true
	} else if q.counters.shuffled {
		t.order = q.nextTurn()
		t.late = t.late && t.order%2 == 0
		if q.counters.keepsUp && p.New && p.target == "" && g.plugins == 0 {
			t.priority = math.MinInt32
		}
	}
	heap.Push(&q.agenda.turns, t)
}

// scheduleNext gives the head of the queue its turn.
func (q *queue) scheduleNext() {
	g := heap.Pop(&q.agenda.turns).(turn).cohort
	p := q.first(g)
	if p != nil && !q.attempt(p) {
		set(q, &g.state, parked)
		push(q, &q.parked, g)
		return
	}
	q.requeue(g)
	if p != nil && len(p.Victims) > 0 {
		q.wake() // what the victims left over goes by priority too
	}
}

// attempt is one scheduling cycle. It reports whether the pod got a node.
func (q *queue) attempt(p *Pod) bool {
	if p.inGang() {
		return q.attemptGang(p.cohort)
	}
	d := q.decide(p.Pod)
	for ; d.Failure != nil && d.Failure.Deallocate != nil; d = q.decide(p.Pod) {
		q.deallocate(d.Failure.Deallocate)
	}
	if len(d.Victims) > 0 && q.reportBudgets() {
		d = q.decide(p.Pod)
	}
	if len(d.Victims) > 0 && p.New {
		q.Need(p.Workload, api.PodDisruptionBudgets)
	}
	if d.Node == "" {
		if p.New && q.Autoscale {
			q.Need(p.Workload, api.NodePools, api.AutoscalerStatus)
		}
		set(q, &p.cohort.plugins, d.Failure.Plugins)
		if !d.Failure.KeepNomination {
			q.denominate(p)
		}
		return false
	}
	if q.counters.shuffled && d.Failure == nil && d.Node != p.Pod.Status.NominatedNodeName {
		d.Node = q.anyOf(q.engine.Ties(p.Pod))
	}
	victims := q.known(d.Victims)
	if len(victims) > 0 {
		set(q, &p.Victims, victims)
	}
	q.beforePlacing(p)
	q.evict(victims, p)
	q.bind(p, d.Node)
	return true
}

func (q *queue) denominate(p *Pod) {
	if node := p.Pod.Status.NominatedNodeName; node != "" {
		plain := *p.Pod
		plain.Status.NominatedNodeName = ""
		set(q, &p.Pod, &plain)
		q.engine.Apply(p.Pod)
		q.agenda.news.freed(p, node)
	}
}

func (q *queue) evict(victims []*Pod, by *Pod) {
	for _, victim := range victims {
		if victim.active() {
			q.log(Event{Kind: Preempted, Pod: victim, Node: victim.Node, By: by})
		}
		q.remove(victim)
	}
}

func (q *queue) bind(p *Pod, node string) {
	if nominated := p.Pod.Status.NominatedNodeName; nominated != "" {
		q.agenda.news.freed(p, nominated)
	}

	q.labelWithTopology(p, node)
	start := q.now()
	bindings := q.reserve(p, node)
	q.effort.Time += q.now().Sub(start)
	for _, b := range bindings {
		q.volumes.bindOn(b, node)
	}
	q.placed(p, node)
}

func (q *queue) reserve(p *Pod, node string) []engine.ClaimBinding {
	if p.Pod.Name != "" || q.engine.HasDevices() && engine.RequestsExtended(&p.Spec) {
		return q.engine.Reserve(p.Whole(), node)
	}
	q.engine.Bind(p.Pod, p.On(node))
	return nil
}

func (q *queue) decide(pod *v1.Pod) engine.Decision {
	start := q.now()
	d := q.engine.Decide(pod)
	q.effort.Time += q.now().Sub(start)
	q.effort.Decisions++
	return d
}

func (q *queue) now() time.Time {
	if q.Clock == nil {
		return time.Time{}
	}
	return q.Clock()
}

func (q *queue) anyOf(nodes engine.NodeSet) (name string) {
	skip := q.dice().IntN(nodes.Len())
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
			p.Status = NeedsNode
			set(w, &p.message, w.queue.failureOf(p))
		}
	})
	drop(w, w.unplaced, p)
	w.record(Scheduled, p)
	w.Assume(assumeReady)
	w.agenda.starting = append(w.agenda.starting, p)
	w.agenda.news.moved = append(w.agenda.news.moved, p)
}
