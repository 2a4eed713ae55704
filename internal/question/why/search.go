package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

const (
	mostFixes    = 4
	mostRemedies = 4 // in one fix
)

// A trial settles the whole cluster, with every pod that is Pending. Without these bounds
// on one question, its cost would grow as the square of the workloads in trouble.
const (
	mostSearches = 1_000
	mostWork     = 250_000 // past which no further search begins
)

// An allowance bounds a search by work done, not by the clock, so that the same question gives the same bytes.
type allowance struct {
	trials    int
	decisions int // past which a search stops as soon as it has a fix
}

func allowanceFor(workloads int) allowance {
	return allowance{trials: min(max(2_000/workloads, 16), 120), decisions: max(20_000/workloads, 100)}
}

// A search looks for the fixes of one workload.
type search struct {
	world     *sim.World
	library   *library
	target    sim.Ref
	waiting   map[sim.Ref]int // before any fix
	allowance allowance
	replans   int
	enough    int // work
	clean     int // fixes found that strand no one
}

// spent reports whether it has a fix, and has used up the work that it may spend on more.
func (s *search) spent() bool { return s.clean > 0 && s.work() > s.enough }

// work is what has been spent so far, in decisions. Applying a manifest costs a few.
func (s *search) work() int { return s.world.Effort().Decisions + 4*s.replans*len(s.library.manifests) }

// An obstruction is what is left in a workload's way.
type obstruction struct {
	pods     int            // that have no node
	refusals map[string]int // the nodes that each rule turns down for the first of them, by title
	remedies []remedy
}

// blocked lists the pods that a workload lacks, those that the scheduler has seen first.
func blocked(w *sim.World, wl *sim.Workload) []*sim.Pod {
	return append(slices.DeleteFunc(podsOf(w, wl), func(p *sim.Pod) bool { return p.Node != "" && !p.Stalled() }), idleDaemon(w, wl)...)
}

// representative picks the pod to diagnose, or nil. An outdated one is on its way out; what matters is whether its successor fits.
func representative(pods []*sim.Pod) *sim.Pod {
	return *at(pods, max(0, slices.IndexFunc(pods, func(p *sim.Pod) bool { return p.New || !p.Outdated() })))
}

// obstruction leaves the remedies, which cost more, to the caller.
func (d *diagnosis) obstruction() obstruction {
	o := obstruction{pods: len(blocked(d.world, d.workload)), refusals: map[string]int{}}
	for _, r := range slices.Concat(d.rules, d.cover) {
		o.refusals[r.base().title] = r.base().Nodes.Len()
	}
	return o
}

// easedFrom reports whether the last remedy got anywhere.
func (o obstruction) easedFrom(before obstruction, last remedy) bool {
	was, ofRule := before.refusals[last.subject]
	if ofRule && o.refusals[last.subject] < was {
		return true
	}
	return o.pods < before.pods
}

// A candidate is some remedies to try together.
type candidate struct {
	remedies []remedy
	before   obstruction // what the last of them was proposed for
}

func (c candidate) breaksIsolation() bool {
	return slices.ContainsFunc(c.remedies, func(m remedy) bool { return m.breaksIsolation })
}

// cost orders candidates. Adding a remedy never lowers it.
func (c candidate) cost() cost {
	k := cost{breaksIsolation: c.breaksIsolation()}
	for _, m := range c.remedies {
		k.worst, k.total = max(k.worst, m.rank), k.total+int(m.rank)+1
	}
	return k
}

type cost struct {
	breaksIsolation bool
	worst           rank
	total           int
}

func (a cost) compare(b cost) int {
	switch {
	case a.breaksIsolation == b.breaksIsolation:
		return cmp.Or(cmp.Compare(a.worst, b.worst), cmp.Compare(a.total, b.total))
	case a.breaksIsolation:
		return 1
	}
	return -1
}

func (c candidate) texts() []string {
	texts := make([]string, len(c.remedies))
	for i, m := range c.remedies {
		texts[i] = m.text
	}
	return texts
}

// includes reports whether it does all that another does.
func (c candidate) includes(other candidate) bool {
	return !slices.ContainsFunc(other.remedies, func(m remedy) bool { return !slices.Contains(c.texts(), m.text) })
}

// extended returns the candidate with each further remedy in turn.
func (c candidate) extended(o obstruction) []candidate {
	var longer []candidate
	for _, m := range o.remedies {
		if !slices.ContainsFunc(c.remedies, func(had remedy) bool { return had.subject == m.subject || had.becomes == m.subject }) {
			longer = append(longer, candidate{append(slices.Clip(c.remedies), m), o})
		}
	}
	return longer
}

// A success is a candidate that placed the workload.
type success struct {
	candidate
	fix     Fix
	strands bool // it leaves other pods without a node
}

// run returns the best fixes, and what there is to say if there are none.
func (s *search) run(start obstruction) (fixes []Fix, notes []string) {
	var found []success
	queue, tried := candidate{}.extended(start), map[string]bool{}
	s.enough = s.work() + s.allowance.decisions
	// To preempt, each pod has every node tried.
	dearToPreempt := start.pods*s.world.Engine().Size() > s.allowance.decisions
	for len(queue) > 0 && len(tried) < s.allowance.trials && (len(found) < mostFixes || s.clean == 0) && !s.spent() {
		slices.SortStableFunc(queue, func(a, b candidate) int { return a.cost().compare(b.cost()) })
		c := queue[0]
		queue = queue[1:]
		if s.clean > 0 && dearToPreempt && slices.ContainsFunc(c.remedies, func(m remedy) bool { return m.subject == aboutPriority }) {
			continue
		}
		key := strings.Join(slices.Sorted(slices.Values(c.texts())), "\n")
		if tried[key] || slices.ContainsFunc(found, func(f success) bool { return !f.strands && c.includes(f.candidate) }) {
			continue
		}
		tried[key] = true
		won, next := s.try(c)
		queue = append(queue, next...)
		if won != nil {
			found = append(found, *won)
			if !won.strands {
				s.clean++
			}
		}
	}
	return s.choose(found)
}

// choose orders what was found. The first fix keeps isolation and, if any does, strands no one.
func (s *search) choose(found []success) (fixes []Fix, notes []string) {
	all := slices.Clone(found)
	found = slices.DeleteFunc(found, func(f success) bool {
		return slices.ContainsFunc(all, func(g success) bool {
			return !g.strands && len(g.remedies) < len(f.remedies) && f.includes(g.candidate)
		})
	})
	if first := slices.IndexFunc(found, func(f success) bool { return !f.strands && !f.breaksIsolation() }); first > 0 {
		best := found[first]
		found = slices.Insert(slices.Delete(found, first, first+1), 0, best)
	}
	if len(found) > 0 && found[0].breaksIsolation() {
		return nil, []string{fmt.Sprintf("the only way found breaks isolation, so it is not offered as a fix: %s", found[0].fix.Text)}
	}
	if len(found) == 0 && s.library.document(s.target) == nil {
		return nil, []string{fmt.Sprintf("changes to %s were not tried: berth has its pods, and not the object that they are made from", qualified(s.target))}
	}
	for _, f := range found[:min(len(found), mostFixes)] {
		fixes = append(fixes, f.fix)
	}
	return fixes, nil
}

// try returns a success, or candidates that go on from where this one got, or both.
func (s *search) try(c candidate) (*success, []candidate) {
	remedies := slices.Clone(c.remedies)
	draft, ok := s.library.draft(remedies)
	if !ok {
		return nil, nil
	}
	last := &remedies[len(remedies)-1]
	if last.addsNodes {
		grown := false
		s.replan(draft, 0, func(t *trial) { *last, grown = t.grow() })
		if !grown {
			return nil, nil
		}
		if draft, ok = s.library.draft(remedies); !ok {
			return nil, nil
		}
	}

	var won *success
	var next []candidate
	effort := s.work()
	s.replan(draft, 0, func(t *trial) {
		if !t.succeeded() {
			if p := representative(blocked(s.world, t.workload)); p != nil && !last.addsNodes && len(remedies) < mostRemedies {
				d := newSurvey(s.world).diagnose(p)
				if o := d.obstruction(); o.easedFrom(c.before, *last) {
					o.remedies = d.remedies()
					next = c.extended(o)
				}
			}
			return
		}
		stranded := t.stranded()
		won = &success{c, t.describe(remedies, stranded), len(stranded) > 0}
		if won.strands {
			next = c.extended(obstruction{remedies: []remedy{moreNodes()}})
		}
	})
	if won != nil && !s.survivesLuck(draft, s.work()-effort) {
		return nil, nil
	}
	return won, next
}

// survivesLuck replans with other tie-breaks, as the real scheduler would, where that is cheap.
func (s *search) survivesLuck(d *draft, decisions int) bool {
	const most, budget = 4, 200
	survives := true
	for seed := range min(most, budget/(1+decisions*(1+s.world.Engine().Size()/100))) {
		s.replan(d, uint64(seed)+1, func(t *trial) { survives = survives && t.succeeded() })
	}
	return survives
}

// A trial is the World after a draft has been carried out.
type trial struct {
	*search
	draft    *draft
	workload *sim.Workload
	mark     sim.Mark
	deleted  []string
}

// replan carries out a draft in a what-if, and shows the outcome unless the draft was refused. Seed 0 leaves nothing to chance.
func (s *search) replan(d *draft, seed uint64, read func(*trial)) {
	w := s.world
	defer w.Checkpoint()()
	if s.replans++; seed != 0 {
		w.Shuffle(seed)
	}
	t := &trial{search: s, draft: d, mark: w.Mark()}
	if d.enact(w) != nil {
		return
	}
	// Only a Deployment is sure to replace a Pending pod whose template has changed.
	for _, p := range d.patches {
		if wl := w.Workload(p.ref); wl != nil && wl.Kind != sim.KindDeployment && p.touchesTemplate() {
			for _, pod := range wl.Pods() {
				if !pod.New && (pod.Node == "" || pod.Stalled()) {
					t.deleted = append(t.deleted, pod.Key())
					w.DeletePod(pod)
				}
			}
		}
	}
	if len(t.deleted) > 0 {
		w.Settle()
	}
	if t.workload = w.Workload(s.target); t.workload != nil {
		read(t)
	}
}

func (t *trial) succeeded() bool {
	return len(blocked(t.world, t.workload)) == 0 && !t.workload.Stuck()
}

// stranded counts, by workload, the other pods that have lost their node.
func (t *trial) stranded() map[sim.Ref]int {
	lost := map[sim.Ref]int{}
	for ref, n := range countWaiting(t.world) {
		if n > t.waiting[ref] && ref != t.target {
			lost[ref] = n - t.waiting[ref]
		}
	}
	for _, e := range t.world.Since(t.mark) {
		if e.Kind == sim.Preempted && e.By.Workload == t.workload && e.Pod.Workload.Kind == sim.KindPod {
			lost[e.Pod.Workload.Ref] = 1
		}
	}
	// What is made anew passes admission again, and may be refused although it ran.
	for _, p := range t.draft.patches {
		if wl := t.world.Workload(p.ref); wl != nil && p.recreate && p.ref != t.target {
			if refused := len(t.world.Uncreated(wl)); refused > 0 {
				lost[p.ref] += refused
			}
		}
	}
	return lost
}

func (t *trial) describe(remedies []remedy, stranded map[sim.Ref]int) Fix {
	c := candidate{remedies: remedies}
	fix := Fix{Text: strings.Join(c.texts(), "; and "), Outcome: t.outcome(), Changes: t.draft.changes(), DeletePods: t.deleted, BreaksIsolation: c.breaksIsolation()}
	var costs []string
	for _, m := range remedies {
		if m.givesUp != "" {
			costs = append(costs, m.givesUp)
		}
	}
	refs := slices.SortedFunc(maps.Keys(stranded), sim.Ref.Compare)
	var losers []string
	for _, ref := range refs {
		losers = append(losers, words.Count(stranded[ref], "pod")+" of "+qualified(ref))
	}
	if len(losers) > 0 {
		costs = append(costs, "no node is left for "+words.Series(losers, "and", named))
	}
	fix.GivesUp = strings.Join(costs, "; ")
	return fix
}

func (t *trial) outcome() string {
	var nodes, victims []string
	pods, autoscaled := 0, false
	for _, p := range t.workload.Pods() {
		if p.Terminating {
			continue
		}
		pods, nodes, autoscaled = pods+1, append(nodes, p.Node), autoscaled || p.Status == sim.NeedsNode
		for _, victim := range p.Victims {
			victims = append(victims, victim.Key())
		}
	}
	slices.SortFunc(nodes, sim.CompareNames)
	text := "every pod is placed"
	if pods > 0 {
		text = fmt.Sprintf("%s placed, on %s", words.Plural(pods, "the pod is", words.All(pods, "pod")+" are"), words.Series(slices.Compact(nodes), "and", named))
	}
	if autoscaled {
		text += ", once the autoscaler has added nodes"
	}
	if len(victims) > 0 {
		text += ", by evicting " + words.Series(victims, "and", 2)
	}
	return text
}
