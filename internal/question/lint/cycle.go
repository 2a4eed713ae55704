package lint

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/words"
)

// needs returns its required pod affinity terms.
func (s *subject) needs() []podTerm {
	return only(s.terms, podTerm.binds)
}

// providers returns the workloads whose pods meet all of one's needs. If one of
// them can start by itself, it returns only that.
func (l *linter) providers(s *subject) []*subject {
	needs := s.needs()
	var found []*subject
	for other := range l.selected(s, needs[0]) {
		if slices.ContainsFunc(needs[1:], func(t podTerm) bool { return !l.selects(s, t, other) }) {
			continue
		}
		if other == s || !slices.ContainsFunc(other.terms, podTerm.binds) {
			return []*subject{other}
		}
		found = append(found, other)
	}
	return found
}

// providedNow reports whether a pod on a node meets all of a workload's needs.
func (l *linter) providedNow(s *subject) bool {
	needs := s.needs()
	return slices.ContainsFunc(l.engine.PodsMatching(s.Namespace, &needs[0].PodAffinityTerm), func(p *engine.Pod) bool {
		return !slices.ContainsFunc(needs[1:], func(t podTerm) bool { return !l.engine.TermMatches(s.Namespace, &t.PodAffinityTerm, p.Pod) })
	})
}

// checkCycles looks for workloads that could not start on an empty cluster, because each waits for another.
func (l *linter) checkCycles() {
	waitsFor, awaitedBy := map[*subject][]*subject{}, map[*subject][]*subject{}
	var started []*subject
	for _, s := range l.subjects {
		var providers []*subject
		if slices.ContainsFunc(s.terms, podTerm.binds) {
			providers = l.providers(s)
		}
		// A pod that meets its own needs may be the first. One whose providers are unknown is not at issue.
		if len(providers) == 0 || slices.Contains(providers, s) {
			started = append(started, s)
			continue
		}
		waitsFor[s] = providers
		for _, provider := range providers {
			awaitedBy[provider] = append(awaitedBy[provider], s)
		}
	}
	for i := 0; i < len(started); i++ {
		for _, s := range awaitedBy[started[i]] {
			if waitsFor[s] != nil {
				delete(waitsFor, s)
				started = append(started, s)
			}
		}
	}
	// Whatever is left waits only for what is left, so following the waits comes round.
	walked := map[*subject]bool{}
	for _, s := range l.subjects {
		var path []*subject
		for ; waitsFor[s] != nil && !walked[s]; s = waitsFor[s][0] {
			walked[s], path = true, append(path, s)
		}
		if start := slices.Index(path, s); start >= 0 {
			l.raiseCycle(path[start:])
		}
	}
}

func (l *linter) raiseCycle(cycle []*subject) {
	running := slices.ContainsFunc(cycle, l.providedNow)
	effect := "so none can be placed first"
	if running {
		effect = "so if all their pods stop at once, none can be placed first"
	}
	for i, s := range cycle {
		if !s.shown {
			continue
		}
		next, back := cycle[(i+1)%len(cycle)], "which requires this one"
		if len(cycle) > 2 {
			back = fmt.Sprintf("which by way of %s requires this one", words.Count(len(cycle)-2, "other workload"))
		}
		l.raise(s, complaint{affinityCycle, errorIf(!running), s.needs()[0].at,
			fmt.Sprintf("it requires a pod of %s, %s, %s", next.nameFor(s), back, effect), "keep the affinity on only one of them, or make it preferred"})
	}
}
