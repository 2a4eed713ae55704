package audit

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// An inspection is what is wrong with where one workload's pods run.
type inspection struct {
	*auditor
	workload *sim.Workload
	running  []*sim.Pod
	eligible engine.NodeSet // for any of them
	flaws    []*flaw
	byKind   map[flawKind]*flaw
}

// A flaw is one thing that is wrong with some of the pods.
type flaw struct {
	flawKind
	severity answer.Severity
	text     string // follows the pods' names
	help     string
	pods     []*sim.Pod
}

// A flawKind stays the same when pods move, so that before and after can be compared.
type flawKind struct {
	rule  string
	field string // below the pod's spec
	about string // tells apart flaws of one field
}

// A cohort is running pods that have the same rules.
type cohort struct {
	pods     []*sim.Pod
	eligible engine.NodeSet
}

func (a *auditor) inspect(wl *sim.Workload) *inspection {
	in := &inspection{auditor: a, workload: wl, byKind: map[flawKind]*flaw{}}
	in.running = slices.DeleteFunc(wl.Pods(), func(p *sim.Pod) bool {
		return p.Terminating || p.BelongsToNode() || a.engine.Node(p.Node) == nil
	})
	if template := wl.Template(); len(in.running) == 0 || !wl.Is(kinds.Bare) && template != nil && template.Spec.NodeName != "" {
		return in // no scheduler placed it
	}
	for _, c := range in.cohorts() {
		in.checkDrift(c)
		in.checkPreferences(c)
		in.checkNodeClass(c)
		in.eligible = in.eligible.Or(c.eligible)
	}
	in.checkBunching()
	in.flaws = slices.DeleteFunc(in.flaws, func(f *flaw) bool { return wl.Ignores(ignoreName, f.rule) })
	maps.DeleteFunc(in.byKind, func(kind flawKind, _ *flaw) bool { return wl.Ignores(ignoreName, kind.rule) })
	return in
}

func (in *inspection) cohorts() []*cohort {
	var cohorts []*cohort
	byRevision := map[string]*cohort{}
	for _, p := range in.running {
		revision := p.Labels[appsv1.DefaultDeploymentUniqueLabelKey] + "/" + p.Labels[appsv1.ControllerRevisionHashLabelKey]
		if in.workload.Unchecked != "" {
			revision = p.Name // an operator may make each pod differently
		}
		c := byRevision[revision]
		if c == nil {
			c = &cohort{eligible: in.engine.Eligible(p.UnboundInto(&in.probe))}
			byRevision[revision], cohorts = c, append(cohorts, c)
		}
		c.pods = append(c.pods, p)
	}
	return cohorts
}

// blame adds a pod to a flaw. The description is asked for once.
func (in *inspection) blame(p *sim.Pod, kind flawKind, describe func(*flaw)) {
	f := in.byKind[kind]
	if f == nil {
		f = &flaw{flawKind: kind, severity: answer.Warning}
		in.byKind[kind], in.flaws = f, append(in.flaws, f)
		describe(f)
	}
	f.pods = append(f.pods, p)
}

func (in *inspection) findings() []answer.Finding {
	wl, findings := in.workload, make([]answer.Finding, len(in.flaws))
	for i, f := range in.flaws {
		const named = 3
		places := make([]string, len(f.pods))
		for j, p := range f.pods[:min(len(f.pods), named+1)] {
			places[j] = p.Name + " on " + p.Node
		}
		field := wl.SpecPath().String()
		if f.field != "" {
			field += "." + f.field
		}
		findings[i] = finding.At(answer.Finding{
			Rule: f.rule, Severity: f.severity, Object: wl.String(), Namespace: wl.Namespace, Help: f.help,
			Text: fmt.Sprintf("%s of %s %s %s (%s)", words.Number(len(f.pods)), words.Count(len(in.running), "pod"),
				words.Plural(len(f.pods), "runs", "run"), f.text, words.List(places, named)),
		}, wl.Manifest, field)
	}
	return findings
}

// improvesOn names the rules that have fewer pods than before, or none if any flaw has more.
func (in *inspection) improvesOn(before *inspection) (cured []string) {
	if in.worseThan(before) {
		return nil
	}
	for _, f := range before.flaws {
		if in.count(f.flawKind) < len(f.pods) && !slices.Contains(cured, f.rule) {
			cured = append(cured, f.rule)
		}
	}
	return cured
}

func (in *inspection) worseThan(before *inspection) bool {
	return slices.ContainsFunc(in.flaws, func(f *flaw) bool { return len(f.pods) > before.count(f.flawKind) })
}

func (in *inspection) count(kind flawKind) int {
	if f := in.byKind[kind]; f != nil {
		return len(f.pods)
	}
	return 0
}
