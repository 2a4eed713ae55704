// Package check answers: what does this change make worse?
//
// It installs the base, asks plan, lint and drill on either side of the change, and keeps the differences.
package check

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/question/drill"
	"github.com/berth-scheduler/berth/internal/question/lint"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A Change takes the manifests of one environment from Base to Head.
type Change struct {
	// Name is empty if there is no other environment.
	Name       string
	Base, Head []*object.Manifest
	// FromCluster is set if there are no base manifests, so that the cluster is the base.
	FromCluster bool
}

// Options say how to judge.
type Options struct {
	Lint     lint.Options
	Allow    finding.Allow
	Progress func(done, total int)
}

// Run checks each change on its own. It leaves the World as it was.
func Run(w *sim.World, changes []Change, options Options) (*answer.Check, error) {
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	defer w.Checkpoint()()
	w.Autoscale, w.RefuseUpdates = true, true
	result := &answer.Check{}
	for _, change := range changes {
		c := &checker{Options: options, world: w, result: result, environment: change.Name}
		if err := c.run(change); err != nil {
			return nil, err
		}
	}
	result.Worse, result.Better = merged(result.Worse), merged(result.Better)
	slices.Sort(result.Assumptions)
	result.Assumptions = slices.Compact(result.Assumptions)
	result.Doubts = finding.Distinct(append(result.Doubts, options.Allow.GapsOf(w)...))
	return result, nil
}

// merged orders differences by question, and says once what several environments share.
func merged(differences []answer.Difference) []answer.Difference {
	type key struct{ namespace, workload, text, file string }
	list, places := []answer.Difference{}, map[key]int{}
	for _, d := range differences {
		k := key{d.Namespace, d.Workload, d.Text, d.File}
		if i, seen := places[k]; seen {
			list[i].Environment = ""
		} else {
			places[k], list = len(list), append(list, d)
		}
	}
	order := []answer.Question{answer.ByPlan, answer.ByDrill, answer.ByLint}
	slices.SortStableFunc(list, func(a, b answer.Difference) int {
		return cmp.Compare(slices.Index(order, a.Check), slices.Index(order, b.Check))
	})
	return list
}

// A checker judges one Change.
type checker struct {
	Options
	world       *sim.World
	result      *answer.Check
	environment string

	head             map[sim.Ref]*object.Manifest
	changed, removed []*object.Manifest
	hooks            []*object.Manifest // those that have not changed, and run all the same
	refusedBefore    map[[2]string]bool // by namespace and object
	preemptedBefore  map[sim.Ref]bool   // the hooks that get their room so in the base too
}

// A side is how the cluster fares before the change, or after it.
type side struct {
	troubles map[sim.Ref]trouble
	findings []answer.Finding
}

func (c *checker) run(change Change) error {
	w := c.world
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	defer w.Checkpoint()()
	c.head = byName(change.Head)
	c.changed, c.removed = differing(change.Base, change.Head)
	if !change.FromCluster {
		w.Delivery.Removals = nil // the base says exactly what goes
		defer c.installBase(change)()
	}
	if c.result.Changed += len(c.changed) + len(c.removed); len(c.changed)+len(c.removed) == 0 {
		return nil
	}
	w.Settle()
	before, err := c.survey()
	if err != nil {
		return err
	}
	drills, err := c.judgeAfter(before)
	if err != nil {
		return err
	}
	return c.compareDrills(drills)
}

// differing returns the manifests of head that base lacks or has otherwise, and those of base that head lacks.
func differing(base, head []*object.Manifest) (changed, removed []*object.Manifest) {
	was, stays := byName(base), byName(head)
	for _, m := range head {
		ref := sim.RefOf(m.Object)
		if ref.Name == "" { // the server names it, so only its text can tell
			if !slices.ContainsFunc(base, func(old *object.Manifest) bool { return bytes.Equal(old.JSON(), m.JSON()) }) {
				changed = append(changed, m)
			}
		} else if old := was[ref]; stays[ref] == m && (old == nil || !sameText(old, m)) {
			changed = append(changed, m)
		}
	}
	for _, m := range base {
		if ref := sim.RefOf(m.Object); ref.Name != "" && stays[ref] == nil {
			removed = append(removed, m)
		}
	}
	return changed, removed
}

func byName(manifests []*object.Manifest) map[sim.Ref]*object.Manifest {
	index := make(map[sim.Ref]*object.Manifest, len(manifests))
	for _, m := range manifests {
		index[sim.RefOf(m.Object)] = m
	}
	return index
}

// sameText passes over the order of fields.
func sameText(a, b *object.Manifest) bool {
	return bytes.Equal(a.JSON(), b.JSON()) || equality.Semantic.DeepEqual(a.Object, b.Object)
}

// installBase makes the cluster what the base asks for. An object that is the same in both
// goes in as the head has it, since reports should point at the files that the user has.
func (c *checker) installBase(change Change) (undo func()) {
	w, now := c.world, c.head
	base := slices.Clone(change.Base)
	for i, m := range base {
		if same := now[sim.RefOf(m.Object)]; same != nil && sameText(m, same) {
			base[i] = same
		}
	}
	undo = w.Checkpoint()
	installation, err := w.Install(base)
	var rerun []*sim.Refusal
	if err == nil {
		w.Succeed(base)
		rerun, err = c.rerunHooks(base)
	}
	if err != nil {
		// The change may be what mends the base.
		undo()
		w.Assume(fmt.Sprintf("the base cannot be applied, so the cluster is taken to be the base: %v", err))
		c.changed = change.Head
		return func() {}
	}
	c.hooks = c.soundHooks(change.Head)
	c.refusedBefore = map[[2]string]bool{}
	for _, refusal := range append(rerun, installation.Refusals...) {
		c.refusedBefore[[2]string{refusal.Namespace, refusal.String()}] = true
	}
	kept := slices.DeleteFunc(slices.Clone(installation.Workloads), func(wl *sim.Workload) bool {
		return wl.Manifest == nil || now[sim.RefOf(wl.Manifest.Object)] != wl.Manifest
	})
	for _, doubt := range c.Allow.UncheckedIn(w, &sim.Installation{Workloads: kept}) {
		doubt.Text, doubt.Allowed = doubt.Text+"; it did not change", true
		c.result.Doubts = append(c.result.Doubts, doubt)
	}
	return undo
}

func (c *checker) survey() (side, error) {
	options := c.Lint
	options.Cluster, options.Namespace = true, ""
	linted, err := lint.Run(c.world, nil, options)
	if err != nil {
		return side{}, err
	}
	return side{troubles(c.world), linted.Findings}, nil
}

// judgeAfter makes the change in a what-if, and reports on all but the drills, whose other side is yet to be played.
func (c *checker) judgeAfter(before side) (*drills, error) {
	w := c.world
	defer w.Checkpoint()()
	mark := w.Mark()
	c.reportLosses(w.Remove(c.removed))
	planned, err := c.plan()
	if err != nil {
		return nil, err
	}
	undo := w.Checkpoint()
	installation, err := w.Install(c.applied())
	if err != nil {
		undo()
		return nil, err
	}
	c.result.Doubts = append(c.result.Doubts, slices.DeleteFunc(drill.Gated(installation.Workloads, c.Allow), c.aboutOldHook)...)
	after, err := c.survey()
	var (
		worse   []setback
		drilled *drills
	)
	if err == nil {
		worse = c.comparePlans(before.troubles, after.troubles, planned)
		c.compareFindings(before.findings, after.findings, worse)
		drilled, err = c.drillAfter(mark)
	}
	undo()
	if err != nil {
		return nil, err
	}
	return drilled, c.explain(worse)
}

// about starts a difference about a workload, which may be gone.
func (c *checker) about(question answer.Question, ref sim.Ref) answer.Difference {
	d := answer.Difference{Check: question, Namespace: ref.Namespace, Workload: ref.String(), Environment: c.environment}
	if wl := c.world.Workload(ref); wl != nil && wl.Manifest != nil {
		d.File, d.Line = wl.Manifest.File, wl.Manifest.Line
	}
	return d
}
