// Package drill answers: what happens when these nodes fail, are drained, or change?
//
// Each scenario is played in a what-if on a [workload.World], whose controllers,
// budgets and scheduler decide what happens. This package does the deed, and keeps score.
package drill

import (
	"errors"
	"slices"

	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/workload"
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
	// Progress, if set, hears how much of the work is done.
	Progress func(done, total int)
	// Inspect, if set, sees the World as every scenario finds it.
	Inspect func(*Result)
}

// ignoreName is what the ignore annotation calls this command.
const ignoreName = "drill"

// Run applies the manifests, if any, and drills. It leaves the World as it was.
func Run(w *workload.World, manifests []*source.Manifest, options Options) (*Result, error) {
	defer func(saved workload.Options) { w.Options = saved }(w.Options)
	defer w.Checkpoint()()
	if err := prepare(w, manifests); err != nil {
		return nil, err
	}
	d := newDrill(w, options.Action)
	d.judges = func(wl *workload.Workload) bool {
		return options.Namespace == "" || wl.Namespace == options.Namespace || wl.Manifest != nil
	}
	if options.Progress != nil {
		d.progress = options.Progress
	}

	result := &Result{AlreadyShort: d.shortfalls()}
	if len(options.Target) == 0 {
		d.sweep(result)
	} else {
		t, err := parseTarget(w.Engine(), options.Target)
		if err != nil {
			return nil, err
		}
		result.Scenarios = []Scenario{d.tryLuck(t, d.scenario(t, true))}
	}
	assumptions := w.Assumptions()
	for i := range result.Scenarios {
		assumptions = append(assumptions, result.Scenarios[i].assumptions...)
	}
	slices.Sort(assumptions)
	result.Assumptions = slices.Compact(assumptions)
	if options.Inspect != nil {
		options.Inspect(result)
	}
	return result, nil
}

// prepare lets the cluster come to rest, with the manifests applied.
func prepare(w *workload.World, manifests []*source.Manifest) error {
	for _, wl := range w.Workloads("") {
		if wl.Terminating() == 0 {
			continue
		}
		for _, p := range wl.Pods() {
			if p.Terminating && !w.Down(p.Node) {
				w.Assume("pods that are terminating are assumed to be gone before the drill starts")
				w.DeletePod(p)
			}
		}
	}
	mark := w.Mark()
	w.Autoscale = true
	installation, err := w.Install(manifests)
	if err != nil {
		return err
	}
	w.LeaveOut(installation.Refusals)
	if slices.ContainsFunc(w.Since(mark), func(e workload.Event) bool { return e.Kind == workload.NodeAdded }) {
		w.Assume("the nodes that an autoscaler would add for Pending pods are assumed to be there before the drill starts")
	}
	if w.Engine().Size() == 0 {
		return errors.New("the cluster has no nodes to drill")
	}
	return nil
}

// A drill is one action, and the settled cluster that it is tried on.
type drill struct {
	world    *workload.World
	action   Action
	before   map[*workload.Workload]standing
	dead     map[string]bool // the nodes that are down already
	judges   func(*workload.Workload) bool
	progress func(done, total int)
	// explained are the workloads that a sweep already has a cause for.
	explained      map[*workload.Workload]bool
	sweepDiagnoses int
}

// standing counts a workload's pods: those that serve, and those that have a working node.
type standing struct{ ready, running int }

func newDrill(w *workload.World, action Action) *drill {
	d := &drill{
		world: w, action: action, before: map[*workload.Workload]standing{}, dead: map[string]bool{},
		progress: func(int, int) {}, explained: map[*workload.Workload]bool{},
	}
	for node := range w.Engine().Nodes().All() {
		if w.Down(node.Name) {
			d.dead[node.Name] = true
		}
	}
	for _, wl := range w.Workloads("") {
		s := standing{ready: wl.Ready()}
		for p := range wl.EachPod() {
			if p.Node != "" && !p.Terminating && !d.dead[p.Node] && !p.BelongsToNode() {
				s.running++
			}
		}
		d.before[wl] = s
	}
	return d
}

func (d *drill) shortfalls() []Shortfall {
	var list []Shortfall
	for _, wl := range d.world.Workloads("") {
		// A bare pod that has no node is no replica short, unless it was just applied.
		if running := d.before[wl].running; running < wl.Replicas && d.judges(wl) && (wl.Scalable() || wl.Manifest != nil && wl.Kind != workload.KindDaemonSet) {
			list = append(list, Shortfall{wl.Namespace, wl.String(), running, wl.Replicas, unfit(wl)})
		}
	}
	return list
}

func unfit(wl *workload.Workload) bool {
	pending := func(p *workload.Pod) bool { return p.New && p.Status == workload.Pending }
	return wl.Manifest != nil && wl.Action != workload.None && !finding.WorkloadIgnored(wl, ignoreName) &&
		(wl.Refusal() != nil || slices.ContainsFunc(wl.Pods(), pending))
}

// scenario plays the action on the nodes that exist and, if that ends badly, again with autoscalers at work.
func (d *drill) scenario(t target, detailed bool) Scenario {
	s := d.play(t, detailed, false)
	missing := slices.ContainsFunc(s.Workloads, func(i Impact) bool { return i.Stranded > 0 })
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
	trial := newTrial(d, detailed)
	d.action.play(trial, t)
	s := trial.scenario()
	s.Name, s.Nodes = d.action.name(t.text), t.nodes
	return s
}

// contrast notes how the same scenario went without autoscalers.
func (s *Scenario) contrast(without *Scenario) {
	without.sum()
	s.WithoutAutoscaler = &Baseline{without.Stranded, without.BlockedBy}
	unaided := map[*workload.Workload]Impact{}
	for _, impact := range without.Workloads {
		unaided[impact.workload] = impact
	}
	for i := range s.Workloads {
		impact := &s.Workloads[i]
		if was := unaided[impact.workload]; was.Stranded > impact.Stranded {
			impact.AfterScaleUp, impact.After = new(impact.After), was.After
			impact.NeedsNode += was.Stranded - impact.Stranded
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
	}
	s.OK = s.Stranded+s.Outages == 0 && (s.Drain == nil || s.Drain.Finishes)
	if !s.Detailed {
		s.Workloads = slices.Clone(slices.DeleteFunc(s.Workloads, func(i Impact) bool { return !i.harmed() }))
	}
	slices.SortFunc(s.Workloads, compareImpacts)
}

// Aftermath plays the detailed scenarios of a result again, and lets see look at
// the World as each leaves it. Call it from [Options.Inspect].
func Aftermath(w *workload.World, options Options, result *Result, see func(scenario string)) {
	defer func(saved workload.Options) { w.Options = saved }(w.Options)
	d := newDrill(w, options.Action)
	d.judges = func(*workload.Workload) bool { return false }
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
