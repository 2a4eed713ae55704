package why

import (
	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A trouble is a workload that cannot place all its pods.
type trouble struct {
	ref    sim.Ref
	source sim.Ref // the object that it comes from, which the sets of a custom resource share
	start  obstruction
	groups []int

	searched, wantsNodes bool
}

const assumeApart = "so many workloads are in trouble that each one's fixes were tried by themselves: after the other manifests, " +
	"and with no other Pending pod taking the room or quota that they add. Name one to try its fixes among them all"

// findFixes searches for each trouble's. A trial that plays the whole question again costs as much as
// the question, so where that would add up to too much, each plays only its own workload.
func (q *question) findFixes() {
	const few, affordable = 3, 20_000 // troubles, and the work of one trial for each
	q.library = newLibrary(q.world, q.manifests)
	if n := len(q.troubles); n > few && n*(q.decisions+applyCost*len(q.manifests)+len(q.waiting)) > affordable {
		q.result.Assumptions = append(q.result.Assumptions, assumeApart)
		q.fixApart()
	}
	var wantNodes []sim.Ref
	for _, t := range q.troubles {
		if !t.searched {
			q.fix(t, q.newSearch(t.ref, q.manifests))
		}
		if t.wantsNodes {
			wantNodes = append(wantNodes, t.ref)
		}
	}
	q.result.NodesToAdd = q.totalNodes(wantNodes)
}

func (q *question) fix(t *trouble, s *search) {
	best, notes := s.run(t.start)
	var fixes []answer.Fix
	for _, f := range best {
		fixes, t.wantsNodes = append(fixes, f.fix), t.wantsNodes || f.onlyAddsNodes()
	}
	for _, i := range t.groups {
		g := &q.result.Groups[i]
		g.Fixes, g.Notes = fixes, append(g.Notes, notes...)
	}
	t.searched, t.start = true, obstruction{}
}

// A lot is the troubles of one object, and its manifests if it has any.
type lot struct {
	troubles  []*trouble
	manifests []*object.Manifest
}

func (q *question) fixApart() {
	var lots []*lot
	bySource := map[sim.Ref]*lot{}
	for _, t := range q.troubles {
		if bySource[t.source] == nil {
			bySource[t.source] = &lot{}
			lots = append(lots, bySource[t.source])
		}
		bySource[t.source].troubles = append(bySource[t.source].troubles, t)
	}
	var sound []*object.Manifest
	for _, m := range q.manifests {
		if l := bySource[sim.RefOf(m.Object)]; l != nil {
			l.manifests = append(l.manifests, m)
		} else {
			sound = append(sound, m)
		}
	}
	q.fixAfter(sound, lots)
}

// fixAfter applies some manifests, and then searches for each lot's fixes with those of all the other lots applied too.
// It goes by halves, so that a manifest is applied once for each halving and not once for each lot.
func (q *question) fixAfter(manifests []*object.Manifest, lots []*lot) {
	w := q.world
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	defer w.Checkpoint()()
	if _, err := w.Install(manifests); err != nil {
		return
	}
	if w.SetAside(); len(manifests) > 0 {
		w.Delivery.Removals = nil // they are gone
	}
	if len(lots) == 1 {
		q.fixLast(lots[0])
		return
	}
	front, back := lots[:len(lots)/2], lots[len(lots)/2:]
	q.fixAfter(manifestsOf(back), front)
	q.fixAfter(manifestsOf(front), back)
}

func manifestsOf(lots []*lot) (manifests []*object.Manifest) {
	for _, l := range lots {
		manifests = append(manifests, l.manifests...)
	}
	return manifests
}

// fixLast leaves out a trouble that does not come about by itself, such as one of order, since any change would seem to fix it.
func (q *question) fixLast(l *lot) {
	for _, t := range l.troubles {
		if wl := q.world.Workload(t.ref); wl != nil {
			q.world.Resume(wl)
		}
	}
	for _, t := range l.troubles {
		s, fails := q.newSearch(t.ref, l.manifests), false
		if s.replan(&draft{}, 0, func(a *attempt) { fails = !a.succeeded() }); fails {
			q.fix(t, s)
		}
	}
}
