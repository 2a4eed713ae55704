// Package disruption plays the loss, draining or changing of nodes, and says how each workload fares.
//
// Each scenario is played in a what-if on a [sim.World], whose controllers,
// budgets and scheduler decide what happens. This package does the deed, and keeps score.
package disruption

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/sim"
)

// An Action is what is done to the target: [Lose], [Drain], [Cordon], [Taint] or [Label].
type Action interface {
	// name is the scenario's.
	name(target string) string
	play(*run, target)
}

// Options say what a [Player] does, and to whom it matters.
type Options struct {
	Action Action
	// Namespace narrows the workloads that are judged to its own and those of the manifests.
	Namespace string
	// Allow says which doubts pass.
	Allow finding.Allow
	// Brief has a sweep give no scenario in detail, and lets a large loss leave out where pods go.
	Brief bool
	// Progress, if set, hears how much of the work is done.
	Progress func(done, total int)
}

// IgnoreName is what the ignore annotation calls a disruption.
const IgnoreName = "drill"

// A Player tries one action on a settled cluster and, but for [Player.Play], leaves that as it was.
type Player struct {
	world     *sim.World
	action    Action
	before    map[*sim.Workload]standing
	running   int             // pods
	dead      map[string]bool // the nodes that are down already
	deadNames []string
	stalled   map[*sim.Pod]bool // those that wait for a disk already
	abridger  *abridger
	progress  func(done, total int)

	judges  func(*sim.Workload) bool
	allow   finding.Allow
	brief   bool
	exempts bool                // whether the ignore annotation counts, as it does not under a policy
	policy  *intstr.IntOrString // the minimum that a policy states

	// explained has the gravest harm that a sweep already has a cause for.
	explained      map[*sim.Workload]gravity
	sweepDiagnoses int
	replaying      bool
	silent         bool // only the outcome is wanted, and no cause
	spent          int  // of the allowance for replays
}

// standing counts a workload's pods: those that serve, and those that have a working node.
type standing struct {
	ready, running int
	place          int // among all workloads, in their order
}

// NewPlayer takes stock of the World, which must be settled.
func NewPlayer(w *sim.World, options Options) *Player {
	d := &Player{
		world: w, action: options.Action, before: map[*sim.Workload]standing{}, dead: map[string]bool{}, stalled: map[*sim.Pod]bool{},
		progress: func(int, int) {}, explained: map[*sim.Workload]gravity{}, allow: options.Allow, exempts: true, brief: options.Brief,
		judges: func(wl *sim.Workload) bool {
			return options.Namespace == "" || wl.Namespace == options.Namespace || wl.Manifest != nil
		},
	}
	if options.Progress != nil {
		d.progress = options.Progress
	}
	for _, p := range w.Stalled() {
		d.stalled[p] = true
	}
	for node := range w.Engine().Nodes().All() {
		if w.Down(node.Name) {
			d.dead[node.Name], d.deadNames = true, append(d.deadNames, node.Name)
		}
	}
	for i, wl := range w.Workloads("") {
		s := standing{ready: wl.Ready(), place: i}
		for p := range wl.EachPod() {
			if p.Node != "" && !p.Terminating && !d.dead[p.Node] && !p.BelongsToNode() {
				s.running++
			}
		}
		d.before[wl], d.running = s, d.running+s.running
	}
	return d
}

// Judges reports whether harm to the workload counts.
func (d *Player) Judges(wl *sim.Workload) bool { return d.judges(wl) }

// Running counts the pods that a workload has on working nodes before anything is done.
func (d *Player) Running(wl *sim.Workload) int { return d.before[wl].running }

// Play does the action to what some node names and label selectors name, all together.
// It may leave the World as the action does, since undoing a large loss is no small work.
func (d *Player) Play(targets []string) (Played, error) {
	t, err := parseTarget(d.world.Engine(), targets)
	if err != nil {
		return Played{}, err
	}
	undo := d.world.Checkpoint()
	s := d.enact(t, true)
	if d.seeds(t, &s, true) == 0 {
		return s, nil
	}
	undo()
	return d.tryLuck(t, s, true), nil
}

// scenario is enact in a what-if.
func (d *Player) scenario(t target, detailed bool) Played {
	defer d.world.Checkpoint()()
	return d.enact(t, detailed)
}

// enact plays the action on the nodes that exist and, if that ends badly, again with autoscalers at work.
func (d *Player) enact(t target, detailed bool) (s Played) {
	undo, done := d.world.Checkpoint(), false
	if (!detailed || d.brief) && !d.replaying {
		s, done = d.abridged(t, detailed)
	}
	if !done {
		s = d.play(newRun(d, detailed), t, false)
	}
	missing := slices.ContainsFunc(s.impacts, func(i workloadImpact) bool { return i.missing() > 0 })
	if (missing || len(s.BlockedBy) > 0) && d.world.Pools().Grows() {
		undo()
		grown := d.play(newRun(d, detailed), t, true)
		if slices.ContainsFunc(grown.NewNodes, func(n answer.NewNode) bool { return n.Replaces == "" }) {
			grown.contrast(&s)
			s = grown
		}
	}
	s.sum()
	return s
}

func (d *Player) play(r *run, t target, autoscale bool) Played {
	d.world.Autoscale = autoscale
	mark := d.world.Mark()
	r.alone = r.detailed || len(t.nodes) > 1
	d.action.play(r, t)
	s := r.scenario()
	s.Name, s.Nodes, s.target = d.action.name(t.text), t.nodes, t
	s.tight = !d.replaying && (s.preempts || d.world.Tight(mark, r.waived))
	return s
}

// contrast notes how the same scenario went without autoscalers.
func (s *Played) contrast(without *Played) {
	without.sum()
	s.WithoutAutoscaler = &answer.Baseline{Stranded: without.Stranded, Degraded: without.Degraded, BlockedBy: without.BlockedBy}
	unaided := map[*sim.Workload]workloadImpact{}
	for _, impact := range without.impacts {
		unaided[impact.workload] = impact
	}
	for i := range s.impacts {
		impact := &s.impacts[i]
		if was := unaided[impact.workload]; was.missing() > impact.missing() {
			impact.AfterScaleUp, impact.After = new(impact.After), was.After
			impact.NeedsNode += was.missing() - impact.missing()
			if impact.Cause == nil {
				impact.Cause = was.Cause
			}
		}
	}
}

// sum draws the outcome from the workloads.
func (s *Played) sum() {
	for _, impact := range s.impacts {
		if impact.Ignored {
			s.Displaced += impact.Displaced
			continue
		}
		addUp(&s.Displacement, impact.Displacement)
		if impact.Outage {
			s.Outages++
		}
		if impact.Down {
			s.Down++
		}
	}
	s.OK = len(s.culprits()) == 0
	if !s.Detailed {
		s.impacts = slices.Clone(slices.DeleteFunc(s.impacts, func(i workloadImpact) bool { return !i.harmed() && !i.Doubted }))
	}
	slices.SortFunc(s.impacts, compareImpacts)
}

// Aftermath lets see look at the World as each scenario leaves it. The World must be as they found it.
func Aftermath(w *sim.World, action Action, scenarios []Played, see func(*Played)) {
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	d := NewPlayer(w, Options{Action: action})
	// A run that judges no workload keeps no score, and has no reason to go on and remove the dead nodes.
	d.judges = func(*sim.Workload) bool { return false }
	for i := range scenarios {
		s, undo := &scenarios[i], w.Checkpoint()
		w.Autoscale = s.WithoutAutoscaler != nil
		if s.seed > 0 {
			w.Shuffle(s.seed)
		}
		action.play(newRun(d, false), s.target)
		see(s)
		undo()
	}
}

// Caveats returns what it assumes, and the doubts about it.
func (s *Played) Caveats() ([]string, answer.Doubts) { return s.assumptions, s.doubts }
