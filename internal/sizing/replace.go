package sizing

import (
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// A Goal says what a whole cluster must do.
type Goal struct {
	// Pools, if any, are the only ones to take nodes from.
	Pools []string
	// Tests are those beyond Placement.
	Tests    []Test
	Progress func(done, total int)
	// Inspect sees the World with the answer's nodes and the manifests, settled.
	Inspect func(*Answer, *sim.Installation)
}

// An Answer is a whole cluster.
type Answer struct {
	Nodes []Node
	Today []autoscale.Shape
	// InPlace is set if the pods stay where they are, since placing them all anew would take more.
	InPlace bool
	// Floor is a cost that no set of nodes is below. Where a price is unknown, a machine's size stands in for it.
	Cost, Floor float64
	// Binding are the rules that the floor rests on, where it does not rest on requests.
	Binding []Rule
	Priced  bool // every node that could have been chosen has a price
	Unmet   []Unmet
	Rules   []Rule
	// RulesUntried counts the rules that there was no time to do without.
	RulesUntried int
}

// A Node is one of an answer's.
type Node struct {
	autoscale.Shape
	Name string
	Kept bool // the cluster has it today
}

// Replace finds the cheapest nodes for the World's workloads and those of some manifests. It leaves the World for the caller to undo.
func Replace(w *sim.World, manifests []*object.Manifest, goal Goal) (*Answer, error) {
	w.Autoscale = false
	r := &replacement{Goal: goal, world: w}
	for node := range w.Engine().Nodes().All() {
		r.today = append(r.today, w.Pools().ShapeOf(node))
	}
	w.WakeShort()
	if w.Settle(); len(r.today) > 0 && running(w) <= manyPods {
		r.lacksToday = standing(w, goal.Tests)
	}
	// Pools come first, so that the nodes which a pool file calls for are replaced like any others.
	for _, m := range manifests {
		if !autoscale.Defines(m.Object) {
			r.manifests = append(r.manifests, m)
		} else if _, err := w.Apply(m); err != nil {
			return nil, err
		}
	}
	var err error
	if r.pools, err = Pools(w, goal.Pools); err != nil {
		return nil, err
	}
	r.static = staticPods(w, r.pools)
	r.mayStay = len(goal.Pools) == 0 && len(r.manifests) == len(manifests) && running(w) > 0
	return r.afresh()
}

type replacement struct {
	Goal
	world      *sim.World
	manifests  []*object.Manifest
	pools      []*autoscale.Pool
	static     map[*autoscale.Pool]engine.Resources
	today      []autoscale.Shape
	lacksToday lacks
	mayStay    bool // today's nodes are among those asked about
}

func running(w *sim.World) (pods int) {
	for _, wl := range w.Workloads("") {
		if !wl.Is(kinds.PerNode) {
			pods += wl.Ready()
		}
	}
	return pods
}

// standing returns what the World lacks as it stands.
func standing(w *sim.World, tests []Test) lacks {
	seen, r := lacks{}, &rig{world: w}
	for _, test := range tests {
		r.run(check{test: test, replays: true}, w.Workloads(""), func(f *failure) bool {
			seen.note(f, f.faults)
			return true
		})
	}
	return seen
}

// Pools returns those of some names or, given none, all but the control plane's.
func Pools(w *sim.World, wanted []string) (list []*autoscale.Pool, _ error) {
	set := w.Pools()
	var names []string
	for _, pool := range set.Pools {
		names = append(names, pool.Name)
		controlPlane := len(pool.Nodes) > 0 && autoscale.IsControlPlane(pool.Nodes[0])
		if slices.Contains(wanted, pool.Name) || len(wanted) == 0 && (!controlPlane || len(set.Pools) == 1) {
			list = append(list, pool)
		}
	}
	for _, name := range wanted {
		if set.Named(name) == nil {
			return nil, fmt.Errorf("there is no pool %q\nhelp: the pools are %s", name, words.List(names, 20))
		}
	}
	return list, nil
}

// staticPods returns what the first node of each pool spends on static pods, which a new one would run too.
func staticPods(w *sim.World, pools []*autoscale.Pool) map[*autoscale.Pool]engine.Resources {
	static := map[*autoscale.Pool]engine.Resources{}
	for _, pool := range pools {
		if len(pool.Nodes) == 0 {
			continue
		}
		static[pool] = engine.Resources{}
		for _, p := range w.PodsOn(pool.Nodes[0].Name) {
			if p.Mirror() {
				static[pool][v1.ResourcePods]++
				for name, amount := range engine.Requests(p.Pod) {
					static[pool][name] += amount
				}
			}
		}
	}
	return static
}

// vacate removes every node that can go, and leaves the pods waiting. It returns the nodes that it has cordoned instead.
func (r *replacement) vacate() (closed []string) {
	w := r.world
	for _, name := range w.Engine().Nodes().Names() {
		node := w.Engine().Node(name)
		if !autoscale.IsControlPlane(node) && !autoscale.IsFargate(node) && !slices.ContainsFunc(w.PodsOn(name), r.tiedTo(node)) {
			w.Retire(name)
		} else if !node.Spec.Unschedulable {
			w.Cordon(name)
			closed = append(closed, name)
		}
	}
	return closed
}

// tiedTo returns a test for the pods that could run on no other node, or whose return berth could not check.
func (r *replacement) tiedTo(node *v1.Node) func(*sim.Pod) bool {
	w := r.world
	names := func(value string) bool {
		return value == node.Name || value != "" && value == node.Labels[v1.LabelHostname]
	}
	namedIn := func(selector *v1.NodeSelector) bool {
		return slices.ContainsFunc(requirements(selector), func(r v1.NodeSelectorRequirement) bool {
			return r.Operator == v1.NodeSelectorOpIn && slices.ContainsFunc(r.Values, names)
		})
	}
	return func(p *sim.Pod) bool {
		if p.BelongsToNode() || p.Terminating {
			return false
		}
		if t := p.Workload.Template(); t != nil && (t.Spec.NodeName != "" || len(t.Spec.SchedulingGates) > 0) {
			return true
		}
		for i := range p.Spec.Volumes {
			if pv := volumeOf(w, p.Namespace, &p.Spec.Volumes[i]); pv != nil && pv.Spec.NodeAffinity != nil && namedIn(pv.Spec.NodeAffinity.Required) {
				return true
			}
		}
		return names(p.Spec.NodeSelector[v1.LabelHostname]) || namedIn(requiredNodes(&p.Spec)) || w.Unmodelled(p.Pod) != ""
	}
}

// market offers the pools' nodes, within what their limits leave beside the nodes that the World has.
func (r *replacement) market() *market {
	w := r.world
	m := newMarket(w, r.pools, r.static)
	m.limits = map[*autoscale.Pool]engine.Resources{}
	for _, pool := range r.pools {
		m.limits[pool] = pool.Limits()
	}
	for node := range w.Engine().Nodes().All() {
		shape := w.Pools().ShapeOf(node)
		for name, left := range m.limits[shape.Pool] {
			m.limits[shape.Pool][name] = max(0, left-shape.Counts(name))
		}
	}
	return m
}

// budget is the effort that a search may spend once it has an answer.
func budget(pods int) int { return 90_000 + min(40*pods, 600_000) }

// vacated leaves the World with its pods all waiting, those of the manifests too.
func (r *replacement) vacated() (*rig, *sim.Installation, error) {
	rig := &rig{world: r.world, closed: r.vacate(), afresh: true}
	installation, err := r.world.Install(r.manifests)
	return rig, installation, err
}

// afresh places every pod anew. If that takes more than the cluster has, it also tries leaving them where they are.
func (r *replacement) afresh() (*Answer, error) {
	w := r.world
	undo := w.Checkpoint()
	rig, installation, err := r.vacated()
	if err != nil {
		return nil, err
	}
	m := r.market()
	if len(m.offers) == 0 && w.Engine().Size() == 0 {
		return nil, errors.New("there are no nodes to choose from\nhelp: describe some in a pool file, and give that to --snapshot")
	}
	s := r.search(rig, m, w.Workloads(""))
	s.solve(budget(s.pods))
	a := r.answer(s)
	least, binding := s.floor()
	a.Floor, a.Binding = a.Cost-s.best.cost()+least, binding

	var today float64
	for _, shape := range r.today {
		today += m.costOf(shape)
	}
	if lacking := s.gravity(s.best.lacks); r.mayStay && (cheaper(today, a.Cost) || lacking[0]+lacking[1] > 0) {
		undo()
		if stayed, err := r.inPlace(m, a, lacking); stayed != nil || err != nil {
			return stayed, err
		}
		if _, installation, err = r.vacated(); err != nil {
			return nil, err
		}
	}
	a.Rules, a.RulesUntried = s.costlyRules(budget(s.pods) / 2)
	_, a.Unmet = s.conclude()
	r.Inspect(a, installation)
	return a, nil
}

func (r *replacement) search(rig *rig, m *market, workloads []*sim.Workload) *search {
	s := newSearch(rig, m, workloads, r.Tests)
	if s.today = r.lacksToday; r.Progress != nil {
		s.progress = r.Progress
	}
	return s
}

// answer lists the nodes that the World has, and those of the best proposal.
func (r *replacement) answer(s *search) *Answer {
	w := r.world
	a := &Answer{Today: r.today, Priced: !slices.ContainsFunc(s.offers, func(o *offer) bool { return o.Price == 0 })}
	for node := range w.Engine().Nodes().All() {
		a.Nodes = append(a.Nodes, Node{w.Pools().ShapeOf(node), node.Name, true})
	}
	for i, nodes := range s.join(s.best.proposal, map[*autoscale.Pool]int{}) {
		for _, node := range nodes {
			a.Nodes = append(a.Nodes, Node{s.best.proposal[i].Shape, node.Name, false})
		}
	}
	for _, node := range a.Nodes {
		a.Cost += s.costOf(node.Shape)
	}
	return a
}

// inPlace adds what today's cluster lacks and drains what it can spare. It returns nil unless that beats another answer.
func (r *replacement) inPlace(prices *market, other *Answer, lacking gravity) (*Answer, error) {
	w := r.world
	defer w.Checkpoint()()
	var installation *sim.Installation
	rig := &rig{world: w, start: func() (_ []*sim.Workload, err error) {
		installation, err = w.Install(r.manifests)
		return w.Workloads(""), err
	}}
	var s *search
	if err := rig.started(func(workloads []*sim.Workload) { s = r.search(rig, r.market(), workloads) }); err != nil {
		return nil, err
	}
	s.perBulk = prices.perBulk
	if s.solve(budget(s.pods) / 4); s.err != nil || lacking.less(s.gravity(s.best.lacks)) {
		return nil, s.err
	}
	a := r.answer(s)
	a.InPlace, a.RulesUntried = true, len(rulesOf(w.Workloads("")))

	_, a.Unmet = s.conclude()
	shrinker := &shrinker{rig: rig, Spare: Spare{Tests: r.Tests, Fullness: 1, May: func(string) bool { return true }}}
	defer shrinker.undo()
	shrinker.run()
	a.Nodes = slices.DeleteFunc(a.Nodes, func(node Node) bool {
		gone := w.Engine().Node(node.Name) == nil
		if gone {
			a.Cost -= s.costOf(node.Shape)
		}
		return gone
	})
	if s.gravity(s.best.lacks) == lacking && !cheaper(a.Cost, other.Cost) {
		return nil, nil
	}
	a.Binding, a.Floor = other.Binding, min(other.Floor, a.Cost) // running pods may ask for less than their templates now do
	r.Inspect(a, installation)
	return a, nil
}
