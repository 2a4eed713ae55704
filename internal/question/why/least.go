package why

import (
	"slices"
	"sort"

	"github.com/berth-scheduler/berth/internal/diagnose"
)

// adopt has a success take other steps in place of its own, if those do as well.
func (s *search) adopt(f *success, steps []*diagnose.Remedy) bool {
	draft, ok := s.library.draft(steps)
	if !ok {
		return false
	}
	var other *success
	effort := s.work()
	s.replan(draft, 0, func(t *attempt) {
		if t.succeeded() {
			other = t.success(f.candidate, steps)
		}
	})
	if other == nil || other.stranded > f.stranded || s.badLuck(draft, s.work()-effort) != 0 {
		return false
	}
	*f = *other
	return true
}

// pare leaves out each step that a later one has made needless.
func (s *search) pare(f *success) {
	for i := 0; i < len(f.steps) && len(f.steps) > 1; i++ {
		if s.adopt(f, slices.Delete(slices.Clone(f.steps), i, i+1)) {
			f.remedies, i = slices.Delete(slices.Clone(f.remedies), i, i+1), -1
		}
	}
}

// tighten turns each number of a fix down to the least that works.
func (s *search) tighten(f *success) {
	for i, m := range f.steps {
		works := func(notch int) bool {
			steps := slices.Clone(f.steps)
			steps[i] = new(m.Milder(notch))
			return s.adopt(f, steps)
		}
		// Most guesses are right, which one trial shows. The last trial that works is the mildest.
		if m.Notches > 0 && works(m.Notches-1) {
			sort.Search(m.Notches-1, works)
		}
	}
}
