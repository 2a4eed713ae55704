package sizing

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A Test is something that the workloads must come through.
type Test = answer.SizeTest

// Every proposal is held to Placement.
const (
	Placement = answer.TestPlacement
	Rollout   = answer.TestRollout
	ZoneLoss  = answer.TestZoneLoss
	NodeLoss  = answer.TestNodeLoss
	// ZoneRoom asks that the pods of any one zone fit on the other zones' nodes, with no autoscaler's help.
	ZoneRoom Test = "zone-room"
)

// A check is a test, after the pods have been placed under a seed.
type check struct {
	seed    uint64
	test    Test
	replays bool // each loss is replayed too
}

// A need is a workload's need to pass a test.
type need struct {
	sim.Ref
	test Test
}

// A failure is something that went badly for some workloads.
type failure struct {
	check
	faults []fault
	zone   string           // that is lost, if one is
	harm   *disruption.Harm // if a drill judged it
}

type fault struct {
	workload *sim.Workload
	pods     int // that it lacks; 1 where that is not counted
}

func (f *failure) need(of fault) need { return need{of.workload.Ref, f.test} }

// revisit lets see look at the World as the failure left it, and change it.
func (f *failure) revisit(w *sim.World, see func()) {
	if f.harm != nil {
		f.harm.Revisit(see)
		return
	}
	defer w.Checkpoint()()
	w.Autoscale = false
	see()
}

// A rig tries proposals on a World.
type rig struct {
	world *sim.World
	// start, if set, runs once the new nodes have joined. It returns the workloads that count, besides those that it displaces.
	start func() ([]*sim.Workload, error)
	// closed are the nodes that are cordoned until a trial starts, so that pods come to all nodes at once.
	closed []string
	// afresh says that all pods wait for a trial to start.
	afresh bool
	joined int // nodes, over all trials
	spared int // decisions, which were sure to succeed
	err    error
}

// effort is the work done so far, in decisions.
func (r *rig) effort() int {
	e := r.world.Effort()
	return e.Decisions + e.Refusals + r.spared + 3*r.joined
}

// join adds a proposal's nodes, and returns them by lot. Their DaemonSet pods come at the next Settle.
func (r *rig) join(p proposal, numbers map[*autoscale.Pool]int) (nodes [][]*v1.Node) {
	c := r.world.Engine()
	for _, l := range p {
		var own []*v1.Node
		for len(own) < l.count {
			numbers[l.Pool]++
			if name := l.Pool.NodeName(numbers[l.Pool]); c.Node(name) == nil {
				own = append(own, l.Node(name))
			}
		}
		nodes, r.joined = append(nodes, own), r.joined+l.count
	}
	return nodes
}

// open adds nodes and gives their DaemonSet pods room first, as happens while a node is not yet ready.
func (r *rig) open(nodes []*v1.Node) {
	w := r.world
	for _, node := range nodes {
		joining := *node
		joining.Spec.Unschedulable = true
		w.AddNode(&joining)
	}
	w.Settle()
	for _, node := range nodes {
		w.EditNode(node.Name, func(joining *v1.Node) { *joining = *node })
	}
}

// place settles the World on a proposal, and returns its nodes and the workloads that count. The caller must undo it.
func (r *rig) place(p proposal, seed uint64) (nodes []*v1.Node, workloads []*sim.Workload) {
	w := r.world
	w.Autoscale = false
	r.joined += 5 // even an empty trial costs something
	nodes = slices.Concat(r.join(p, map[*autoscale.Pool]int{})...)
	r.open(nodes)
	for _, name := range r.closed {
		w.EditNode(name, func(node *v1.Node) {
			node.Spec.Unschedulable = false
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeUnschedulable })
		})
	}
	if r.start != nil {
		w.Settle()
	}
	if seed > 0 {
		w.Shuffle(seed)
	}
	if r.start == nil {
		w.Settle()
		return nodes, w.Workloads("")
	}
	mark := w.Mark()
	workloads, err := r.start()
	if err != nil {
		r.err = err
	}
	return nodes, withDisplaced(workloads, w.Since(mark))
}

func withDisplaced(workloads []*sim.Workload, events []sim.Event) []*sim.Workload {
	workloads = slices.Clone(workloads)
	for _, e := range events {
		if (e.Kind == sim.Preempted || e.Kind == sim.Deleted) && !e.Pod.BelongsToNode() {
			workloads = append(workloads, e.Pod.Workload)
		}
	}
	slices.SortFunc(workloads, func(a, b *sim.Workload) int { return a.Compare(b.Ref) })
	return slices.Compact(workloads)
}

// walk puts a proposal through checks, and shows visit each failure until that returns false.
// Checks that follow one another with one seed share a placement.
func (r *rig) walk(p proposal, checks []check, visit func(*failure) bool) bool {
	for len(checks) > 0 {
		n := 1
		for n < len(checks) && checks[n].seed == checks[0].seed {
			n++
		}
		if !r.trial(p, checks[:n], visit) {
			return false
		}
		checks = checks[n:]
	}
	return true
}

func (r *rig) trial(p proposal, checks []check, visit func(*failure) bool) bool {
	defer r.world.Checkpoint()()
	_, workloads := r.place(p, checks[0].seed)
	return r.examine(workloads, checks, visit)
}

// examine plays some checks of one seed, on the World as that has placed the pods.
func (r *rig) examine(workloads []*sim.Workload, checks []check, visit func(*failure) bool) bool {
	placement := &failure{check: check{seed: checks[0].seed, test: Placement}, faults: r.short(workloads)}
	if len(placement.faults) > 0 && !visit(placement) {
		return false
	}
	for _, c := range checks {
		if !r.run(c, workloads, visit) {
			return false
		}
	}
	return true
}

// run plays one check on the settled World.
func (r *rig) run(c check, workloads []*sim.Workload, visit func(*failure) bool) bool {
	switch c.test {
	case Rollout:
		return !slices.ContainsFunc(workloads, func(wl *sim.Workload) bool { return !r.rollOut(c, wl, visit) })
	case ZoneRoom:
		zones := r.world.Engine().Domains(v1.LabelTopologyZone, r.world.Engine().Nodes())
		return !slices.ContainsFunc(zones, func(zone string) bool { return !r.evacuate(c, zone, workloads, visit) })
	case ZoneLoss:
		return r.lose(c, disruption.EachZone, visit)
	case NodeLoss:
		return r.lose(c, disruption.EachNode, visit)
	}
	return true
}

// short returns the workloads that lack pods.
func (r *rig) short(workloads []*sim.Workload) (faults []fault) {
	for _, wl := range workloads {
		if pods := len(Missing(r.world, wl)); pods > 0 {
			faults = append(faults, fault{wl, pods})
		}
	}
	return faults
}

// Missing lists the pods that a settled workload lacks, leaving out those that berth cannot check.
func Missing(w *sim.World, wl *sim.Workload) (pods []*sim.Pod) {
	if wl.Ready() == wl.Active() && wl.Ready() >= wl.Replicas {
		return nil
	}
	for p := range wl.EachPod() {
		if !p.Terminating && (p.Status == sim.Pending || p.Stalled()) {
			pods = append(pods, p)
		}
	}
	slices.SortFunc(pods, sim.ComparePods)
	for _, p := range w.Uncreated(wl) {
		if p.Status == sim.Rejected || p.Status == sim.Held && len(pods) > 0 {
			pods = append(pods, p)
		}
	}
	return pods
}

func (r *rig) rollOut(c check, wl *sim.Workload, visit func(*failure) bool) bool {
	w := r.world
	if wl.Ready() < wl.Replicas || wl.Stuck() {
		return true // it has failed its placement, or is unchecked
	}
	if pod, err := w.NextPod(wl); err != nil || w.Unmodelled(pod) != "" || len(pod.Spec.SchedulingGates) > 0 {
		return true
	}
	defer w.Checkpoint()()
	defer func() { w.Autoscale = false }()
	w.Autoscale = true
	sure := sureToRoll(w, wl)
	if !w.Restart(wl) {
		return true
	} else if sure {
		r.spared += wl.Replicas
		return true
	}
	mark := w.Mark()
	w.Settle()
	r.joined += launchCost * countEvents(w.Since(mark), sim.NodeAdded)
	return !wl.Stuck() || visit(&failure{check: c, faults: []fault{{wl, 1}}})
}

// sureToRoll reports whether a workload has more nodes to choose from than its old and new pods together could close.
func sureToRoll(w *sim.World, wl *sim.Workload) bool {
	pod := w.Replacement(wl)
	if pod == nil {
		return false
	}
	rivals, next := 2*wl.Replicas, wl.StandIn(pod)
	for p := range w.EachUnplaced() { // each might take the room that an old pod leaves
		if rivals++; p.Minds(next) {
			return false
		}
	}
	return w.Engine().Leeway(pod) > rivals
}

// launchCost is how much more it takes to have an autoscaler choose a node than to add one.
const launchCost = 10

func countEvents(events []sim.Event, kind sim.EventKind) (n int) {
	for _, e := range events {
		if e.Kind == kind {
			n++
		}
	}
	return n
}

// evacuate leaves a zone's nodes in place, as dead ones stay, so spread constraints go on counting it.
func (r *rig) evacuate(c check, zone string, workloads []*sim.Workload, visit func(*failure) bool) bool {
	w := r.world
	defer w.Checkpoint()()
	w.Autoscale = false
	mark := w.Mark()
	for _, p := range w.Fail(w.Engine().Matching(labels.Set{v1.LabelTopologyZone: zone}, nil).Names()) {
		if !p.BelongsToNode() {
			w.DeletePod(p)
		}
	}
	w.Settle()
	workloads = slices.DeleteFunc(withDisplaced(workloads, w.Since(mark)), func(wl *sim.Workload) bool { return wl.Is(kinds.PerNode) })
	f := &failure{check: c, faults: r.short(workloads), zone: zone}
	return len(f.faults) == 0 || visit(f)
}

// lose holds replicas that go down together only against the placement that is the answer's. In a
// replay, those that no rule keeps apart may meet by chance, and no choice of nodes prevents that.
func (r *rig) lose(c check, scope disruption.Scope, visit func(*failure) bool) bool {
	for harm := range disruption.Harms(r.world, scope, c.replays) {
		f := &failure{check: c, zone: harm.Zone, harm: &harm}
		f.replays = harm.Replayed()
		harmed := harm.Stranded
		if c.seed == 0 {
			harmed = slices.Concat(harmed, harm.Bunched)
		}
		for _, wl := range harmed {
			f.faults = append(f.faults, fault{wl, 1})
		}
		if len(f.faults) > 0 && !visit(f) {
			return false
		}
	}
	return true
}

// checksFor lists all that a proposal must pass. The more pods a trial places, the fewer replays there are.
func checksFor(tests []Test, pods int) (checks []check) {
	const (
		small, large = 2_000, 20_000 // pods
		mostSeeds    = 40
	)
	seeds := uint64(min(max(3_000/max(1, pods), int(sim.HardOrders)+1), mostSeeds))
	deep := uint64(0) // the seeds under which more than the placement is tested
	if pods > large {
		seeds = sim.HardOrders
	} else if pods <= small {
		deep = max(sim.HardOrders, seeds/8)
	}
	// The hard orders come first, as they are the likeliest to fail.
	for seed := uint64(1); seed <= seeds; seed++ {
		checks = append(checks, check{seed: seed, test: Placement})
	}
	checks = append(checks, check{test: Placement})
	for seed := range seeds + 1 {
		for _, test := range tests {
			if seed <= deep || test == Rollout && pods <= small {
				checks = append(checks, check{seed, test, seed == 0 && test != Rollout})
			}
		}
	}
	return checks
}
