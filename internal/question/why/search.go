package why

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

const (
	named        = 3 // things, in a sentence
	mostFixes    = 4
	mostRemedies = 4 // in one fix
	mostSeeds    = 4 // that a fix is replanned with
)

// applyCost is that of applying a manifest, in decisions.
const applyCost = 4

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
	directory *diagnose.Directory
	manifests []*object.Manifest // that each trial applies
	target    sim.Ref
	others    []sim.Ref       // to be placed too
	waiting   map[sim.Ref]int // before any fix
	allowance allowance
	replans   int
	enough    int // work
	clean     int // fixes found that strand no one
	effectsOf map[*diagnose.Remedy]string
}

func (q *question) newSearch(target sim.Ref, manifests []*object.Manifest) *search {
	return &search{
		world: q.world, library: q.library, directory: q.directory, manifests: manifests, target: target, waiting: q.waiting,
		allowance: allowanceFor(len(q.troubles)), effectsOf: map[*diagnose.Remedy]string{},
	}
}

// spent reports whether it has a fix, and has used up the work that it may spend on more.
func (s *search) spent() bool { return s.clean > 0 && s.work() > s.enough }

// work is what has been spent so far, in decisions.
func (s *search) work() int { return s.world.Effort().Decisions + applyCost*s.replans*len(s.manifests) }

// An obstruction is what is left in a workload's way.
type obstruction struct {
	pods        int                  // that have no node
	refusals    map[diagnose.Key]int // the nodes that each rule turns down for the first of them
	remedies    []diagnose.Remedy
	lastResorts []string
	deadlocked  bool // by nothing but its own old pods
}

// obstructionOf leaves the remedies, which cost more, to the caller.
func obstructionOf(w *sim.World, wl *sim.Workload, d *diagnose.Diagnosis) obstruction {
	return obstruction{pods: len(diagnose.Blocked(w, wl)), refusals: d.Refusals(), deadlocked: d.Deadlocked()}
}

// easedFrom reports whether the last remedy got anywhere.
func (o obstruction) easedFrom(before obstruction, last *diagnose.Remedy) bool {
	was, ofRule := before.refusals[last.Subject]
	if ofRule && o.refusals[last.Subject] < was {
		return true
	}
	return o.pods < before.pods || o.deadlocked && !before.deadlocked
}

// A candidate is some remedies to try together.
type candidate struct {
	remedies []*diagnose.Remedy
	before   obstruction // what the last of them was proposed for
}

func (c candidate) breaksIsolation() bool {
	return slices.ContainsFunc(c.remedies, func(m *diagnose.Remedy) bool { return m.BreaksIsolation })
}

// cost orders candidates. Adding a remedy never lowers it.
func (c candidate) cost() cost {
	k := cost{breaksIsolation: c.breaksIsolation()}
	for _, m := range c.remedies {
		k.worst, k.total = max(k.worst, m.Rank), k.total+int(m.Rank)+1
	}
	return k
}

type cost struct {
	breaksIsolation bool
	worst           diagnose.Rank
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
		texts[i] = m.Text
	}
	return texts
}

// effects tells the remedies of a candidate from those that other diagnoses have proposed.
func (s *search) effects(c candidate) []string {
	effects := make([]string, len(c.remedies))
	for i, m := range c.remedies {
		effects[i] = memo.Get(s.effectsOf, m, func() string { return s.library.effectOf(m) })
	}
	return effects
}

// includes reports whether a candidate does all that another does.
func (s *search) includes(c, other candidate) bool {
	own := s.effects(c)
	return !slices.ContainsFunc(s.effects(other), func(effect string) bool { return !slices.Contains(own, effect) })
}

// extended returns the candidate with each further remedy in turn.
func (c candidate) extended(o obstruction) []candidate {
	var longer []candidate
	for i := range o.remedies {
		if m := &o.remedies[i]; !slices.ContainsFunc(c.remedies, func(had *diagnose.Remedy) bool { return had.Subject == m.Subject || had.Becomes == m.Subject }) {
			longer = append(longer, candidate{append(slices.Clip(c.remedies), m), o})
		}
	}
	return longer
}

// A success is a candidate that placed the workload.
type success struct {
	candidate
	steps    []*diagnose.Remedy // its remedies, with the nodes and numbers that were found to work
	fix      answer.Fix
	stranded int // other pods that it leaves without a node
}

func (f success) strands() bool { return f.stranded > 0 }

// onlyAddsNodes reports whether more nodes are all that it takes.
func (f success) onlyAddsNodes() bool { return len(f.remedies) == 1 && f.remedies[0].AddsNodes }

// run returns the best fixes, and what there is to say if there are none.
func (s *search) run(start obstruction) (best []success, notes []string) {
	var found []success
	queue, tried := candidate{}.extended(start), map[string]bool{}
	s.enough = s.work() + s.allowance.decisions
	// To preempt, each pod has every node tried.
	dearToPreempt := start.pods*s.world.Engine().Size() > s.allowance.decisions
	for len(queue) > 0 && len(tried) < s.allowance.trials && (len(found) < mostFixes || s.clean == 0) && !s.spent() {
		slices.SortStableFunc(queue, func(a, b candidate) int { return a.cost().compare(b.cost()) })
		c := queue[0]
		queue = queue[1:]
		if s.clean > 0 && dearToPreempt && slices.ContainsFunc(c.remedies, func(m *diagnose.Remedy) bool { return m.Subject == diagnose.AboutPriority }) {
			continue
		}
		key := strings.Join(slices.Sorted(slices.Values(s.effects(c))), "\n")
		if tried[key] || slices.ContainsFunc(found, func(f success) bool { return !f.strands() && s.includes(c, f.candidate) }) {
			continue
		}
		tried[key] = true
		won, next := s.try(c)
		queue = append(queue, next...)
		if won != nil && !slices.ContainsFunc(found, func(f success) bool {
			return s.includes(f.candidate, won.candidate) && s.includes(won.candidate, f.candidate)
		}) {
			found = append(found, *won)
			if !won.strands() {
				s.clean++
			}
		}
	}
	if best, notes = s.choose(found); len(best) == 0 {
		notes = append(notes, start.lastResorts...)
	}
	return best, notes
}

// choose orders what was found. The first fix keeps isolation and, if any does, strands no one.
func (s *search) choose(found []success) (best []success, notes []string) {
	slices.SortStableFunc(found, func(a, b success) int { return a.cost().compare(b.cost()) }) // paring lowers a cost
	all := slices.Clone(found)
	found = slices.DeleteFunc(found, func(f success) bool {
		return slices.ContainsFunc(all, func(g success) bool {
			return !g.strands() && len(g.remedies) < len(f.remedies) && s.includes(f.candidate, g.candidate)
		})
	})
	if first := slices.IndexFunc(found, func(f success) bool { return !f.strands() && !f.breaksIsolation() }); first > 0 {
		f := found[first]
		found = slices.Insert(slices.Delete(found, first, first+1), 0, f)
	}
	if len(found) > 0 && found[0].breaksIsolation() {
		return nil, []string{fmt.Sprintf("the only way found breaks isolation, so it is not offered as a fix: %s", found[0].fix.Text)}
	}
	if len(found) == 0 && s.library.document(s.target) == nil && s.world.Workload(s.target) != nil {
		return nil, []string{fmt.Sprintf("changes to %s were not tried: berth has its pods, and not the object that they are made from", diagnose.Qualified(s.target))}
	}
	for _, f := range found[:min(len(found), mostFixes)] {
		if s.tighten(&f); !slices.ContainsFunc(best, func(g success) bool { return g.fix.Text == f.fix.Text }) {
			best = append(best, f)
		}
	}
	return best, nil
}

// try returns a success, or candidates that go on from where this one got, or both.
func (s *search) try(c candidate) (*success, []candidate) {
	if c.remedies[len(c.remedies)-1].AddsNodes {
		return s.tryWithNodes(c)
	}
	won, next, _ := s.verify(c, slices.Clone(c.remedies))
	return won, next
}

// verify tries a candidate as some steps. Without a success, it gives the seed of the replan that failed.
func (s *search) verify(c candidate, remedies []*diagnose.Remedy) (won *success, next []candidate, seed uint64) {
	draft, ok := s.library.draft(remedies)
	if !ok {
		return nil, nil, 0
	}
	last := remedies[len(remedies)-1]
	effort := s.work()
	s.replan(draft, 0, func(t *attempt) {
		if !t.succeeded() {
			if p := diagnose.Representative(diagnose.Blocked(s.world, t.workload)); p != nil && !last.AddsNodes && len(remedies) < mostRemedies {
				d := s.directory.Survey().Diagnose(p)
				if o := obstructionOf(s.world, t.workload, d); o.easedFrom(c.before, last) {
					o.remedies = d.Remedies()
					next = c.extended(o)
				}
			}
			return
		}
		if won = t.success(c, remedies); won.strands() {
			next = c.extended(obstruction{remedies: []diagnose.Remedy{diagnose.MoreNodes()}})
		}
	})
	if won == nil {
		return nil, next, 0
	}
	if seed = s.badLuck(draft, s.work()-effort); seed != 0 {
		return nil, nil, seed
	}
	s.pare(won)
	return won, next, 0
}

// badLuck replans with other tie-breaks, as the real scheduler would, where that is cheap. It returns a seed that fails, or 0.
func (s *search) badLuck(d *draft, decisions int) (unlucky uint64) {
	const affordable = 200
	for i := range min(mostSeeds, affordable/(1+decisions*(1+s.world.Engine().Size()/100))) {
		seed := uint64(i) + 1
		s.replan(d, seed, func(t *attempt) {
			if unlucky == 0 && !t.succeeded() {
				unlucky = seed
			}
		})
	}
	return unlucky
}

// An attempt is the World after a draft has been carried out.
type attempt struct {
	*search
	draft    *draft
	workload *sim.Workload
	mark     sim.Mark
	deleted  []string
	replaced bool // see replaceByHand
}

// replan carries out a draft in a what-if, and shows the outcome unless the draft was refused. Seed 0 leaves nothing to chance.
func (s *search) replan(d *draft, seed uint64, read func(*attempt)) {
	w := s.world
	defer w.Checkpoint()()
	if s.replans++; seed != 0 {
		w.Shuffle(seed)
	}
	t := &attempt{search: s, draft: d, mark: w.Mark()}
	if d.enact(w, s.manifests) != nil {
		return
	}
	// Only a Deployment is sure to replace a Pending pod whose template has changed.
	for _, p := range d.patches {
		reshaped := w.ShapedBy(p.ref)
		if wl := w.Workload(p.ref); wl != nil && !wl.Adapter.Deploys() && p.touchesTemplate() {
			reshaped = append(reshaped, wl)
		}
		for _, wl := range reshaped {
			for _, pod := range wl.Pods() {
				if !pod.New && (pod.Node == "" || pod.Stalled()) {
					t.deleted = append(t.deleted, pod.Key())
					w.DeletePod(pod)
				}
			}
		}
	}
	if wl := w.Workload(s.target); wl != nil && !wl.Is(kinds.Bare) {
		for _, pod := range wl.Pods() {
			if pod.Node == "" && slices.ContainsFunc(d.patches, func(p *patch) bool { return p.outdatesClaimOf(pod) }) {
				t.deleted = append(t.deleted, pod.Key())
				w.DeletePod(pod)
			}
		}
	}
	if len(t.deleted) > 0 {
		w.Settle()
	}
	if t.workload = w.Workload(s.target); t.workload != nil {
		t.replaceByHand()
		read(t)
	}
}

func (t *attempt) succeeded() bool {
	return t.firstBlocked() == nil && !t.workload.Stuck()
}

// firstBlocked returns a pod that the search is to place and that has no node, or nil.
func (t *attempt) firstBlocked() *sim.Pod {
	for _, ref := range append([]sim.Ref{t.target}, t.others...) {
		if wl := t.world.Workload(ref); wl != nil {
			if pods := diagnose.Blocked(t.world, wl); len(pods) > 0 {
				return pods[0]
			}
		}
	}
	return nil
}

func (t *attempt) success(c candidate, steps []*diagnose.Remedy) *success {
	stranded := t.stranded()
	f := &success{candidate: c, steps: steps, fix: t.describe(steps, stranded)}
	for _, n := range stranded {
		f.stranded += n
	}
	return f
}

// stranded counts, by workload, the other pods that have lost their node.
func (t *attempt) stranded() map[sim.Ref]int {
	lost, counted := map[sim.Ref]int{}, map[*sim.Workload]bool{t.workload: true}
	for _, e := range t.world.Since(t.mark) {
		switch {
		case e.Kind == sim.Preempted && e.By.Workload == t.workload && e.Pod.Workload.Is(kinds.Bare):
			lost[e.Pod.Workload.Ref] = 1
		case e.Kind == sim.Created && waits(e.Pod) && !counted[e.Pod.Workload]:
			wl, more := e.Pod.Workload, -t.waiting[e.Pod.Workload.Ref]
			for p := range wl.EachPod() {
				if waits(p) {
					more++
				}
			}
			if counted[wl] = true; more > 0 {
				lost[wl.Ref] = more
			}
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

func waits(p *sim.Pod) bool { return !p.Gone && (p.Node == "" || p.Stalled()) }

func (t *attempt) describe(remedies []*diagnose.Remedy, stranded map[sim.Ref]int) answer.Fix {
	c := candidate{remedies: remedies}
	fix := answer.Fix{Text: strings.Join(c.texts(), "; and "), Outcome: t.outcome(), Changes: t.draft.changes(), DeletePods: t.deleted, BreaksIsolation: c.breaksIsolation()}
	var costs []string
	for _, m := range remedies {
		fix.Nodes = append(fix.Nodes, m.Nodes...)
		if m.GivesUp != "" {
			costs = append(costs, m.GivesUp)
		}
	}
	refs := slices.SortedFunc(maps.Keys(stranded), sim.Ref.Compare)
	var losers []string
	for _, ref := range refs {
		losers = append(losers, words.Count(stranded[ref], "pod")+" of "+diagnose.Qualified(ref))
	}
	if len(losers) > 0 {
		costs = append(costs, "no node is left for "+words.Series(losers, "and", named))
	}
	fix.GivesUp = strings.Join(costs, "; ")
	return fix
}

func (t *attempt) outcome() string {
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
	if t.replaced {
		text += ", also once the running pods have been deleted and replaced (OnDelete)"
	}
	if autoscaled {
		text += ", once the autoscaler has added nodes"
	}
	if len(victims) > 0 {
		text += ", by evicting " + words.Series(victims, "and", 2)
	}
	return text
}
