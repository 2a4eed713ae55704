package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/forecast"
	"github.com/berth-scheduler/berth/internal/question/why"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// mostFixes bounds the search to what a reviewer would read.
const mostFixes = 10

// A trouble is what keeps a settled workload from running as it should.
type trouble struct {
	pending, rejected int
	// missing also counts the pods that its controller failed to create, which a snapshot does not show.
	missing int
	stuck   bool
	next    bool // it is that of a CronJob's next run
}

func (t trouble) pods() int { return t.pending + t.rejected }

func troubleOf(w *sim.World, wl *sim.Workload) trouble {
	t, unchecked := trouble{missing: max(0, wl.Replicas-wl.Active())}, wl.Opaque() != ""
	count := func(p *sim.Pod) {
		switch p.Status {
		case sim.Pending:
			t.pending++
		case sim.Rejected:
			t.rejected++
		case sim.Unchecked:
			unchecked = true
		}
	}
	for p := range wl.EachPod() {
		count(p)
	}
	if wl.Refusal() != nil {
		for _, p := range w.Uncreated(wl) {
			count(p)
		}
	}
	t.stuck = !unchecked && wl.Stuck()
	return t
}

// troubles has the workloads that are in any. A CronJob that is in none is judged by its next run, which has the cluster to itself.
func troubles(w *sim.World) map[sim.Ref]trouble {
	all := map[sim.Ref]trouble{}
	for _, wl := range w.Workloads("") {
		if t := troubleOf(w, wl); t != (trouble{}) {
			all[wl.Ref] = t
		}
	}
	for _, s := range w.Schedules() {
		if all[s.Ref] == (trouble{}) {
			undo := w.Checkpoint()
			w.RunNext(s)
			w.Settle()
			t := troubleOf(w, s.Workload)
			undo()
			if t != (trouble{}) {
				t.next = true
				all[s.Ref] = t
			}
		}
	}
	return all
}

// plan forecasts the change, for what the cluster's state afterwards does not show: victims, refusals and luck.
func (c *checker) plan() (*answer.Plan, error) {
	planned, err := forecast.Make(c.world, c.applied(), forecast.Options{Allow: c.Allow})
	if err != nil {
		return nil, err
	}
	c.result.Assumptions = append(c.result.Assumptions, planned.Assumptions...)
	c.result.Doubts = append(c.result.Doubts, slices.DeleteFunc(planned.Doubts, c.aboutOldHook)...)
	return &planned.Plan, nil
}

// A setback is a workload in more trouble than before, and the place in Check.Worse that says so.
type setback struct {
	ref   sim.Ref
	index int
	next  bool
}

func (c *checker) comparePlans(before, after map[sim.Ref]trouble, planned *answer.Plan) (setbacks []setback) {
	r := c.result
	for _, ref := range slices.SortedFunc(maps.Keys(after), sim.Ref.Compare) {
		was, is, d := before[ref], after[ref], c.about(answer.ByPlan, ref)
		switch {
		case is.stuck && !was.stuck:
			d.Text = "gets stuck"
			if is.pods() > 0 {
				d.Text += ", with " + is.String()
			}
		case is.pending > was.pending, is.rejected > was.missing:
			d.Text = "has " + is.String()
			if was.pods() > 0 {
				d.Text += ", where it had " + was.String()
			}
		default:
			continue
		}
		if is.next {
			d.Text = "on its next run " + d.Text
		}
		setbacks, r.Worse = append(setbacks, setback{ref, len(r.Worse), is.next}), append(r.Worse, d)
	}
	for _, ref := range slices.SortedFunc(maps.Keys(before), sim.Ref.Compare) {
		was, is, d := before[ref], after[ref], c.about(answer.ByPlan, ref)
		switch {
		case c.world.Workload(ref) == nil || is.stuck || is.pods() > 0:
			continue
		case was.stuck:
			d.Text = "is no longer stuck"
		case was.pods() > 0:
			d.Text = "no longer has " + was.String()
		default:
			continue
		}
		r.Better = append(r.Better, d)
	}
	c.reportVictims(planned)
	for _, refusal := range planned.Refused {
		if !c.refusedBefore[[2]string{refusal.Namespace, refusal.Object}] {
			r.Worse = append(r.Worse, answer.Difference{
				Check: answer.ByPlan, Namespace: refusal.Namespace, Workload: refusal.Object, Text: "would be refused", Cause: refusal.Message,
				File: refusal.File, Line: refusal.Line, Environment: c.environment,
			})
		}
	}
	return setbacks
}

func (t trouble) String() string {
	switch {
	case t.rejected == 0:
		return words.Count(t.pending, "pod") + " Pending"
	case t.pending == 0:
		return words.Count(t.rejected, "pod") + " rejected"
	}
	return fmt.Sprintf("%s Pending and %s rejected", words.Count(t.pending, "pod"), words.Number(t.rejected))
}

// reportLosses names the workloads that the manifests keep, and that go with a namespace which they drop.
func (c *checker) reportLosses(pruned []sim.Pruned) {
	for _, p := range pruned {
		if m := c.head[p.Ref]; m != nil && p.Workload {
			d := c.about(answer.ByPlan, p.Ref)
			d.Text, d.Cause, d.File, d.Line = "is deleted", "the change removes its namespace", m.File, m.Line
			c.result.Worse = append(c.result.Worse, d)
		}
	}
}

// reportVictims blames each workload that gets its room by preemption.
func (c *checker) reportVictims(planned *answer.Plan) {
	victims := map[sim.Ref][]string{}
	for _, p := range planned.Pods {
		if len(p.Victims) > 0 {
			ref := sim.Ref{Namespace: p.Namespace, Kind: p.Kind, Name: strings.TrimPrefix(p.Workload, p.Kind+"/")}
			if !c.preemptedBefore[ref] {
				victims[ref] = append(victims[ref], p.Victims...)
			}
		}
	}
	for _, ref := range slices.SortedFunc(maps.Keys(victims), sim.Ref.Compare) {
		d := c.about(answer.ByPlan, ref)
		d.Text, d.Cause = "gets its room by preempting "+words.Count(len(victims[ref]), "pod"), "it evicts "+words.List(victims[ref], 3)
		c.result.Worse = append(c.result.Worse, d)
	}
}

// explain gives the first few setbacks their cause and fix. The change must not have been made.
func (c *checker) explain(setbacks []setback) error {
	for _, s := range setbacks[:min(len(setbacks), mostFixes)] {
		explained, err := c.ask(s)
		if err != nil {
			return err
		}
		advise(&c.result.Worse[s.index], explained, func(answer.Fix) bool { return true })
	}
	return nil
}

func (c *checker) ask(s setback) (*answer.Why, error) {
	w, manifests := c.world, c.applied()
	defer w.Checkpoint()()
	if s.next {
		if _, err := w.Install(manifests); err != nil {
			return nil, err
		}
		schedules := w.Schedules()
		w.RunNext(schedules[slices.IndexFunc(schedules, func(other sim.Schedule) bool { return other.Ref == s.ref })])
		manifests = nil
	}
	return why.Explain(w, manifests, why.Options{Target: &s.ref, Brief: true})
}

// advise copies the leading cause, unless there is one, and the first suitable fix that keeps isolation.
func advise(d *answer.Difference, explained *answer.Why, suits func(answer.Fix) bool) {
	for _, g := range explained.Groups {
		if !g.WantsFix() || len(g.Causes) == 0 {
			continue
		}
		d.Cause = cmp.Or(d.Cause, g.Causes[0].Text)
		if i := slices.IndexFunc(g.Fixes, func(fix answer.Fix) bool { return !fix.BreaksIsolation && suits(fix) }); i >= 0 {
			d.Fix = &g.Fixes[i]
		}
		return
	}
}
