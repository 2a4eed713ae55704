package watch

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/question/drill"
	"github.com/berth-scheduler/berth/internal/question/lint"
	"github.com/berth-scheduler/berth/internal/sim"
)

const (
	// maxNamed is how many workloads have a series of their own for each loss.
	maxNamed = 200
	// maxDiagnosed is how many workloads' Pending pods a round finds the cause for.
	maxDiagnosed = 200
)

// A round is what the questions said of one snapshot, cut down to what is exported.
type round struct {
	took       time.Duration
	ok         bool // the drill's
	node, zone loss
	down       int
	findings   map[findingKind]int
	pending    map[string]int // by cause
	doubts     map[answer.DoubtKind]int
	gaps       []object.Gap
}

type findingKind struct {
	rule     string
	severity answer.Severity
}

type workload struct{ namespace, name string }

// A loss sums up the scenarios that lose a node, or those that lose a zone.
type loss struct {
	passed, failed int
	failing        map[workload]bool
	named          []workload // at most maxNamed of those
	// undecided are at most maxNamed others, which may pass only because the loss has come about. berth
	// does not know how they fared before it started, but an alert that is firing does.
	undecided []workload
}

func (w *watcher) play(ctx context.Context, snapshot *object.Snapshot, before *round) (*round, error) {
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	world, err := sim.Load(snapshot, w.Settings)
	if err != nil {
		return nil, err
	}
	r := &round{gaps: snapshot.Gaps, findings: map[findingKind]int{}, pending: map[string]int{}, doubts: map[answer.DoubtKind]int{}}
	for _, question := range []func() error{
		func() error { return r.drill(world, w.Allow, cmp.Or(before, &round{})) },
		func() error { return r.lint(world, w.Allow) },
		func() error { r.explain(world); return nil },
	} {
		if err := world.Session(ctx, question); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *round) drill(w *sim.World, allow Allow, before *round) error {
	result, err := drill.Run(w, nil, drill.Options{Action: disruption.Lose{}, Allow: allow, Brief: true})
	if err != nil {
		return err
	}
	r.ok, r.down = result.OK(), result.Down()
	r.node.failing, r.zone.failing = map[workload]bool{}, map[workload]bool{}
	for _, s := range result.Scenarios {
		if s.Zone == "" {
			r.node.add(s)
		} else {
			r.zone.add(s)
		}
	}
	r.node.finish(w, result.AlreadyShort, before.node)
	r.zone.finish(w, result.AlreadyShort, before.zone)
	for _, d := range result.Doubts {
		if !d.Allowed {
			r.doubts[d.Kind]++
		}
	}
	return nil
}

func (l *loss) add(s answer.Scenario) {
	if s.OK {
		l.passed++
	} else {
		l.failed++
	}
	for _, impact := range s.Workloads {
		if impact.Fails() {
			l.failing[workload{impact.Namespace, impact.Workload}] = true
		}
	}
}

// finish keeps an alert from clearing because the loss has come about: what is lost already cannot fail a drill.
func (l *loss) finish(w *sim.World, short []answer.Shortfall, before loss) {
	seen := map[workload]bool{}
	beyondJudging := func(name workload, down bool) {
		if down || before.failing[name] {
			l.failing[name] = true
		} else if !l.failing[name] && !seen[name] && len(l.undecided) < maxNamed {
			seen[name], l.undecided = true, append(l.undecided, name)
		}
	}
	for _, s := range short {
		beyondJudging(workload{s.Namespace, s.Workload}, s.Down)
	}
	if l.passed+l.failed == 0 { // as when only one zone is left
		for _, wl := range w.Workloads("") {
			if name := (workload{wl.Namespace, wl.String()}); (wl.Service() || before.failing[name]) && wl.Replicas > 0 && !wl.Ignores(disruption.IgnoreName) {
				beyondJudging(name, false)
			}
		}
	}

	// A workload that has a series keeps it, or its alert would clear.
	unnamed := maps.Clone(l.failing)
	for _, name := range before.named {
		if unnamed[name] {
			l.named = append(l.named, name)
			delete(unnamed, name)
		}
	}
	others := slices.SortedFunc(maps.Keys(unnamed), func(a, b workload) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	})
	l.named = append(l.named, others[:min(len(others), maxNamed-len(l.named))]...)
}

func (r *round) lint(w *sim.World, allow Allow) error {
	result, err := lint.Run(w, nil, lint.Options{Cluster: true, Allow: allow})
	if err != nil {
		return err
	}
	for _, f := range result.Findings {
		r.findings[findingKind{f.Rule, f.Severity}]++
	}
	return nil
}

// Beside why's rules and the statuses of pods, these are the causes of being Pending.
const (
	causeNone       = "none"       // it has a node to go to
	causeUnexamined = "unexamined" // it is past maxDiagnosed
)

// explain counts the pods without a node by what keeps them so. Unlike why, it seeks no fixes, which are most of the work.
func (r *round) explain(w *sim.World) {
	pods := slices.Clone(w.Unplaced())
	w.Settle()
	causes := map[*sim.Workload]string{}
	survey := diagnose.NewSurvey(w)
	for _, p := range pods {
		cause := string(p.Status)
		switch {
		case p.Node != "":
			cause = causeNone
		case p.Status != sim.Pending:
		case len(causes) == maxDiagnosed && causes[p.Workload] == "":
			cause = causeUnexamined
		default:
			cause = memo.Get(causes, p.Workload, func() string { return survey.Blocker(p).Rule })
		}
		r.pending[cause]++
	}
}

func (r *round) logNews(log klog.Logger, before *round) {
	before = cmp.Or(before, &round{})
	for _, gap := range r.gaps {
		if !slices.Contains(before.gaps, gap) {
			log.Info("Answers have a gap", "gap", gap.Text)
		}
	}
	for _, name := range r.zone.named {
		if !before.zone.failing[name] {
			log.Info("A workload would not survive the loss of a zone", "namespace", name.namespace, "workload", name.name)
		}
	}
}
