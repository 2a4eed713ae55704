package disruption

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A run keeps the score of one playing of a scenario. It goes by the World's
// events, so that its cost follows the pods that move and not the size of their workloads.
type run struct {
	*Player
	detailed bool
	alone    bool     // it has an allowance of diagnoses to itself
	mark     sim.Mark // the events before it are accounted for
	accounts []*account
	byOwner  map[*sim.Workload]*account
	// seen holds the pods that have left their place, and those that got one during the run.
	seen      map[*sim.Pod]*departure
	newNodes  []answer.NewNode
	drain     *answer.DrainProgress
	diagnoses int
	blocking  []*sim.Workload
	preempts  bool
	waived    int        // pods that an abridged run leaves out
	absent    []*sim.Pod // those, if it must still list them

	loses  bool     // nodes are lost, and not only kept from use
	failed []string // those that the run takes down
	down   struct {
		nodes       engine.NodeSet
		size, added int // nodes in the cluster at the time, and new ones
	}
}

// An account is what a run does to one workload.
type account struct {
	workloadImpact
	before     standing
	departures []*departure
	created    []*sim.Pod
	arrivals   []*sim.Pod
	ready      int               // when last counted
	dipped     bool              // During has been taken
	late       map[*sim.Pod]bool // arrivals that had to wait for dead nodes to be removed
	freed      int               // departures from nodes that were down already
	idle       int               // departures that had never started, and so are not missed
	lacked     int               // pods, when last ranked
	concluded  bool
	unknown    bool          // some of its departures are unchecked
	stays      []answer.Move // its pods that run on, but might not come back
}

// A departure is a pod losing the place that it had before the run.
type departure struct {
	pod     *sim.Pod
	by      *sim.Pod
	seconds int64
	cutOff  bool // from its volumes
}

func newRun(d *Player, detailed bool) *run {
	return &run{Player: d, detailed: detailed, mark: d.world.Mark(), byOwner: map[*sim.Workload]*account{}, seen: map[*sim.Pod]*departure{}}
}

// account returns nil for a pod that does not count.
func (r *run) account(p *sim.Pod) *account {
	wl := p.Workload
	a := r.byOwner[wl]
	if a == nil && !p.BelongsToNode() && r.judges(wl) {
		was := r.before[wl]
		a = &account{workloadImpact: workloadImpact{answer.Impact{Before: was.ready, During: was.ready}, wl}, before: was, ready: was.ready}
		r.byOwner[wl], r.accounts = a, append(r.accounts, a)
	}
	return a
}

// depart notes that a pod has lost its place. It returns nil if the pod had none before the run.
func (r *run) depart(p *sim.Pod) *departure {
	d, seen := r.seen[p]
	if a := r.account(p); a != nil && !seen && p.Node != "" && !r.dead[p.Node] {
		d = &departure{pod: p}
		r.seen[p], a.departures = d, append(a.departures, d)
		if r.stalled[p] {
			a.idle++
		}
	}
	return d
}

// struck notes pods that have just stopped serving, before anything has reacted.
func (r *run) struck(pods []*sim.Pod) {
	for _, p := range pods {
		r.depart(p)
		// Once a workload waits for something unmodelled, its count says nothing more.
		if a := r.account(p); a != nil && (!a.dipped || r.Unknown(a.created) == "") {
			a.ready, a.dipped = p.Workload.Ready(), true
			a.During = min(a.During, a.ready)
		}
	}
}

// settle lets the cluster react, and takes in what happened.
func (r *run) settle() {
	r.world.Settle()
	events := r.world.Since(r.mark)
	r.mark = r.world.Mark()
	for _, e := range events {
		r.preempts = r.preempts || e.Kind == sim.Preempted
		if e.Kind == sim.NodeAdded {
			r.added(e.Node, "")
		} else if a := r.account(e.Pod); a != nil {
			r.note(a, e)
		}
	}
	for _, e := range events {
		if e.Kind == sim.Scheduled {
			if a := r.byOwner[e.Pod.Workload]; a != nil {
				a.ready = a.workload.Ready()
			}
		}
	}
}

func (r *run) note(a *account, e sim.Event) {
	switch p := e.Pod; e.Kind {
	case sim.Created:
		a.created = append(a.created, p)
	case sim.Scheduled:
		a.arrivals, r.seen[p] = append(a.arrivals, p), nil
	case sim.Preempted:
		if d := r.depart(p); d != nil {
			d.by = e.By
			a.Preempted++
		}
		if p.Ready {
			a.ready = max(0, a.ready-1)
			a.During = min(a.During, a.ready)
		}
	case sim.Evicted, sim.Deleted:
		r.depart(p)
	}
}

func (r *run) added(name, replaces string) {
	node := r.world.Engine().Node(name)
	r.newNodes = append(r.newNodes, answer.NewNode{Name: name, Pool: autoscale.NameOf(node), Zone: node.Labels[v1.LabelTopologyZone], Replaces: replaces})
}

// evictTainted runs the clocks of the taint eviction controller for some pods to their end.
// If staggered, each node's clocks start only once the cluster has made up for the node before.
func (r *run) evictTainted(tainted []*sim.Pod, staggered bool) {
	due := r.world.TaintEvictions(tainted)
	if len(due) == 0 || due[0].Seconds > 0 {
		r.settle()
	}
	for len(due) > 0 {
		var pods []*sim.Pod
		seconds, node := due[0].Seconds, due[0].Pod.Node
		for ; len(due) > 0 && due[0].Seconds == seconds && (!staggered || due[0].Pod.Node == node); due = due[1:] {
			if p := due[0].Pod; live(p) {
				r.world.Expel(p)
				pods = append(pods, p)
				if d := r.depart(p); d != nil {
					d.seconds = seconds
				}
			}
		}
		r.struck(pods)
		r.settle()
	}
}

func (r *run) podsOn(nodes []string) (pods []*sim.Pod) {
	for _, node := range nodes {
		pods = append(pods, r.world.PodsOn(node)...)
	}
	return pods
}

func live(p *sim.Pod) bool { return !p.Gone && !p.Terminating }

// landed lists the workload's pods that got a working node during the run, and serve there.
func (r *run) landed(a *account) []*sim.Pod {
	return slices.DeleteFunc(slices.Clone(a.arrivals), func(p *sim.Pod) bool { return !r.serves(p) })
}

func (r *run) serves(p *sim.Pod) bool { return live(p) && p.Ready && !r.world.Down(p.Node) }

// short is how many fewer pods the workload runs now than before, not counting any that it can do without.
func (r *run) short(a *account) int {
	running := a.before.running + a.freed
	short := min(running, a.workload.Replicas) - a.idle - (running - len(a.departures))
	for _, p := range a.arrivals {
		if r.serves(p) {
			short--
		}
	}
	return max(0, short)
}

// Unknown says why berth cannot tell whether a workload's pods come back, given those that it has made, or returns "".
func (d *Player) Unknown(created []*sim.Pod) string {
	if len(created) == 0 {
		return ""
	}
	// Replicas are alike, but an operator's pods may not be.
	if !created[0].Workload.Operated() {
		created = created[len(created)-1:]
	}
	for _, p := range created {
		if p.Status == sim.Unchecked {
			return d.world.Message(p)
		} else if Gated(p) {
			return AtGate
		}
	}
	return ""
}

// AtGate is why a workload is unchecked if a pod of it is [Gated].
const AtGate = "its new pods wait at a scheduling gate, for a controller that is not modelled"

// Gated reports whether a pod waits at a scheduling gate.
func Gated(p *sim.Pod) bool { return len(p.Spec.SchedulingGates) > 0 }

// conclude gives the verdict on a workload as the cluster now stands.
func (r *run) conclude(a *account) {
	if !a.concluded {
		a.After, a.concluded = a.workload.Ready(), true
	}
	a.After = min(a.After, a.workload.Ready()) // it may have been preempted since
	short := r.short(a)
	a.Degraded, a.Minimum = 0, nil
	switch doubt := r.Unknown(a.created); {
	case short == 0:
	case doubt != "":
		a.unknown, a.Unchecked, a.Cause = true, a.Unchecked+short, &answer.ImpactCause{Rule: "unchecked", Text: doubt}
	default:
		a.Stranded, a.Cause = short, nil
		r.degrade(a)
		a.Down = a.Stranded > 0 && a.workload.Ready() == 0 && a.workload.Service() && !a.placeholder()
		a.Outage = a.outage()
		// A sweep asks once for each workload, and again only if it fares worse.
		if a.Cause == nil && (r.detailed || !r.silent && a.Stranded > 0 && r.explained[a.workload] < a.gravity()) {
			a.Cause = r.explain(a.workload, a.created)
		}
	}
}

// explain says why a workload lacks a pod, given those that it has made.
func (r *run) explain(wl *sim.Workload, created []*sim.Pod) *answer.ImpactCause {
	if wl.Is(kinds.Bare) {
		return &answer.ImpactCause{Rule: "bare-pod", Text: "it has no controller, so nothing brings it back"}
	}
	unplaced := func(p *sim.Pod) bool { return live(p) && p.Node == "" }
	if !slices.ContainsFunc(created, unplaced) {
		created = append(wl.Pods(), r.world.Uncreated(wl)...)
	}
	i := slices.IndexFunc(created, unplaced)
	if j := slices.IndexFunc(created, (*sim.Pod).Stalled); i < 0 && j >= 0 {
		return notStarting(created[j])
	} else if i < 0 {
		return &answer.ImpactCause{Rule: "not-replaced", Text: "its controller makes no replacement as things stand"}
	}
	message, spent := r.world.Message(created[i]), &r.sweepDiagnoses
	if r.alone {
		spent = &r.diagnoses
	}
	if *spent++; *spent > mostDiagnoses {
		return &answer.ImpactCause{Rule: "scheduler", Text: message, Message: message}
	}
	cause := diagnose.Displaced(r.world, created[i])
	return &answer.ImpactCause{Rule: cause.Rule, Field: cause.Field, Text: cause.Text, Message: message}
}

func notStarting(p *sim.Pod) *answer.ImpactCause {
	return &answer.ImpactCause{Rule: "disk-attached", Text: "its replacement cannot start on " + p.Node + ": " + p.Stall().String()}
}

// mostDiagnoses bounds the causes that are worked out, since each looks at every
// node. The workloads after that get the scheduler's own words.
const mostDiagnoses = 40

// worstFirst orders the accounts so that those which a report shows are the ones diagnosed.
func (r *run) worstFirst() {
	for _, a := range r.accounts {
		a.lacked = r.short(a)
	}
	slices.SortFunc(r.accounts, func(a, b *account) int {
		return cmp.Or(first(a.lacked > 0, b.lacked > 0), first(a.During == 0, b.During == 0), b.lacked-a.lacked, a.before.place-b.before.place)
	})
}

// scenario writes the run out, but for the sums.
func (r *run) scenario() Played {
	s := Played{Scenario: answer.Scenario{Detailed: r.detailed, NewNodes: r.newNodes, Drain: r.drain}, assumptions: r.world.Assumptions(), blocking: r.blocking, preempts: r.preempts}
	r.enterAbsent()
	r.worstFirst()
	s.impacts = make([]workloadImpact, 0, len(r.accounts))
	for _, a := range r.accounts {
		if !a.concluded {
			r.conclude(a)
		}
		wl := a.workload
		if a.Displaced = len(a.departures); a.Displaced+len(a.stays) == 0 {
			continue
		}
		a.Outage, a.Ignored = a.outage(), r.exempts && wl.Ignores(IgnoreName)
		if a.unknown && !a.Ignored {
			doubt := r.allow.Doubt(answer.DoubtUnchecked, wl, a.Cause.Text)
			s.doubts, a.Doubted = append(s.doubts, doubt), !doubt.Allowed
		}
		if r.detailed || a.harmed() || a.Doubted {
			a.Namespace, a.Workload = wl.Namespace, wl.String()
		}
		s.impacts = append(s.impacts, a.workloadImpact)
	}
	if r.detailed {
		s.Moves = r.moves()
	}
	if r.drain != nil {
		for _, block := range r.drain.Stuck {
			s.BlockedBy = append(s.BlockedBy, block.Budgets...)
		}
		slices.Sort(s.BlockedBy)
		s.BlockedBy = slices.Compact(s.BlockedBy)
	}
	return s
}

func (a *account) outage() bool {
	return a.During == 0 && a.Before > 0 && a.workload.Replicas > 1 && a.workload.Service() && !a.placeholder()
}

// placeholder reports whether the workload only gave way to others, as pods of negative priority are there to do.
func (a *account) placeholder() bool {
	return a.Preempted > 0 && corehelpers.PodPriority(a.departures[0].pod.Pod) < 0
}

// moves lists them by pod. Sorting a zone's is quick only if they are all but in order already.
func (r *run) moves() (moves []answer.Move) {
	byPod := func(a, b answer.Move) int {
		if a.Namespace != b.Namespace {
			return cmp.Compare(a.Namespace, b.Namespace)
		}
		return sim.CompareNames(a.Pod, b.Pod)
	}
	total := 0
	for _, a := range r.accounts {
		total += len(a.departures) + len(a.stays)
	}
	moves = slices.Grow(moves, total)
	slices.SortFunc(r.accounts, func(a, b *account) int { return a.before.place - b.before.place })
	for _, a := range r.accounts {
		from := len(moves)
		moves = r.appendMoves(moves, a)
		slices.SortFunc(moves[from:], byPod)
	}
	slices.SortFunc(moves, byPod)
	return moves
}

// appendMoves pairs each pod that left with one that came: its namesake, or else the next.
func (r *run) appendMoves(moves []answer.Move, a *account) []answer.Move {
	landed := r.landed(a)
	if a.UntilRemoved {
		landed = slices.DeleteFunc(landed, func(p *sim.Pod) bool { return a.late[p] })
	}
	for i, d := range a.departures {
		m := answer.Move{Namespace: a.Namespace, Workload: a.Workload, Pod: d.pod.Name, From: d.pod.Node, Fate: answer.FateMoved, AfterSeconds: d.seconds}
		if d.by != nil {
			m.PreemptedBy = d.by.Namespace + "/" + d.by.Workload.String()
		}
		var heir *sim.Pod
		if a.workload.KeepsNames() {
			heir = r.world.Pod(a.Namespace, m.Pod)
		} else if i < len(landed) {
			heir = landed[i]
		}
		switch {
		case heir != nil && live(heir) && heir.Ready && (!a.UntilRemoved || !a.late[heir]):
			if m.To = heir.Node; a.late[heir] {
				m.Fate = answer.FateWaiting
			} else if r.world.Autoscale && heir.Status == sim.NeedsNode {
				m.Fate = answer.FateNeedsNode
			}
		case a.Unchecked > 0:
			m.Fate = answer.FateUnchecked
		case a.Degraded > 0 && d.cutOff:
			m.Fate = answer.FateDegraded
		case a.Stranded > 0:
			m.Fate = answer.FateStranded
		}
		moves = append(moves, m)
	}
	return append(moves, a.stays...)
}
