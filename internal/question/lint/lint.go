// Package lint answers: do my rules do what I think they do?
//
// Each rule looks at one workload, as it would be once the manifests are applied.
// A rule that needs to know the nodes, or all the pods, says less or nothing
// without a cluster: a false finding costs more than a missed one.
package lint

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/undo"
)

// Options say what to check.
type Options struct {
	// Cluster says that the World holds a cluster, so what it lacks does not exist.
	Cluster bool
	// Namespace narrows a run without manifests.
	Namespace string
	// Disabled names the rules to skip.
	Disabled []string
	Policies []*Policy
	// Allow says which doubts pass.
	Allow finding.Allow
}

// Run checks the workloads of the manifests or, if there are none, of the cluster. It leaves the World as it was.
func Run(w *sim.World, manifests []*object.Manifest, options Options) (*answer.Lint, error) {
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	defer w.Checkpoint()() // keeps the gaps that any round needs
	w.Autoscale = true
	if len(manifests) == 0 {
		w.NeedAllWorkloads()
		w.Need(nil, api.CronJobs) // between runs they have no pods, and their rules still count
	}
	out := &collector{disabled: sets.New(options.Disabled...), assumptions: sets.New[string](), applied: sets.New[*Policy]()}
	out.populated = w.HasWorkloads()
	for _, name := range options.Disabled {
		if err := checkRuleName(name); err != nil {
			return nil, err
		}
	}
	for _, round := range rounds(manifests) {
		if err := round.run(w, options, out); err != nil {
			return nil, err
		}
	}
	for _, r := range Rules {
		if !out.disabled.Has(r.Name) {
			out.Rules = append(out.Rules, r)
		}
	}
	for _, p := range options.Policies {
		out.Rules = append(out.Rules, p.rule())
		if !out.applied.Has(p) {
			out.assume("policy %s selects none of the workloads checked", p.Name)
		}
	}
	out.Doubts = append(out.Doubts, options.Allow.GapsOf(w)...)
	finding.Sort(out.Findings)
	out.Findings = slices.Compact(out.Findings)
	out.Assumptions, out.Summary.FindingCounts = sets.List(out.assumptions), finding.Count(out.Findings)
	return &out.Lint, nil
}

// A collector gathers the Result over all rounds.
type collector struct {
	answer.Lint
	disabled    sets.Set[string]
	assumptions sets.Set[string]
	applied     sets.Set[*Policy]
	populated   bool // the cluster had workloads before any manifest was applied
}

func (c *collector) assume(format string, args ...any) {
	c.assumptions.Insert(fmt.Sprintf(format, args...))
}

func (c *collector) add(f answer.Finding, ignored bool) {
	switch {
	case c.disabled.Has(f.Rule):
	case ignored:
		c.Summary.Ignored++
	default:
		c.Findings = undo.Append(c.Findings, f)
	}
}

// A round is manifests that can be applied together. A repository often defines
// one object once for each environment, and the last must not hide the others.
type round struct {
	manifests []*object.Manifest
	fresh     sets.Set[*object.Manifest] // in no earlier round
}

func rounds(manifests []*object.Manifest) []round {
	definitions, deepest := map[sim.Ref][]*object.Manifest{}, 1
	for _, m := range manifests {
		ref := sim.RefOf(m.Object)
		if ref.Name == "" {
			ref.Name = fmt.Sprint(m.File, ":", m.Line) // the server names it
		}
		definitions[ref] = append(definitions[ref], m)
		deepest = max(deepest, len(definitions[ref]))
	}
	list := make([]round, deepest)
	refs := slices.SortedFunc(maps.Keys(definitions), sim.Ref.Compare)
	for i := range list {
		list[i].fresh = sets.New[*object.Manifest]()
		for _, ref := range refs {
			all := definitions[ref]
			list[i].manifests = append(list[i].manifests, all[min(i, len(all)-1)])
			if i < len(all) {
				list[i].fresh.Insert(all[i])
			}
		}
	}
	return list
}

func (r round) run(w *sim.World, options Options, out *collector) error {
	defer w.Checkpoint()()
	installation, err := w.Install(r.manifests)
	if err != nil {
		return err
	}
	for _, refusal := range installation.Refusals {
		m := refusal.Manifest
		v := complaint{refused, answer.Error, field.NewPath("spec"), "the API server would refuse it: " + refusal.Reason, "correct it and lint again: until then it is left out"}
		if refusal.Waits {
			v.text, v.help = "the delivery would hang on it: "+refusal.Reason, "move it to a later wave or phase, or what it needs to an earlier one"
		}
		if m.Unserved != "" {
			v.at = field.NewPath("apiVersion")
		}
		if m.Unserved != "" && refusal.Kind == kindBudget && putAsCurrent(w, m) {
			v.help = "change the apiVersion; the budget is checked as if that were done"
		}
		out.add(v.about(refusal.Ref, m), ignored(m.Object.(metav1.Object), refused))
	}
	l := newLinter(w, r, options, out)
	if len(r.manifests) == 0 && options.Namespace == "" {
		const usualFindings = 3 // about a workload
		out.Findings = slices.Grow(out.Findings, usualFindings*len(l.subjects))
	}
	for _, s := range installation.Skipped {
		out.assume("%s/%s is not checked: %s", s.Namespace, s.Ref, s.Why)
	}
	for _, s := range l.subjects {
		switch {
		case !s.shown:
		case s.pod == nil, s.Manifest != nil && s.Opaque() != "": // the pods that run say nothing of what a manifest makes of them
			doubt := options.Allow.Doubt(answer.DoubtUnchecked, s.Workload, cmp.Or(s.Unchecked, s.Opaque()))
			doubt.Allowed = doubt.Allowed || s.Ignores("lint")
			out.Doubts = append(out.Doubts, doubt)
		default:
			out.Summary.Workloads++
			w.NeedPod(s.Workload, s.pod, s.Manifest != nil)
			if s.replicated() && !s.Ignores("lint") {
				w.Need(s.Workload, api.PodDisruptionBudgets)
			}
			for _, check := range workloadChecks {
				check(l, s)
			}
			s.reach = nil // or the survey could not let it go
		}
	}
	for _, check := range clusterChecks {
		check(l)
	}
	return l.judge(options.Policies, options.Allow)
}

func ignored(object metav1.Object, rule string) bool {
	return sim.Ignored(object.GetAnnotations(), "lint", rule)
}

// A complaint is a finding that has yet to be given its object.
type complaint struct {
	rule       string
	severity   answer.Severity
	at         *field.Path
	text, help string
}

func (v complaint) about(ref sim.Ref, m *object.Manifest) answer.Finding {
	return finding.At(v.unplaced(ref), m, v.at.String())
}

func (v complaint) unplaced(ref sim.Ref) answer.Finding {
	return answer.Finding{Rule: v.rule, Severity: v.severity, Object: ref.String(), Namespace: ref.Namespace, Text: v.text, Help: v.help}
}

// raise reports a finding about a workload.
func (l *linter) raise(s *subject, v complaint) {
	at, m := l.world.Locate(s.Workload, spell(v.at))
	if s.Custom != nil && at == "" && v.rule == selectorTooBroad && v.severity == answer.Note {
		return // the operator means it so
	}
	f := finding.At(v.unplaced(s.Ref), m, at)
	f.Chart = s.chart()
	l.out.add(f, s.Ignores("lint", v.rule))
}

// spell is path.String, which is slow, with a short cut for the commonest.
func spell(path *field.Path) string {
	if path == replicasPath {
		return "spec.replicas"
	}
	return path.String()
}

// errorIf is for a fault that is certain to fail only under some condition.
func errorIf(certain bool) answer.Severity {
	if certain {
		return answer.Error
	}
	return answer.Warning
}

// warningIf is for a fault that may be deliberate unless there is evidence against that.
func warningIf(evident bool) answer.Severity {
	if evident {
		return answer.Warning
	}
	return answer.Note
}
