// Package drill answers: what happens when these nodes fail, are drained, or change?
//
// Each scenario is played in a what-if on a [sim.World], whose controllers,
// budgets and scheduler decide what happens. This package does the deed, and keeps score.
package drill

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
)

// An Action is what is done to the target: [Lose], [Drain], [Cordon], [Taint] or [Label].
type Action interface {
	// name is the scenario's.
	name(target string) string
	play(*trial, target)
}

// Options say what to drill.
type Options struct {
	Action Action
	// Target holds node names and label selectors. Without any, the action is done
	// to each node in turn and, if it is a loss, to each zone.
	Target []string
	// Namespace narrows the workloads that are judged to its own and those of the manifests.
	Namespace string
	// Allow says which doubts pass.
	Allow finding.Allow
	// Progress, if set, hears how much of the work is done.
	Progress func(done, total int)
	// Inspect, if set, sees the World as every scenario finds it.
	Inspect func(*Result)
}

// ignoreName is what the ignore annotation calls this command.
const ignoreName = "drill"

// Run applies the manifests, if any, and drills. It leaves the World as it was.
func Run(w *sim.World, manifests []*object.Manifest, options Options) (*Result, error) {
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	defer w.Checkpoint()()
	result, seeds, err := rehearse(w, manifests, options)
	if err != nil {
		return nil, err
	}
	unlucky, err := unluckyManifests(w, manifests, seeds, options.Allow)
	result.Doubts = distinct(append(result.Doubts, unlucky...))
	return result, err
}

// rehearse also returns the seeds under which the manifests are worth applying again.
func rehearse(w *sim.World, manifests []*object.Manifest, options Options) (_ *Result, seeds []uint64, _ error) {
	defer w.Checkpoint()()
	sweep := len(options.Target) == 0
	var down map[*sim.Workload]bool
	if sweep && len(manifests) == 0 { // manifests may be the cure
		down = seenDown(w)
	}
	mark, effort := w.Mark(), w.Effort()
	installation, err := prepare(w, manifests)
	if err != nil {
		return nil, nil, err
	}
	d := newDrill(w, options)
	result := &Result{AlreadyShort: d.shortfalls(sweep, down)}
	d.leftOut(installation, result)
	if len(installation.Workloads) > 0 && result.Unfit() == 0 {
		seeds = w.Seeds(mark, w.Effort().Decisions-effort.Decisions, len(manifests))
	}

	if sweep {
		w.NeedAllWorkloads()
		d.sweep(result)
	} else {
		t, err := parseTarget(w.Engine(), options.Target)
		if err != nil {
			return nil, nil, err
		}
		result.Scenarios = []Scenario{d.tryLuck(t, d.scenario(t, true), true)}
	}
	assumptions := w.Assumptions()
	for i := range result.Scenarios {
		assumptions = append(assumptions, result.Scenarios[i].assumptions...)
		result.Doubts = append(result.Doubts, result.Scenarios[i].doubts...)
	}
	slices.Sort(assumptions)
	result.Assumptions = slices.Compact(assumptions)
	result.Doubts = append(result.Doubts, options.Allow.GapsOf(w)...)
	if options.Inspect != nil {
		options.Inspect(result)
	}
	return result, seeds, nil
}

// distinct keeps the first doubt of each kind about each workload.
func distinct(doubts finding.Doubts) finding.Doubts {
	seen := map[finding.Doubt]bool{}
	return slices.DeleteFunc(doubts, func(d finding.Doubt) bool {
		if d.Workload != "" {
			d.Text = ""
		}
		again := seen[d]
		seen[d] = true
		return again
	})
}

// A drill is one action, and the settled cluster that it is tried on.
type drill struct {
	world     *sim.World
	action    Action
	before    map[*sim.Workload]standing
	running   int             // pods
	dead      map[string]bool // the nodes that are down already
	deadNames []string
	stalled   map[*sim.Pod]bool // those that wait for a disk already
	progress  func(done, total int)

	judges  func(*sim.Workload) bool
	allow   finding.Allow
	exempts bool                // whether the ignore annotation counts, as it does not under a policy
	policy  *intstr.IntOrString // the minimum that a policy states

	// explained has the gravest harm that a sweep already has a cause for.
	explained      map[*sim.Workload]gravity
	sweepDiagnoses int
	replaying      bool
	silent         bool // only the verdict is wanted, and no cause
	spent          int  // of the allowance for replays
}

// standing counts a workload's pods: those that serve, and those that have a working node.
type standing struct{ ready, running int }

func newDrill(w *sim.World, options Options) *drill {
	d := &drill{
		world: w, action: options.Action, before: map[*sim.Workload]standing{}, dead: map[string]bool{}, stalled: map[*sim.Pod]bool{},
		progress: func(int, int) {}, explained: map[*sim.Workload]gravity{}, allow: options.Allow, exempts: true,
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
	for _, wl := range w.Workloads("") {
		s := standing{ready: wl.Ready()}
		for p := range wl.EachPod() {
			if p.Node != "" && !p.Terminating && !d.dead[p.Node] && !p.BelongsToNode() {
				s.running++
			}
		}
		d.before[wl], d.running = s, d.running+s.running
	}
	return d
}

// scenario plays the action on the nodes that exist and, if that ends badly, again with autoscalers at work.
func (d *drill) scenario(t target, detailed bool) Scenario {
	s := d.play(t, detailed, false)
	missing := slices.ContainsFunc(s.Workloads, func(i Impact) bool { return i.missing() > 0 })
	if (missing || len(s.BlockedBy) > 0) && d.world.Pools().Grows() {
		grown := d.play(t, detailed, true)
		if slices.ContainsFunc(grown.NewNodes, func(n NewNode) bool { return n.Replaces == "" }) {
			grown.contrast(&s)
			s = grown
		}
	}
	s.sum()
	return s
}

func (d *drill) play(t target, detailed, autoscale bool) Scenario {
	defer d.world.Checkpoint()()
	d.world.Autoscale = autoscale
	mark, trial := d.world.Mark(), newTrial(d, detailed)
	d.action.play(trial, t)
	s := trial.scenario()
	s.Name, s.Nodes = d.action.name(t.text), t.nodes
	s.tight = !d.replaying && (s.preempts || d.world.Tight(mark))
	return s
}

// contrast notes how the same scenario went without autoscalers.
func (s *Scenario) contrast(without *Scenario) {
	without.sum()
	s.WithoutAutoscaler = &Baseline{without.Stranded, without.Degraded, without.BlockedBy}
	unaided := map[*sim.Workload]Impact{}
	for _, impact := range without.Workloads {
		unaided[impact.workload] = impact
	}
	for i := range s.Workloads {
		impact := &s.Workloads[i]
		if was := unaided[impact.workload]; was.missing() > impact.missing() {
			impact.AfterScaleUp, impact.After = new(impact.After), was.After
			impact.NeedsNode += was.missing() - impact.missing()
			if impact.Cause == nil {
				impact.Cause = was.Cause
			}
		}
	}
}

// sum draws the verdict from the workloads.
func (s *Scenario) sum() {
	for _, impact := range s.Workloads {
		if impact.Ignored {
			s.Displaced += impact.Displaced
			continue
		}
		s.add(impact.Tally)
		if impact.Outage {
			s.Outages++
		}
		if impact.Down {
			s.Down++
		}
	}
	s.OK = len(s.culprits()) == 0
	if !s.Detailed {
		s.Workloads = slices.Clone(slices.DeleteFunc(s.Workloads, func(i Impact) bool { return !i.harmed() && !i.Doubted }))
	}
	slices.SortFunc(s.Workloads, compareImpacts)
}

// Aftermath plays the detailed scenarios of a result again, and lets see look at
// the World as each leaves it. Call it from [Options.Inspect].
func Aftermath(w *sim.World, options Options, result *Result, see func(scenario string)) {
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	options.Progress = nil
	d := newDrill(w, options)
	d.judges = func(*sim.Workload) bool { return false }
	targets := map[string]target{}
	if result.Sweep {
		for _, t := range d.everyTarget() {
			targets[d.action.name(t.text)] = t
		}
	} else {
		targets[result.Scenarios[0].Name], _ = parseTarget(w.Engine(), options.Target) // Run has accepted it
	}
	for i := range result.Scenarios {
		if s := &result.Scenarios[i]; s.Detailed {
			undo := w.Checkpoint()
			w.Autoscale = s.WithoutAutoscaler != nil
			if s.seed > 0 {
				w.Shuffle(s.seed)
			}
			// A trial that judges no workload has no reason to go on and remove the dead nodes.
			d.action.play(newTrial(d, false), targets[s.Name])
			see(s.Name)
			undo()
		}
	}
}
