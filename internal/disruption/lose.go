package disruption

import (
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// Lose makes nodes fail. They stay in the cluster, tainted, and their pods never finish terminating.
type Lose struct {
	// Deleted removes them and their pods at once instead, as when spot capacity is taken back.
	Deleted bool
}

func (l Lose) name(target string) string {
	if l.Deleted {
		return "lose " + target + " --deleted"
	}
	return "lose " + target
}

func (l Lose) play(r *run, lost target) {
	w := r.world
	r.loses = true
	if w.Autoscale {
		for _, selector := range lost.selectors {
			w.Bar(selector) // whatever took these nodes would take new ones like them
		}
	}
	if l.Deleted {
		pods := r.podsOn(lost.nodes)
		r.remove(lost.nodes)
		r.struck(slices.DeleteFunc(pods, func(p *sim.Pod) bool { return !p.Gone }))
		r.progress(1, 3)
		r.settle()
		r.progress(2, 3)
		return
	}
	r.failed = lost.nodes
	pods := w.Fail(lost.nodes)
	// The node lifecycle controller taints a zone's nodes at a limited rate, so their pods may leave in waves.
	staggered := len(lost.nodes) > 1 && len(lost.nodes) <= smallScenario && w.Toss()
	if staggered {
		order := slices.Clone(lost.nodes)
		sim.Scramble(w, order)
		slices.SortStableFunc(pods, func(a, b *sim.Pod) int { return slices.Index(order, a.Node) - slices.Index(order, b.Node) })
	}
	r.struck(pods)
	r.progress(1, lossStages)
	r.evictTainted(pods, staggered)
	r.progress(3, lossStages)
	r.awaitRemoval(lost.nodes)
	r.progress(5, lossStages)
}

// lossStages weighs the parts of a loss roughly by their cost. The last is to undo it.
const lossStages = 6

func (r *run) remove(nodes []string) {
	for _, name := range nodes {
		r.world.Delete(r.world.Engine().Node(name))
	}
}

// awaitRemoval tells the pods that only wait for dead nodes to be removed from those
// that are stranded, by removing the nodes.
func (r *run) awaitRemoval(dead []string) {
	type wait struct {
		short, arrivals int
		stalled         []*sim.Pod
		held            *answer.ImpactCause
	}
	r.worstFirst()
	waits, worthIt := make(map[*account]wait, len(r.accounts)), false
	for _, a := range r.accounts {
		was := wait{short: r.short(a), arrivals: len(a.arrivals)}
		if was.short > 0 {
			was.held = r.heldBy(a)
			was.stalled = slices.DeleteFunc(slices.Clone(a.arrivals), func(p *sim.Pod) bool { return !p.Stalled() })
		}
		if waits[a] = was; was.held == nil {
			r.conclude(a)
		} else {
			a.After, a.concluded = a.workload.Ready(), true
		}
		// For a pod that is stranded already, the removal changes no verdict.
		worthIt = worthIt || was.held != nil || a.Stranded > 0 && r.detailed
	}
	if !worthIt {
		return
	}

	r.world.Abandon(dead)
	r.progress(4, lossStages)
	r.settle()
	for _, a := range r.accounts {
		was, short := waits[a], r.short(a)
		if was.short > 0 {
			a.late = map[*sim.Pod]bool{}
			for _, p := range append(was.stalled, a.arrivals[was.arrivals:]...) {
				a.late[p] = true
			}
		}
		switch {
		case was.held != nil:
			a.Waiting, a.Cause = max(0, was.short-short), was.held
			if r.conclude(a); a.missing() > 0 && a.Cause != nil && a.Minimum == nil {
				a.Cause.Text = "even once the dead nodes are removed, " + a.Cause.Text
			}
		case short > was.short: // the pods that had waited preempt it
			r.conclude(a)
		default:
			a.UntilRemoved = a.Stranded > 0 && short == 0
		}
	}
}

// heldBy says what keeps the workload from so much as asking for a place while dead nodes remain, or returns nil.
func (r *run) heldBy(a *account) *answer.ImpactCause {
	if a.workload.Is(kinds.Bare) {
		return nil
	}
	stays := func(p *sim.Pod) bool { return live(p) && r.world.Down(p.Node) }
	if i := slices.IndexFunc(a.departures, func(d *departure) bool { return stays(d.pod) }); i >= 0 {
		if _, limited := sim.Tolerance(a.departures[i].pod.Spec.Tolerations, unreachable); limited {
			return &answer.ImpactCause{Rule: "evictions-halted", Text: "Kubernetes evicts nothing while every node, or most but not all of a small zone, is down"}
		}
		return &answer.ImpactCause{Rule: "tolerates-dead-node", Text: "it tolerates node.kubernetes.io/unreachable without a time limit, so it is never evicted"}
	}
	switch i := slices.IndexFunc(a.arrivals, (*sim.Pod).Stalled); {
	case i >= 0:
		return notStarting(a.arrivals[i])
	case slices.ContainsFunc(a.arrivals, stays):
		return &answer.ImpactCause{Rule: "tolerates-dead-node", Text: "it tolerates node.kubernetes.io/unreachable, so its replacement is placed on a dead node"}
	case a.workload.KeepsNames() && slices.ContainsFunc(a.departures, func(d *departure) bool { return !d.pod.Gone }):
		return &answer.ImpactCause{Rule: "dead-node", Text: "its pod is replaced only once it is gone, and a dead node cannot confirm that"}
	}
	return nil
}
