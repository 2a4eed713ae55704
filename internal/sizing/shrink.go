package sizing

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/sim"
)

// Spare asks which nodes a running cluster can do without.
type Spare struct {
	// May says whether a node may be emptied at all, and Fullness how full it must be to be left alone.
	May      func(node string) bool
	Fullness float64
	// Tests must go no worse for any workload than they do today.
	Tests    []Test
	Progress func(done, total int)
}

// Shrink returns nodes that can all be drained within the budgets and removed, in that order.
// It reports whether it looked at every node.
func Shrink(w *sim.World, spare Spare) (emptied []string, complete bool) {
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	s := &shrinker{rig: &rig{world: w}, Spare: spare}
	defer s.undo()
	s.run()
	return s.emptied, !s.stopped
}

const (
	// maxEvictions bounds the search on a large, mostly idle cluster.
	maxEvictions = 30_000
	// shrinkBudget is the effort after which no more sets of nodes are put to the tests.
	shrinkBudget = 200_000
)

type shrinker struct {
	*rig
	Spare
	emptied []string
	stopped bool
	// undos has a checkpoint for each step that stands.
	undos []func()
	today map[setback]bool
	until int
}

// A setback is a workload's failure of one scenario.
type setback struct {
	need
	scenario string
}

func (s *shrinker) undo() { s.keepOnly(0) }

// keepOnly undoes all but the first steps. Undoing a checkpoint undoes those after it too.
func (s *shrinker) keepOnly(steps int) {
	if steps < len(s.undos) {
		s.undos[steps]()
		s.undos = s.undos[:steps]
	}
}

// run leaves the emptied nodes removed, until undo.
func (s *shrinker) run() {
	s.world.Autoscale = false
	candidates := s.candidates()
	if len(s.drainSome(candidates, 1)) == 0 {
		return // today's losses are not worth playing
	}
	s.undo()
	s.today = map[setback]bool{}
	s.eachSetback(func(b setback) bool { s.today[b] = true; return true })

	nodes := s.drainSome(candidates, s.world.Engine().Size()-1)
	stand := s.stands(nodes, 0)
	if s.until = s.effort() + shrinkBudget; !stand {
		s.halve(nodes)
	}
}

// candidates lists the nodes that may be emptied, the emptiest first.
func (s *shrinker) candidates() (nodes []string) {
	w, fullness := s.world, map[string]float64{}
	for node := range w.Engine().Nodes().All() {
		if fullness[node.Name] = s.fullness(node.Name); fullness[node.Name] < s.Fullness && !autoscale.IsControlPlane(node) && !w.Down(node.Name) && s.May(node.Name) {
			nodes = append(nodes, node.Name)
		}
	}
	slices.SortStableFunc(nodes, func(x, y string) int { return cmp.Compare(fullness[x], fullness[y]) })
	return nodes
}

// drainSome drains nodes in turn, and returns those that it could, up to a number.
func (s *shrinker) drainSome(candidates []string, most int) (drained []string) {
	mark := s.effort()
	for i, node := range candidates {
		if s.Progress != nil {
			s.Progress(i, len(candidates))
		}
		if s.stopped = s.effort()-mark > maxEvictions; s.stopped || len(drained) == most {
			break
		}
		if s.fullness(node) < s.Fullness && s.drain(node) {
			drained = append(drained, node)
		}
	}
	return drained
}

// settleFor removes as many of some nodes as it can, halving a set that sets a workload back.
func (s *shrinker) settleFor(nodes []string) {
	if s.effort() > s.until {
		s.stopped = true
		return
	}
	steps := len(s.undos)
	if !s.stands(slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return !s.drain(node) }), steps) {
		s.halve(nodes)
	}
}

// stands removes some drained nodes for good if that sets no workload back. Otherwise it keeps only the first steps.
func (s *shrinker) stands(drained []string, steps int) bool {
	s.remove(drained)
	if len(drained) == 0 || s.eachSetback(func(b setback) bool { return s.today[b] }) {
		s.emptied = append(s.emptied, drained...)
		return true
	}
	s.keepOnly(steps)
	return false
}

// halve deals the nodes out in turn, since neighbours in the list tend to be the room of the same pods.
func (s *shrinker) halve(nodes []string) {
	if len(nodes) < 2 {
		return
	}
	var halves [2][]string
	for i, node := range nodes {
		halves[i%2] = append(halves[i%2], node)
	}
	s.settleFor(halves[0])
	s.settleFor(halves[1])
}

// eachSetback plays the tests until visit returns false, and reports whether it never did.
func (s *shrinker) eachSetback(visit func(setback) bool) bool {
	return !slices.ContainsFunc(s.Tests, func(test Test) bool {
		return !s.rig.run(check{test: test, replays: true}, s.world.Workloads(""), func(f *failure) bool {
			var scenario string
			if f.harm != nil {
				scenario = f.harm.Name
			}
			return !slices.ContainsFunc(f.faults, func(of fault) bool { return !visit(setback{f.need(of), scenario}) })
		})
	})
}

func (s *shrinker) remove(nodes []string) {
	w := s.world
	s.undos = append(s.undos, w.Checkpoint())
	for _, name := range nodes {
		w.Delete(w.Engine().Node(name))
	}
	w.Settle()
}

// fullness is the largest share of its CPU, memory or GPUs that a node's pods request.
func (s *shrinker) fullness(node string) (most float64) {
	requested, allocatable := s.world.Engine().Usage(node)
	for name, amount := range allocatable {
		if amount > 0 && (name == v1.ResourceCPU || name == v1.ResourceMemory || autoscale.IsGPUResource(name)) {
			most = max(most, float64(requested[name])/float64(amount))
		}
	}
	return most
}

// drain empties a node if every pod finds another, with no workload left on a single node or zone by it.
func (s *shrinker) drain(node string) bool {
	w := s.world
	pods := slices.DeleteFunc(w.PodsOn(node), func(p *sim.Pod) bool { return p.Terminating || p.BelongsToNode() })
	if slices.ContainsFunc(pods, func(p *sim.Pod) bool { return !Movable(p) }) {
		return false
	}
	undo := w.Checkpoint()
	w.Cordon(node)
	for _, p := range pods {
		if replacement := Move(w, p); replacement == nil || s.gathers(p.Workload, node, replacement.Node) {
			undo()
			return false
		}
	}
	s.undos = append(s.undos, undo)
	return true
}

// gathers reports whether a pod's move has put all of several replicas on one node, or in one zone.
func (s *shrinker) gathers(wl *sim.Workload, from, to string) bool {
	if wl.Active() < 2 {
		return false
	}
	c := s.world.Engine()
	zoneOf := func(node string) string { return c.Node(node).Labels[v1.LabelTopologyZone] }
	together := func(p *sim.Pod) bool { return p.Node == to }
	if zoneOf(from) != zoneOf(to) {
		together = func(p *sim.Pod) bool { return c.Node(p.Node) != nil && zoneOf(p.Node) == zoneOf(to) }
	}
	for p := range wl.EachPod() {
		if p.Node != "" && !p.Terminating && !together(p) {
			return false
		}
	}
	return true
}

// Movable reports whether evicting a pod loses no more than a restart does.
func Movable(p *sim.Pod) bool {
	return p.Workload.Scalable() && p.Workload.Unchecked == "" && !p.Outdated() &&
		p.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] != "false" && p.Annotations["karpenter.sh/do-not-disrupt"] != "true"
}

// Move evicts a pod within its budget and lets things settle. It returns the
// replacement, or nil unless that has a node and no other pod was disturbed.
func Move(w *sim.World, p *sim.Pod) (replacement *sim.Pod) {
	mark := w.Mark()
	if w.Evict(p) != nil {
		return nil
	}
	w.Settle()
	for _, event := range w.Since(mark) {
		switch {
		case event.Kind == sim.Preempted:
			return nil
		case event.Kind == sim.Created && event.Pod.Workload == p.Workload && event.Pod.Node != "":
			replacement = event.Pod
		}
	}
	return replacement
}
