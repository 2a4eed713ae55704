package disruption

import (
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/sim"
)

// An abridger plays only the part of a loss that is in doubt. On a large cluster most replicas have more
// room to go to than the other displaced pods could take from them, and so get a node in any order.
type abridger struct {
	*Player
	empty, waiting engine.Crowd            // the latter is the pods that have no node already
	awaited        sets.Set[*sim.Workload] // those that their rules count
	residents      map[string][]*sim.Pod   // by node, but for those that belong to it
	prospects      map[*sim.Workload]*prospect
	selected       map[selection]sets.Set[*sim.Workload]
	crowded        bool // one zone's loss had to be played in full, and so would the next
}

// A prospect is a workload's replacement, if only a lack of room could keep that from serving.
type prospect struct {
	pod    *v1.Pod
	alone  engine.Crowd
	leeway func() int
}

type selection struct{ namespace, term string }

// An exodus is what one workload loses.
type exodus struct {
	*prospect
	pods    int
	lingers bool // one of them is not evicted
}

var (
	unreachable = []v1.Taint{{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute}}
	shunned     = v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoSchedule}
)

// abridged plays a loss with some pods left out, and reports whether it could. It cannot say where any pod goes.
// If it could, it may leave the World as the loss does.
func (d *Player) abridged(t target, detailed bool) (s Played, ok bool) {
	if _, loss := d.action.(Lose); !loss || slices.ContainsFunc(t.nodes, func(node string) bool { return d.dead[node] || d.world.HaltsEvictions(node, t.nodes) }) {
		return s, false
	}
	if detailed && !d.large(t) {
		return s, false
	}
	if d.abridger == nil {
		d.abridger = newAbridger(d)
	}
	a, zone := d.abridger, len(t.nodes) > 1
	if zone && a.crowded {
		return s, false
	}
	if sure, all := a.sure(t.nodes); len(sure) > 0 {
		var made []*sim.Pod
		undo := d.world.Checkpoint()
		s, made, ok = a.playWithout(newRun(d, detailed), t, sure, all)
		if ok = ok && !s.tight; !ok || len(made) > 0 {
			undo()
		}
		// Where workloads count one another's pods, the outcome may hang on where each lands.
		ok = ok && !slices.ContainsFunc(made, func(p *sim.Pod) bool { return a.countsOthers(p.Pod, p.Workload) })
	}
	a.crowded = a.crowded || zone && !ok
	return s, ok
}

// large reports whether a loss displaces more pods than a brief drill follows to their new nodes.
func (d *Player) large(t target) bool {
	displaced := 0
	for _, node := range t.nodes {
		for _, p := range d.world.PodsOn(node) {
			if !p.BelongsToNode() && d.judges(p.Workload) {
				displaced++
			}
		}
		if displaced > answer.LargeLoss {
			return true
		}
	}
	return false
}

func newAbridger(d *Player) *abridger {
	a := &abridger{Player: d, empty: d.world.Engine().EmptyCrowd(), awaited: sets.New[*sim.Workload]()}
	a.waiting, a.prospects, a.selected = a.empty, map[*sim.Workload]*prospect{}, map[selection]sets.Set[*sim.Workload]{}
	a.residents = make(map[string][]*sim.Pod, d.world.Engine().Size())
	workloads := slices.Collect(maps.Keys(d.before))
	// Admission is quicker for all at once, and remembers its answers.
	d.world.NextShapes(slices.DeleteFunc(slices.Clone(workloads), func(wl *sim.Workload) bool { return !wl.Is(kinds.Replicated) || wl.Manifest != nil }))
	for _, wl := range workloads {
		for p := range wl.EachPod() {
			if p.Node != "" && !p.BelongsToNode() {
				a.residents[p.Node] = append(a.residents[p.Node], p)
			}
		}
	}
	for p := range d.world.EachUnplaced() {
		a.waiting.Add(p.Pod)
		a.counted(p.Pod)
	}
	for _, counted := range a.selected {
		a.awaited.Insert(counted.UnsortedList()...)
	}
	return a
}

// sure returns the workloads that the loss of some nodes cannot harm, and all the pods that will want room.
func (a *abridger) sure(lost []string) (sure map[*sim.Workload]exodus, all engine.Crowd) {
	sure, all = map[*sim.Workload]exodus{}, a.waiting
	for _, node := range lost {
		for _, p := range a.residents[node] {
			next := a.prospect(p.Workload)
			if next == nil {
				all.Add(p.Pod)
				continue
			}
			all.Join(next.alone, 1)
			_, evicted := sim.Tolerance(p.Spec.Tolerations, unreachable)
			e := sure[p.Workload]
			sure[p.Workload] = exodus{next, e.pods + 1, e.lingers || !evicted || p.Terminating}
		}
	}
	c := a.world.Engine()
	gone := sync.OnceValue(func() engine.NodeSet { return c.NodesNamed(lost...) })
	maps.DeleteFunc(sure, func(wl *sim.Workload, e exodus) bool {
		switch {
		case e.lingers || e.pods == wl.Replicas && e.pods > 1:
			return true
		case len(lost) == 1:
			return e.leeway() <= 1+all.Len()
		}
		return !all.Spares(e.pod, gone(), e.pods)
	})
	return sure, all
}

// playWithout also returns the new pods whose rules are yet to be looked at, and whether each pod would have fared the same beside those left out.
func (a *abridger) playWithout(r *run, t target, sure map[*sim.Workload]exodus, all engine.Crowd) (s Played, made []*sim.Pod, ok bool) {
	w := a.world
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	x, displaced := &contest{engine: w.Engine(), rivals: a.empty, siblings: map[*sim.Workload]siblings{}}, 0
	for wl, e := range sure {
		w.Waive(wl)
		x.absent = append(x.absent, e.pod)
		if x.rivals.Join(e.alone, e.pods); a.judges(wl) {
			displaced += e.pods
		}
	}
	w.BeforePlacing, r.waived = x.place, x.rivals.Len()
	mark := w.Mark()
	if r.detailed {
		for _, node := range t.nodes {
			r.absent = append(r.absent, a.residents[node]...)
		}
		r.absent, displaced = slices.DeleteFunc(r.absent, func(p *sim.Pod) bool { return sure[p.Workload].pods == 0 }), 0
	}
	s = a.play(r, t, false)
	s.Displaced += displaced
	for i := range s.Moves {
		s.Moves[i].To = "" // a full play could put it elsewhere
	}
	var landings []string
	for _, e := range w.Since(mark) {
		if e.Kind == sim.Scheduled {
			landings = append(landings, e.Node)
		} else if e.Kind == sim.Created && a.prospects[e.Pod.Workload] == nil && (made == nil || made[len(made)-1].Pod != e.Pod.Pod) {
			made = append(made, e.Pod)
		}
	}
	return s, made, !x.doubtful && x.rivals.Within(all) && !x.shutsOut(w.EachUnplaced(), landings)
}

// enterAbsent opens and closes the accounts of the pods that were left out: each is evicted, and replaced.
func (r *run) enterAbsent() {
	for _, p := range r.absent {
		if a := r.account(p); a != nil {
			seconds, _ := sim.Tolerance(p.Spec.Tolerations, unreachable)
			a.departures = append(a.departures, &departure{pod: p, seconds: seconds})
			a.During, a.After, a.concluded = a.During-1, a.Before, true
		}
	}
}

func (a *abridger) prospect(wl *sim.Workload) *prospect {
	return memo.Get(a.prospects, wl, func() *prospect {
		c, pod := a.world.Engine(), a.world.Replacement(wl)
		if pod == nil || a.awaited.Has(wl) || engine.Tolerates(pod.Spec.Tolerations, &shunned) || a.countsOthers(pod, wl) ||
			slices.ContainsFunc(a.deadNames, func(node string) bool { return c.IsEligible(pod, node) }) {
			return nil
		}
		next := &prospect{pod, a.empty, sync.OnceValue(func() int { return c.Leeway(pod) })}
		next.alone.Add(pod)
		return next
	})
}

func (a *abridger) countsOthers(pod *v1.Pod, own *sim.Workload) bool {
	return slices.ContainsFunc(a.counted(pod), func(counted sets.Set[*sim.Workload]) bool {
		return counted.Len() > 1 || counted.Len() == 1 && !counted.Has(own)
	})
}

// counted lists, for each required rule of a pod, the workloads whose pods it counts.
func (a *abridger) counted(pod *v1.Pod) (byRule []sets.Set[*sim.Workload]) {
	terms := engine.TermsOf(&pod.Spec)
	required := slices.Concat(terms.Affinity, terms.Anti)
	for _, s := range pod.Spec.TopologySpreadConstraints {
		if s.WhenUnsatisfiable == v1.DoNotSchedule {
			required = append(required, v1.PodAffinityTerm{LabelSelector: s.LabelSelector})
		}
	}
	for _, term := range required {
		text, _ := term.Marshal()
		byRule = append(byRule, memo.Get(a.selected, selection{pod.Namespace, string(text)}, func() sets.Set[*sim.Workload] {
			counted := sets.New[*sim.Workload]()
			for _, p := range a.world.Engine().PodsMatching(pod.Namespace, &term) {
				counted.Insert(a.world.Pod(p.Namespace, p.Name).Workload)
			}
			return counted
		}))
	}
	return byRule
}
