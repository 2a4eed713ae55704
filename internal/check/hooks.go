package check

import (
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
)

func hooksOf(manifests []*object.Manifest) []*object.Manifest {
	return slices.DeleteFunc(slices.Clone(manifests), func(m *object.Manifest) bool { return !delivery.RunsEachTime(m.Object) })
}

// applied lists the manifests that take effect when the change is delivered.
func (c *checker) applied() []*object.Manifest { return slices.Concat(c.changed, c.hooks) }

// rerunHooks delivers the installed base once more, so that the trouble of an upgrade's hooks is old if it is theirs there too.
func (c *checker) rerunHooks(base []*object.Manifest) ([]*sim.Refusal, error) {
	w, hooks := c.world, hooksOf(base)
	if len(hooks) == 0 {
		return nil, nil
	}
	mark := w.Mark()
	installation, err := w.Install(hooks)
	if err != nil {
		return nil, err
	}
	c.preemptedBefore = map[sim.Ref]bool{}
	for _, e := range w.Since(mark) {
		if e.Kind == sim.Preempted {
			c.preemptedBefore[e.By.Workload.Ref] = true
		}
	}
	w.Succeed(base)
	return installation.Refusals, nil
}

// soundHooks lists the hooks that have not changed, and got through in the installed base. Only those can get worse.
func (c *checker) soundHooks(head []*object.Manifest) []*object.Manifest {
	name := func(m *object.Manifest) string { return sim.RefOf(m.Object).Name }
	failed := map[string][]*object.Manifest{}
	for _, wl := range c.world.Workloads("") {
		if m := wl.Manifest; m != nil && delivery.RunsEachTime(m.Object) && troubleOf(c.world, wl).pods() > 0 {
			failed[name(m)] = append(failed[name(m)], m)
		}
	}
	return slices.DeleteFunc(hooksOf(head), func(m *object.Manifest) bool {
		return slices.Contains(c.changed, m) || slices.ContainsFunc(failed[name(m)], func(old *object.Manifest) bool { return sameText(old, m) })
	})
}

// aboutOldHook reports whether a doubt says only that a hook is as unchecked as it was.
func (c *checker) aboutOldHook(d answer.Doubt) bool {
	return d.Kind == answer.DoubtUnchecked && slices.ContainsFunc(c.hooks, func(m *object.Manifest) bool { return m.File == d.File && m.Line == d.Line })
}
